"""Our transforms as files, in ITK's convention."""

import nibabel as nib
import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.warp import Warp, grid_points
from bids_epiloc.derivatives.images import as_image


def displacement_field(warp: Warp) -> nib.Nifti1Image:
    """As ITK and ANTs store one: vectors in LPS, along the fifth axis."""
    shifts = (warp.positions - grid_points()) * [-1, -1, 1]
    image = as_image(shifts.reshape(*grid.SHAPE, 1, 3).astype(np.float32), grid.AFFINE)
    image.header.set_intent("vector")
    return image


def read_displacement_field(image: nib.Nifti1Image) -> Warp:
    return Warp(grid_points() + image.get_fdata().reshape(-1, 3) * [-1, -1, 1])
