"""Resampling from any stored grid, as one sparse matrix that serves every volume of a run."""

import numpy as np
from nibabel.orientations import io_orientation
from scipy import sparse

from bids_epiloc.anatomy import grid


def resampling_matrix(xyz: np.ndarray, shape: tuple[int, ...], affine: np.ndarray) -> sparse.csr_array:
    """Weights that average a stored image over an analysis voxel at each of the (n, 3) positions.

    Columns follow the stored voxels in Fortran order, as NIfTI does. Finer images are averaged by
    overlap, so none of their signal is skipped; for others this is linear interpolation. A row sums to
    the share of its voxel that lies inside the image. Its entries are in RAS order however the image is
    stored, so that even the rounding, which ICA magnifies, is the same.
    """
    to_stored = np.linalg.inv(affine)
    centres = xyz @ to_stored[:3, :3].T + to_stored[:3, 3]
    widths = np.maximum(grid.VOXEL_MM / np.linalg.norm(affine[:3, :3], axis=0), 1).round(4)
    n = len(xyz)
    weights, index = np.ones((n, 1), np.float32), np.zeros((n, 1), np.int32)
    strides, directions = (1, shape[0], shape[0] * shape[1]), io_orientation(affine)
    for axis in np.argsort(directions[:, 0]):
        low = centres[:, axis, None].round(4) - widths[axis] / 2
        cells = np.floor(low + 0.5).astype(np.int32) + np.arange(np.ceil(widths[axis]) + 1, dtype=np.int32)
        cells = cells[:, :: int(directions[axis, 1])]
        overlap = np.minimum(cells + 0.5, low + widths[axis]) - np.maximum(cells - 0.5, low)
        share = np.where((cells >= 0) & (cells < shape[axis]), overlap.clip(0) / widths[axis], 0)
        weights = (share.astype(np.float32)[:, :, None] * weights[:, None, :]).reshape(n, -1)
        index = (cells[:, :, None] * strides[axis] + index[:, None, :]).reshape(n, -1)
    used = weights > 0
    starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))]).astype(np.int32)
    return sparse.csr_array((weights[used], index[used], starts), shape=(n, int(np.prod(shape[:3]))))


def to_grid(volume: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """One stored volume on the analysis grid."""
    matrix = resampling_matrix(grid.world(np.arange(np.prod(grid.SHAPE))), volume.shape, affine)
    return (matrix @ volume.astype(np.float32).ravel(order="F")).reshape(grid.SHAPE)
