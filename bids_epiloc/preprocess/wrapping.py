"""Bright voxels that overflowed a signed 16-bit integer, and so came out negative."""

import numpy as np
from scipy import ndimage

INT16_PERIOD = 65536
MAX_NEGATIVE_SHARE = 0.001  # ours: of a head's voxels


def unwrap(volume: np.ndarray, slope: float = 1) -> np.ndarray:
    """Restores wrapped voxels. `slope` is the file's scale factor. A volume with none is returned itself.

    An image that wrapped reaches towards both ends of the type's range, which no sound magnitude image does.
    """
    low, high = volume.min(), volume.max()
    for period in (INT16_PERIOD * abs(slope), INT16_PERIOD):
        if -0.501 * period < low < -0.25 * period and 0.25 * period < high < 0.501 * period:
            lifted = np.where(volume < -period / 16, volume + period, volume)
            # A value just under zero is noise in the background, or the very brightest voxel of a bright patch.
            in_bright_patch = (lifted < 0) & (ndimage.uniform_filter(lifted, 3) > period / 2)
            return np.where(in_bright_patch, lifted + period, lifted).astype(np.float32)
    return volume


def has_negative_tissue(volume: np.ndarray) -> bool:
    """Whether part of the head lies as far below zero as the rest lies above it."""
    bright = np.quantile(np.abs(volume), 0.98)
    return bool(np.sum(volume < -0.5 * bright) > MAX_NEGATIVE_SHARE * np.sum(volume > 0.2 * bright))
