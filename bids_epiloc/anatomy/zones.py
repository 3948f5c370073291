"""Parts of the template where a focus is more or less to be expected, as masks on the grid. All are ours."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.template import template

MESIAL = ("Hippocampus", "Amygdala", "Parahippocampal Gyrus anterior division")
EARLY_VISUAL = (
    "Intracalcarine Cortex",
    "Supracalcarine Cortex",
    "Occipital Pole",
    "Lingual Gyrus",
    "Cuneal Cortex",
    "Occipital Fusiform Gyrus",
)
HYPOTHALAMUS_MM = np.array([0, -6, -9])
# These are in the right hemisphere, or serve it.
HESCHL_MM, HAND_MM = np.array([50, -20, 8]), np.array([38, -22, 56])
SUPPLEMENTARY_MOTOR_MM, HAND_CEREBELLUM_MM = np.array([5, -7, 56]), np.array([-20, -52, -23])


@dataclass(frozen=True, eq=False)
class Zones:
    hypothalamic: np.ndarray  # where a hamartoma grows
    periventricular: np.ndarray  # where heterotopic grey matter lies
    hindbrain: np.ndarray
    midline: np.ndarray
    sinus: np.ndarray
    temporal: np.ndarray
    mesial: np.ndarray
    sensorimotor: np.ndarray
    hand: np.ndarray
    occipital: np.ndarray
    under_jaw_muscle: np.ndarray
    auditory: np.ndarray
    visual: np.ndarray


@cache
def positions() -> np.ndarray:
    """Give the (voxels, 3) position of every voxel of the grid."""
    return grid.world(np.arange(np.prod(grid.SHAPE)))


def distance_from(point: np.ndarray) -> np.ndarray:
    """Measure each voxel's distance from a position, on the grid."""
    offsets = grid.ORIGIN_MM - point
    x, y, z = ((np.arange(grid.SHAPE[axis]) * grid.VOXEL_MM + offsets[axis]) ** 2 for axis in range(3))
    return np.sqrt(x[:, None, None] + y[:, None] + z, dtype=np.float32)


@cache
def in_regions(*names: str) -> np.ndarray:
    return np.isin(atlas().region, [atlas().names.index(name) for name in names]).reshape(grid.SHAPE)


@cache
def in_lobes(*names: str) -> np.ndarray:
    return np.isin(atlas().lobe, [LOBES.index(name) for name in names]).reshape(grid.SHAPE)


def _both_sides(point: np.ndarray, radius_mm: float) -> np.ndarray:
    return np.minimum(distance_from(point), distance_from(point * [-1, 1, 1])) <= radius_mm


@cache
def zones() -> Zones:
    anatomy = template()
    x, y, z = positions().T.reshape(3, *grid.SHAPE)
    ventricles = (anatomy.csf > 0.5) & (anatomy.depth_mm > 20) & (np.abs(x) > 3) & (z > -3) & (y > -66)
    hypothalamic = distance_from(HYPOTHALAMUS_MM) <= 13
    sagittal, transverse = (np.abs(x) <= 6) & (z > -20), (y < -55) & (np.abs(z + 25) <= 9)
    return Zones(
        hypothalamic=hypothalamic,
        periventricular=ndimage.binary_dilation(ventricles, iterations=4) & (anatomy.csf < 0.4),
        hindbrain=(in_lobes("cerebellum") | in_regions("Brain-Stem")) & ~hypothalamic,
        midline=(np.abs(x) <= 4) & ~hypothalamic,
        sinus=(anatomy.depth_mm <= 12) & (sagittal | transverse) & ~hypothalamic,
        temporal=in_lobes("temporal"),
        mesial=in_regions(*MESIAL),
        sensorimotor=in_regions("Precentral Gyrus", "Postcentral Gyrus"),
        hand=_both_sides(HAND_MM, 24),
        occipital=atlas().visual.reshape(grid.SHAPE),
        under_jaw_muscle=(np.abs(x) >= 24) & (y >= -45) & (z <= 24),
        auditory=_both_sides(HESCHL_MM, 18),
        visual=in_regions(*EARLY_VISUAL),
    )
