"""Principal components over time, and variance normalisation (Beckmann and Smith 2004)."""

import numpy as np

NORMALISING_COMPONENTS = 30
NORMALISING_Z = 2.3


def principal_axes(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, largest first, and eigenvectors of the covariance between the rows of `data`."""
    means = data.mean(axis=1).astype(np.float64)
    values, vectors = np.linalg.eigh((data @ data.T) / data.shape[1] - np.outer(means, means))
    values, vectors = values[::-1], vectors[:, ::-1]
    # LAPACK's signs are arbitrary, and would change where a seed starts the unmixing.
    vectors = vectors * np.sign(np.sum(vectors**3, axis=0))
    return np.maximum(values, values[0] * 1e-9), vectors


def whiten(data: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Scores on the given axes: uncorrelated rows of variance 1. Their means are kept."""
    return (vectors / np.sqrt(values)).T.astype(np.float32) @ data


def sum_of_squares(data: np.ndarray) -> np.ndarray:
    return np.einsum("tv,tv->v", data, data)


def noise_sd(data: np.ndarray, rank: int) -> np.ndarray:
    """Each voxel's SD once the outstanding parts of the main principal components are taken away."""
    count = min(NORMALISING_COMPONENTS, rank - 1)
    values, vectors = principal_axes(data)
    scores = whiten(data, values[:count], vectors[:, :count])
    scores[np.abs(scores) < NORMALISING_Z] = 0
    total = sum_of_squares(data)
    left = total - values[:count].astype(np.float32) @ scores**2
    return np.sqrt(np.maximum(left, total * 1e-4) / len(data))
