"""Symmetric FastICA with the skewness contrast, which suits maps with one tail."""

from dataclasses import dataclass

import numpy as np

TOLERANCE = 5e-5
MAX_ITERATIONS = 100
MAX_ATTEMPTS = 5
MANY_COMPONENTS = 50
REFINING_STEPS = 8


@dataclass(frozen=True)
class Convergence:
    converged: bool
    iterations: int
    attempts: int


def _orthonormalise(matrix: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _step(rotation: np.ndarray, white: np.ndarray, attempt: int) -> np.ndarray:
    """Update a rotation. The plain update can circle a solution for ever, so later attempts take shorter steps."""
    sources = rotation @ white
    gradient = np.square(sources, out=sources) @ white.T / white.shape[1]
    return _orthonormalise(gradient + attempt / 4 * rotation)


def _iterate(rotation: np.ndarray, white: np.ndarray) -> tuple[np.ndarray, Convergence]:
    for attempt in range(MAX_ATTEMPTS):
        for iteration in range(1, MAX_ITERATIONS + 1):
            previous, rotation = rotation, _step(rotation, white, attempt)
            if 1 - np.abs(np.sum(previous * rotation, axis=1)).min() < TOLERANCE:
                return rotation, Convergence(True, attempt * MAX_ITERATIONS + iteration, attempt + 1)
    return rotation, Convergence(False, MAX_ATTEMPTS * MAX_ITERATIONS, MAX_ATTEMPTS)


def unmix(white: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Convergence]:
    """Find the rotation that makes the rows of centred, whitened (components, samples) data most skewed.

    The cost grows as the square of the order. So many components are fitted on every third voxel, which in a
    smoothed scan says nearly as much, and then refined on all.
    """
    order = len(white)
    start = _orthonormalise(rng.standard_normal((order, order)).astype(np.float32))
    if order <= MANY_COMPONENTS:
        return _iterate(start, white)
    thinned = white[:, ::3]
    rotation, convergence = _iterate(start, thinned - thinned.mean(axis=1, keepdims=True))
    for _ in range(REFINING_STEPS):
        rotation = _step(rotation, white, convergence.attempts - 1)
    return rotation, convergence
