"""Each measure against a worked value or a naive second implementation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import fft, stats
from sklearn.cluster import DBSCAN
from sklearn.linear_model import LassoLars, LinearRegression
from support import LEFT, ball, healthy, near, sick

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.features import activelets, slices, sparsity, spatial, temporal
from bids_epiloc.features.artefact import artefact_features
from bids_epiloc.features.focality import focality_features
from bids_epiloc.ica import regional
from bids_epiloc.ica.components import Decomposition
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.regional_search import IsolatedSearch, PatchSearch
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.settings import Settings

MASK = template().brain
XYZ = grid.world(np.flatnonzero(MASK))
WHOLE = np.zeros(grid.SHAPE, bool)


def series(seed, volumes=120, count=3):
    return temporal.standardise(np.random.default_rng(seed).standard_t(3, (volumes, count)).cumsum(axis=0))


@pytest.mark.parametrize(("values", "index"), [([1, 1, 1, 1], 0), ([0, 0, 0, 5], 0.75), ([0, 0], 0), ([-3, 1], 0.25)])
def test_gini_worked_values(values, index):
    assert sparsity.gini(np.array(values, float)) == pytest.approx(index)


@pytest.mark.parametrize("tr_s", [0.8, 2, 2.5])
def test_activelet_filters_are_a_quadrature_pair(tr_s):
    w = np.linspace(0, 2 * np.pi, 37)
    assert np.abs(activelets.low_pass(w, tr_s)) ** 2 + np.abs(activelets.high_pass(w, tr_s)) ** 2 == pytest.approx(2)


def test_lasso_reaches_the_homotopy_solution():
    atoms = np.fft.irfft(activelets.band_spectra(120, 2.0, 3), 120)
    dictionary = np.column_stack([np.roll(atom, shift) for atom in atoms for shift in range(120)])
    assert np.linalg.norm(dictionary, axis=0) == pytest.approx(1)
    y = temporal.standardise(np.random.default_rng(0).standard_t(2, (120, 3)) + dictionary[:, [30, 170, 300]] * 12)
    expected = LassoLars(alpha=2.5 / 120, fit_intercept=False).fit(dictionary, y).coef_
    assert np.count_nonzero(expected) > 3
    assert activelets.lasso(y, 2.0, 3, 2.5).reshape(3, -1) == pytest.approx(expected, abs=2e-3)
    assert sparsity.activelet_sparsity(y, 2.0) == pytest.approx(sparsity.gini(expected), abs=1e-4)
    assert activelets.transform(y, 2.0, 3).reshape(3, -1) == pytest.approx(y.T @ dictionary)


def test_sine_sparsity_is_matching_pursuit_on_the_papers_atoms():
    assert list(sparsity.sine_cycles(270, 2.5)) == list(range(6, 69))
    y = series(1, 270, 1)
    atoms = np.sin(2 * np.pi * np.outer(np.arange(6, 69), np.arange(270) / 270)) / np.sqrt(135)
    left, coefficients = y[:, 0].copy(), np.zeros(63)
    for _ in range(200):
        best = np.abs(atoms @ left).argmax()
        coefficients[best] += atoms[best] @ left
        left -= (atoms[best] @ left) * atoms[best]
    assert sparsity.sine_sparsity(y, 2.5)[0] == pytest.approx(float(sparsity.gini(coefficients)))


def test_windowed_sparsity_looks_at_the_last_volumes():
    y = np.random.default_rng(0).normal(size=(600, 1))
    spiky = y.copy()
    spiky[590] += 500
    last = sparsity.gini(activelets.transform(spiky[-256:], 2, 4).reshape(1, -1) ** 2)
    assert sparsity.windowed_activelet_sparsity(spiky, 2) == pytest.approx(last)
    assert sparsity.windowed_activelet_sparsity(y, 2) < 0.75 < last


def test_asymmetry_is_the_sum_of_left_minus_right_on_a_2_mm_grid():
    values = np.random.default_rng(0).normal(size=len(XYZ)) + 9 * ball(XYZ, LEFT)
    z = dict(zip(map(tuple, XYZ), stats.zscore(values), strict=True))
    naive = sum(value - z[-x, y, up] for (x, y, up), value in z.items() if x < 0 and (-x, y, up) in z)
    assert spatial.asymmetry(values[None], MASK, WHOLE) == pytest.approx(abs(naive) * 27 / 8)


def test_the_side_opposite_a_lesion_does_not_look_one_sided():
    lesion = grid.unmask(ball(XYZ, LEFT, 25) > 0.5, MASK)
    survivor = ball(XYZ, (51, -21, -12)) + ball(XYZ, (40, 30, 20)) + ball(XYZ, (-40, 30, 20))
    assert spatial.laterality(survivor[None], MASK, WHOLE) > 0.25
    assert spatial.laterality(survivor[None], MASK, lesion) < 0.01


def test_clusters_count_from_800_mm3():
    volume = np.zeros(grid.SHAPE)
    volume[10:13, 30:35, 25:27], volume[40:43, 30:33, 25:28] = 1, 2  # 810 and 729 mm3
    (cluster,) = spatial.suprathreshold_clusters(volume[MASK], MASK)
    assert (cluster.volume_mm3, cluster.side) == (810, "left")
    assert spatial.extents_mm(cluster) == pytest.approx(np.array([6, 9, 15]) / np.sqrt(12))
    assert spatial.effective_clusters(volume, 0.5) == pytest.approx((30 + 108) ** 2 / (30**2 + 108**2))


def test_density_clusters_are_dbscan():
    active = grid.blur(np.random.default_rng(0).standard_normal(grid.SHAPE), 6) > 0.08
    ours, points = slices.density_clusters(active)[:, :, 20], np.argwhere(active[:, :, 20])
    theirs = DBSCAN(eps=1.5, min_samples=5).fit(points)
    assert np.array_equal(ours[tuple(points.T)] > 0, theirs.labels_ >= 0)
    cores = theirs.core_sample_indices_
    pairs = set(zip(ours[tuple(points[cores].T)], theirs.labels_[cores], strict=True))
    assert len(pairs) == len({a for a, _ in pairs}) == theirs.labels_.max() + 1 > 3


def test_temporal_measures_on_worked_values():
    t = np.arange(200) * 2.0
    wave = (np.sin(2 * np.pi * 0.05 * t) + 2 * np.sin(2 * np.pi * 0.125 * t))[:, None]
    assert temporal.power_above(wave, 2, 0.1) == pytest.approx(0.8)
    assert temporal.autocorrelation(wave, 2, 4) == pytest.approx(np.corrcoef(wave[:, 0], np.roll(wave[:, 0], 2))[0, 1])
    assert temporal.moment(series(2), 4) == pytest.approx(stats.kurtosis(series(2), fisher=False))
    assert temporal.largest_jump(np.array([[-1.0], [-1], [1], [1]])) == pytest.approx(2)


def test_motion_fit_is_adjusted_r_squared():
    run = clean(healthy(), Settings(high_pass_hz=0))
    design = np.hstack([run.scan.motion, np.diff(run.scan.motion, axis=0, prepend=run.scan.motion[:1])])
    y = series(3, 95, 1)
    plain = LinearRegression().fit(design, y).score(design, y)
    assert temporal.motion_fit(y, run) == pytest.approx(1 - (1 - plain) * 94 / 82, abs=1e-4)


def test_artefact_features_of_known_maps():
    rng, run = np.random.default_rng(0), clean(healthy(), Settings())
    rim, stripes = grid.depth_mm(MASK)[MASK] <= 3, np.where(XYZ[:, 2] % 6 == 0, 1.0, -1.0)
    smooth = grid.blur(rng.standard_normal(grid.SHAPE), 9)[MASK]
    maps = np.array([9.0 * rim, 9 * (template().white[MASK] > 0.9), 9 * stripes, 9 * ball(XYZ, LEFT)]) + smooth
    mixing = np.column_stack([run.scan.motion[:, 2], np.tile([1, -1], 48)[:95], series(0, 95, 2)])
    mixing -= run.drifts @ (run.drifts.T @ mixing)
    table = artefact_features(run, Decomposition(maps, mixing, MASK, np.tile([-4.0, 4.0], (4, 1))))
    assert table["edge"][0] > 0.99 and table["motion_fit"][0] > 0.99
    assert table["white"][1] > 0.9 and table["fast_share"][1] > 0.99 and table["autocorrelation_2s"][1] < -0.95
    assert table["negative_share"][2] == pytest.approx(0.5, abs=0.02) and table["stripes"].idxmax() == 2
    assert table["main_cluster_share"][3] == 1 and np.exp(table["peak_z"][3]) == pytest.approx(9, abs=0.3)
    assert np.exp(table["active_volume"][3]) == pytest.approx(4 / 3 * np.pi * 10.3**3, rel=0.15)


def test_focality_features_against_plain_formulas():
    run = clean(sick(), Settings())
    band = regional.whitened_band(run)
    sources = regional.regional_sources(band)
    table, clusters = focality_features(run, band, sources)
    row, cluster, y = table.iloc[0], clusters[0], sources.maps[0].astype(float)
    assert near(cluster.peak_mm, LEFT)
    far = np.linalg.norm(XYZ - cluster.peak_mm, axis=1) > 30
    volume, course = grid.unmask(y, MASK), band.cosines @ sources.courses[0]
    weights, opposite = volume.flat[cluster.voxels], grid.nearest(grid.world(cluster.voxels) * [-1, 1, 1])
    slow = band.cosines @ band.amplitudes
    level = grid.unmask(np.log(slow.std(axis=0) / run.scan.baseline), MASK)
    expected = {
        "concentration": np.sum(y[~far].clip(0) ** 4) / np.sum(y.clip(0) ** 4),
        "second_peak": y[far].max() / weights.max(),
        "far_r": stats.pearsonr(course[:, None], slow[:, far], axis=0).statistic.max(),
        "mirror_height": np.average(volume.flat[opposite], weights=weights) / weights.max(),
        "over_mirror": np.average(level.flat[cluster.voxels] - level.flat[opposite], weights=weights),
        "grey": np.average(template().grey.flat[cluster.voxels], weights=weights),
        "kurtosis": np.log(stats.kurtosis(course, fisher=False)),
        "temporal": 1,
        "midline": 0,
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, abs=2e-3)
    power = fft.dct(grid.unmask(run.data, MASK).reshape(95, -1)[:, cluster.voxels] @ weights, norm="ortho") ** 2
    hz = np.arange(95) / (2 * 95 * 2.0)
    ratio = power[(hz > 0.01) & (hz <= 0.1)].mean() / power[hz > 0.1].mean()
    assert np.exp(row["sluggishness"]) == pytest.approx(ratio, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_time_course_measures_ignore_scale_offset_and_sign(seed):
    y, (scale, offset) = series(seed), np.random.default_rng(seed).uniform(0.01, 100, 2)
    for measure in (
        sparsity.activelet_sparsity,
        sparsity.transient_sparsity,
        sparsity.sine_sparsity,
        sparsity.windowed_activelet_sparsity,
    ):
        assert measure(offset - scale * y, 2.0) == pytest.approx(measure(y, 2.0), abs=1e-5)


@pytest.mark.parametrize(
    ("search", "signed", "mirrored_within"),
    [(IsolatedSearch(), (), 0.06), (PatchSearch(), ("spike_skew", "one_sided_skew"), 0.01)],
)
def test_source_features_ignore_the_scanners_scale_the_responses_sign_and_the_side(search, signed, mirrored_within):
    def first_source(data):
        sources, table = search.find(Evidence(replace(scan, data=data), brief=True))
        return grid.world(sources.peaks[0]), table[names].iloc[0]

    scan, names = sick(), [name for name in search.cascade.features if name not in ("network", "far_coupling")]
    plain, flipped = first_source(scan.data)[1], first_source((2 * scan.baseline - scan.data) * np.float32(37))[1]
    flipped[list(signed)] *= -1
    assert flipped.to_dict() == pytest.approx(plain.to_dict(), abs=2e-3)
    peak, mirrored = first_source(scan.data[:, grid.mirror_columns(MASK)])
    assert near(peak, (51, -21, -12))
    assert mirrored.to_dict() == pytest.approx(plain.to_dict(), abs=mirrored_within)
