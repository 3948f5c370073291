"""Left against right in the maps of local activity."""

from functools import cache

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.local_activity import MEASURES, LocalMaps

STRUCTURES = ("Hippocampus", "Amygdala")
REGIONS = (*LOBES, *(name.lower() for name in STRUCTURES))
MIN_COVERAGE = 0.7  # ours: the share of a region that must be measured on both sides


@cache
def _pairs() -> list[tuple[np.ndarray, np.ndarray]]:
    """Give each region's grey matter on the left, and the voxels opposite, as columns of `LocalMaps.values`."""
    brain = template().brain
    voxels, opposite = np.flatnonzero(brain), grid.mirror_columns(brain)
    left = (grid.world(voxels)[:, 0] < 0) & (template().grey[brain] > 0.5) & (opposite >= 0)
    regions = [atlas().lobe[voxels] == index for index in range(len(LOBES))]
    regions += [atlas().region[voxels] == atlas().names.index(name) for name in STRUCTURES]
    return [(np.flatnonzero(left & region), opposite[left & region]) for region in regions]


def asymmetries(maps: LocalMaps) -> np.ndarray:
    """Give (left - right) / (left + right) as (measures, regions); NaN where a region is poorly covered.

    A voxel counts only if the one opposite was measured too, so a lesion or a tilted slab makes no asymmetry.
    """
    indices, measured = np.full((len(MEASURES), len(REGIONS)), np.nan), maps.measured
    for region, sides in enumerate(_pairs()):
        both = measured[sides[0]] & measured[sides[1]]
        if both.mean() >= MIN_COVERAGE:
            left, right = (maps.values[:, side[both]].mean(axis=1, dtype=np.float64) for side in sides)
            indices[:, region] = (left - right) / (left + right)
    return indices
