"""Reading NIfTI images: header checks first, then a stream of volumes."""

import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import require

MAX_VOLUMES = 5000
MAX_VOXELS = 40_000_000  # a head at 0.7 mm
MAX_VALUE = 1e15  # ours: no scanner writes more, and sums of squares of more would overflow float32
VOXEL_RANGE_MM = (0.05, 50.0)
MAX_OFFSET_MM = 10_000
_DAMAGE: tuple[type[Exception], ...] = (
    OSError,
    EOFError,
    ValueError,
    zlib.error,
    isal_zlib.error,  # type: ignore[assignment]  # its stubs do not type it as a class
    OverflowError,
    ImageFileError,
    HeaderDataError,
)


@dataclass(frozen=True, eq=False)
class InMemory:
    """An image that a caller of the API holds, and what messages call it."""

    name: str
    image: nib.Nifti1Image

    def __str__(self) -> str:
        return self.name


ImageSource = Path | InMemory


@contextmanager
def _reading(path: ImageSource) -> Iterator[None]:
    """Turn what the libraries raise for a damaged file into one message."""
    try:
        yield
    except _DAMAGE as error:
        finding = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise DataError(f"{path} is damaged or cut short ({finding}). Copy or download it again.") from error


def open_image(path: ImageSource) -> nib.Nifti1Image:
    """Read the header, and refuse an image whose left and right cannot be known."""
    with _reading(path):
        image = path.image if isinstance(path, InMemory) else nib.load(require(path))
        if not isinstance(image, nib.Nifti1Image) or image.ndim < 3:
            raise DataError(f"{path} is not a NIfTI volume. Give a .nii or .nii.gz file.")
        forms = [form for form, code in (image.get_sform(coded=True), image.get_qform(coded=True)) if code]
    hands = {np.sign(np.linalg.det(np.nan_to_num(form))) for form in forms}
    if hands not in ({1}, {-1}) or not np.isfinite(image.affine).all():
        finding = "a qform and an sform that are mirrored or invalid" if forms else "qform and sform codes of 0"
        raise DataError(
            f"{path} has {finding}, so left cannot be told from right. "
            "Convert it again from the source, or set the orientation that you know to be true."
        )
    voxel_mm = np.linalg.norm(image.affine[:3, :3], axis=0)
    low, high = VOXEL_RANGE_MM
    if voxel_mm.min() < low or voxel_mm.max() > high or np.abs(image.affine[:3, 3]).max() > MAX_OFFSET_MM:
        size, origin = (", ".join(f"{mm:.3g}" for mm in values) for values in (voxel_mm, image.affine[:3, 3]))
        raise DataError(f"{path} has voxels of ({size}) mm, from ({origin}) mm, which fit no head. Convert it again.")
    if min(image.shape) < 1:
        raise DataError(f"{path} holds no volumes: its header gives the shape {image.shape}. Convert it again.")
    if image.get_data_dtype().kind not in "iuf":
        raise DataError(f"{path} holds colours or complex numbers. Give the magnitude image.")
    if np.prod(image.shape[:3]) > MAX_VOXELS:
        raise DataError(f"{path} has over {MAX_VOXELS:,} voxels in a volume. Resample it to 1 mm or more.")
    return image


def open_series(path: ImageSource) -> nib.Nifti1Image:
    """Read the header of a 4D image, and refuse one past the limit."""
    image = open_image(path)
    if image.ndim != 4:
        raise DataError(f"{path} has {image.ndim} dimensions, but a BOLD run has 4. Check the conversion.")
    if image.shape[3] > MAX_VOLUMES:
        raise DataError(f"{path} has {image.shape[3]} volumes, and the limit is {MAX_VOLUMES}. Split the run.")
    return image


def _as_float32(stored: np.ndarray) -> np.ndarray:
    """Cast a volume, with NaN for values that are infinite or absurd, as some programs mark missing ones."""
    if stored.dtype.kind == "f" and not -MAX_VALUE < stored.min() <= stored.max() < MAX_VALUE:
        stored = np.where(np.abs(stored) < MAX_VALUE, stored, np.nan)
    return np.asarray(stored, dtype=np.float32)


def read_volume(path: ImageSource) -> tuple[np.ndarray, np.ndarray]:
    """Read a 3D image and its affine. Missing values are read as zero."""
    image = open_image(path)
    if np.prod(image.shape[3:]) != 1:
        raise DataError(f"{path} has shape {image.shape}, but one volume is expected. Give a 3D image.")
    with _reading(path):
        return np.nan_to_num(_as_float32(np.asarray(image.dataobj))).reshape(image.shape[:3]), image.affine


def stream_volumes(path: ImageSource) -> Generator[np.ndarray]:
    """Yield each volume of a series in turn, scaled, as float32, from one pass over the file."""
    image = open_series(path)
    if isinstance(path, InMemory):
        file = getattr(image.dataobj, "file_like", None)  # nibabel leaves the data of an image that it loaded on disk
        if not isinstance(file, str):
            yield from map(_as_float32, np.moveaxis(np.asarray(image.dataobj), -1, 0))
            return
        path = Path(file)
    with _reading(path), igzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
        proxy = type(image).from_stream(stream).dataobj
        for index in range(proxy.shape[3]):
            yield _as_float32(proxy[..., index])
        stream.read(1)  # reaching the end makes gzip verify its checksum
