"""Spoilt volumes, copies of a run, and weak signal: what the data themselves must show."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from support import (
    LEFT,
    SHARED,
    add_run,
    app,
    ball,
    dataset,
    discharges,
    healthy,
    image_of,
    near,
    needs_data,
    read_tsv,
    sick,
    verdict,
    with_focus,
)

from bids_epiloc.analysis import repeats
from bids_epiloc.analysis.blind_spots import blind_spots
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.pipeline import Context, conclude
from bids_epiloc.analysis.runs import Run
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import atlas
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.inputs.images import InMemory
from bids_epiloc.inputs.on_grid import read_on_grid
from bids_epiloc.preprocess.quality import assess
from bids_epiloc.preprocess.spoilt import faulty_volumes, without_spoilt
from bids_epiloc.settings import Settings
from bids_epiloc.workflow.reading import read_scan


def real_scan(label, tr_s):
    files = [
        next(SHARED.glob(f"real-mni/sub-{label}/func/*run-1*{end}")) for end in ("bold.nii.gz", "mask.nii.gz", ".tsv")
    ]
    return read_scan(*files, tr_s, Settings()).scan


@pytest.fixture(scope="module")
def forrest():
    return real_scan("forrest", 2.0)


def jolted(scan, volumes):
    """Those volumes are shifted by a voxel and striped, and the confounds say that they moved."""
    data, fd_mm = scan.data.copy(), scan.fd_mm.copy()
    stripes = 1 + 0.04 * np.cos(np.pi * np.nonzero(scan.mask)[2])
    for index in volumes:
        shifted = np.roll(grid.unmask(data[index], scan.mask), 1, axis=1)[scan.mask]
        data[index], fd_mm[index] = np.where(shifted > 0, shifted, data[index]) * stripes, 1.5
    return replace(scan, data=data, fd_mm=fd_mm)


def test_no_estimate_depends_on_what_a_spoilt_volume_holds():
    spoilt = [0, 11, 12, 40, *range(60, 70)]
    one = jolted(healthy(), spoilt)
    other = replace(one, data=np.where(np.isin(range(95), spoilt)[:, None], healthy(1).data, one.data))
    first, second = without_spoilt(one, 0.9), without_spoilt(other, 0.9)
    assert np.flatnonzero(first.spoilt).tolist() == spoilt and np.array_equal(first.data, second.data)
    assert np.array_equal(first.data[first.sound], healthy().data[first.sound])


def test_a_bridged_volume_carries_on_a_slow_response():
    response = discharges(95, 2)
    scan = replace(healthy(), data=(1000 + 5 * np.outer(response, np.ones(healthy().mask.sum()))).astype("f4"))
    peak = int(response[:-3].argmax())
    bridged = without_spoilt(replace(scan, fd_mm=np.eye(95)[peak]), 0.9)
    assert bridged.data[peak, 0] - 1000 == pytest.approx(5 * response[peak], rel=0.25)


@needs_data
def test_a_clear_focus_is_found_when_one_volume_in_twelve_moved(forrest):
    (method,) = load_methods(["epiloc"], [])
    runs = measure_runs(
        [Run.of("run-1", jolted(with_focus(forrest), range(5, 150, 12)))], [method], Settings(), brief=True
    )
    found = conclude(method, runs, Context("01")).verdict
    assert found.verdict == "localized" and near(found.focus.peak_mni, LEFT)
    assert found.runs[0].quality.spoilt_volumes == tuple(range(5, 150, 12))


@needs_data
def test_faults_that_no_confound_shows_are_found_and_discharges_are_not(forrest):
    data, slices = jolted(forrest, [50]).data, np.nonzero(forrest.mask)[2]
    data[10] *= 0.8
    data[20] = 0
    data[30, slices == 30] *= 0.7
    data[60:75] *= 1.2
    data[-3:] = np.random.default_rng(0).rayleigh(20, data[-3:].shape)
    assert np.flatnonzero(faulty_volumes(data)).tolist() == [10, 20, 30, 50, *range(60, 75), 150, 151, 152]
    large = ball(grid.world(np.flatnonzero(forrest.mask)), LEFT, 25)
    for weight, step in ((0.05 * large, 1), (0.05 * large, 2), (np.full_like(large, 0.015), 1)):
        thinned = forrest.data[::step]
        assert not faulty_volumes(thinned * (1 + np.outer(discharges(len(thinned), 2 * step), weight))).any()


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_blank_first_volume_or_a_missing_slab_costs_no_voxel(value):
    scan = healthy().volumes(slice(12))
    data = np.asarray(image_of(scan, np.float32).dataobj).copy()
    data[..., 0], data[:, :, 30:33, 1] = value, value
    values, mask = read_on_grid(InMemory("run", nib.Nifti1Image(data, grid.AFFINE)), None)
    assert np.array_equal(mask, scan.mask) and np.flatnonzero(faulty_volumes(values)).tolist() == [0, 1]


def test_the_app_leaves_out_blank_dark_and_trailing_noise_volumes_and_shows_them(tmp_path):
    image = np.asarray(image_of(sick(), np.float32).dataobj).copy()
    image[..., 20], image[..., 50] = np.nan, 0.8 * image[..., 50]
    noise = np.random.default_rng(0).rayleigh(15, (*grid.SHAPE, 3)).astype("f4")
    add_run(dataset(tmp_path / "data"), nib.Nifti1Image(np.concatenate([image, noise], axis=3), grid.AFFINE))
    assert "ends in 3 spoilt volumes" in app(tmp_path / "data", tmp_path / "out", "participant").err
    found = verdict(tmp_path / "out")
    quality = found["Runs"][0]["Quality"]
    assert (quality["Volumes"], quality["SpoiltVolumes"], quality["UsableMinutes"]) == (95, [20, 50], 3.1)
    assert near(found["Focus"]["PeakMNI"], LEFT, 6)
    assert np.flatnonzero(read_tsv(next((tmp_path / "out").rglob("*quality_timeseries.tsv")))["spoilt"]).tolist() == [
        20,
        50,
    ]
    assert "2 spoilt volumes left out" in (tmp_path / "out/sub-01.html").read_text().partition('id="candidates"')[0]


@needs_data
def test_a_resampled_and_trimmed_copy_is_the_same_run_and_a_repeat_of_the_task_is_not(forrest):
    volumes = grid.unmask(forrest.data[4:140], forrest.mask)
    shares = np.random.default_rng(0).uniform(0, 0.1, 136).cumsum() % 0.1
    moved = volumes + shares[:, None, None, None] * (np.roll(volumes, 1, axis=2) - volumes)
    copy = replace(forrest, data=grid.blur(moved.astype("f4"), 4)[:, forrest.mask] * 0.9)
    first, second = (
        Run.of(name, scan) for name, scan in (("a", forrest), ("b", replace(copy, motion=None, fd_mm=None)))
    )
    assert measure_runs([first, second], [], Settings(), brief=True)[1].check.faults == ("it is a copy of a",)
    files = sorted(SHARED.glob("real-mni/sub-decnef/func/*bold.nii.gz"))[:2]
    traces = [repeats.trace_of(read_scan(file, None, None, 2, Settings()).scan) for file in files]
    assert repeats.likeness(*traces) < repeats.SAME_RUN / 2


def test_weak_signal_is_named_by_side_with_the_mesial_temporal_lobe_apart():
    scan, voxels = healthy(), np.flatnonzero(healthy().mask)
    names, x = np.array(atlas().names)[atlas().region[voxels]], grid.world(voxels)[:, 0]
    inferior = (names == "Inferior Temporal Gyrus anterior division") & (x < 0)
    mesial = np.char.startswith(names, "Parahippocampal") | np.isin(names, ["Hippocampus", "Amygdala"])
    dark = replace(scan, data=scan.data * np.where(inferior | (mesial & (x > 0)), 0.3, 1).astype("f4"))
    qualities = [assess(own, Settings())[0] for own in (dark, scan)]
    assert blind_spots(qualities[:1]) == [
        "Mesial temporal lobe: the signal is too weak to find a focus in 0% of the left and 100% of the right.",
        "Too weak to find a focus, on the left: Inferior Temporal Gyrus anterior division (100%).",
    ]
    (mesial,) = blind_spots(qualities)  # the other run shows those places
    assert mesial == "Mesial temporal lobe: the signal is bright enough on both sides."
