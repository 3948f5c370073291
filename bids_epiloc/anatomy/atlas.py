"""Region and lobe names from the Harvard-Oxford atlas, and the coordinates of normal networks."""

import json
from dataclasses import dataclass
from functools import cache

import nibabel as nib
import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import DATA

LOBES = ("frontal", "temporal", "parietal", "occipital", "insula", "cingulate", "subcortical", "cerebellum")
MESIAL_TEMPORAL = (
    "Hippocampus",
    "Amygdala",
    "Parahippocampal Gyrus anterior division",
    "Parahippocampal Gyrus posterior division",
)
# Despite its name, this region takes in the back of the superior parietal lobule and of the angular gyrus.
STRADDLING = "Lateral Occipital Cortex superior division"
PARIETO_OCCIPITAL_Y = (-67, -1 / 3)  # ours: y = a + b z, from the preoccipital notch to the parieto-occipital sulcus


@dataclass(frozen=True)
class Atlas:
    """Every voxel has a region: the nearest one, where the atlas itself has none. Regions have no side."""

    region: np.ndarray  # per voxel, an index into `names`
    lobe: np.ndarray  # per voxel, an index into LOBES
    visual: np.ndarray  # per voxel: in an occipital region, with all of STRADDLING
    names: tuple[str, ...]


@cache
def atlas() -> Atlas:
    regions = json.loads((DATA / "regions.json").read_bytes())
    region = np.asarray(nib.load(DATA / "regions.nii.gz").dataobj).ravel()
    lobe = np.array([LOBES.index(lobe) for lobe in regions.values()])[region]
    visual, (_, y, z) = lobe == LOBES.index("occipital"), grid.world(np.arange(region.size)).T
    ahead = y > PARIETO_OCCIPITAL_Y[0] + PARIETO_OCCIPITAL_Y[1] * z
    lobe[ahead & (region == list(regions).index(STRADDLING))] = LOBES.index("parietal")
    return Atlas(region, lobe, visual, tuple(regions))


@cache
def networks() -> dict[str, np.ndarray]:
    """The (n, 3) nodes of each resting network of Seitzman et al. (2020), in mm."""
    return {name: np.array(nodes) for name, nodes in json.loads((DATA / "networks.json").read_bytes()).items()}
