"""Our transforms as files, in ITK's convention, and their sidecar."""

import nibabel as nib
import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.warp import Warp, grid_points
from bids_epiloc.derivatives.images import as_image
from bids_epiloc.records import Record


class OriginalRecord(Record, frozen=True):
    """One of the T1ws that fMRIPrep merged into the one in use."""

    name: str  # its entities
    to_t1w: list[list[float]] | None  # 4 by 4: takes positions in it to the merged T1w; None if unreadable
    shape: tuple[int, ...] | None = None  # its grid, if the raw dataset was at hand
    affine: list[list[float]] | None = None


class RegistrationRecord(Record, frozen=True):
    """How a T1w was registered. A fit means something only beside the limit that is stored with it."""

    fit: float
    fit_needed: float
    origin: str  # "given" by fMRIPrep, or "computed"
    t1w: str | None = None  # the name of the file; 0.1.0 has neither this nor the next
    originals: tuple[OriginalRecord, ...] = ()


def displacement_field(warp: Warp) -> nib.Nifti1Image:
    """Stores a warp as ITK and ANTs do: as vectors in LPS, along the fifth axis."""
    shifts = (warp.positions - grid_points()) * [-1, -1, 1]
    image = as_image(shifts.reshape(*grid.SHAPE, 1, 3).astype(np.float32), grid.AFFINE)
    image.header.set_intent("vector")
    return image


def read_displacement_field(image: nib.Nifti1Image) -> Warp:
    return Warp(grid_points() + image.get_fdata().reshape(-1, 3) * [-1, -1, 1])
