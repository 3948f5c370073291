"""Reading an MR series, classic or enhanced, as one volume with a header for each slice."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from nibabel.affines import from_matvec
from pydicom import Dataset
from pydicom.misc import is_dicom
from pydicom.uid import EnhancedMRImageStorage, MRImageStorage
from pydicom.valuerep import format_number_as_ds

from bids_epiloc.anatomy.warp import LPS, Volume
from bids_epiloc.errors import DataError, MissingInputError
from bids_epiloc.export.dicom.privacy import SOURCE

MAX_FILES = 2000
MAX_VOXELS = 140_000_000  # 512 slices of 512 by 512
MIN_SLICES = 8
TOLERANCE_MM = 0.1  # of a slice's corners, from where an even stack would have them
# The standard wants these in every MR image, if only empty.
_ALWAYS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID"),
    *("AccessionNumber", "ReferringPhysicianName", "PatientPosition", "PositionReferenceIndicator", "Manufacturer"),
    *("ScanOptions", "MRAcquisitionType", "RepetitionTime", "EchoTime", "EchoTrainLength", "SliceThickness"),
)
_IF_THERE = (
    *("SpecificCharacterSet", "SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID", "Modality"),
    *("FrameOfReferenceUID", "SeriesNumber", "StudyDescription", "IssuerOfAccessionNumberSequence", "InstitutionName"),
    *("ManufacturerModelName", "MagneticFieldStrength", "ScanningSequence", "SequenceVariant", "InversionTime"),
    *("TriggerTime", "FlipAngle", "ContrastBolusAgent", "AcquisitionDate", "AcquisitionTime", "BurnedInAnnotation"),
    *("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod", "Rows", "Columns"),
    *("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"),
)
_PATIENT_GROUPS = (0x0010, 0x0012)  # who it is; clinical trials and de-identification
_FRAME_MACROS = ("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence")
_AGAIN = "Export the whole T1w series from the PACS again."


@dataclass(frozen=True, eq=False)
class Series:
    """An evenly spaced stack of slices."""

    volume: Volume  # (slices, rows, columns), in RAS like every other volume
    slices: list[Dataset]  # for each, what a copy inherits, as a classic image holds it
    enhanced: Dataset | None  # the header of the one file that holds all slices, if it is so
    frames: np.ndarray  # for each slice, its place among the files or the frames, from 0


def _read_headers(folder: Path) -> list[Dataset]:
    """Read the headers of the one MR series in a folder. A second copy of an image counts once."""
    if not folder.is_dir():
        raise MissingInputError(f"{SOURCE} does not exist, or is not a folder. Check the path.")
    paths = sorted(islice(filter(Path.is_file, folder.rglob("*")), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise DataError(f"{SOURCE} holds over {MAX_FILES} files. Give a folder with the T1w series alone.")
    headers = [pydicom.dcmread(path, stop_before_pixels=True) for path in paths if is_dicom(path)]
    images = [own for own in headers if own.get("SOPClassUID") in (MRImageStorage, EnhancedMRImageStorage)]
    if not images:
        raise DataError(f"{SOURCE} holds no MR images in DICOM files. Give the T1w's series, unpacked.")
    if (count := len({own.SeriesInstanceUID for own in images})) > 1:
        raise DataError(f"{SOURCE} holds {count} MR series. Give a folder with the T1w series alone.")
    for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
        if not images[0].get(keyword) or len({own.get(keyword) for own in images}) > 1:
            raise DataError(f"{SOURCE} has no single {keyword}, as after anonymising. {_AGAIN}")
    return list({own.SOPInstanceUID: own for own in images}.values())


def _inherited(*sources: Dataset) -> Dataset:
    """Gather what a copy of a slice inherits. Private tags and icons, which describe the old pixels, stay behind."""
    header = Dataset()
    for keyword in _ALWAYS:
        setattr(header, keyword, None)
    for source in sources:
        for tag in source.keys():  # noqa: SIM118 (a Dataset iterates over its elements, and decodes each)
            if tag.group in _PATIENT_GROUPS or pydicom.datadict.keyword_for_tag(tag) in (*_ALWAYS, *_IF_THERE):
                header.add(source[tag])
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"):
        setattr(header, keyword, [format_number_as_ds(float(value)) for value in header[keyword]])
    return header


def _slices_of(image: Dataset) -> list[Dataset]:
    if image.SOPClassUID == MRImageStorage:
        return [_inherited(image)]
    shared = image.SharedFunctionalGroupsSequence[0]
    return [
        _inherited(image, *((frame.get(macro) or shared.get(macro))[0] for macro in _FRAME_MACROS))
        for frame in image.PerFrameFunctionalGroupsSequence
    ]


def _corners(header: Dataset) -> np.ndarray:
    """Place a slice's first pixel, and those one past its last row and its last column, in RAS."""
    along_row, down_column = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
    height, width = np.array(header.PixelSpacing, float) * [header.Rows, header.Columns]
    first = np.array(header.ImagePositionPatient, float)
    return np.array([first, first + height * down_column, first + width * along_row]) * LPS


def _stack(slices: list[Dataset]) -> tuple[np.ndarray, np.ndarray]:
    """Order slices along their normal. Give that order, and the affine of the stack."""
    corners = np.array([_corners(header) for header in slices])
    down, along = corners[0, 1:] - corners[0, 0]
    order = np.argsort(corners[:, 0] @ np.cross(along, down))
    first, last = corners[order[[0, -1]]]
    step = (last[0] - first[0]) / (len(order) - 1)
    even = first + np.arange(len(order))[:, None, None] * step
    if np.abs(corners[order] - even).max() > TOLERANCE_MM or np.linalg.norm(step) < TOLERANCE_MM:
        raise DataError(f"{SOURCE} is not one even stack: slices are missing, repeated or not parallel. {_AGAIN}")
    return order, from_matvec(np.column_stack([step, down / slices[0].Rows, along / slices[0].Columns]), first[0])


def _pixels(image: Dataset) -> np.ndarray:
    """Decode and rescale a file's frames. Unlike pydicom alone, ITK reads the lossless JPEG that a PACS often sends."""
    return sitk.GetArrayFromImage(sitk.ReadImage(str(image.filename), sitk.sitkFloat32, "GDCMImageIO"))


def read_series(folder: Path) -> Series:
    """Read the MR series in a folder and those below it."""
    images = _read_headers(folder)
    enhanced = next((image for image in images if image.SOPClassUID == EnhancedMRImageStorage), None)
    if enhanced and len(images) > 1:
        raise DataError(f"{SOURCE} holds several volumes. Give a folder with the T1w's file alone.")
    slices = [header for image in images for header in _slices_of(image)]
    if len(slices) < MIN_SLICES:
        raise DataError(f"{SOURCE} holds under {MIN_SLICES} slices. {_AGAIN}")
    if sum(header.Rows * header.Columns for header in slices) > MAX_VOXELS:
        raise DataError(f"{SOURCE} holds over {MAX_VOXELS:,} voxels. Give the T1w series as it was scanned.")
    order, affine = _stack(slices)
    spacing_mm = float(np.linalg.norm(affine[:3, 0]))
    for header in slices:
        header.SpacingBetweenSlices = format_number_as_ds(spacing_mm)
        header.SliceThickness = format_number_as_ds(float(header.SliceThickness or spacing_mm))
    data = _pixels(enhanced)[order] if enhanced else np.concatenate([_pixels(images[index]) for index in order])
    return Series(Volume(data, affine), [slices[index] for index in order], enhanced, order)
