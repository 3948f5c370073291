"""Writing images."""

from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip

from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.outputs import sidecar_of
from bids_epiloc.derivatives.records import write_record
from bids_epiloc.derivatives.staging import Stage


def as_image(data: np.ndarray, affine: np.ndarray, template: bool = True) -> nib.Nifti1Image:
    image = nib.Nifti1Image(data, affine, dtype=data.dtype)
    image.set_sform(affine, "mni" if template else "aligned")
    image.set_qform(affine, "mni" if template else "aligned")
    image.header.set_xyzt_units("mm", "sec")
    return image


def write_image(path: Path, image: nib.Nifti1Image) -> None:
    with path.open("wb") as file, igzip.IGzipFile("", "wb", 1, file, mtime=0) as stream:
        image.to_stream(stream)


def write_series(path: Path, data: np.ndarray, mask: np.ndarray, step: float = 1) -> None:
    """Write (n, voxels in the mask) as a 4D image on the grid, one volume in memory at a time. `step` is the TR."""
    header = as_image(np.broadcast_to(np.float32(0), (*grid.SHAPE, len(data))), grid.AFFINE).header
    header.set_zooms((*[grid.VOXEL_MM] * 3, step))
    header.set_slope_inter(1, 0)
    with path.open("wb") as file, igzip.IGzipFile("", "wb", 1, file, mtime=0) as stream:
        header.write_to(stream)
        for row in data:
            stream.write(grid.unmask(row.astype(np.float32), mask).tobytes(order="F"))


def stage_image(stage: Stage, name: Path, image: nib.Nifti1Image, sidecar: object) -> list[Path]:
    """Write an image and its sidecar, and give their names."""
    write_image(stage.new(name), image)
    write_record(stage.new(sidecar_of(name)), sidecar)
    return [name, sidecar_of(name)]
