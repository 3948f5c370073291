"""Writing images."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import nibabel as nib
import numpy as np
from zlib_ng import zlib_ng

from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.outputs import sidecar_of
from bids_epiloc.derivatives.records import write_record
from bids_epiloc.derivatives.staging import Stage

_GZIP_FORMAT = 16 + zlib_ng.MAX_WBITS
_NO_EXTENSIONS = bytes(4)  # what stands between a NIfTI header and the voxels


def as_image(data: np.ndarray, affine: np.ndarray, template: bool = True) -> nib.Nifti1Image:
    image = nib.Nifti1Image(data, affine, dtype=data.dtype)
    image.set_sform(affine, "mni" if template else "aligned")
    image.set_qform(affine, "mni" if template else "aligned")
    image.header.set_xyzt_units("mm", "sec")
    return image


def gzipped(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Compress an image by its runs of equal bytes alone: its background shrinks, and its noise would not anyway.

    ISA-L, which reads our input, is faster, but its output depends on where its state lies in memory.
    """
    compressor = zlib_ng.compressobj(1, wbits=_GZIP_FORMAT, strategy=zlib_ng.Z_RLE)
    yield from map(compressor.compress, blocks)
    yield compressor.flush()


def write_image(path: Path, image: nib.Nifti1Image) -> None:
    with path.open("wb") as file:
        file.writelines(gzipped([image.to_bytes()]))


def _stored_volumes(data: np.ndarray, mask: np.ndarray) -> Iterator[bytes]:
    volume, positions = np.zeros(mask.size, np.float32), grid.stored_positions(mask)
    for row in data:
        volume[positions] = row
        yield volume.tobytes()


def write_series(path: Path, data: np.ndarray, mask: np.ndarray, step: float = 1) -> None:
    """Write (n, voxels in the mask) as a 4D image on the grid, one volume in memory at a time. `step` is the TR."""
    header = as_image(np.broadcast_to(np.float32(0), (*grid.SHAPE, len(data))), grid.AFFINE).header
    header.set_zooms((*[grid.VOXEL_MM] * 3, step))
    header.set_slope_inter(1, 0)
    header.set_data_offset(header.single_vox_offset)
    with path.open("wb") as file:
        file.writelines(gzipped(chain([header.binaryblock, _NO_EXTENSIONS], _stored_volumes(data, mask))))


def stage_image(stage: Stage, name: Path, image: nib.Nifti1Image, sidecar: object) -> list[Path]:
    """Write an image and its sidecar, and give their names."""
    write_image(stage.new(name), image)
    write_record(stage.new(sidecar_of(name)), sidecar)
    return [name, sidecar_of(name)]
