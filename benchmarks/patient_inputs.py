"""The speed benchmark's inputs for one patient's work-up. Every focus here is planted."""

import shutil
import tarfile
from pathlib import Path

import inputs
import nibabel as nib
import numpy as np
import pydicom
import SimpleITK as sitk
from nibabel.processing import resample_from_to
from pydicom.uid import generate_uid

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import t1_image
from bids_epiloc.derivatives.images import as_image, write_image
from bids_epiloc.simulation.synthetic import synthetic_scan

FOCUS_XYZ, FOCUS_SD_MM = np.array([-52, 5, -12]), 8  # in the real raw run: the left temporal lobe
FINE_SHAPE = (193, 229, 193)  # fMRIPrep's 1 mm grid


def write_discharges(path: Path, seconds: float, seed: int) -> np.ndarray:
    """Write an events table with four discharges a minute, and give their onsets."""
    onsets = np.sort(np.random.default_rng(seed).uniform(0, seconds - 10, int(seconds / 15)))
    path.write_text("onset\tduration\ttrial_type\n" + "".join(f"{onset:.2f}\t0\tspike\n" for onset in onsets))
    return onsets


def raw_patient(root: Path, source: Path, runs: int) -> None:
    """The real raw run with a focus, up to four times. Its volumes are reordered, so that no run copies another."""
    shutil.copytree(source, root, ignore=shutil.ignore_patterns("*_bold.nii.gz"))
    path = next(source.rglob("*_bold.nii.gz"))
    image = nib.load(path)
    data = image.get_fdata(dtype=np.float32)
    dealt = np.concatenate([data[..., ::2], data[..., 1::2]], axis=-1)
    xyz = nib.affines.apply_affine(image.affine, np.moveaxis(np.indices(data.shape[:3]), 0, -1))
    weight = np.exp(-np.sum((xyz - FOCUS_XYZ) ** 2, axis=-1) / (2 * FOCUS_SD_MM**2))
    times = 2.0 * np.arange(data.shape[-1])
    for number, series in enumerate([data, data[..., ::-1], dealt, dealt[..., ::-1]][:runs], 1):
        stem = str(root / path.relative_to(source)).replace("_bold.nii.gz", f"_run-{number}")
        lags = (times[:, None] - write_discharges(Path(f"{stem}_events.tsv"), times[-1], number)).clip(0) / 5
        response = np.sum(lags**5 * np.exp(5 * (1 - lags)), axis=1)
        planted = (series * (1 + 0.03 * weight[..., None] * response)).clip(max=np.iinfo(np.int16).max)
        write_image(Path(f"{stem}_bold.nii.gz"), nib.Nifti1Image(planted.astype(np.int16), image.affine, image.header))


def long_session(root: Path, runs: int, count: int) -> None:
    """Synthetic runs at 2 mm with discharge times, beside a T1w and a transform of fMRIPrep's sizes."""
    for number in range(1, runs + 1):
        scan, stem = synthetic_scan(12, number, count, inputs.TR_S), inputs.STEM.replace("rest", f"rest_run-{number}")
        inputs.at_2_mm(root, (grid.unmask(row, scan.mask) for row in scan.data), count, scan.mask, grid.AFFINE, stem)
        events = root / f"sub-01/func/sub-01_task-rest_run-{number}_events.tsv"
        write_discharges(events, count * inputs.TR_S, number)
    (anat := root / "sub-01/anat").mkdir()
    affine = nib.affines.from_matvec(np.eye(3), [-96, -132, -78])
    t1w = resample_from_to(nib.Nifti1Image(*t1_image()), (FINE_SHAPE, affine), order=1)
    write_image(anat / "sub-01_desc-preproc_T1w.nii.gz", as_image(t1w.get_fdata(dtype=np.float32), affine))
    field = sitk.GetImageFromArray(np.full((*FINE_SHAPE, 3), 0.2), isVector=True)
    field.SetOrigin([96, 132, -78])
    field.SetDirection([-1, 0, 0, 0, -1, 0, 0, 0, 1])
    steps = sitk.CompositeTransform([sitk.AffineTransform(3), sitk.DisplacementFieldTransform(field)])
    sitk.WriteTransform(steps, anat / "sub-01_from-T1w_to-MNI152NLin2009cAsym_mode-image_xfm.h5")


def dicom_series(archive: Path, whole: Path, thinned: Path) -> None:
    """The real series as it is, and with every second voxel along each axis."""
    with tarfile.open(archive) as packed:
        packed.extractall(whole, filter="data")
    thinned.mkdir()
    series = generate_uid()
    for path in sorted(whole.rglob("*.dcm"))[::2]:
        one = pydicom.dcmread(path)
        pixels = np.ascontiguousarray(one.pixel_array[::2, ::2])
        one.PixelData, (one.Rows, one.Columns) = pixels.tobytes(), pixels.shape
        one.PixelSpacing, one.SeriesInstanceUID = [round(2 * step, 6) for step in one.PixelSpacing], series
        one.save_as(thinned / path.name)
