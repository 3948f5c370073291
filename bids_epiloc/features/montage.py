"""A component as one picture of axial slices, which is what the CNN reads."""

from functools import cache

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import t1_image
from bids_epiloc.ica.components import Decomposition

ROWS, COLUMNS = 4, 6
MAX_Z = 16.0


def _tile(volumes: np.ndarray) -> np.ndarray:
    """Lay (n, *SHAPE) volumes out as (n, 108, 192) pictures: 24 slices of 6 mm voxels."""
    coarse = volumes[:, ::2, ::2, 4 : 4 + 2 * ROWS * COLUMNS : 2]
    n, x, y, _ = coarse.shape
    return coarse.reshape(n, x, y, ROWS, COLUMNS).transpose(0, 3, 1, 4, 2).reshape(n, ROWS * x, COLUMNS * y)


def montages(ica: Decomposition) -> np.ndarray:
    """Make a picture of each thresholded map, with values from -127 to 127."""
    active = (ica.maps < ica.thresholds[:, :1]) | (ica.maps > ica.thresholds[:, 1:])
    levels = ((ica.maps * active / MAX_Z).clip(-1, 1) * 127).astype(np.int8)
    return _tile(grid.unmask(levels, ica.mask))


@cache
def _anatomy() -> np.ndarray:
    picture = _tile(t1_image()[0][None, ::2, ::2, ::2])
    return picture / picture.max()


def channels(pictures: np.ndarray) -> np.ndarray:
    """Split pictures into (n, 3, height, width): activation, deactivation and the anatomy beneath."""
    levels = pictures.astype(np.float32) / 32
    return np.stack([levels.clip(0), (-levels).clip(0), np.broadcast_to(_anatomy(), levels.shape)], axis=1)
