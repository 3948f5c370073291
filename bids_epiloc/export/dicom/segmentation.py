"""Outlines as a DICOM Segmentation."""

from collections.abc import Sequence

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes

from bids_epiloc import RESEARCH_NOTICE, __version__
from bids_epiloc.derivatives.description import NAME
from bids_epiloc.export.dicom.series import Series
from bids_epiloc.export.outlines import Outlines

SERIES_OFFSET = 9000  # from the source's number
_COLOURS: dict[bool, Sequence[int]] = {False: (255, 64, 32), True: (64, 160, 255)}  # a finding's and a lead's


def _segments(outlines: Outlines) -> list[hd.seg.SegmentDescription]:
    algorithm = hd.AlgorithmIdentificationSequence(NAME, codes.DCM.ArtificialIntelligence, __version__)
    segments = []
    for number, outline in enumerate(outlines.places, 1):
        segment = hd.seg.SegmentDescription(
            segment_number=number,
            segment_label=f"RESEARCH {outline.name}"[:64],
            segmented_property_category=codes.SCT.Function,
            segmented_property_type=codes.DCM.BloodOxygenationLevel,
            algorithm_type="SEMIAUTOMATIC" if outlines.is_reviewed else "AUTOMATIC",
            algorithm_identification=algorithm,
            anatomic_regions=[codes.SCT.Brain],
            display_color=hd.color.CIELabColor.from_rgb(*_COLOURS[outline.is_lead]),
        )
        segment.SegmentDescription = f"{outline.description} {outlines.origin} {RESEARCH_NOTICE}"[:1024]
        segments.append(segment)
    return segments


def segmentation(series: Series, labels: np.ndarray, outlines: Outlines) -> Dataset:
    """Make a SEG with a segment for each outline. `labels` numbers them from 1, on the series' voxels."""
    first = series.slices[0]
    return hd.seg.Segmentation(
        source_images=[series.enhanced] if series.enhanced else series.slices,
        pixel_array=labels[np.argsort(series.frames)] if series.enhanced else labels,
        segmentation_type="BINARY",
        segment_descriptions=_segments(outlines),
        series_instance_uid=hd.UID(),
        series_number=int(first.get("SeriesNumber") or 0) + SERIES_OFFSET,
        sop_instance_uid=hd.UID(),
        instance_number=1,
        manufacturer=NAME,
        manufacturer_model_name=NAME,
        software_versions=__version__,
        device_serial_number="none",
        content_label="RESEARCH_ONLY",
        content_description="Research only. Not for diagnosis or surgical planning",
        series_description=f"RESEARCH ONLY fMRI {outlines.title}"[:64],
    )
