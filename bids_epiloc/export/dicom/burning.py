"""A copy of a series with outlines burned into its pixels, for systems that read no Segmentation."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid
from scipy import ndimage

from bids_epiloc import RESEARCH_NOTICE, __version__
from bids_epiloc.derivatives.description import NAME
from bids_epiloc.export.dicom.series import Series
from bids_epiloc.export.outlines import Outlines

SERIES_OFFSET = 9001  # from the source's number
WHITE = 4095  # the outlines, and nothing else
BRIGHTEST_TISSUE = 3000
DASH_MM = 3.0


def _edges(labels: np.ndarray, outlines: Outlines, voxel_mm: np.ndarray) -> np.ndarray:
    """Find each outline's outermost voxels, which show in slices of any direction. A lead's are dashed."""
    edges = np.zeros(labels.shape, bool)
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[box] == number
        shell = inside & ~ndimage.binary_erosion(inside)
        if outlines.places[number - 1].is_lead:
            cells = np.moveaxis(np.indices(shell.shape), 0, -1) * voxel_mm // DASH_MM
            shell &= cells.sum(axis=-1) % 2 == 0
        edges[box] |= shell
    return edges


def _series_header(series: Series, outlines: Outlines) -> Dataset:
    """Make what all slices of the copy share, and do not inherit."""
    header, now, first = Dataset(), datetime.now(), series.slices[0]
    header.SOPClassUID, header.SeriesInstanceUID = MRImageStorage, generate_uid()
    header.SeriesNumber = int(first.get("SeriesNumber") or 0) + SERIES_OFFSET
    header.SeriesDate = header.ContentDate = now.strftime("%Y%m%d")
    header.SeriesTime = header.ContentTime = now.strftime("%H%M%S")
    header.ImageType, header.BodyPartExamined = ["DERIVED", "SECONDARY", "OTHER"], "BRAIN"
    header.SeriesDescription = header.ProtocolName = f"RESEARCH ONLY T1w with fMRI {outlines.title}"[:64]
    header.DerivationDescription = f"Rescaled, with outlines burned in at {WHITE}. {outlines.origin}"
    header.ImageComments = " ".join([RESEARCH_NOTICE, *(outline.description for outline in outlines.places)])[:10240]
    header.SoftwareVersions = f"{NAME} {__version__}"
    header.ScanningSequence = first.get("ScanningSequence") or "RM"  # research mode
    header.SequenceVariant = first.get("SequenceVariant") or "NONE"
    header.SamplesPerPixel, header.PhotometricInterpretation, header.PixelRepresentation = 1, "MONOCHROME2", 0
    header.BitsAllocated, header.BitsStored, header.HighBit = 16, 12, 11
    header.WindowCenter, header.WindowWidth = (WHITE + 1) // 2, WHITE + 1
    return header


def _source_image(series: Series, index: int) -> Dataset:
    source, header = Dataset(), series.slices[index]
    source.ReferencedSOPClassUID, source.ReferencedSOPInstanceUID = header.SOPClassUID, header.SOPInstanceUID
    if series.enhanced:
        source.ReferencedFrameNumber = int(series.frames[index]) + 1
    return source


def burned_slices(series: Series, labels: np.ndarray, outlines: Outlines) -> Iterator[Dataset]:
    """Make a classic MR image of each slice. `labels` numbers the outlines from 1, on the series' voxels."""
    data, shared = series.volume.data, _series_header(series, outlines)
    edges, sample = _edges(labels, outlines, series.volume.voxel_mm), data[::2, ::4, ::4]
    gain = BRIGHTEST_TISSUE / np.quantile(sample[sample > sample.mean()], 0.999)
    for index, inherited in enumerate(series.slices):
        image = Dataset()
        image.update(inherited)
        image.update(shared)
        del image.SOPInstanceUID  # the element is the source's own, and must not be written to
        image.SOPInstanceUID, image.InstanceNumber = generate_uid(), index + 1
        image.SourceImageSequence = [_source_image(series, index)]
        tissue = np.rint(data[index] * gain).clip(0, BRIGHTEST_TISSUE)
        image.add_new("PixelData", "OW", np.where(edges[index], WHITE, tissue).astype("<u2").tobytes())
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        yield image
