"""Our transforms as files, in ITK's convention, and their sidecar."""

from pathlib import Path

import nibabel as nib
import numpy as np
from msgspec import field

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.warp import LPS, Projection, Warp, grid_points, move
from bids_epiloc.derivatives.images import as_image
from bids_epiloc.records import Record


class OriginalRecord(Record, frozen=True):
    """One of the T1ws that fMRIPrep merged into the one in use."""

    name: str  # its entities
    # 4 by 4: it takes positions in this image to the merged T1w. None if it is unreadable.
    to_t1w: list[list[float]] | None = field(name="ToT1w")
    shape: tuple[int, ...] | None = None  # its grid, if the raw dataset was at hand
    affine: list[list[float]] | None = None


class RegistrationRecord(Record, frozen=True):
    """How a T1w was registered. A fit means something only beside the limit that is stored with it."""

    fit: float
    fit_needed: float
    origin: str  # "given" by fMRIPrep, or "computed"
    t1w: str | None = None  # the name of the file; 0.1.0 has neither this nor the next
    originals: tuple[OriginalRecord, ...] = ()
    notes: tuple[str, ...] = ()  # why fMRIPrep's transform was not used


def _field(positions: np.ndarray, affine: np.ndarray, template: bool) -> nib.Nifti1Image:
    """Store where each voxel of a grid leads, as ITK and ANTs do: as vectors in LPS, along the fifth axis."""
    shifts = (positions - move(affine, np.moveaxis(np.indices(positions.shape[:3]), 0, -1))) * LPS
    image = as_image(shifts[:, :, :, None].astype(np.float32), affine, template)
    image.header.set_intent("vector")
    return image


def displacement_field(warp: Warp) -> nib.Nifti1Image:
    """Make the transform that resamples images of the other space to the template."""
    return _field(warp.positions.reshape(*grid.SHAPE, 3), grid.AFFINE, template=True)


def inverse_field(projection: Projection) -> nib.Nifti1Image:
    """Make the transform that resamples images of the template to the other space."""
    return _field(*projection.inverse_positions(), template=False)


def read_displacement_field(image: nib.Nifti1Image) -> Warp:
    return Warp(grid_points() + image.get_fdata().reshape(-1, 3) * LPS)


def write_matrix(path: Path, matrix: np.ndarray) -> None:
    """Write the transform from-A_to-B, given the matrix that takes points in B to A."""
    from nitransforms.io.itk import ITKLinearTransform  # slow to import, and most runs need none

    ITKLinearTransform.from_ras(matrix).to_filename(path)
