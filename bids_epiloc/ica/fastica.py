"""Symmetric FastICA with the skewness contrast, which suits maps with one tail."""

from dataclasses import dataclass

import numpy as np

TOLERANCE = 5e-5
MAX_ITERATIONS = 100
MAX_ATTEMPTS = 5


@dataclass(frozen=True)
class Convergence:
    converged: bool
    iterations: int
    attempts: int


def _orthonormalise(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def unmix(white: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Convergence]:
    """The rotation that makes the rows of centred, whitened (components, samples) data most skewed.

    The plain update can circle a solution for ever, so each further attempt goes on with shorter steps.
    """
    order, samples = white.shape
    rotation = _orthonormalise(rng.standard_normal((order, order)).astype(np.float32))
    for attempt in range(MAX_ATTEMPTS):
        for iteration in range(1, MAX_ITERATIONS + 1):
            sources = rotation @ white
            gradient = np.square(sources, out=sources) @ white.T / samples
            previous, rotation = rotation, _orthonormalise(gradient + attempt / 4 * rotation)
            if 1 - np.abs(np.sum(previous * rotation, axis=1)).min() < TOLERANCE:
                return rotation, Convergence(True, attempt * MAX_ITERATIONS + iteration, attempt + 1)
    return rotation, Convergence(False, MAX_ATTEMPTS * MAX_ITERATIONS, MAX_ATTEMPTS)
