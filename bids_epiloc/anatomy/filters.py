"""Filters that act along each axis in turn, as three matrix products. These are several times faster than ndimage's."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import ndimage

_NEGLIGIBLE = 1e-9  # smaller weights change nothing in float32, but their subnormal products are very slow


@lru_cache(maxsize=64)
def gaussian(length: int, sigma: float, beyond: Literal["constant", "nearest"], truncate: float = 4) -> np.ndarray:
    """Make the matrix that smooths a row of voxels. `beyond` its ends lie zeros, or the nearest value."""
    return ndimage.gaussian_filter(np.eye(length, dtype=np.float32), (0, sigma), mode=beyond, truncate=truncate)


@lru_cache(maxsize=64)
def to_spline(length: int, sigma: float, truncate: float) -> np.ndarray:
    """Make the matrix that smooths a row, and then gives the coefficients of its cubic spline, with mirrored ends."""
    matrix = ndimage.spline_filter1d(gaussian(length, sigma, "nearest", truncate), output=np.float32, mode="mirror")
    return np.where(np.abs(matrix) < _NEGLIGIBLE, 0, matrix)


def along_axes(volumes: np.ndarray, matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Filter (..., x, y, z) volumes with a matrix for each axis, in which row i holds what voxel i gives to each."""
    x, y, z = matrices
    filtered = y.T @ (volumes.reshape(-1, len(z)) @ z).reshape(-1, len(y), len(z))
    return (x.T @ filtered.reshape(-1, len(x), len(y) * len(z))).reshape(volumes.shape)
