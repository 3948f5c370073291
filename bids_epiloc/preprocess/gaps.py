"""Finding a cavity, or a large loss of signal on one side, from the mean image or from a map of fluid."""

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.clusters import find_clusters
from bids_epiloc.anatomy.template import template

MIN_GAP_MM3 = 4000.0  # ours, like the ratios
GAP_RATIO = 1.4
FLUID_RATIO = 1.17  # inside a mask, against the opposite place


def _relative_brightness(baseline: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Give the log of the mean image over its wide surroundings, which takes the coil's bias out."""
    image = grid.unmask(baseline, mask)
    surroundings = grid.blur(image, 70) / np.maximum(grid.blur(mask.astype(np.float32), 70), 1e-6)
    return np.log(np.maximum(image / np.maximum(surroundings, 1e-6), 0.1))


def find_gaps(baseline: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Find solid lumps of the cerebrum that are much darker or brighter than their surroundings and their mirror."""
    if not mask.any():
        return mask
    relative = _relative_brightness(baseline, mask)
    opposite = grid.mirrored(relative)
    odd = (np.abs(relative - opposite) > np.log(GAP_RATIO)) & (np.abs(relative) > np.abs(opposite))
    return _lumps(odd)


def _pools(odd: np.ndarray) -> np.ndarray:
    """Keep what is thicker than a sulcus, with its rim."""
    solid = ndimage.binary_opening(odd, np.ones((3, 3, 3), bool))
    return ndimage.binary_dilation(solid, iterations=2, mask=odd)


def fluid_within(lesion: np.ndarray, csf: np.ndarray) -> np.ndarray:
    """Find the pools of fluid that a participant's T1w shows in a lesion mask."""
    return _pools(lesion & (csf > 0.5)) if lesion.any() else lesion


def bright_within(lesion: np.ndarray, baseline: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Find the pools in a lesion mask that are as bright as fluid in the mean image, where there is no T1w to tell."""
    if not (lesion & mask).any():
        return np.zeros_like(lesion)
    relative, inside = _relative_brightness(baseline, mask), lesion & mask & grid.mirrored(mask)
    excess = grid.blur((relative - grid.mirrored(relative)) * inside, 9) / np.maximum(grid.blur(inside * 1.0, 9), 1e-6)
    return _pools(lesion & (excess > np.log(FLUID_RATIO)) & (grid.blur(relative * inside, 9) > 0))


def find_fluid(csf: np.ndarray) -> np.ndarray:
    """Find solid lumps of a participant's CSF, where both the template and the other side have tissue."""
    return _lumps((csf > 0.5) & (csf - np.maximum(grid.blur(grid.mirrored(csf), 9), template().csf) > 0.3))


def _lumps(odd: np.ndarray) -> np.ndarray:
    cerebrum = (atlas().lobe != LOBES.index("cerebellum")).reshape(grid.SHAPE)
    solid = ndimage.binary_opening(odd & cerebrum & (template().depth_mm > grid.VOXEL_MM), iterations=2)
    gaps = np.zeros(grid.SHAPE, bool)
    for cluster in find_clusters(solid * 1.0, 0, MIN_GAP_MM3):
        gaps.flat[cluster.voxels] = True
    return ndimage.binary_dilation(gaps, iterations=2, mask=odd)
