"""The two published methods, on planted maps and time courses: each feature's ordering, and each rule's work."""

from dataclasses import replace

import numpy as np
import pytest
from support import LEFT, ball, healthy, near, sick

from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.runs import Run
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import networks
from bids_epiloc.anatomy.template import template
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.features import sparsity, temporal
from bids_epiloc.ica.components import WHOLE_BRAIN, Decomposition
from bids_epiloc.methods import epik
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import Findings, Outline
from bids_epiloc.methods.hunyadi import Hunyadi
from bids_epiloc.settings import Settings
from bids_epiloc.training.hunyadi import best_cut

WHITE = (-27, -12, 33)  # the centrum semiovale


def white_noise(volumes, count, seed=0):
    return np.random.default_rng(seed).standard_normal((volumes, count))


def spike_trains(volumes, tr_s, count, per_minute=1):
    """Responses to a few discharges, in a fifth as much noise."""
    times, rng = np.arange(volumes) * tr_s, np.random.default_rng(1)
    onsets = rng.uniform(0, times[-1] - 20, (count, round(per_minute * times[-1] / 60)))
    lags = (times[:, None, None] - onsets).clip(0) / 5
    return temporal.standardise(np.sum(lags**5 * np.exp(5 * (1 - lags)), axis=2)) + 0.2 * white_noise(volumes, count)


def slow_waves(volumes, tr_s, count):
    """What a resting network does: noise whose amplitude falls as 1 / f from 0.01 to 0.1 Hz."""
    hz = np.fft.rfftfreq(volumes, tr_s)[:, None]
    spectrum = np.fft.rfft(white_noise(volumes, count, 2), axis=0) * ((hz >= 0.01) & (hz <= 0.1)) / hz.clip(0.01)
    return temporal.standardise(np.fft.irfft(spectrum, volumes, axis=0)) + 0.2 * white_noise(volumes, count)


@pytest.mark.parametrize(("volumes", "tr_s"), [(270, 2.5), (150, 2.0), (600, 0.8)])
def test_spikes_are_sparsest_in_activelets_and_networks_in_sines(volumes, tr_s):
    kinds = [spike_trains(volumes, tr_s, 8), slow_waves(volumes, tr_s, 8), white_noise(volumes, 8)]
    spikes, waves, noise = (sparsity.transient_sparsity(series, tr_s) for series in kinds)
    assert spikes.min() > noise.max() and np.median(spikes) > waves.max()
    spikes, waves, noise = (np.median(sparsity.sine_sparsity(series, tr_s)) for series in kinds)
    assert waves > max(spikes, noise)
    spikes, waves, noise = (sparsity.windowed_activelet_sparsity(series, tr_s) for series in kinds)
    assert np.median(spikes) > epik.SPARSE_GINI > noise.max() and np.median(spikes) > np.median(waves)


def blobs(*centres, radius_mm=10):
    xyz = grid.world(np.flatnonzero(healthy().mask))
    return np.max([ball(xyz, centre, radius_mm) for centre in centres], axis=0)


def pair(x, y, z):
    return blobs((x, y, z), (-x, y, z))


def planted(maps, courses=None, **more):
    """A run whose components are the named maps, at z = 12 over faint noise. Courses not named are all one."""
    scan, rng = healthy(), np.random.default_rng(0)
    usual = slow_waves(len(scan.data), scan.tr_s, 1) + white_noise(len(scan.data), 1, 3)
    mixing = np.hstack([(courses or {}).get(name, usual) for name in maps])
    values = 12 * np.array(list(maps.values()), np.float32) + rng.uniform(-1, 1, scan.data.shape[1]).astype(np.float32)
    thresholds = np.tile([-3.0, 3.0], (len(maps), 1))
    return Evidence(scan, known_ica=Decomposition(values, temporal.standardise(mixing), scan.mask, thresholds), **more)


def by_epik(maps, courses=None, **more):
    method = epik.Epik({})
    return method.classify(method.measure(planted(maps, courses, **more))).set_axis(list(maps))


def normal_networks():
    return {"motor": pair(39, -21, 54), "visual": pair(24, -90, 0), "auditory": pair(54, -21, 9)}


