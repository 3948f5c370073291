"""Region and lobe names from the Harvard-Oxford atlas, and the coordinates of normal networks."""

import json
from dataclasses import dataclass
from functools import cache

import nibabel as nib
import numpy as np

from bids_epiloc.anatomy.template import DATA

LOBES = ("frontal", "temporal", "parietal", "occipital", "insula", "cingulate", "subcortical", "cerebellum")


@dataclass(frozen=True)
class Atlas:
    """Every voxel has a region: the nearest one, where the atlas itself has none. Regions have no side."""

    region: np.ndarray  # per voxel, an index into `names`
    lobe: np.ndarray  # per voxel, an index into LOBES
    names: tuple[str, ...]


@cache
def atlas() -> Atlas:
    regions = json.loads((DATA / "regions.json").read_bytes())
    region = np.asarray(nib.load(DATA / "regions.nii.gz").dataobj).ravel()
    lobe_of_region = np.array([LOBES.index(lobe) for lobe in regions.values()])
    return Atlas(region, lobe_of_region[region], tuple(regions))


@cache
def networks() -> dict[str, np.ndarray]:
    """The (n, 3) nodes of each resting network of Seitzman et al. (2020), in mm."""
    return {name: np.array(nodes) for name, nodes in json.loads((DATA / "networks.json").read_bytes()).items()}
