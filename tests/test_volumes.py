"""Raw volumes that wrapped around or are spoilt."""

import nibabel as nib
import numpy as np
import pytest
from heads import BOLD, moved, raw_dataset, read, turn
from support import add_run, dataset, needs_data, points_of

from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.dataset import Dataset
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.preprocess import series
from bids_epiloc.preprocess.realign import Realigner
from bids_epiloc.workflow.volumes import RunVolumes

pytestmark = needs_data


def volumes_of(root):
    (session,) = find_sessions(Dataset.open(root), Filters())
    return RunVolumes(session.dataset, session.runs[0])


@pytest.mark.parametrize(("share", "dtype", "slope"), [(0.01, "i2", 1), (0.08, "i2", 0.25), (0.0001, "f4", 1)])
def test_wrapped_voxels_are_restored(tmp_path, share, dtype, slope):
    data, affine = read(BOLD, slice(3, 6))
    true = np.rint(data * 32768 / np.quantile(data, 1 - share)).clip(0, 55000)
    true[0, 0, 0] = -3  # as interpolation on the scanner leaves in the background
    image = nib.Nifti1Image(true.astype("i4").astype("i2").astype(dtype), affine)
    image.header.set_slope_inter(slope, 0)
    volumes = volumes_of(raw_dataset(tmp_path, image))
    assert np.array_equal(np.stack(list(volumes), axis=-1), true * slope) and volumes.wrapped


def test_a_run_that_was_rescaled_after_it_wrapped_is_refused_with_the_cause(tmp_path):
    data, affine = read(BOLD, slice(3, 6))
    top = np.quantile(data, 0.99)
    volumes = volumes_of(
        raw_dataset(tmp_path, nib.Nifti1Image(np.where(data > top, data - 2 * top, data) / top, affine))
    )
    with pytest.raises(DataError, match="wrapped around"):
        volumes.reference()


def spoil(data):
    """Returns the run with spoilt volumes: first, where the reference is taken, alone, and trailing."""
    rng, spoilt = np.random.default_rng(0), data.copy()
    spoilt[..., [0, 4]], spoilt[..., 5], spoilt[..., 15] = 0, np.nan, 0.8 * data[..., 15]
    spoilt[:, :, :20, 18] = np.nan
    for index in (6, 7, 22, 23):
        spoilt[..., index] = rng.uniform(0, 3 * data.max(), data.shape[:3])
    return spoilt, [0, 4, 5, 6, 7, 15, 18, 22, 23]


def test_spoilt_volumes_stay_spoilt_and_harm_no_other(tmp_path):
    data, affine = read(BOLD, slice(3, 27))
    spoilt, which = spoil(data)
    xyz = points_of(data.shape, affine)[..., 3:-3, :][data[..., 3:-3, 0] > 2 * data.mean()][::11]
    timing, results = (np.arange(data.shape[2]) % 2 * 1.9, 2.0), []
    for name, values in (("clean", data), ("spoilt", spoilt)):
        volumes = volumes_of(raw_dataset(tmp_path / name, nib.Nifti1Image(values, affine)))
        motion = series.find_motion(volumes, reference := volumes.reference(), realign=True)
        results.append((motion, series.to_positions(volumes, reference, motion, xyz, timing)))
    (clean, clean_data), (found, found_data) = results
    assert np.flatnonzero(~found.followed).tolist() == [0, 4, 5, 6, 7, 18, 22, 23]
    errors = np.sqrt(np.mean((found_data / clean_data - 1) ** 2, axis=1))
    assert np.delete(errors, which).max() < 0.012 and errors[which].min() > 0.19
    assert np.ptp(np.delete(found.parameters - clean.parameters, which, axis=0)[:, :3], axis=0).max() < 0.03
    assert np.abs(np.diff(found.parameters[:, :3], axis=0)).max() < 0.3


def test_a_spoilt_volume_in_one_echo_does_not_change_the_weights(tmp_path):
    data, affine = read(BOLD, slice(3, 27))
    for number, values in enumerate([spoil(data)[0], data / 2], 1):
        sidecar = {"RepetitionTime": 2, "EchoTime": 0.02 * number}
        add_run(
            dataset(tmp_path, "raw"), nib.Nifti1Image(values, affine), f"sub-01_task-rest_echo-{number}", None, sidecar
        )
    head = data[..., 10] > 2 * data.mean()
    assert np.allclose(list(volumes_of(tmp_path))[10][head], 0.75 * data[..., 10][head], rtol=0.04)


def test_a_head_that_jumps_by_20_mm_is_not_taken_for_a_spoilt_volume():
    data, affine = read(BOLD, 5)
    jump = turn([7, 0, 4], [5, 12, -9])
    found = Realigner(Volume(data, affine))(moved(data, affine, jump), np.eye(4))
    centre = points_of(data.shape, affine).mean(axis=(0, 1, 2))
    assert np.linalg.norm(move(found, centre) - move(jump, centre)) < 0.3
