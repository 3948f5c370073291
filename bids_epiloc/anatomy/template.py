"""The embedded symmetric ICBM 2009a template. scripts/build_anatomy.py makes its files."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid

DATA = Path(__file__).with_name("data")
FIELD_MARGIN_MM = 9.0  # ours: beyond this distance from the template's brain, nothing is read


@dataclass(frozen=True)
class Template:
    """Volumes on the analysis grid. Tissues are fractions of a voxel."""

    grey: np.ndarray
    white: np.ndarray
    csf: np.ndarray
    brain: np.ndarray
    field: np.ndarray
    depth_mm: np.ndarray


@cache
def template() -> Template:
    tissues = nib.load(DATA / "tissues.nii.gz").get_fdata(dtype=np.float32)
    grey, white, inside = np.ascontiguousarray(np.moveaxis(tissues, -1, 0))
    brain = inside > 0.5
    field = ndimage.distance_transform_edt(~brain, sampling=grid.VOXEL_MM) <= FIELD_MARGIN_MM
    return Template(grey, white, (inside - grey - white).clip(0), brain, field, grid.depth_mm(brain))


@cache
def t1_image() -> tuple[np.ndarray, np.ndarray]:
    """The skull-stripped T1-weighted template at 1.5 mm, and its affine."""
    image = nib.load(DATA / "t1.nii.gz")
    return image.get_fdata(dtype=np.float32), image.affine
