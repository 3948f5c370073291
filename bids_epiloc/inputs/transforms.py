"""Reading fMRIPrep's spatial transforms, which are ITK's.

A file named from-A_to-B resamples images from A to B, so it takes points in B to A.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from nibabel.affines import from_matvec
from nitransforms.io.base import TransformIOError
from nitransforms.io.itk import ITKLinearTransform
from scipy import ndimage

from bids_epiloc.anatomy.warp import LPS, move
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import require

_PLANES_AT_ONCE = 16  # of a displacement field: 17 MB of fMRIPrep's 200


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, IndexError, TransformIOError) as error:
        raise DataError(f"{path} is not a readable ITK transform. Copy or download it again.") from error


def _displacements(field: h5py.Dataset, geometry: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Interpolates a stored field linearly, a few planes at a time. As in ITK, it is zero beyond its grid."""
    size, origin, spacing, directions = geometry[:3].astype(int), geometry[3:6], geometry[6:9], geometry[9:]
    ijk = move(np.linalg.inv(from_matvec(directions.reshape(3, 3) * spacing, origin)), xyz)
    inside = np.all((ijk >= -0.5) & (ijk < size - 0.5), axis=1)
    slab_of = ijk[:, 2].clip(0, size[2] - 1).astype(int) // _PLANES_AT_ONCE
    plane, shifts = 3 * size[0] * size[1], np.zeros(xyz.shape)
    for slab in np.unique(slab_of[inside]):
        first, chosen = slab * _PLANES_AT_ONCE, inside & (slab_of == slab)
        planes = field[first * plane : (first + _PLANES_AT_ONCE + 1) * plane].reshape(-1, size[1], size[0], 3)
        where = (ijk[chosen] - [0, 0, first]).T
        shifts[chosen] = np.column_stack(
            [ndimage.map_coordinates(along, where, order=1, mode="nearest") for along in planes.T]
        )
    return shifts


def _through_step(step: h5py.Group, xyz: np.ndarray) -> np.ndarray:
    kind = step["TransformType"][0].decode().partition("_")[0]
    if kind == "CompositeTransform":
        return xyz
    prefix = "Transform" if "TransformParameters" in step else "Tranform"  # as old versions of ITK spelled it
    parameters, fixed = step[f"{prefix}Parameters"], step[f"{prefix}FixedParameters"][()].astype(float)
    if kind in ("AffineTransform", "MatrixOffsetTransformBase"):
        return (xyz - fixed) @ parameters[:9].reshape(3, 3).T + fixed + parameters[9:]
    if kind == "DisplacementFieldTransform":
        return xyz + _displacements(parameters, fixed, xyz)
    raise ValueError(kind)


def through_transform(path: Path, xyz: np.ndarray) -> np.ndarray:
    """Takes (n, 3) points through an .h5 file's steps, the last one first, without holding its field in memory."""
    with _reading(path), h5py.File(require(path)) as file:
        steps, lps = file["TransformGroup"], xyz * LPS
        for number in sorted(steps, key=int, reverse=True):
            lps = _through_step(steps[number], lps)
        return np.asarray_chkfinite(lps * LPS)


def read_matrix(path: Path) -> np.ndarray:
    """Reads an affine transform's .txt file as the matrix that takes points in A to B, as the name reads."""
    with _reading(path):
        return np.linalg.inv(ITKLinearTransform.from_filename(require(path)).to_ras().astype(float))
