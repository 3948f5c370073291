"""ALFF, fALFF and ReHo, against their papers' formulas written out voxel by voxel."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import signal, stats

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import atlas
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.local_activity import LocalMaps, local_maps
from bids_epiloc.features.local_asymmetry import REGIONS, asymmetries
from bids_epiloc.preprocess.scan import Scan, join


def patch(volumes, tr_s, seed=0):
    """A ragged patch of brain, with drifts, an uneven baseline and a course that its voxels share in part."""
    rng, mask = np.random.default_rng(seed), np.zeros(grid.SHAPE, bool)
    mask[10:15, 28:33, 28:32] = rng.random((5, 5, 4)) < 0.85
    count = mask.sum()
    percent = rng.normal(size=(volumes, count)) + np.outer(rng.normal(size=volumes), rng.uniform(0, 2, count))
    percent += np.outer(np.linspace(-1, 1, volumes), rng.normal(0, 3, count))
    return Scan((rng.uniform(600, 1400, count) * (1 + percent / 100)).astype(np.float32), mask, tr_s)


def by_the_papers(scan):
    n, hz = len(scan.data), np.abs(np.fft.fftfreq(len(scan.data), scan.tr_s))
    band, first_half = (hz > 0.01 - 1e-9) & (hz < 0.08 + 1e-9), np.arange(n) <= n // 2
    rows, ranks = [], {}
    for at, course in zip(map(tuple, np.argwhere(scan.mask)), scan.data.T.astype(float), strict=True):
        spectrum = np.fft.fft(signal.detrend(100 * course / course.mean()))
        amplitude = np.sqrt((spectrum * spectrum.conj()).real) * 2 / n
        low, whole = amplitude[band & first_half], amplitude[(hz < 0.25 + 1e-9) & first_half]
        rows.append([low.mean(), low.sum() / whole.sum()])
        ranks[at] = stats.rankdata(np.fft.ifft(spectrum * band).real[scan.sound])
    for row, at in zip(rows, ranks, strict=True):
        near = [ranks[other] for step in product((-1, 0, 1), repeat=3) if (other := tuple(np.add(at, step))) in ranks]
        sums, k, m = np.sum(near, axis=0), len(near), len(near[0])
        row.append((np.sum(sums**2) - m * sums.mean() ** 2) / (k**2 * (m**3 - m) / 12))
    return np.transpose(rows)


@pytest.mark.parametrize(("volumes", "tr_s", "spoilt"), [(150, 2, 0), (97, 3, 0), (150, 2, 12), (2500, 0.4, 0)])
def test_the_maps_equal_the_papers_formulas(volumes, tr_s, spoilt):
    scan = replace(patch(volumes, tr_s), spoilt=np.isin(np.arange(volumes), 5 + 9 * np.arange(spoilt)))
    found = local_maps(scan).volumes
    np.testing.assert_allclose(found[:, scan.mask], by_the_papers(scan), rtol=1e-3)
    assert not found[:, ~scan.mask].any()


def test_a_slow_sine_has_its_own_amplitude_and_perfect_concordance():
    scan = patch(100, 2)
    wave = 2 * np.cos(2 * np.pi * 0.035 * 2 * (np.arange(100) + 0.5))  # it has no trend
    found = local_maps(replace(scan, data=np.outer(1 + wave / 100, scan.baseline).astype(np.float32)))
    in_band = 15  # frequencies from 0.01 to 0.08 Hz, 0.005 apart
    np.testing.assert_allclose(found.volumes[:, scan.mask].mean(axis=1), [2 / in_band, 1, 1], rtol=2e-3)


def test_joined_runs_are_measured_apart_and_a_run_too_short_for_the_band_gives_nothing():
    first = patch(100, 2)
    second = replace(first, data=first.data[::-1][:60] * 1.3)
    apart = np.average([local_maps(own).values for own in (first, second)], axis=0, weights=[100, 60])
    np.testing.assert_allclose(local_maps(join([first, second])).values, apart, rtol=1e-3)
    assert local_maps(patch(30, 0.3)) is None


def test_asymmetry_is_positive_to_the_left_and_a_gap_on_one_side_makes_none():
    voxels = np.flatnonzero(template().brain)
    x, y, z = grid.world(voxels).T
    hippocampus = atlas().region == atlas().names.index("Hippocampus")
    values = np.tile(2 + y / 100, (3, 1))
    values[0, (hippocampus[voxels] & (x < 0))] *= 1.5
    values[:, ((x > 0) & (y > 55)) | (z < -35)] = 0
    found = dict(zip(REGIONS, asymmetries(LocalMaps(values.astype(np.float32))).T, strict=True))
    np.testing.assert_allclose(found["hippocampus"], [0.2, 0, 0], atol=1e-6)
    np.testing.assert_allclose([found["frontal"], found["amygdala"]], 0, atol=1e-6)
    assert 0 < found["temporal"][0] < 0.05 and np.isnan(found["cerebellum"]).all()
