"""The one grid on which every scan is analysed: 3 mm, RAS, in adult MNI space.

Scans are resampled to it as they are read, so no later step depends on how they were stored.
A *voxel* is a flat C-order index into the grid; a *mask* is a boolean array of its shape.
"""

from functools import cache

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import filters

VOXEL_MM = 3.0
VOXEL_MM3 = VOXEL_MM**3
SHAPE = (53, 64, 54)
ORIGIN_MM = np.array([-78.0, -111.0, -72.0])
AFFINE = np.block([[np.eye(3) * VOXEL_MM, ORIGIN_MM[:, None]], [np.zeros(3), 1.0]])
FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))


def world(voxels: np.ndarray | int) -> np.ndarray:
    """Positions in mm, shape (..., 3). Negative x is the participant's left."""
    return np.stack(np.unravel_index(voxels, SHAPE), axis=-1) * VOXEL_MM + ORIGIN_MM


def nearest(xyz: np.ndarray) -> np.ndarray:
    """The voxel nearest to each position."""
    ijk = np.rint((np.asarray(xyz) - ORIGIN_MM) / VOXEL_MM).astype(int)
    return np.asarray(np.ravel_multi_index(tuple(np.moveaxis(ijk, -1, 0)), SHAPE, mode="clip"))


@cache
def mirror() -> np.ndarray:
    """For each voxel, the voxel at (-x, y, z)."""
    return nearest(world(np.arange(np.prod(SHAPE))) * [-1, 1, 1])


def unmask(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Turn (..., voxels in the mask) into (..., *SHAPE), with zeros outside the mask."""
    volumes = np.zeros((*values.shape[:-1], mask.size), values.dtype)
    volumes[..., np.flatnonzero(mask)] = values
    return volumes.reshape(*values.shape[:-1], *SHAPE)


def stored_positions(mask: np.ndarray) -> np.ndarray:
    """For each column of a masked matrix, its place in a volume of a NIfTI file, which is in Fortran order."""
    return np.ravel_multi_index(np.nonzero(mask), SHAPE, order="F")


def columns(mask: np.ndarray) -> np.ndarray:
    """For each voxel of the grid, its column in a masked matrix, or -1 outside the mask."""
    return np.where(mask.ravel(), np.cumsum(mask) - 1, -1)


def mirrored(volume: np.ndarray) -> np.ndarray:
    return volume.ravel()[mirror()].reshape(SHAPE)


def mirror_columns(mask: np.ndarray) -> np.ndarray:
    """For each column of a masked matrix, the column opposite, or -1 where the mask lacks it."""
    return columns(mask)[mirror()[mask.ravel()]]


def neighbour_columns(mask: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns of every pair of masked voxels that are adjacent along an axis."""
    index = np.moveaxis(columns(mask).reshape(SHAPE), axis, 0)
    both = (index[:-1] >= 0) & (index[1:] >= 0)
    return index[:-1][both], index[1:][both]


def depth_mm(mask: np.ndarray) -> np.ndarray:
    """Distance to the nearest voxel outside the mask."""
    return ndimage.distance_transform_edt(np.pad(mask, 1), sampling=VOXEL_MM)[1:-1, 1:-1, 1:-1]


def sample(volume: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Linear interpolation of a volume on the grid at (n, 3) positions."""
    return ndimage.map_coordinates(volume, ((xyz - ORIGIN_MM) / VOXEL_MM).T, order=1)


def blur(volumes: np.ndarray, fwhm_mm: float) -> np.ndarray:
    """Gaussian smoothing of (..., *SHAPE); zero is assumed beyond the grid."""
    sigma = fwhm_mm / FWHM_PER_SIGMA / VOXEL_MM
    return filters.along_axes(volumes, [filters.gaussian(length, sigma, "constant") for length in SHAPE])
