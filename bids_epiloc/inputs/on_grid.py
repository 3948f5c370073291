"""Reading a run that is in template space onto the analysis grid, as a stream of volumes."""

from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np
from scipy.ndimage import affine_transform

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.resample import resampling_matrix
from bids_epiloc.anatomy.template import template
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.images import ImageSource, open_series, read_volume, stream_volumes

DARK_SHARE = 0.2  # ours: with no mask, a voxel under this share of the median brightness is not brain
EARLY_VOLUMES = 4
BROKEN_SHARE = 0.002  # ours: of a volume's voxels


def _has_signal(volume: np.ndarray) -> np.ndarray:
    return np.isfinite(volume) & (volume != 0)


def _whole_volume(volumes: Iterator[np.ndarray]) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """Pick an early volume that is not blank, even in part. Give it, and all of the volumes again."""
    early: list[np.ndarray] = []
    blank = 0
    for volume in volumes:
        if early or _has_signal(volume).any():
            early.append(volume)
        else:
            blank += 1
        if len(early) == EARLY_VOLUMES:
            break
    counts = [_has_signal(own).sum() for own in early]
    whole = next((own for own, count in zip(early, counts, strict=True) if count >= 0.99 * max(counts)), volume)
    return whole, chain(repeat(np.zeros_like(volume), blank), early, volumes)


def _brain_in(volume: np.ndarray, affine: np.ndarray, mask_path: ImageSource | None) -> np.ndarray:
    """Mark the stored voxels to use, flat in Fortran order."""
    usable = _has_signal(volume)
    if mask_path is not None:
        mask, mask_affine = read_volume(mask_path)
        to_mask = (np.linalg.inv(mask_affine) @ affine).round(5)
        usable &= affine_transform(mask > 0.5, to_mask, 0, volume.shape, order=0, mode="grid-constant")
    return usable.ravel(order="F")


def read_on_grid(path: ImageSource, mask_path: ImageSource | None) -> tuple[np.ndarray, np.ndarray]:
    """Read a series in template space as (volumes, voxels) on the analysis grid, with its mask.

    Voxels that are NaN, constant or dark are left out. Only a few stored volumes are in memory at a time.
    """
    image = open_series(path)
    voxels = np.flatnonzero(template().field if mask_path else template().brain)
    matrix = resampling_matrix(grid.world(voxels), image.shape, image.affine)
    whole, volumes = _whole_volume(stream_volumes(path))
    matrix.data *= _brain_in(whole, image.affine, mask_path)[matrix.indices]
    matrix.eliminate_zeros()
    share = matrix.sum(axis=1)
    voxels, matrix = voxels[share > 0.5], matrix[share > 0.5]
    matrix.data /= np.repeat(share[share > 0.5], np.diff(matrix.indptr))
    data = np.empty((image.shape[3], len(voxels)), np.float32)
    for index, volume in enumerate(volumes):
        data[index] = matrix @ volume.ravel(order="F")
    return keep_live_voxels(data, voxels, path)


def _blank_broken_volumes(data: np.ndarray) -> None:
    """Zero the volumes that have many more missing voxels than the rest, so that they cost no voxel its place."""
    missing = np.array([np.count_nonzero(~np.isfinite(volume)) for volume in data])
    for index in np.flatnonzero(missing > np.median(missing) + BROKEN_SHARE * data.shape[1]):
        data[index] = 0


def _refuse_demeaned(data: np.ndarray, path: ImageSource) -> None:
    low, middle, high = np.quantile(data, [0.1, 0.5, 0.9], axis=0)
    if np.median(middle) < 0.5 * np.median(high - low):
        raise DataError(
            f"{path} has had its mean removed, so brain cannot be told from background. "
            "Give the preprocessed run from before denoising or standardising."
        )


def keep_live_voxels(data: np.ndarray, voxels: np.ndarray, path: ImageSource) -> tuple[np.ndarray, np.ndarray]:
    """Drop the voxels that are missing, constant or dark, and give the mask of the rest."""
    with np.errstate(invalid="ignore"):
        if not np.isfinite(mean := data.mean(axis=0)).all():
            _blank_broken_volumes(data)
            mean = data.mean(axis=0)
        live = np.isfinite(mean) & (np.ptp(data, axis=0) > 0)
    if live.any():
        _refuse_demeaned(data[:, np.flatnonzero(live)[::97]], path)
        live &= mean > DARK_SHARE * np.median(mean[live])
    mask = np.zeros(grid.SHAPE, bool)
    mask.flat[voxels[live]] = True
    return data if live.all() else data.compress(live, axis=1), mask
