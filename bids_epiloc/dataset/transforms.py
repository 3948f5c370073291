"""Spatial transforms as files: fMRIPrep's, and ours in the same convention."""

import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
from nitransforms import manip

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.warp import Warp, grid_points
from bids_epiloc.dataset.files import require
from bids_epiloc.dataset.results import as_image
from bids_epiloc.errors import DataError


def through_transform(path: Path, xyz: np.ndarray) -> np.ndarray:
    """A file named from-T1w_to-X resamples images from T1w to X, so it takes points in X to the T1w."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(manip.load(require(path), fmt="h5").map(xyz))
    except (OSError, KeyError, ValueError, IndexError, NotImplementedError) as error:
        raise DataError(f"{path} is not a readable ITK transform. Copy or download it again.") from error


def displacement_field(warp: Warp) -> nib.Nifti1Image:
    """As ITK and ANTs store one: vectors in LPS, along the fifth axis."""
    shifts = (warp.positions - grid_points()) * [-1, -1, 1]
    image = as_image(shifts.reshape(*grid.SHAPE, 1, 3).astype(np.float32), grid.AFFINE)
    image.header.set_intent("vector")
    return image


def read_displacement_field(image: nib.Nifti1Image) -> Warp:
    return Warp(grid_points() + image.get_fdata().reshape(-1, 3) * [-1, -1, 1])
