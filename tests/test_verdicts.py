"""From classified components to a verdict, and from verdicts to outcomes."""

from types import SimpleNamespace

import msgspec
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from support import LEFT, ball

from bids_epiloc.analysis.recording import location_of
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.anatomy.warp import grid_points
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.evaluation.outcomes import Truth, judge
from bids_epiloc.evaluation.performance import performance
from bids_epiloc.methods import classifiers, concluding, lssvm, weighing
from bids_epiloc.methods.concordance import concordance, read_selections
from bids_epiloc.methods.findings import Findings, Outline, Place

RIGHT, FRONTAL, OUTSIDE = (51, -21, -12), (-39, 30, 27), (72, 66, -48)


def place(centre, clusters=1):
    return Place(
        Cluster(np.flatnonzero(ball(grid_points(), centre) > 0.5), int(grid.nearest(np.array(centre)))), clusters
    )


def findings_of(run, table, places, kind="ica"):
    return Findings(run, {kind: table}, {kind: Outline("id", places, np.zeros((9, len(places))))})


def runs_with(*selections):
    """A run for each selection, or for None."""
    runs, normal = [], place((9, -81, 9))
    for number, chosen in enumerate(selections):
        table = pd.DataFrame(
            {"class": ["soz" if chosen else "rsn"], "score": [1.0 if chosen else -1.0], "reason": ""}, ["ica_001"]
        )
        runs.append(findings_of(f"run-{number}", table, {"ica_001": chosen or normal}))
    return runs


def conclude(runs):
    return read_selections(runs, [["ica_001"]] * len(runs), 5)


def as_file(*selections):
    conclusion = conclude(runs_with(*selections))
    focus = location_of(conclusion.candidates[0].cluster) if conclusion.verdict == "localized" else None
    return SimpleNamespace(verdict=conclusion.verdict, focus=focus, runs=[SimpleNamespace(used=True)] * len(selections))


def test_the_papers_table_1_gives_its_outcomes():
    selections = {
        1: [place(LEFT), place((-54, -15, -15))],
        11: [place(RIGHT)],
        12: [place(RIGHT)],
        13: [place(FRONTAL)],
    }
    selections |= {4: [place(OUTSIDE)]} | {number: [place(RIGHT), place(FRONTAL)] for number in (6, 10)}
    selections |= {number: [place(RIGHT, clusters=3)] for number in (7, 8, 14, 17)}
    zones = {("left", "temporal"): (1, 3, 5, 8, 9, 14, 18), ("right", "temporal"): (4, 6, 7, 10, 11, 12, 15)}
    zones |= {("right", "insula"): (2,), ("left", "frontal"): (13, 16), ("right", "frontal"): (17,)}
    runs = dict(enumerate([4, 4, 2, 6, 2, 4, 6, 6, 6, 6, 4, 4, 3, 6, 2, 2, 6, 6], 1))
    judged = [
        judge(as_file(*[*selections.get(n, []), *[None] * 6][: runs[n]]), Truth("patient", *zone))
        for zone, numbers in zones.items()
        for n in numbers
    ]
    judged += [judge(as_file(chosen), Truth("control")) for chosen in [place(LEFT), *[None] * 12]]
    summary = msgspec.to_builtins(performance(judged))
    assert [summary[key] for key in ("TP", "FN", "TN", "FP")] == [4, 14, 12, 1]
    assert [summary[key] for key in ("Misleading", "NonInformative", "NoSelection")] == [0, 7, 7]
    assert [summary[key] for key in ("Sensitivity", "Specificity", "Accuracy")] == pytest.approx(
        [0.222, 0.923, 0.516], abs=1e-3
    )


def test_concordance_counts_the_largest_set_of_agreeing_runs():
    runs = runs_with(place(RIGHT), place(LEFT), None, place(LEFT), place(LEFT))
    found = concordance(runs, conclude(runs).selected)
    assert (found.runs_used, found.runs_selected, found.runs_agreeing, found.dice) == (
        5,
        4,
        ("run-1", "run-3", "run-4"),
        1,
    )


def test_near_places_on_opposite_sides_are_not_one():
    assert conclude(runs_with(place((-9, 30, 30)), place((9, 30, 30)))).verdict == "ambiguous"


