"""Real raw scans, changed in known ways."""

import os
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support import SHARED, add_run, ball, dataset, discharges, points_of, write

RAW = SHARED / "real-raw"
BOLD = RAW / "sub-forrest/func/sub-forrest_task-oneback_bold.nii.gz"
T1W = RAW / "sub-forrest/anat/sub-forrest_T1w.nii.gz"
RAPIDTIDE = Path(os.environ.get("EPILOC_RAPIDTIDE_RUNS", "rapidtide-runs"))
needs_rapidtide = pytest.mark.skipif(not RAPIDTIDE.is_dir(), reason="rapidtide's raw runs are not here")
LPS = np.array([-1, -1, 1])
SITES = {"left": np.array([-54, 5, -15]), "right": np.array([52, 5, -12])}  # in the real T1w: middle temporal gyri
STEADY = slice(3, 103)


def read(path, volumes=slice(None)):
    image = nib.load(path)
    return np.asarray(image.dataobj, np.float32)[..., volumes], image.affine


def raw_dataset(root, bold, t1w=None, sidecar=None):
    add_run(dataset(root, "raw"), bold, space=None, sidecar=sidecar)
    if t1w is not None:
        write(root / "sub-01/anat/sub-01_T1w.nii.gz", t1w)
    return root


def turn(degrees, shift_mm=(0, 0, 0)):
    return nib.affines.from_matvec(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift_mm)


def sampled(data, affine, xyz, order=3):
    ijk = nib.affines.apply_affine(np.linalg.inv(affine), xyz)
    return ndimage.map_coordinates(data, np.moveaxis(ijk, -1, 0), order=order, mode="nearest")


def moved(data, affine, motion):
    """The volume after the tissue at x has gone to `motion` @ x."""
    return sampled(data, affine, nib.affines.apply_affine(np.linalg.inv(motion), points_of(data.shape, affine)), 5)


@cache
def bold_to_t1w():
    """Takes positions in the raw run to the T1w. SimpleITK finds it, so it owes nothing to the product."""
    bold = sitk.Cast(sitk.ReadImage(BOLD)[..., 5], sitk.sitkFloat32)
    t1w = sitk.BinShrink(sitk.Cast(sitk.ReadImage(T1W), sitk.sitkFloat32), [2] * 3)
    centre = bold.TransformContinuousIndexToPhysicalPoint(np.divide(bold.GetSize(), 2))
    transform, search = sitk.Euler3DTransform(centre), sitk.ImageRegistrationMethod()
    search.SetMetricAsMattesMutualInformation(32)
    search.SetOptimizerAsRegularStepGradientDescent(4, 0.02, 200, 0.7, 1e-8)
    search.SetOptimizerScalesFromPhysicalShift()
    search.SetShrinkFactorsPerLevel([4, 2])
    search.SetSmoothingSigmasPerLevel([5, 1.5])
    search.SetInitialTransform(transform)
    search.SetNumberOfWorkUnits(1)
    search.Execute(bold, t1w)
    corners = np.array([transform.TransformPoint(point) for point in np.vstack([np.eye(3), np.zeros(3)]) * LPS]) * LPS
    return nib.affines.from_matvec((corners[:3] - corners[3]).T, corners[3])


def write_itk(path, matrix):
    """An affine transform as ITK writes it. In a file named from-A_to-B, `matrix` takes points in B to A."""
    centre = np.array([4.0, -9, 12])
    turning, shift = matrix[:3, :3] * np.outer(LPS, LPS), matrix[:3, 3] * LPS
    transform = sitk.AffineTransform(turning.ravel(), shift + turning @ centre - centre, centre)
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteTransform(sitk.CompositeTransform([transform]) if path.suffix == ".h5" else transform, path)
    return path


def planted_run(side="left"):
    data, affine = read(BOLD, STEADY)
    weight = ball(nib.affines.apply_affine(bold_to_t1w(), points_of(data.shape, affine)), SITES[side])
    return nib.Nifti1Image(data * (1 + 0.03 * weight[..., None] * discharges(100, 2)).astype(np.float32), affine)


def depth_electrode(side):
    """Contacts in the real T1w, every 10 mm from the site inwards. A1 is at the site."""
    return {f"A{step + 1}": SITES[side] - [10 * step * np.sign(SITES[side][0]), 0, 0] for step in range(5)}


def add_electrodes(root, contacts, system="ScanRAS", units="mm", stem="sub-01", **sidecar):
    folder = root.joinpath(*(part for part in stem.split("_") if part[:4] in ("sub-", "ses-")), "ieeg")
    sidecar = {"iEEGCoordinateSystem": system, "iEEGCoordinateUnits": units, **sidecar}
    write(folder / f"{stem}_coordsystem.json", sidecar)
    rows = ["\t".join(map(str, [name, *xyz, 2])) for name, xyz in contacts.items()]
    return write(folder / f"{stem}_electrodes.tsv", "\n".join(["name\tx\ty\tz\tsize", *rows, ""]))
