"""What is written in T1w space, against worked values and SimpleITK."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from heads import BOLD, LPS, SITES, T1W, bold_to_t1w, read, sampled, turn
from support import centre_of, near, needs_data, read_json, verdict

from bids_epiloc.analysis.verdict import Displacement
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.warp import Projection, Volume, Warp, grid_points, move
from bids_epiloc.derivatives.t1w import read_t1w
from bids_epiloc.preprocess.displacement import local_shift
from bids_epiloc.preprocess.head import prepare


def only(folder, pattern):
    (path,) = folder.rglob(pattern)
    return path


def through(transform, xyz):
    return np.array([transform.TransformPoint(point * LPS * 1.0) for point in np.atleast_2d(xyz)]) * LPS


def field(path):
    return sitk.DisplacementFieldTransform(sitk.ReadImage(path, sitk.sitkVectorFloat64))


@needs_data
@pytest.mark.parametrize("side", SITES)
def test_the_mask_its_volume_the_z_map_and_the_markups_agree(raw_focus, side):
    out = raw_focus(side) / "out"
    found = verdict(out)
    focus, mask = found["Focus"], nib.load(only(out, "*_label-finding1_*_mask.nii.gz"))
    inside = np.asarray(mask.dataobj) > 0
    assert np.array_equal(inside, nib.load(out / "sub-01/func" / focus["MaskT1w"]).dataobj)
    assert focus["VolumeT1wMM3"] == found["Candidates"][0]["VolumeT1wMM3"] == pytest.approx(inside.sum() * 1.1**3, 1e-3)
    assert 0.6 < focus["VolumeT1wMM3"] / focus["VolumeMM3"] < 0.95  # a real head is smaller than the template
    assert "VolumeT1wMM3" not in found["Candidates"][-1] and focus["Displacement"]["DistanceMM"] < 4

    z, best = nib.load(only(out, "*_label-finding1_*_statmap.nii.gz")), found["Candidates"][0]["Components"][0]
    kind, number = best["Component"].split("_")
    source = nib.load(only(out, f"*_desc-{kind}_components.nii.gz")).dataobj[..., int(number) - 1]
    values, peak = z.get_fdata(dtype=np.float32), source.flat[grid.nearest(focus["PeakMNI"])]
    assert z.shape == mask.shape and np.allclose(z.affine, mask.affine)
    assert sampled(values, z.affine, np.array([focus["PeakT1w"]]), 1)[0] == pytest.approx(peak, rel=0.05)
    assert len(np.unique(values[inside])) > 3 * focus["VolumeMM3"] / 27  # not one value to a voxel of the grid
    assert near(centre_of(values > peak / 2, z.affine), SITES[side], 4)

    (markup,) = read_json(only(out, "*_peaks.mrk.json"))["markups"]
    (point,), (x, y, up) = markup["controlPoints"], focus["PeakT1w"]
    assert (markup["coordinateSystem"], point["position"]) == ("LPS", [-x, -y, up])
    assert point["label"] == f"finding 1: {side} temporal" and "Here the BOLD lies" in point["description"]


@needs_data
@pytest.mark.parametrize("side", SITES)
def test_itk_follows_the_transforms_both_ways_and_from_the_run(raw_focus, side):
    out = raw_focus(side) / "out"
    focus, mask = verdict(out)["Focus"], only(out, "*rest_space-T1w_desc-epiloc_mask.nii.gz")
    to_t1w, to_template = field(only(out, "*_from-T1w_*.nii.gz")), field(only(out, "*_from-MNI*.nii.gz"))
    assert near(through(to_t1w, focus["PeakMNI"]), focus["PeakT1w"], 0.1)
    brain = grid.world(np.flatnonzero(template().brain)[::97])
    errors = np.linalg.norm(through(to_template, through(to_t1w, brain)) - brain, axis=1)
    assert np.quantile(errors, 0.95) < 0.5 and errors.max() < 1.5
    in_template = sitk.ReadImage(out / "sub-01/func" / focus["Mask"])
    moved = sitk.Resample(in_template, sitk.ReadImage(mask), to_template, sitk.sitkNearestNeighbor)
    blocky, smooth = sitk.GetArrayFromImage(moved).T > 0, np.asarray(nib.load(mask).dataobj) > 0
    assert (blocky & smooth).sum() > 0.9 * max(blocky.sum(), smooth.sum())

    to_bold = sitk.ReadTransform(only(out, "*_from-boldref_to-T1w_*.txt"))
    assert near(through(to_bold, SITES[side]), move(np.linalg.inv(bold_to_t1w()), SITES[side]), 2)


def test_a_smooth_mask_keeps_a_balls_place_and_volume_and_loses_its_steps():
    place, centre = turn([10, 5, 20], [7, -9, 30]) @ np.diag([0.9, 0.9, 0.9, 1]), np.array([-45.0, -21, 0])
    affine = nib.affines.from_matvec(np.diag([-1, 1, 1]), move(place, centre) + np.array([30, -30, -30]))
    projection = Projection(Warp.of_affine(place), Volume(np.zeros((60, 60, 60)), affine))
    ball = np.linalg.norm(grid_points() - centre, axis=1) <= 10
    smooth, blocky = projection.smooth_mask(np.flatnonzero(ball)), projection(ball.reshape(grid.SHAPE).astype("u1")) > 0
    assert smooth.sum() == pytest.approx(ball.sum() * 27 * 0.9**3, rel=0.02)
    assert near(centre_of(smooth, affine), move(place, centre), 0.2)
    radius = (3 * smooth.sum() / 4 / np.pi) ** (1 / 3)
    ideal = np.linalg.norm(np.moveaxis(np.indices(smooth.shape), 0, -1) - 30, axis=-1) <= radius
    assert (smooth ^ ideal).sum() < 0.75 * (blocky ^ ideal).sum()  # the 3 mm ball is itself no sphere
    assert projection.smooth_mask(grid.nearest([centre])).sum() >= 15
    assert not projection.smooth_mask(grid.nearest([[60, 40, 30]])).any()  # beyond the image


@needs_data
def test_a_known_shift_of_the_real_run_is_measured_with_its_sign(raw_focus):
    out, (bold, affine) = raw_focus("left") / "out", read(BOLD, slice(3, 13))
    warp, t1w, place = read_t1w(out, "sub-01").warp, prepare(Volume(*read(T1W))).image, np.array([-57.0, -21, -9])

    def measured(shift):
        mean = warp.pull(Volume(bold.mean(axis=-1), turn([0, 0, 0], shift) @ bold_to_t1w() @ affine))
        return local_shift(mean * template().brain, t1w, warp, place).vector_mm

    assert near(measured([0, 6, -2]) - measured([0, 0, 0]), [0, 6, -2], 1.5)
    assert measured([0, 30, 0]) is None


def test_no_shift_is_given_for_noise_or_for_a_place_that_the_run_lacks():
    noise = template().brain * np.random.default_rng(0).uniform(900, 1100, grid.SHAPE).astype(np.float32)
    for mean in (noise, noise * (grid_points()[:, 0] > 0).reshape(grid.SHAPE)):
        assert local_shift(mean, Volume(*t1_image()), Warp(grid_points()), np.array([-57.0, -21, -9])).vector_mm is None
    assert "could not be measured" in Displacement(None, None, 0.1).words
    assert "5.0 mm from the T1w (3 left, 4 anterior)" in Displacement((-3, 4, 0.2), 5.0, 0.6).words
