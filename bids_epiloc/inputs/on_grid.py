"""Reading a run that is in template space onto the analysis grid, as a stream of volumes."""

import numpy as np
from scipy.ndimage import affine_transform

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.resample import resampling_matrix
from bids_epiloc.anatomy.template import template
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.images import ImageSource, open_series, read_volume, stream_volumes

DARK_SHARE = 0.2  # ours: with no mask, a voxel under this share of the median brightness is not brain


def _brain_in(first: np.ndarray, affine: np.ndarray, mask_path: ImageSource | None) -> np.ndarray:
    """Mark the stored voxels to use, flat in Fortran order."""
    usable = np.isfinite(first) & (first != 0)
    if mask_path is not None:
        mask, mask_affine = read_volume(mask_path)
        to_mask = (np.linalg.inv(mask_affine) @ affine).round(5)
        usable &= affine_transform(mask > 0.5, to_mask, 0, first.shape, order=0, mode="grid-constant")
    return usable.ravel(order="F")


def read_on_grid(path: ImageSource, mask_path: ImageSource | None) -> tuple[np.ndarray, np.ndarray]:
    """Read a series in template space as (volumes, voxels) on the analysis grid, with its mask.

    Voxels that are NaN, constant or dark are left out. Only one stored volume is in memory at a time.
    """
    image = open_series(path)
    voxels = np.flatnonzero(template().field if mask_path else template().brain)
    matrix = resampling_matrix(grid.world(voxels), image.shape, image.affine)
    for index, volume in enumerate(stream_volumes(path)):
        if index == 0:
            matrix.data *= _brain_in(volume, image.affine, mask_path)[matrix.indices]
            matrix.eliminate_zeros()
            share = matrix.sum(axis=1)
            voxels, matrix = voxels[share > 0.5], matrix[share > 0.5]
            matrix.data /= np.repeat(share[share > 0.5], np.diff(matrix.indptr))
            data = np.empty((image.shape[3], len(voxels)), np.float32)
        data[index] = matrix @ volume.ravel(order="F")
    return keep_live_voxels(data, voxels, path)


def keep_live_voxels(data: np.ndarray, voxels: np.ndarray, path: ImageSource) -> tuple[np.ndarray, np.ndarray]:
    """Drop the voxels that are missing, constant or dark, and give the mask of the rest."""
    with np.errstate(invalid="ignore"):
        mean, spread = data.mean(axis=0), np.ptp(data, axis=0)
    live = np.isfinite(mean) & (spread > 0)
    if live.any():
        if np.median(mean[live]) < 0.5 * np.median(spread[live]):
            raise DataError(
                f"{path} has had its mean removed, so brain cannot be told from background. "
                "Give the preprocessed run from before denoising or standardising."
            )
        live &= mean > DARK_SHARE * np.median(mean[live])
    mask = np.zeros(grid.SHAPE, bool)
    mask.flat[voxels[live]] = True
    return data if live.all() else data.compress(live, axis=1), mask