def test_each_of_epiks_rules_decides_a_planted_component():
    mask, anatomy, volumes = healthy().mask, template(), len(healthy().data)
    in_white = blobs(WHITE)
    maps = normal_networks() | {
        "focus": blobs(LEFT),
        "labelled": blobs(LEFT),
        "empty": 0 * in_white,
        "rim": grid.depth_mm(mask)[mask] <= 3,
        "ventricles": ((anatomy.csf > 0.5) & (anatomy.depth_mm > 20))[mask],
        "white": in_white,
        "white spikes": in_white,
        "white wave": in_white,
    }
    wave = np.sin(2 * np.pi * 8 * np.arange(volumes) / volumes)[:, None] + 0.1 * white_noise(volumes, 1)
    courses = {"white spikes": spike_trains(volumes, 2.0, 1), "white wave": wave}
    result = by_epik(maps, courses, given_noise=np.array([name == "labelled" for name in maps]))
    expected = {
        "labelled": ("noise", "label file"),
        "empty": ("noise", "no cluster"),
        "rim": ("noise", "edge"),
        "ventricles": ("noise", "CSF"),
        "white": ("noise", "white matter"),
        "white spikes": ("soz", "sparse in activelets"),
        "white wave": ("soz", "sparse in sines"),
        "focus": ("soz", "epileptic cluster"),
        "auditory": ("rsn", "network cluster"),
    }
    for name, (kind, words) in expected.items():
        assert result.at[name, "class"] == kind and words in result.at[name, "reason"], name
    assert result["score"].idxmax() == "focus"


def test_each_of_epiks_markers_moves_a_planted_component_the_papers_way():
    """Each marker has a case that shows it, and one that does not."""
    volumes, frontal, mesial = len(healthy().data), (42, 45, 12), (-15, 12, 12)
    nodes = [node for node in networks()["Auditory"] if node[0] < 0]
    maps = normal_networks() | {
        "plain": blobs(LEFT),
        "half white": blobs((-48, -21, -12)),
        "on a network": blobs(*nodes),
        "two clusters": blobs(LEFT, (-42, 45, 12)),
        "mirrored": pair(*LEFT),
        "fast": blobs(LEFT),
        "spiky": blobs(LEFT),
        "alone": blobs(frontal),
        "ringed": 1.6 * blobs(LEFT) - 0.6 * blobs(LEFT, radius_mm=18),
        "caudate": blobs(mesial),
    }
    result = by_epik(maps, {"fast": white_noise(volumes, 1), "spiky": spike_trains(volumes, 2.0, 1)})
    more_and_less = {
        "grey": ("plain", "half white"),
        "network_overlap": ("plain", "on a network"),
        "log_clusters": ("plain", "two clusters"),
        "laterality": ("plain", "mirrored"),
        "fast_power": ("fast", "plain"),
        "activelet_gini": ("spiky", "plain"),
        "bullseye": ("plain", "alone"),
        "deactivation": ("ringed", "plain"),
        "ventricle": ("caudate", "plain"),
    }
    assert set(more_and_less) == set(epik.MARKERS)
    for marker, (more, less) in more_and_less.items():
        # Two components that differ in that marker alone, as it was measured, are ranked by it.
        table = result.loc[["plain", "plain", "motor"]].reset_index(drop=True)
        table.loc[[0, 1], marker] = result.loc[[more, less], marker].to_numpy()
        scores = epik.Epik({}).classify(table)["score"]
        assert scores[0] > scores[1] + 0.05, marker


def test_epiks_list_is_cut_at_its_weakest_and_a_lone_survivor_is_listed():
    strong, weaker = blobs(LEFT), blobs(LEFT, (-42, 45, 12))
    result = by_epik(normal_networks() | {"weaker": weaker} | {f"copy {n}": strong for n in range(epik.MAX_LISTED)})
    assert (result["class"] == "soz").sum() == epik.MAX_LISTED and "look more so" in result.at["weaker", "reason"]
    assert list(by_epik({"focus": strong, "empty": 0 * strong})["class"]) == ["soz", "noise"]


