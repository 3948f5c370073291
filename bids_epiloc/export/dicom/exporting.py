"""`epiloc export`: a verdict's outlines, laid on the DICOM series of the T1w that was analysed."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy.warp import Volume, corners, move
from bids_epiloc.derivatives.staging import replacing
from bids_epiloc.errors import DataError, UsageError, WriteError
from bids_epiloc.export.dicom.burning import burned_slices
from bids_epiloc.export.dicom.privacy import SOURCE, discreetly
from bids_epiloc.export.dicom.segmentation import segmentation
from bids_epiloc.export.dicom.series import read_series
from bids_epiloc.export.outlines import Outlines
from bids_epiloc.inputs.raw import DESCRIPTION
from bids_epiloc.preprocess.likeness import MIN_LIKENESS

SEG, BURNED = "seg.dcm", "burned"
MIN_VOLUME_SHARE = 0.5  # of an outline's, on the series' voxels. Thick slices round it, and missing ones cut it


def check_target(target: Path, source: Path) -> None:
    """Refuse a folder that is in use, or where files with a name and a face would be shared by mistake."""
    place = target.resolve()
    if place.is_relative_to(source.resolve()):
        raise UsageError("-o lies in the --dicom folder, which is never written to. Give another folder.")
    if any((folder / DESCRIPTION).exists() for folder in (place, *place.parents)):
        raise UsageError("-o lies in a BIDS dataset, and these files hold a name and a face. Give a folder outside it.")
    if place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise UsageError("-o exists, and is not an empty folder. Give a new one, so that no two exports are mixed.")


def _on_voxels(mask: Volume, target: Volume) -> tuple[tuple[slice, ...], np.ndarray]:
    """Resample a mask to the voxels of another image. Give the box of voxels about it, and the mask in that box."""
    reach = target.indices(corners(mask.data.shape, mask.affine))
    low = np.floor(reach.min(axis=0)).astype(int).clip(0, target.data.shape)
    high = (np.ceil(reach.max(axis=0)).astype(int) + 1).clip(low, target.data.shape)
    xyz = move(target.affine, np.indices(high - low).reshape(3, -1).T + low)
    share = ndimage.map_coordinates(mask.data.astype(np.float32), mask.indices(xyz).T, order=1)
    return tuple(map(slice, low, high, strict=True)), share.reshape(high - low) >= 0.5


def _labels(outlines: Outlines, image: Volume) -> np.ndarray:
    """Number the outlines from 1 on the voxels of an image in the T1w's coordinates."""
    labels = np.zeros(image.data.shape, np.uint8)
    for number, outline in enumerate(outlines.places, 1):
        box, inside = _on_voxels(outline.mask, image)
        labels[box][inside] = number
        if inside.sum() * image.voxel_mm3 < MIN_VOLUME_SHARE * outline.volume_mm3:
            raise DataError(f"{SOURCE} does not show {outline.name}. Give all slices of the T1w series.")
    return labels


def export_dicom(outlines: Outlines, source: Path, target: Path) -> None:
    """Write a SEG and a burned copy of the series in `source`, in its study and its frame of reference."""
    with discreetly():
        check_target(target, source)
        series = read_series(source)
        to_t1w, likeness = outlines.t1w.place(series.volume)
        if likeness < MIN_LIKENESS:
            raise DataError(
                f"{SOURCE} is not the image of the T1w that was analysed, or not all of it, or lies elsewhere: they "
                f"agree at {likeness:.2f}, and {MIN_LIKENESS} is needed. Give the series that {outlines.t1w.name} "
                "was converted from. If that file was realigned afterwards, analyse it again as it was converted."
            )
        labels = _labels(outlines, Volume(series.volume.data, to_t1w @ series.volume.affine))
        try:
            with replacing(target / SEG) as seg, replacing(target / BURNED) as folder:
                segmentation(series, labels, outlines).save_as(seg, enforce_file_format=True)
                folder.mkdir()
                for number, image in enumerate(burned_slices(series, labels, outlines), 1):
                    image.save_as(folder / f"{number:04}.dcm", enforce_file_format=True)
        except WriteError:
            raise WriteError("Cannot write to the -o folder. Free some space, or check its permissions.") from None
