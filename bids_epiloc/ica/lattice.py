"""Every second voxel along each axis. Smooth maps lose nothing there, and cost an eighth as much."""

from functools import cache

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid

STEP = 2
_EVERY = (slice(None, None, STEP),) * 3


@cache
def _kernel(length: int, fwhm_mm: float) -> np.ndarray:
    sigma = fwhm_mm / grid.FWHM_PER_SIGMA / (STEP * grid.VOXEL_MM)
    return ndimage.gaussian_filter1d(np.eye(length, dtype=np.float32), sigma, mode="constant")


class Lattice:
    """The lattice's points within a mask. Values on it are (..., points)."""

    def __init__(self, mask: np.ndarray, damaged: np.ndarray) -> None:
        self.mask = mask[_EVERY]
        self.columns = grid.columns(mask).reshape(grid.SHAPE)[_EVERY][self.mask]  # in a matrix over the whole mask
        self.voxels = np.flatnonzero(mask)[self.columns]
        self.xyz = grid.world(self.voxels).astype(np.float32)
        point = np.full(mask.size, -1)
        point[self.voxels] = np.where(damaged.flat[self.voxels], -1, np.arange(len(self.voxels)))
        self.opposite = point[grid.mirror()[self.voxels]]  # -1 where that place is missing or damaged

    def _volumes(self, values: np.ndarray, outside: float = 0) -> np.ndarray:
        volumes = np.full((values.size // len(self.voxels), self.mask.size), outside, np.float32)
        volumes[:, np.flatnonzero(self.mask)] = values
        return volumes.reshape(-1, *self.mask.shape)

    def _values(self, volumes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        return volumes.reshape(-1, self.mask.size).take(np.flatnonzero(self.mask), axis=1).reshape(shape)

    def blur(self, values: np.ndarray, fwhm_mm: float) -> np.ndarray:
        """Gaussian smoothing, with zero outside the mask."""
        nx, ny, nz = self.mask.shape
        smooth = (self._volumes(values).reshape(-1, nz) @ _kernel(nz, fwhm_mm)).reshape(-1, ny, nz)
        smooth = (_kernel(ny, fwhm_mm) @ smooth).reshape(-1, nx, ny * nz)
        return self._values(_kernel(nx, fwhm_mm) @ smooth, values.shape)

    def average(self, values: np.ndarray, fwhm_mm: float) -> np.ndarray:
        """Gaussian smoothing over the mask alone."""
        return self.blur(values, fwhm_mm) / self.blur(np.ones(len(self.voxels)), fwhm_mm)

    def maxima(self, values: np.ndarray) -> np.ndarray:
        """The points that no neighbour exceeds, highest first."""
        highest = ndimage.maximum_filter(self._volumes(values, -np.inf)[0], 3)[self.mask]
        points = np.flatnonzero((values.astype(np.float32) >= highest) & np.isfinite(values))
        return points[np.argsort(-values[points], kind="stable")]

    def distances(self, xyz: np.ndarray) -> np.ndarray:
        """(n, points): how far each point is from each of (n, 3) positions."""
        xyz = xyz.astype(np.float32)
        squared = np.sum(xyz**2, axis=1)[:, None] + np.sum(self.xyz**2, axis=1) - 2 * xyz @ self.xyz.T
        return np.sqrt(squared.clip(0))
