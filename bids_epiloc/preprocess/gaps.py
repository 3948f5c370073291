"""Finding a cavity, or a large loss of signal on one side, from the mean image or from a map of fluid."""

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.clusters import find_clusters
from bids_epiloc.anatomy.template import template

MIN_GAP_MM3 = 4000.0  # ours, like the ratio
GAP_RATIO = 1.4


def find_gaps(baseline: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Solid lumps of the cerebrum that are much darker or brighter than both their surroundings and their mirror."""
    if not mask.any():
        return mask
    image = grid.unmask(baseline, mask)
    surroundings = grid.blur(image, 70) / np.maximum(grid.blur(mask.astype(np.float32), 70), 1e-6)
    relative = np.log(np.maximum(image / np.maximum(surroundings, 1e-6), 0.1))
    opposite = grid.mirrored(relative)
    odd = (np.abs(relative - opposite) > np.log(GAP_RATIO)) & (np.abs(relative) > np.abs(opposite))
    return _lumps(odd)


def find_fluid(csf: np.ndarray) -> np.ndarray:
    """Solid lumps of a participant's CSF, where both the template and the other side have tissue."""
    return _lumps((csf > 0.5) & (csf - np.maximum(grid.blur(grid.mirrored(csf), 9), template().csf) > 0.3))


def _lumps(odd: np.ndarray) -> np.ndarray:
    cerebrum = (atlas().lobe != LOBES.index("cerebellum")).reshape(grid.SHAPE)
    solid = ndimage.binary_opening(odd & cerebrum & (template().depth_mm > grid.VOXEL_MM), iterations=2)
    gaps = np.zeros(grid.SHAPE, bool)
    for cluster in find_clusters(solid * 1.0, 0, MIN_GAP_MM3):
        gaps.flat[cluster.voxels] = True
    return ndimage.binary_dilation(gaps, iterations=2, mask=odd)