def test_epiks_two_decompositions_share_one_list_in_which_a_copy_takes_no_place():
    method, count = epik.Epik({}), epik.MAX_LISTED - 2
    maps = normal_networks() | {f"copy {n}": blobs(LEFT) for n in range(count)}
    whole = method.measure(planted(maps))
    fine = whole.rename(lambda name: name.replace("ica", "epik"))
    whole["copy_of"] = [None] * (len(whole) - 5) + list(fine.index[3:8])
    found = method.classify_run(Findings("run", {"epik": fine, WHOLE_BRAIN: whole}, {}))
    assert len(found.named("soz")) == epik.MAX_LISTED + 5
    assert list(found.decisions["reason"]).count(epik.OUTRANKED) == 2 * count - 5 - epik.MAX_LISTED


def test_epiks_own_ica_finds_a_focus_that_the_shared_one_is_too_coarse_for():
    (run,) = measure_runs([Run.of("run", sick())], [method := epik.Epik({})], Settings(n_components=2), brief=True)
    found = method.classify_run(run.findings["epik"])
    assert len(found.tables["epik"]) > 40 and len(found.tables[WHOLE_BRAIN]) == 2
    (listed,) = [own for own in method.conclude([found]).candidates[:5] if near(own.cluster.peak_mm, LEFT)]
    assert listed.members[0].component.startswith("epik_")
    assert not any(near(found.place(name).main.peak_mm, LEFT) for name in found.tables[WHOLE_BRAIN].index)


@pytest.fixture(scope="module")
def shipped():
    return load_methods(["hunyadi"], [])[0]


def test_hunyadi_selects_one_sided_single_clusters_and_never_a_map_without_one(shipped):
    maps = {"focus": blobs(LEFT), "mirrored": pair(*LEFT), "scattered": blobs(LEFT, (-42, 45, 12), (-39, -60, 45))}
    maps["half a brain"] = 0.2 * (grid.world(np.flatnonzero(healthy().mask))[:, 0] < 0)
    maps["speck"] = blobs(LEFT, radius_mm=4)
    table = shipped.measure(planted(maps, given_noise=np.zeros(len(maps)))).set_axis(list(maps))
    assert list(table["clusters"]) == [1, 2, 3, 0, 0]
    assert list(table["cluster_dominance"][:3]) == pytest.approx([1, 1 / 2, 1 / 3], abs=0.1)
    assert list(table["active_asymmetry"][:3]) == pytest.approx([1, 0, 1], abs=0.1)
    assert list(shipped.classify(table)["class"]) == ["soz", "rsn", "rsn", "rsn", "rsn"]
    rest = shipped.classify(table.drop("focus"))
    assert "soz" not in set(rest["class"]) and "no cluster" in rest.at["speck", "reason"]
    assert rest["score"][2:].max() < rest["score"][:2].min()


def test_the_shipped_hunyadi_localizes_an_obvious_focus_and_leaves_the_healthy_run_alone(shipped):
    def conclusion(scan):
        evidence = Evidence(scan)
        found = Findings("run", {WHOLE_BRAIN: shipped.measure(evidence)}, {WHOLE_BRAIN: Outline.of(evidence.ica)})
        return shipped.conclude([shipped.classify_run(found)])

    patient = conclusion(sick())
    assert patient.verdict == "localized" and near(patient.candidates[0].cluster.peak_mm, LEFT)
    assert conclusion(healthy()).verdict == "none"


def test_the_released_activelet_feature_is_measured_only_for_a_model_that_names_it(shipped):
    released = replace(shipped.model, features=("clusters", "asymmetry", "activelet_sparsity", "sine_sparsity"))
    evidence = planted({"focus": blobs(LEFT)})
    for method, wanted in ((shipped, False), (Hunyadi({**shipped.models, "hunyadi": released}), True)):
        assert ("activelet_sparsity" in method.measure(evidence)) == ("activelet_sparsity" in method.columns) == wanted


def test_the_cut_lies_midway_where_accuracy_is_best():
    foci, false = np.array([-np.inf, 0.2, 0.6, 0.8]), np.array([-np.inf, -0.4, 0.0, 0.7])
    assert best_cut(foci, false) == pytest.approx((0.75, 0.1))