@pytest.mark.parametrize(
    ("truth", "outcome", "reading"),
    [
        (Truth("patient", "left"), "TP", "correct"),
        (Truth("patient", "left", "frontal"), "FN", "misleading"),
        (Truth("patient", "left", "frontal", np.add([LEFT], [0, 0, 6])), "TP", "correct"),
        (Truth("patient", "left", "temporal", np.add([LEFT], [0, 0, 7])), "FN", "misleading"),
        (Truth("patient", "bilateral"), "FN", "misleading"),
        (Truth("patient", "unknown"), "excluded", "no single known side"),
        (Truth("control"), "FP", "false alarm"),
    ],
)
def test_the_most_exact_level_decides(truth, outcome, reading):
    judged = judge(as_file(place(LEFT)), truth)
    assert (judged.outcome, judged.reading) == (outcome, reading)


def test_those_who_were_not_assessed_are_never_true_negatives():
    verdicts = [None, SimpleNamespace(verdict="failed"), SimpleNamespace(verdict="unassessable")]
    judged = [judge(v, truth) for v in verdicts for truth in (Truth("control"), Truth("patient", "left"))]
    summary = msgspec.to_builtins(performance(judged))
    assert summary["Excluded"] == {"not run": 2, "failed": 2, "unassessable": 2}
    assert (summary["Specificity"], summary["Sensitivity"], summary["SensitivityWithUnassessable"]) == (None, None, 0)
    assert "No control" in summary["SpecificityReason"]


def conclusion_of(*runs):
    """Each run is a list of (centre, score over the threshold)."""
    model = load_methods(["epiloc"], [])[0].models["epiloc"]
    findings = []
    for number, sources in enumerate(runs):
        names, scores = [f"epiloc_{i}" for i in range(len(sources))], [model.threshold + score for _, score in sources]
        table = pd.DataFrame(dict.fromkeys(model.features, 0.0), names)
        table = table.assign(score=scores, prominence=scores, segment=1, rejected=0, reason="")
        places = {name: place(centre) for name, (centre, _) in zip(names, sources, strict=True)}
        findings.append(findings_of(f"run-{number}", table, places, "epiloc"))
    return concluding.conclude(weighing.searches_in(findings), model, 5)


def weighed(*runs):
    return conclusion_of(*runs).verdict


def test_every_clear_source_at_the_focus_is_selected():
    found = conclusion_of([(LEFT, 4), (LEFT, 6), (LEFT, -3), (RIGHT, -1)])
    assert found.verdict == "localized" and found.selected == (("run-0", "epiloc_1"), ("run-0", "epiloc_0"))


def test_evidence_adds_up_and_a_silent_run_does_not_cancel_a_clear_one():
    assert weighed([(LEFT, -0.2)]) == "none"
    assert weighed([(LEFT, -0.2)], [(LEFT, -0.2)]) == "localized"
    assert weighed([(LEFT, 3)], *[[(LEFT, -9)]] * 4) == "localized"


def test_the_threshold_allows_for_the_number_of_runs():
    assert weighed([(LEFT, 0.5)]) == "localized"
    assert weighed([(LEFT, 0.5)], *[[(RIGHT, -9)]] * 4) == "none"


def test_two_clear_places_give_no_side():
    assert weighed([(LEFT, 5), (RIGHT, 4)]) == "ambiguous"
    assert weighed([(LEFT, 15), (RIGHT, 0.1)]) == "ambiguous"
    assert weighed([(LEFT, 5), (RIGHT, -0.1)]) == "localized"


def test_the_linear_lssvm_is_ridge_regression_and_the_rbf_one_meets_its_conditions():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(80, 4)), rng.uniform(1, 3, 80)
    ring = np.linalg.norm(x[:, :2], axis=1) < 1
    linear, targets = lssvm.fit_lssvm(x, ring, weights, "linear"), np.where(ring, 1, -1)
    assert linear(x) == pytest.approx(Ridge(1).fit(linear.scaler(x), targets, weights).predict(linear.scaler(x)))
    rbf = lssvm.fit_lssvm(x, ring, weights, "rbf")
    assert rbf.alphas == pytest.approx(weights * (targets - rbf(x))) and rbf.alphas.sum() == pytest.approx(0)
    assert classifiers.from_json(classifiers.to_json(rbf))(x) == pytest.approx(rbf(x), abs=1e-4)
