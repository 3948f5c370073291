"""Non-steady volumes, smoothing and the high-pass filter."""

import numpy as np
from scipy.linalg import block_diag

from bids_epiloc.anatomy import grid
from bids_epiloc.preprocess.scan import CleanRun, Scan
from bids_epiloc.settings import Settings

_VOLUMES_AT_ONCE = 8  # small enough to stay in the processor's cache
_VOXELS_AT_ONCE = 8192


def count_non_steady(data: np.ndarray) -> int:
    """Leading volumes that are brighter than the next ones by 3.5 robust SDs and by 1%."""
    level = data[:50].mean(axis=1)
    median = np.median(level)
    spread = 1.4826 * np.median(np.abs(level - median))
    return int(np.argmin(level - median > max(3.5 * spread, 0.01 * abs(median))))


def drift_basis(n_volumes: int, tr_s: float, high_pass_hz: float) -> np.ndarray:
    """The constant and the cosines slower than the cut-off, as orthonormal columns."""
    count = min(int(2 * n_volumes * tr_s * high_pass_hz) + 1, n_volumes)
    basis = np.cos(np.pi * np.outer(np.arange(n_volumes) + 0.5, np.arange(count)) / n_volumes)
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


def regress_out(data: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Remove orthonormal time courses from the columns of `data`, in place."""
    for start in range(0, data.shape[1], _VOXELS_AT_ONCE):
        block = data[:, start : start + _VOXELS_AT_ONCE]
        block -= basis @ (basis.T @ block)
    return data


def smooth(data: np.ndarray, mask: np.ndarray, fwhm_mm: float) -> np.ndarray:
    """Gaussian smoothing of each row, in place, averaging over the mask alone."""
    if fwhm_mm == 0:
        return data
    voxels = np.flatnonzero(mask)
    weight = 1 / grid.blur(mask.astype(np.float32), fwhm_mm)[mask]
    volumes = np.zeros((_VOLUMES_AT_ONCE, mask.size), np.float32)
    for start in range(0, len(data), _VOLUMES_AT_ONCE):
        block = data[start : start + _VOLUMES_AT_ONCE]
        for volume, row in zip(volumes, block, strict=False):
            volume[voxels] = row
        blurred = grid.blur(volumes[: len(block)].reshape(-1, *grid.SHAPE), fwhm_mm)
        np.multiply(blurred.reshape(len(block), -1).take(voxels, axis=1), weight, out=block)
    return data


def clean(scan: Scan, settings: Settings) -> CleanRun:
    lengths = [part.stop - part.start for part in scan.parts]
    drifts = block_diag(*(drift_basis(length, scan.tr_s, settings.high_pass_hz) for length in lengths))
    data = smooth(scan.data - scan.baseline, scan.mask, settings.smoothing_fwhm_mm)
    return CleanRun(scan, regress_out(data, drifts), drifts)
