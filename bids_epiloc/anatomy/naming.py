"""The names under which places are reported: the atlas's regions, and two deep zones that it lacks.

Trained models read `atlas()` itself, which therefore stays as it is.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, MESIAL_TEMPORAL, atlas
from bids_epiloc.anatomy.template import template

HYPOTHALAMUS, PERIVENTRICULAR = "Hypothalamus", "Periventricular Zone"
# All ours. An ellipsoid about the floor of the third ventricle, with room below for a hamartoma.
HYPOTHALAMUS_CENTRE_MM, HYPOTHALAMUS_RADII_MM = (0, -4, -12), (11, 11, 10)
VENTRICLE_MM = (15, -15, 24)  # in the body of the right lateral ventricle
MESIAL_TOP_MM = 3  # above this, the atlas's hippocampus is the ventricle beside it
LINING_MM = 9.0  # heterotopic nodules lie this near a lateral ventricle


@dataclass(frozen=True)
class Naming:
    region: np.ndarray  # per voxel, an index into `names`
    lobe: np.ndarray  # per voxel, an index into LOBES
    names: tuple[str, ...]


def _periventricular(xyz: np.ndarray) -> np.ndarray:
    """Mark the lateral ventricles and their lining, where the template has no grey matter."""
    anatomy = template()
    lateral = ((np.abs(xyz[:, 0]) >= 6) & (xyz[:, 2] >= 0)).reshape(grid.SHAPE)
    bodies = ndimage.label((anatomy.csf > 0.6) & lateral)[0]
    right = bodies == bodies.flat[grid.nearest(np.array(VENTRICLE_MM))]
    distance = ndimage.distance_transform_edt(~(right | grid.mirrored(right)), sampling=grid.VOXEL_MM)
    return ((distance <= LINING_MM) & (anatomy.grey < 0.5)).ravel()


@cache
def naming() -> Naming:
    region, lobe, names = atlas().region.copy(), atlas().lobe.copy(), (*atlas().names, PERIVENTRICULAR, HYPOTHALAMUS)
    xyz = grid.world(np.arange(region.size))
    hypothalamus = np.linalg.norm((xyz - HYPOTHALAMUS_CENTRE_MM) / HYPOTHALAMUS_RADII_MM, axis=1) <= 1
    mesial = np.isin(region, [names.index(name) for name in MESIAL_TEMPORAL]) & (xyz[:, 2] <= MESIAL_TOP_MM)
    for name, zone in ((PERIVENTRICULAR, _periventricular(xyz) & ~mesial), (HYPOTHALAMUS, hypothalamus)):
        region[zone], lobe[zone] = names.index(name), LOBES.index("subcortical")
    return Naming(region, lobe, names)
