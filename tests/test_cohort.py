"""The group level on made-up verdicts, whose right figures can be worked out by hand."""

import re
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cohorts import FRONTAL, RIGHT, ball_image, drawn_cohort, made_up, write_cohort
from msgspec.structs import replace
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve
from statsmodels.regression.mixed_linear_model import MixedLM
from statsmodels.stats.contingency_tables import mcnemar
from support import LEFT, app, contents, read_json, read_tsv, write

from bids_epiloc import __version__
from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.derivatives.group import read_group, write_group
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.errors import DataError
from bids_epiloc.evaluation import components, roc, statistics
from bids_epiloc.evaluation.objectives import compare_methods
from bids_epiloc.evaluation.outcomes import Truth, judge
from bids_epiloc.evaluation.results import share_inside
from bids_epiloc.evaluation.rows import RESULT_COLUMNS
from bids_epiloc.inputs.diagnoses import is_seizure_free, read_diagnosis
from bids_epiloc.methods.card import BLANK_CARD, Figures
from bids_epiloc.methods.epiloc import Epiloc
from bids_epiloc.report import wording
from bids_epiloc.report.bibtex import bibliography
from bids_epiloc.settings import Settings
from bids_epiloc.training.comparison import with_comparison
from bids_epiloc.training.examples import Example
from bids_epiloc.training.request import Training

HEADER = "participant_id,group,side"


def summary_of(out, method="epiloc"):
    return read_json(out / f"group/desc-{method}_performance.json")


