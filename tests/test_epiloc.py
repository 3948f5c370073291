"""What `epiloc` says of networks and of look-alikes. The sources here owe nothing to the product's generators."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import LEFT, SHARED, ball, discharges, healthy, image_of, near, needs_data

import bids_epiloc
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.pipeline import Context, conclude
from bids_epiloc.analysis.runs import Run
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.features.patches.activity import suddenness
from bids_epiloc.methods import classifiers
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.regional_search import IsolatedSearch, PatchSearch
from bids_epiloc.settings import Settings
from bids_epiloc.simulation.synthetic import synthetic_scan
from bids_epiloc.training.logistic import fit_bent

HIPPOCAMPUS, OTHER_HIPPOCAMPUS = (-27, -18, -18), (27, -18, -18)
XYZ = grid.world(np.flatnonzero(healthy().mask))
SPIKES = discharges(95, 2.0)


def planted(*parts, scan=None):
    """Each part is a weight for each voxel, and a time course in percent."""
    scan = scan or healthy()
    change = sum(np.outer(percent / 100, weight * scan.baseline) for weight, percent in parts)
    return replace(scan, data=scan.data + change.astype(np.float32))


def analysis(scan):
    (method,) = load_methods(["epiloc"], [])
    return conclude(method, measure_runs([Run.of("run", scan)], [method], Settings(), brief=True), Context("01"))


def verdict_on(*parts):
    return analysis(planted(*parts)).verdict


def test_a_hippocampus_leads_the_other_side_that_follows_it():
    later = np.concatenate([[0], SPIKES[:-1]])
    found = verdict_on((ball(XYZ, HIPPOCAMPUS), 3 * SPIKES), (ball(XYZ, OTHER_HIPPOCAMPUS), 1.5 * later))
    focus = found.candidates[0]
    assert (found.verdict, found.pattern, found.lateralisation.side) == ("localized", "spreading", "left")
    assert near(focus.peak_mni, HIPPOCAMPUS) and near(focus.spread[0].peak_mni, OTHER_HIPPOCAMPUS)
    assert focus.spread[0].strength == pytest.approx(0.5, abs=0.1)
    assert focus.spread[0].lag_s == pytest.approx(2, abs=0.5)
    assert focus.strength.value > 3.5 and focus.strength.words in found.reason


@pytest.mark.parametrize(("seed", "words"), [(1, "independently"), (0, "none clearly leads")])
def test_two_equal_hippocampi_are_bilateral_and_give_no_side(seed, words):
    other = discharges(95, 2.0, seed)
    found = verdict_on((ball(XYZ, HIPPOCAMPUS), 3 * SPIKES), (ball(XYZ, OTHER_HIPPOCAMPUS), 3 * other))
    assert (found.verdict, found.pattern, found.lateralisation.side) == ("ambiguous", "bilateral", None)
    assert "bilateral temporal" in found.reason and words in found.reason


@pytest.mark.parametrize(
    ("centre", "radius_mm", "pattern"),
    [(LEFT, 10, "focal"), ((-48, -15, -18), 20, "regional"), ((3, -6, -9), 9, "deep")],
)
def test_the_pattern_says_what_was_seen(centre, radius_mm, pattern):
    found = verdict_on((ball(XYZ, centre, radius_mm), 2 * SPIKES))
    assert (found.verdict, found.pattern) == ("localized", pattern) and near(found.focus.peak_mni, centre, radius_mm)
    assert "A vascular malformation or a tumour" in [own.name for own in found.candidates[0].alternatives]


def test_strength_does_not_saturate():
    weak, strong = (verdict_on((ball(XYZ, LEFT), percent * SPIKES)).candidates[0] for percent in (2, 4))
    assert weak.score > 0.99 and strong.strength.value > weak.strength.value + 0.5


def test_a_moving_hand_is_a_lead_and_never_normal_but_a_focus_there_is_found():
    hand = ball(XYZ, (-39, -21, 54))
    network = hand + 0.5 * ball(XYZ, (-6, -6, 57), 8) + 0.5 * ball(XYZ, (21, -51, -24), 8)
    moving = analysis(planted((network, 2 * SPIKES)))
    lead = next(own for own in moving.verdict.candidates if near(own.peak_mni, (-39, -21, 54)))
    assert (moving.verdict.verdict, lead.grade, moving.verdict.lateralisation.side) == ("none", "lead", None)
    assert "motor network follows" in lead.reasons[0] and "No place stands out" not in moving.verdict.reason
    assert moving.decision.findings["run"].row(lead.components[0].component)["class"] == "soz"
    alone = verdict_on((hand, 2 * SPIKES))
    assert alone.verdict == "localized" and "Movement" in alone.candidates[0].alternatives[0].name


def test_a_moving_hand_supports_no_hypothesis_but_a_focus_there_does():
    hand = ball(XYZ, (-39, -21, 54))
    network = hand + 0.5 * ball(XYZ, (-6, -6, 57), 8) + 0.5 * ball(XYZ, (21, -51, -24), 8)
    moving, focus = (
        bids_epiloc.analyse(image_of(planted((weight, 3 * SPIKES))), 2.0, hypotheses="left").hypotheses[0]
        for weight in (network, hand)
    )
    assert (moving.support, focus.support) == ("neutral", "supported")
    assert "stands out" in moving.evidence and "motor network follows" in moving.evidence


def look_alike(kind):
    scan, inside = healthy(), ball(XYZ, LEFT)
    if kind == "vein":
        common = scan.data.mean(axis=1)
        return planted((inside, 2 * np.roll(common - common.mean(), 3) / common.std()))
    if kind == "jaw":
        return planted((ball(XYZ, (-63, 3, -30), 18), 4.0 * (np.arange(95) % 17 < 3 + np.arange(95) // 40)))
    if kind == "void":
        return planted((ball(XYZ, (-48, -9, -12), 7) - ball(XYZ, (-48, -21, -12), 7), 3 * SPIKES))
    pulsing = planted((inside, 2 * SPIKES))
    return replace(pulsing, data=pulsing.data * (1 + 0.35 * inside).astype(np.float32))


@pytest.mark.parametrize(
    ("kind", "words"), [("vein", "s late"), ("jaw", "as muscle has"), ("void", "the other way"), ("cyst", "as bright")]
)
def test_a_look_alike_is_rejected_for_its_own_reason(kind, words):
    found = analysis(look_alike(kind))
    table = found.decision.findings["run"].tables["epiloc"]
    assert (found.verdict.verdict, found.verdict.lateralisation.side) == ("none", None)
    assert words in table.loc[table["own_activity"].idxmax(), "reason"]


def test_suddenness_tells_steps_from_responses():
    steps = np.repeat([0.0, 1, 0, 1, 0], 20)  # 4 of 99 steps hold everything, so the kurtosis is 99 / 4
    assert suddenness(steps[:, None]) == pytest.approx(np.log(99 / 4))
    assert suddenness(discharges(100, 2.0)[:, None]) < 1.2


def test_a_source_in_a_long_run_has_its_time_course_throughout():
    scan, spikes = synthetic_scan(7, 0, 260, 2.5), discharges(260, 2.5)
    evidence = Evidence(planted((ball(XYZ, LEFT), 3 * spikes), scan=scan), brief=True)
    for search in (PatchSearch(), IsolatedSearch()):
        sources = search.find(evidence)[0]
        course, halves = sources.mixing[:, 0], (slice(130), slice(130, None))
        assert sources.segments == ((0, 130), (130, 260))
        assert all(np.corrcoef(course[half], spikes[half])[0, 1] > 0.8 for half in halves)
        assert course[halves[1]].std() == pytest.approx(course[halves[0]].std(), rel=0.3)


def test_a_bent_classifier_learns_a_corner_and_never_goes_against_a_sign():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 3))
    truth = np.minimum(x[:, 0], -x[:, 1]) > 0
    noisy = rng.random(3000) < expit(8 * np.minimum(x[:, 0], -x[:, 1]) - x[:, 2])
    score = classifiers.from_json(fit_bent(pd.DataFrame(x), noisy, np.ones(3000), [1, -1, 1], [-1, -1], (1, 1)))
    assert np.mean((score(x) > 0) == truth) > 0.95  # no straight line reaches 0.9
    for step in np.diag([0.3, -0.3, 0.3]):
        assert (score(x + step) >= score(x) - 1e-9).all()


@needs_data
def test_the_real_run_with_a_one_sided_occipital_pole_is_left_alone():
    (bold,) = (SHARED / "real-mni/sub-decnef/func").glob("*run-3*bold.nii.gz")
    assert bids_epiloc.analyse(bold, 2.0).verdict == "none"
