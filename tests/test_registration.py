"""Realignment, slice timing and registration, against known answers."""

import nibabel as nib
import numpy as np
import pytest
from heads import BOLD, RAPIDTIDE, T1W, bold_to_t1w, moved, needs_rapidtide, read, sampled, turn
from support import needs_data, points_of

from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume, grid_points, move
from bids_epiloc.inputs.sidecars import slice_times
from bids_epiloc.preprocess import registration, series
from bids_epiloc.preprocess.head import prepare
from bids_epiloc.preprocess.realign import Realigner

BRAIN = template().brain.ravel()


def apart_mm(first, second):
    return np.linalg.norm(first - second, axis=-1)


def register(data, affine):
    return registration.t1w_to_template(prepare(Volume(data.astype(np.float32), affine)))


@pytest.fixture(scope="module")
def t1w():
    """A real head at 2.2 mm, and where the template's voxels lie in it."""
    head = read(T1W)
    data, affine = head[0].reshape(87, 2, 116, 2, 116, 2).mean(axis=(1, 3, 5)), head[1] @ np.diag([2, 2, 2, 1])
    return data, affine, register(data, affine).warp.positions[BRAIN]


@needs_data
def test_known_motion_is_recovered():
    rng, (data, affine) = np.random.default_rng(0), read(BOLD, 5)
    realign, tissue = Realigner(Volume(data, affine)), points_of(data.shape, affine)[data > data.mean()]
    motions = [turn(rng.uniform(-size, size, 3), rng.uniform(-size, size, 3)) for size in (0.2, 0.5, 1, 2, 3)]
    volumes = [moved(data, affine, m) * 1.02 + rng.normal(0, 0.02 * data.mean(), data.shape) for m in motions]
    found = [realign(volume.astype(np.float32), np.eye(4)) for volume in volumes]
    errors = [apart_mm(move(a, tissue), move(b, tissue)).mean() for a, b in zip(found, motions, strict=True)]
    print("Errors in mm:", np.round(errors, 3))
    assert max(errors) < 0.15


@needs_rapidtide
def test_displacements_follow_mcflirts():
    data, affine = read(RAPIDTIDE / "sub-HAPPYTEST.nii.gz")
    volumes, tissue = list(np.moveaxis(data, -1, 0)), points_of(data.shape, affine)[data[..., 0] > data.mean()][::97]
    reference = series.make_reference(volumes, affine)
    ours = series.find_motion(volumes, reference, realign=True).parameters
    # MCFLIRT's parameters undo the motion, its angles run clockwise, and its x points left.
    theirs = np.roll(np.loadtxt(RAPIDTIDE / "sub-HAPPYTEST_mcf.par"), 3, axis=1) * [1, -1, -1, 1, -1, -1]
    radii = tissue - tissue.mean(axis=0)
    ours, theirs = (p[:, None, :3] + np.cross(p[:, None, 3:], radii) for p in (ours, theirs))
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    error, size = (np.sqrt(np.mean(apart_mm(other, theirs) ** 2)) for other in (ours, 0))
    print(f"RMS difference {error:.3f} mm, in displacements of {size:.3f} mm")
    assert error < 0.1
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.8  # the head moves so little that zeros would pass too


@needs_data
def test_a_known_warp_of_10_mm_is_recovered(t1w):
    data, affine, positions = t1w

    def warp(xyz):
        return move(turn([4, 0, -3], [5, -6, 4]), xyz) * [1.04, 0.97, 1] + 4 * np.sin(xyz[..., [1, 2, 0]] / 28)

    found = register(sampled(data, affine, warp(points_of(data.shape, affine))), affine).warp.positions[BRAIN]
    size, error = apart_mm(found, positions).mean(), apart_mm(warp(found), positions).mean()
    print(f"A warp of {size:.1f} mm was recovered within {error:.2f} mm")
    assert size > 9 and error < 1.5


@needs_data
@pytest.mark.parametrize("trouble", ["oblique", "cut off", "bias", "neck"])
def test_a_troublesome_head_lands_in_the_same_place(t1w, trouble):
    data, affine, positions = t1w
    if trouble == "oblique":
        affine, positions = (tilt := turn([25, 6, -8], [30, -50, 70])) @ affine, move(tilt, positions)
    if trouble == "cut off":  # through the cerebellum and the temporal poles
        first = int(np.quantile(move(np.linalg.inv(affine), positions)[:, 2], 0.15))
        data, affine = data[..., first:], affine @ nib.affines.from_matvec(np.eye(3), [0, 0, first])
    if trouble == "bias":
        data = data * np.exp(points_of(data.shape, affine) @ [0.003, 0.007, 0.004])
    if trouble == "neck":
        data = np.concatenate([np.repeat(np.tile(data[::2, ::2, 30:31], (2, 2, 1))[:87], 40, axis=2), data], axis=2)
        affine = affine @ nib.affines.from_matvec(np.eye(3), [0, 0, -40])
    found = register(data, affine)
    assert found.good and apart_mm(found.warp.positions[BRAIN], positions).mean() < 2


@needs_data
def test_a_head_that_is_upside_down_gets_a_bad_fit(t1w):
    found = register(t1w[0], turn([0, 180, 0]) @ t1w[1])
    assert not found.good and found.fit < 0.7 * found.needed


@needs_data
def test_a_sound_run_with_a_large_cavity_passes_by_a_wide_margin():
    data, affine = read(BOLD, 5)
    cavity = apart_mm(points_of(data.shape, affine), move(np.linalg.inv(bold_to_t1w()), np.array([-40, 10, 5]))) < 30
    sound = registration.bold_to_template(prepare(Volume(np.where(cavity, 0.2 * data, data), affine)))
    assert sound.fit > 1.4 * sound.needed


def test_the_template_registers_to_itself():
    found = register(registration.t1w_target(), nib.affines.from_matvec(3 * np.eye(3), grid_points()[0]))
    assert found.good and apart_mm(found.warp.positions, grid_points())[BRAIN].mean() < 1


@pytest.mark.parametrize("direction", ["k", "Z", "k-", "j"])
def test_multiband_slices_are_shifted_to_one_time(direction):
    listed = [0, 1, 0.5, 1.5] * 2
    sidecar = {"RepetitionTime": 2, "SliceTiming": listed, "SliceEncodingDirection": direction}
    acquired = {"k-": np.array(listed[::-1]), "j": np.array(listed)[:, None]}.get(direction, np.array(listed))
    volumes = [np.sin(0.5 * (2 * n + acquired)) * np.ones((8, 8, 8)) for n in range(30)]
    shifted = np.array(list(series.shift_slices(volumes, slice_times(sidecar, BOLD, (8, 8, 8), 2), 2)))
    wanted = np.sin(0.5 * (2 * np.arange(30) + 0.75))[:, None, None, None]
    assert len(shifted) == 30 and np.abs(shifted - wanted)[3:-3].max() < 0.02


def test_echoes_are_weighted_by_te_times_their_decay():
    times = np.array([0.015, 0.035, 0.055])
    expected = times * np.exp(-times / 0.04)
    weights = series.echo_weights([np.full(2, 900 * np.exp(-time / 0.04)) for time in times], times)
    assert weights[:, 0] == pytest.approx(expected / expected.sum())
