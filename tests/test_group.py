import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from statsmodels.formula.api import mixedlm
from support import SHARED, app, contents, needs_data, read_json, read_tsv, write

from bids_epiloc.evaluation import components, statistics
from bids_epiloc.evaluation.objectives import summarise
from bids_epiloc.evaluation.rates import exact_interval, interval_over_people


def test_the_tables_account_for_everyone(study):
    group = study / "out/group"
    concordance = read_tsv(group / "desc-epiloc_concordance.tsv")
    assert (
        concordance["runs_agreeing"].fillna("n/a").tolist() == ["2 of 3", "n/a", "n/a"] and concordance["dice"][0] > 0.7
    )
    outcomes = read_tsv(group / "desc-epiloc_outcomes.tsv")
    assert outcomes[["outcome", "reading"]].to_numpy().tolist() == [
        ["TP", "correct"],
        ["TN", "no selection"],
        ["excluded", "unassessable"],
    ]
    summary = read_json(group / "desc-epiloc_performance.json")
    assert summary["SensitivityInterval"] == [0.025, 1] and summary["SpecificityByRuns"]["1"]["TN"] == 1
    assert summary["Levels"]["side"]["CorrectByChance"] == 0.5 > summary["Levels"]["lobe"]["CorrectByChance"] > 0.05
    assert {path.name.split("_")[0] for path in group.glob("desc-*")} == {"desc-epiloc", "desc-hunyadi", "desc-epik"}


def test_without_a_reference_there_is_concordance_and_no_old_rate(own_study):
    data, out = own_study
    (data / "participants.tsv").unlink()
    app(data, out, "group")
    assert {path.stem.rpartition("_")[2] for path in (out / "group").glob("desc-*")} == {"concordance"}
    assert read_tsv(out / "group/results.tsv")["outcome"].isna().all()
    assert [path.name for path in (out / "group/figures").glob("desc-epiloc*")] == ["desc-epiloc_foci.svg"]


def test_one_method_leaves_the_others_tables(own_study):
    data, out = own_study
    before = contents(out, "group/desc-*")
    app(data, out, "group", "--method", "epik")
    assert contents(out, "group/desc-*") == before


def test_a_reference_with_other_names_lost_zeros_and_markup(own_study, tmp_path):
    data, out = own_study
    reference = write(tmp_path / "r.csv", "ID;Group;Where;Outcome\n1;Patient;R;<script>x</script>\n9;Healthy;;=cmd\n")
    app(data, out, "group", "--reference", reference, "--reference-columns", "participant_id=ID", "side=Where")
    summary = read_json(out / "group/desc-epiloc_performance.json")
    assert (summary["Misleading"], summary["WrongSide"], summary["Excluded"]) == (
        1,
        1,
        {"not in the reference": 2, "not run": 1},
    )
    assert "&lt;script&gt;x" in (out / "group/report.html").read_text()


def test_a_verdict_of_another_decomposition_is_refused(own_study):
    data, out = own_study
    path = out / "sub-02/func/sub-02_task-rest_desc-ica_decomposition.json"
    write(path, read_json(path) | {"Id": "another"})
    assert "belongs to decomposition another" in app(data, out, "group", expect=65).err


@pytest.mark.parametrize(("hits", "cases"), [(0, 5), (4, 18), (12, 13), (7, 7)])
def test_exact_intervals_are_scipys(hits, cases):
    assert exact_interval(hits, cases) == pytest.approx(tuple(stats.binomtest(hits, cases).proportion_ci()), abs=1e-6)


def test_an_interval_over_people_is_students():
    hits, people = np.random.default_rng(0).random(200) < 0.6, np.repeat(list("abcde"), 40)
    expected = stats.ttest_1samp(hits.reshape(5, 40).mean(axis=1), 0).confidence_interval()
    assert interval_over_people(hits, people) == pytest.approx(tuple(expected), abs=1e-6)


def test_component_metrics_are_scikit_learns():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({key: rng.choice(["noise", "rsn", "soz"], 300) for key in ("label", "class")})
    table["score"] = rng.random(300) + (table["label"] == "soz") / 2
    for objective, positive in (("SOZ", ["soz"]), ("NoiseRemoval", ["rsn", "soz"])):
        truth, called = table["label"].isin(positive), table["class"].isin(positive)
        expected = [f(truth, called) for f in (metrics.accuracy_score, metrics.precision_score, metrics.recall_score)]
        ours = components.score_objective(table, objective)
        assert [ours[name] for name in components.METRICS] == pytest.approx(
            [*expected, metrics.recall_score(~truth, ~called)]
        )
    area = metrics.roc_auc_score(table["label"] == "soz", table["score"].mask(table["class"] == "noise", -1))
    assert components.roc(table)["Area"] == pytest.approx(area)


def test_tests_and_mixed_models_are_scipys_and_statsmodels():
    rng = np.random.default_rng(0)
    first, second = pd.Series(rng.normal(1, 1, 12)), pd.Series(rng.normal(0, 1, 12))
    assert statistics.paired_test(first, second[::-1]).p == pytest.approx(
        stats.ttest_rel(first, second, alternative="greater").pvalue
    )
    rows = pd.DataFrame({"person": np.repeat(range(20), 3), "age": np.repeat(rng.uniform(1, 18, 20), 3)})
    rows["y"] = 0.3 * rows["age"] + np.repeat(rng.normal(0, 2, 20), 3) + rng.normal(0, 1, 60)
    fit, ours = (
        mixedlm("y ~ age", rows, groups="person").fit(),
        statistics.mixed_effect(rows["y"], rows["age"], rows["person"]),
    )
    assert (ours.slope, ours.p) == pytest.approx((fit.params["age"], fit.pvalues["age"]), rel=1e-4)


@needs_data
def test_the_summary_reproduces_epiks_means_for_its_surgical_patients():
    lines = (SHARED.parent / "papers/epik-2022.txt").read_text().splitlines()
    cells = [
        line.partition(" EPIK ")[2].split()
        for line in lines
        if " EPIK " in line and line[0].isdigit() and line.endswith("%")
    ]
    values = np.array([[float(cell.rstrip("%")) for cell in row] for row in cells])
    values[values > 100] /= 10  # the scan of the paper lost a decimal point
    summary = summarise(pd.DataFrame(values, columns=components.METRICS))
    assert len(values) == 24
    assert (summary["Accuracy"].mean, summary["Sensitivity"].mean) == pytest.approx((83.3, 88.9), abs=1)