def text_of(out):
    return " ".join(re.sub("<[^>]*>", " ", (out / "group/report.html").read_text()).split())


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Sixty people and two methods, through the group level."""
    data, out = write_cohort(tmp_path_factory.mktemp("drawn"), *drawn_cohort(60, ["epiloc", "hunyadi"], masks=False))
    app(data, out, "group")
    results = read_tsv(out / "group/results.tsv")
    return out, results[results["outcome"] != "excluded"]


def test_a_corrected_reference_reaches_every_method_on_the_page(tmp_path):
    verdicts = [made_up(person, method=method) for person in "ab" for method in ("epiloc", "hunyadi", "epik")]
    data, out = write_cohort(tmp_path, verdicts, [HEADER, "a,patient,left", "b,patient,left"])
    app(data, out, "group")
    write_cohort(tmp_path, [replace(verdicts[-1], settings=Settings(n_components=9))])
    corrected = write(tmp_path / "corrected.csv", f"{HEADER}\na,patient,right\nb,patient,left")
    chosen = ["--method", "epiloc", "--participant-label", "a", "b"]
    said = app(data, out, "group", "--reference", corrected, *chosen).err
    assert [summary_of(out, method)["WrongSide"] for method in ("epiloc", "hunyadi")] == [1, 1]
    assert "epik cannot be brought up to date" in said and not list(out.glob("group/**/desc-epik*"))
    made = read_json(out / "group/cohort.json")["Date"]
    assert re.search(f"Made on {made}.* Reference: corrected.csv .* Participants: only a, b", text_of(out))
    assert not [name for name, content in contents(out, "group/**/*").items() if str(tmp_path).encode() in content]


@pytest.mark.parametrize(("side", "counts", "code"), [("left", (2, 1, 0), 0), ("", (0, 0, 3), 65)])
def test_masks_in_a_missing_t1w_treat_hits_and_misses_alike(tmp_path, side, counts, code):
    rows = [f"{HEADER},mask,mask_space", *(f"{person},patient,{side},cut.nii.gz,T1w" for person in "abc")]
    data, out = write_cohort(tmp_path, [made_up("a"), made_up("b"), made_up("c", "none")], rows)
    write(data / "cut.nii.gz", ball_image(LEFT))
    assert "sub-a, sub-b, sub-c are in T1w space" in app(data, out, "group", expect=code).err
    summary = summary_of(out)
    assert (summary["TP"], summary["FN"], sum(summary["Excluded"].values())) == counts


def test_the_tidy_table_has_distances_shares_and_reasons(tmp_path):
    verdicts = [
        made_up("a", with_mask=True),
        made_up("b", peaks=[(-57, 3, -12), LEFT], with_mask=True),
        made_up("c", peaks=[RIGHT], with_mask=True),
        made_up("d", "none"),
        made_up("e", "unassessable"),
    ]
    data, out = write_cohort(tmp_path, verdicts, [f"{HEADER},mask", *(f"{p},patient,left,m.nii.gz" for p in "abcde")])
    write(data / "m.nii.gz", ball_image(LEFT, 7))
    app(data, out, "group")
    table = read_tsv(out / "group/results.tsv")
    assert list(table) == list(RESULT_COLUMNS) and table["distance_mm"][:3].tolist() == [0, 15, 108]
    share = ball_image(LEFT, 7).get_fdata().sum() / ball_image(LEFT).get_fdata().sum()
    assert table["resected_share"][:3].tolist() == pytest.approx([share, 0, 0], abs=1e-3)
    assert table["why"][1:].tolist() == [
        "The peak is 15.0 mm from the mask. Candidate 2 fits the reference.",
        "The focus is on the wrong side.",
        "Nothing was selected. Candidate 1 fits the reference.",
        "It is unassessable.",
    ]
    assert table["side"].isna().tolist() == [False] * 3 + [True] * 2
    assert 'href="../sub-b.html#method-epiloc"' in (out / "group/report.html").read_text()


def test_the_resected_share_holds_on_another_grid_and_after_a_move():
    affine = nib.affines.from_matvec(np.diag([-1, 1, 1]), [20, -20, -20])
    front = move(affine, np.argwhere(np.ones((40, 20, 40)))) + np.array([0, 20, 0])  # from y = -0.5 forwards
    truth = Truth("patient", mask_mm=front, mask_affine=affine)
    focus = Volume(np.ones((1, 1, 1)), np.diag([3.0, 3, 3, 1]))  # from y = -1.5 to 1.5
    assert share_inside(focus, truth) == 0.667
    assert share_inside(focus, truth.moved(nib.affines.from_matvec(np.eye(3), [0, 0.8, 0]))) == 0.333


def test_people_who_were_analysed_are_said_to_be(tmp_path):
    verdicts = [made_up(person, session=session) for person in "ac" for session in ("01", "02")]
    verdicts += [made_up("b", session="02"), made_up("e", session="02")]
    rows = [f"{HEADER},session_id", "a,patient,left,1", "b,patient,left,1", "d,patient,left,", "e,patient,left,"]
    data, out = write_cohort(tmp_path, verdicts, rows)
    app(data, out, "group")
    assert read_tsv(out / "group/results.tsv").groupby("participant_id")["reading"].agg(list).to_dict() == {
        "sub-a": ["correct", "another session was judged"],
        "sub-b": ["analysed in another session only", "not judged"],
        "sub-c": ["not in the reference", "not judged"],
        "sub-d": ["not run"],
        "sub-e": ["correct"],
    }
    app(data, out, "group", "--session-label", "01")
    excluded = {"analysed in another session only": 2, "not in the reference": 1, "not run": 1}
    assert (summary_of(out)["TP"], summary_of(out)["Excluded"]) == (1, excluded)


def test_a_reference_that_judges_nobody_is_an_error_unless_the_scans_are_why(tmp_path):
    data, out = write_cohort(tmp_path, [made_up("a"), made_up("b", "unassessable")], [HEADER, "x,patient,left"])
    assert "judges nobody (2 not in the reference; 1 not run)" in app(data, out, "group", expect=65).errors[0]
    assert "The reference judges nobody" in text_of(out)
    write_cohort(tmp_path, [], [HEADER, "b,patient,left"])
    assert "judges nobody" in app(data, out, "group").err


def test_controls_alone_give_no_accuracy(tmp_path):
    data, out = write_cohort(tmp_path, [made_up(p, "none") for p in "ab"], [HEADER, "a,control,", "b,control,"])
    app(data, out, "group")
    summary = summary_of(out)
    assert [summary[key] for key in ("Specificity", "Accuracy", "PPV", "NPV", "ROC")] == [1, None, None, None, None]
    assert "both patients and controls" in summary["AccuracyReason"]
    assert "epiloc n/a 100% 2 of 2 (16% to 100%) n/a n/a n/a" in text_of(out)


def test_an_unreadable_reference_still_gives_concordance_and_costs_no_earlier_rate(tmp_path):
    verdicts = [made_up("a", runs=3, agreeing=2), made_up("b", runs=2, agreeing=2), made_up("c", "none", runs=2)]
    data, out = write_cohort(tmp_path, [*verdicts, made_up("d")], [HEADER, "a,arm 1,left"])
    assert "line 2, group: 'arm 1'" in app(data, out, "group", expect=65).errors[0]
    totals = read_json(out / "group/desc-epiloc_concordance.json")["Totals"]
    assert list(totals.values()) == [{"localized": 3, "none": 1}, 3, 2, 2, 1, 0.5]
    assert "The reference could not be read" in text_of(out)
    app(data, out, "group", "--reference", write(tmp_path / "r.csv", f"{HEADER},lobe\na,TLE,L,MTL\nb,FLE,L,FL"))
    before = contents(out, "group/**/*")
    assert "left as it is" in app(data, out, "group", expect=65).errors[0]
    assert contents(out, "group/**/*") == before and (summary_of(out)["TP"], summary_of(out)["FN"]) == (1, 1)


@pytest.mark.parametrize(
    ("cells", "meaning"),
    [
        (("TLE", "L", ""), ("patient", "left", "temporal")),
        (("Right TLE", "", ""), ("patient", "right", "temporal")),
        (("LTLE", "", ""), ("patient", "", "temporal")),
        (("Patient", "Bi-TLE", ""), ("patient", "bilateral", "temporal")),
        (("temporal lobe epilepsy", "right-sided", "MTL"), ("patient", "right", "temporal")),
        (("PWE", "", "Left fronto-temporal"), ("patient", "left", "frontal+temporal")),
        (("patient", "?", "P"), ("patient", "unknown", "parietal")),
        (("Healthy volunteer", "Healthy", "none"), ("control", "unknown", "")),
        (("non-TLE", "", ""), "group: 'non-TLE'"),
        (("Patient B", "", ""), "group: 'Patient B'"),
        (("TLE control", "", ""), "group: 'TLE control'"),
        (("patient", "left?", ""), "side: 'left?'"),
        (("patient", "L/R", ""), "side: 'L/R'"),
        (("patient", "", "left"), "lobe: 'left'"),
        (("left TLE", "right", ""), "two sides"),
    ],
)
def test_diagnoses_as_clinics_write_them(cells, meaning):
    if isinstance(meaning, str):
        with pytest.raises(DataError, match=re.escape(meaning)):
            read_diagnosis(*cells, "line 2")
    else:
        assert tuple(vars(read_diagnosis(*cells, "line 2")).values()) == meaning


def test_surgical_outcomes_are_read_only_where_they_are_clear():
    meanings = {"Engel IA": True, "ILAE 1": True, "Seizure-free": True, "1b": True, "Engel class II": False}
    meanings |= {"IV": False, "ILAE-3": False, "not seizure free": False, "1": None, "good": None, "": None}
    assert {text: is_seizure_free(text, "outcome") for text in meanings} == meanings
    assert [is_seizure_free(text, "engel_class") for text in "12"] == [True, False]


@pytest.mark.parametrize(
    ("verdict", "peaks", "pattern", "truth", "reading"),
    [
        ("ambiguous", [LEFT, RIGHT], "bilateral", ("bilateral", "temporal"), "correct"),
        ("ambiguous", [FRONTAL, RIGHT], "multifocal", ("bilateral", ""), "correct"),
        ("ambiguous", [LEFT, RIGHT], "bilateral", ("bilateral", "frontal"), "non-informative"),
        ("ambiguous", [LEFT, FRONTAL], "multifocal", ("bilateral", ""), "non-informative"),
        ("ambiguous", [LEFT, RIGHT], None, ("bilateral", ""), "non-informative"),
        ("ambiguous", [LEFT, RIGHT], "bilateral", ("left", ""), "non-informative"),
        ("localized", [LEFT], "focal", ("bilateral", "temporal"), "misleading"),
        ("none", [LEFT], None, ("bilateral", ""), "no selection"),
        ("localized", [FRONTAL], "focal", ("left", "frontal+temporal"), "correct"),
    ],
)
def test_bilateral_and_multilobar_patients_are_judged(verdict, peaks, pattern, truth, reading):
    assert judge(made_up("a", verdict, peaks, pattern=pattern), Truth("patient", *truth)).reading == reading


def test_a_side_counts_without_a_place(tmp_path):
    verdicts = [made_up("a"), made_up("b", "ambiguous", side="right"), made_up("c", "none", side="right")]
    verdicts += [made_up("d", "none", side=None), made_up("e", "none", side="left")]
    rows = [HEADER, "a,patient,L", "b,patient,R", "c,patient,L", "d,patient,L", "e,control,"]
    data, out = write_cohort(tmp_path, verdicts, rows)
    app(data, out, "group")
    sides = summary_of(out)["Sides"]
    assert (sides["Patients"], sides["Named"], sides["Correct"], sides["ByReference"]["control"]["Left"]) == (
        4,
        3,
        2,
        1,
    )


def test_predictive_values_and_demographics_follow_from_the_tidy_table(drawn):
    out, judged = drawn
    own, summary = judged.query("method == 'epiloc'"), summary_of(out)
    count = own["outcome"].value_counts()
    for name, right, wrong in (("PPV", "TP", "FP"), ("NPV", "TN", "FN")):
        test = stats.binomtest(count[right], count[right] + count[wrong])
        assert [summary[name], *summary[f"{name}Interval"]] == pytest.approx(
            [test.statistic, *test.proportion_ci()], abs=1e-6
        )
    named = own.query("verdict == 'localized'")
    assert summary["NamedPlaces"] == {"Named": len(named), "Right": sum(named["outcome"] == "TP")}
    patients, table = own.query("group == 'patient'"), read_json(out / "group/cohort.json")["Demographics"]["patient"]
    assert (table["People"], table["AgeYears"]["Median"]) == (len(patients), patients["age"].median())
    assert table["Sex"] == patients["sex"].value_counts().to_dict()


def test_mcnemars_and_fishers_tests_are_statsmodels_and_scipys(drawn):
    out, judged = drawn
    right = judged.assign(right=judged["outcome"].isin(["TP", "TN"]))
    for test in (tests := read_json(out / "group/cohort.json")["McNemar"]):
        wide = right[right["group"] == test["Group"]].pivot(index="participant_id", columns="method", values="right")
        table = [[sum((wide["epiloc"] == a) & (wide["hunyadi"] == b)) for b in (0, 1)] for a in (0, 1)]
        assert (test["OnlyFirstRight"], test["P"]) == (table[1][0], pytest.approx(mcnemar(table).pvalue))
    assert len(tests) == 2
    for a, b in [(0, 0), (0, 7), (12, 3), (5, 5), (90, 140)]:
        assert statistics.mcnemar_p(a, b) == pytest.approx(mcnemar([[1, a], [b, 1]]).pvalue)
    operated = judged.query("method == 'epiloc' and reading in ('correct', 'misleading')").dropna(
        subset="surgical_outcome"
    )
    table = pd.crosstab(operated["reading"], operated["surgical_outcome"].isin(["engel i", "engel ia"]))
    surgery = summary_of(out)["Surgery"]
    assert surgery["Concordant"]["SeizureFree"] == table.loc["correct", True]
    assert surgery["P"] == pytest.approx(stats.fisher_exact(table).pvalue)


def test_the_patients_roc_is_scikit_learns(drawn):
    out, judged = drawn
    own, curve = judged.query("method == 'epiloc'"), summary_of(out)["ROC"]
    is_patient = own["group"] == "patient"
    false, true, _ = roc_curve(is_patient, own["score"], drop_intermediate=False)
    assert curve["Area"] == pytest.approx(roc_auc_score(is_patient, own["score"]))
    assert [*curve["FalsePositiveRate"], *curve["TruePositiveRate"]] == pytest.approx([*false, *true], abs=1e-4)
    placed = ((own["right_rank"] == 1) | (own["outcome"] == "TP"))[is_patient].mean()
    assert curve["RightPlaceRate"][-1] == pytest.approx(placed, abs=1e-4) and placed < 1


def test_the_areas_interval_covers_the_true_area():
    rng, true_area = np.random.default_rng(0), stats.norm.cdf(1 / np.sqrt(2))
    bounds = np.array([roc.area_interval(rng.normal(1, 1, 30), rng.normal(0, 1, 20)) for _ in range(1000)])
    assert np.mean((bounds[:, 0] < true_area) & (true_area < bounds[:, 1])) == pytest.approx(0.95, abs=0.02)
    assert roc.area_interval(np.array([2, 3.0]), np.array([0, 1.0])) is None


def labelled(*rows, person="a"):
    table = pd.DataFrame(rows, columns=["component", "copy_of", "label", "class"])
    return table.assign(person=person, run=person, score=0.0)


def test_a_source_and_its_copies_count_once():
    table = labelled(
        ("ica_001", "epiloc_001", "soz", "soz"),
        ("epiloc_001", None, "soz", "soz"),
        ("ica_002", "epiloc_002", "other", "rsn"),  # two copies of a source that has no label
        ("ica_003", "epiloc_002", "soz", "rsn"),
        ("ica_004", None, "other", "rsn"),
    )
    counts = components.score_objective(components.without_copies(table), "SOZ")
    assert [counts[key] for key in ("TP", "FN", "TN", "FP")] == [1, 1, 1, 0]


def test_paired_tests_use_shared_components_and_the_page_shows_each_once_two_sided(tmp_path):
    wrong = {"epiloc": [9, 8, 9, 7, 8, 9], "hunyadi": [1, 2, 0, 1, 1, 2]}
    own_sources = {"epiloc": [(f"epiloc_{n}", None, "other", "rsn") for n in range(50)], "hunyadi": []}
    tables = {
        method: pd.concat(
            labelled(
                *((f"ica_{n}", None, "other", "soz" if n < count else "rsn") for n in range(10)),
                *own_sources[method],
                *([("ica_10", None, "soz", "soz" if method == "epiloc" else "rsn")] if person == 0 else []),
                person=str(person),
            )
            for person, count in enumerate(counts)
        )
        for method, counts in wrong.items()
    }
    tests = compare_methods(tables)
    by_metric = {test.metric: test for test in tests if (test.first, test.objective) == ("epiloc", "SOZ")}
    expected = stats.ttest_rel(*(1 - np.array(counts) / 10 for counts in wrong.values()))
    assert by_metric["Specificity"].two_sided_p == pytest.approx(expected.pvalue) and expected.pvalue < 1e-4
    assert (by_metric["Sensitivity"].people, by_metric["Sensitivity"].p) == (1, None)
    data, out = write_cohort(tmp_path, [made_up("a", method=method) for method in wrong])
    app(data, out, "group")
    group = read_group(out)
    write_group(out, type(group)(group.record, group.methods, tests))
    app(data, out, "group", "--reports-only")
    assert re.findall(r"specificity (\w+ \w+ \d \S+ &lt; \S+)", text_of(out)) == ["epiloc hunyadi 6 -0.717 &lt; 0.001"]
    assert "rest sensitivity" not in text_of(out)


def test_a_model_that_did_not_converge_gives_no_result(monkeypatch):
    rng, fit = np.random.default_rng(0), MixedLM.fit
    age, people = pd.Series(np.repeat(rng.uniform(1, 18, 12), 3)), pd.Series(np.repeat(range(12), 3))
    values = age + np.repeat(rng.normal(0, 5, 12), 3) + rng.normal(0, 1, 36)
    assert statistics.mixed_effect(values, age, people).p < 0.5
    monkeypatch.setattr(MixedLM, "fit", lambda model: fit(model, maxiter=0))
    effect = statistics.mixed_effect(values, age, people)
    assert (effect.slope, effect.p, effect.reason) == (None, None, "The model did not converge.")


def test_figures_and_citations_stand_alone(drawn):
    group = drawn[0] / "group"
    figures = {path.stem: ElementTree.parse(path).getroot() for path in group.glob("figures/*.svg")}
    assert {name.rpartition("_")[2] for name in figures} == {"flow", "foci", "rates", "roc", "placeroc"}
    flow = " ".join(figures["desc-epiloc_flow"].itertext())
    assert "60 in the reference" in flow and f"{len(drawn[1]) // 2} judged" in flow
    paragraph, bibtex = (group / "methods.txt").read_text(), (group / "references.bib").read_text()
    assert "McNemar" in paragraph and "mask" not in paragraph and "Banerjee" not in bibtex
    assert "@article{hunyadi2015,\n  author = {Hunyadi, B. and others}," in bibtex and "{329--339}" in bibtex
    cited = wording.references_in("Beckmann and Smith, Hunyadi, Banerjee, Yushkevich, Desikan")
    assert bibliography(cited, "1").count("@article") == 5
    assert f"\nversion: {__version__}\n" in (Path(__file__).parents[1] / "CITATION.cff").read_text()


def test_a_new_model_that_is_worse_than_the_shipped_one_says_so():
    new = Figures(patients=9, correct=5, misleading=1, controls=4, false_alarms=2)
    shipped = replace(new, correct=7, misleading=2, false_alarms=0)
    trainer = SimpleNamespace(
        request=Training("epiloc"), method=Epiloc, figures=lambda *_: shipped, can_try=lambda *_: True
    )
    card = with_comparison(replace(BLANK_CARD, figures=new), trainer, [Example("ours", [], {})])
    assert card.shipped_figures == shipped
    assert card.limits.endswith("worse than the shipped model in: right places 5 against 7, false alarms 2 against 0.")
    assert not with_comparison(replace(BLANK_CARD, figures=shipped), trainer, [Example("ours", [], {})]).limits
    seen = Example(load_methods(["epiloc"], [])[0].model.card.participants[0], [], {})
    assert with_comparison(replace(BLANK_CARD, figures=new), trainer, [seen]).shipped_figures is None
