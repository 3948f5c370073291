"""A reviewer's labels: what they do to a verdict, and that they are never lost."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import LEFT, add_run, app, assert_valid_bids, healthy, near, read_json, read_tsv, sick, verdict, write

from bids_epiloc.analysis.labels import Label
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.pipeline import Context, conclude
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.signatures import Signature, signatures_of, successors
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.ica.components import kind_of
from bids_epiloc.methods import copies
from bids_epiloc.settings import Settings
from bids_epiloc.training.labelled import all_labels

(EPILOC,) = load_methods(["epiloc"], [])
RUN = "sub-02_task-rest"


class Patient:
    """One measured run with a clear focus, to review in memory."""

    def __init__(self):
        (self.run,) = measure_runs([Run.of("run-1", sick(), 30)], [EPILOC], Settings())
        self.automatic = self.reviewed()
        found = self.automatic.decision.findings["run-1"]
        self.source = self.automatic.verdict.candidates[0].components[0].component
        self.copy = next(copy for copy, source in copies.originals(found).items() if source == self.source)
        self.unrelated = next(
            name for name in found.named("rsn") if name not in copies.originals(found) and "ica" in name
        )

    def reviewed(self, age=30, **given):
        outlines, labels = self.run.findings["epiloc"].outlines, []
        for name, label in given.items():
            outline = outlines[kind_of(name)]
            labels.append(Label("epiloc", "run-1", name, outline.identity, label, signatures_of(outline, 0)[name]))
        return conclude(EPILOC, [replace(self.run, age_years=age)], Context("01", labels=labels))


@pytest.fixture(scope="module")
def patient():
    return Patient()


def row(analysis, name):
    return analysis.decision.findings["run-1"].row(name)


def test_an_unrelated_label_leaves_the_candidates_and_their_reasons(patient):
    after, before = patient.reviewed(**{patient.unrelated: "noise"}).verdict, patient.automatic.verdict
    assert (after.verdict, after.reason, after.candidates) == ("localized", before.reason, before.candidates)
    assert after.overridden and not after.is_reviewers and len(after.review) == 1


def test_a_rejected_candidate_gives_way_to_the_methods_next_ones(patient):
    before = patient.automatic.verdict.candidates
    after = patient.reviewed(**{before[1].components[0].component: "noise"}).verdict.candidates
    listed = [own.components for own in after]
    assert after[0] == before[0] and before[1].components not in listed and before[2].components in listed
    assert len(after) == 5 and all(kind_of(own.components[0].component) != "ica" for own in after)


def test_rejecting_the_focus_takes_its_copy_along_as_one_label(patient):
    after = patient.reviewed(**{patient.source: "rsn"})
    assert after.verdict.verdict == "none" and len(after.verdict.review) == 1
    copy = row(after, patient.copy)
    assert (
        copy["class"] == "rsn" and "which the reviewer rejected" in copy["reason"] and pd.isna(copy["reviewer_label"])
    )


def test_an_epileptic_copy_stands_when_its_source_is_rejected(patient):
    after = patient.reviewed(**{patient.source: "rsn", patient.copy: "soz"})
    assert after.verdict.verdict == "localized" and near(after.verdict.focus.peak_mni, LEFT)
    assert (row(after, patient.copy)["class"], row(after, patient.source)["class"]) == ("soz", "rsn")
    assert after.verdict.runs[0].selected == (patient.copy,)


def test_a_place_that_was_rejected_in_the_shared_ica_does_not_return_from_epiks_own():
    (epik,) = load_methods(["epik"], [])
    (run,) = measure_runs([Run.of("run-1", sick(), 30)], [epik], Settings(), brief=True)
    found, whole = run.findings["epik"], run.findings["epik"].outlines["ica"]
    (copy,) = [name for name in copies.originals(found) if near(found.place(name).main.peak_mm, LEFT)]
    label = Label("epik", "run-1", copy, whole.identity, "rsn", signatures_of(whole, 0)[copy])
    before, after = (conclude(epik, [run], Context("01", labels=labels)) for labels in ([], [label]))
    source = copies.originals(found)[copy]
    assert source in before.verdict.runs[0].selected and source not in after.verdict.runs[0].selected
    assert row(after, source)["reason"] == f"The reviewer rejected its copy, {copy}"


def test_a_choice_with_no_score_has_none(patient):
    after = patient.reviewed(**{patient.source: "rsn", patient.unrelated: "soz"}).verdict
    assert after.candidates[0].components[0].component == patient.unrelated and after.candidates[0].score is None


def test_a_childs_focus_keeps_its_class_and_an_unrelated_label_changes_no_verdict(patient):
    alone, after = patient.reviewed(6), patient.reviewed(6, **{patient.unrelated: "noise"})
    assert row(alone, patient.source)["class"] == "soz" and alone.verdict.candidates[0].grade == "lead"
    for own in (alone.verdict, after.verdict):
        assert (own.verdict, own.focus) == ("unassessable", None) and "age is 6 years" in own.reason


def test_a_reviewers_focus_in_a_child_still_speaks_of_the_age(patient):
    after = patient.reviewed(6, **{patient.source: "soz"}).verdict
    assert after.verdict == "localized" and after.is_reviewers and "age is 6 years" in after.reason
    assert patient.reviewed(6, **{patient.source: "rsn"}).verdict.verdict == "unassessable"


def test_a_label_follows_its_time_course_but_never_to_the_other_side():
    course, other = np.random.default_rng(0).normal(size=(2, 90)).round(2)
    old = Signature((-30, 0, 0), "left", "", 0, tuple(course))
    present = {
        "epiloc_001": Signature((30, 0, 0), "right", "", 0, tuple(course)),
        "epiloc_002": Signature((-33, 0, 0), "left", "", 0, tuple(other)),
        "epiloc_003": Signature((-33, 3, 0), "left", "", 5, tuple(-course[5:])),
        "epiloc_004": Signature((-33, 60, 0), "left", "", 0, tuple(course)),
        "ica_001": Signature((-30, 0, 0), "left", "", 0, tuple(course)),
    }
    assert successors("epiloc_009", old, present) == {"epiloc_003": pytest.approx(1)}


def test_in_training_one_label_says_nothing_of_the_other_sources():
    metrics = pd.DataFrame(
        {"copy_of": [None, None, "epiloc_002", None]}, ["epiloc_001", "epiloc_002", "ica_001", "ica_002"]
    )

    def sources(**given):
        return all_labels(pd.Series(given), metrics)[:2].tolist()

    assert sources(ica_002="noise") == ["unknown", "unknown"]
    assert sources(ica_001="rsn", ica_002="noise") == ["unknown", "rsn"]
    assert sources(ica_001="soz", ica_002="noise") == ["other", "soz"]
    assert sources(ica_001="other", ica_002="other") == ["other", "other"]


def label_file(path, out, run, method="epiloc", **labels):
    ids = read_tsv(next(out.rglob(f"{run}_desc-{method}_metrics.tsv"))).set_index("component")["decomposition"]
    rows = [f"{run}\t{name}\t{label}\t{ids[name]}\t{method}\n" for name, label in labels.items()]
    return write(path, "run\tcomponent\tlabel\tdecomposition\tmethod\n" + "".join(rows))


@pytest.fixture(scope="module")
def reviewed_study(study, once):
    """Read only. The reviewer took the healthy sub-02's first candidate for a focus."""

    def make(folder):
        shutil.copytree(study, folder)
        first = verdict(folder / "out", "sub-02")["Candidates"][0]["Components"][0]["Component"]
        labels = label_file(folder / "labels.tsv", folder / "out", RUN, **{first: "soz"})
        app(folder / "data", folder / "out", "participant", "--participant-label", "02", "--labels", labels)

    return once("reviewed", make)


@pytest.fixture
def reviewed(reviewed_study, tmp_path):
    shutil.copytree(reviewed_study, tmp_path / "study")
    data, out = tmp_path / "study/data", tmp_path / "study/out"

    def again(*options, expect=0):
        return app(data, out, "participant", "--participant-label", "02", *options, expect=expect)

    return data, out, again


def test_the_review_is_a_record_of_its_own_and_no_error_rate_stands_beside_it(reviewed_study):
    out = reviewed_study / "out"
    (label,) = read_json(out / "sub-02/sub-02_review.json")["Labels"]
    assert label["Signature"]["PeakMNI"] == verdict(out, "sub-02")["Focus"]["PeakMNI"]
    assert len(label["Signature"]["TimeCourse"]) == 95
    summary = (out / "sub-02.html").read_text().partition('id="candidates"')[0]
    assert "This answer is the reviewer" in summary and "Measured on planted foci" not in summary
    assert_valid_bids(out)


def test_a_review_stands_after_a_new_version_and_a_new_age(reviewed, monkeypatch):
    data, out, again = reviewed
    before = verdict(out, "sub-02")
    monkeypatch.setattr("bids_epiloc.workflow.reuse.__version__", "99")
    write(data / "participants.tsv", "participant_id\tage\nsub-02\t45\n")
    again()
    after = verdict(out, "sub-02")
    assert after["Fingerprint"] != before["Fingerprint"] and after["Runs"][0]["AgeYears"] == 45
    assert after["Overridden"] and after["Focus"] == before["Focus"]
    again("--drop-reviews")
    assert verdict(out, "sub-02")["Verdict"] == "none" and not verdict(out, "sub-02")["Overridden"]


def test_a_review_follows_its_component_and_can_be_repeated_or_taken_back(reviewed, tmp_path):
    _, out, again = reviewed
    before, options = verdict(out, "sub-02"), ["--dummy-scans", 2]
    again(*options, "--overwrite")
    again(*options, "--labels", out.with_name("labels.tsv"))  # it is for the decomposition that was replaced
    after = verdict(out, "sub-02")
    assert after["Runs"][0]["OwnDecomposition"] != before["Runs"][0]["OwnDecomposition"]
    assert near(after["Focus"]["PeakMNI"], before["Focus"]["PeakMNI"], 6) and len(after["Review"]) == 1
    again(
        *options, "--labels", label_file(tmp_path / "undo", out, RUN, **{after["Review"][0]["Matched"][0]: "unknown"})
    )
    assert verdict(out, "sub-02")["Verdict"] == "none" and read_json(out / "sub-02/sub-02_review.json")["Labels"] == []


def test_a_file_saved_from_an_older_page_adds_to_the_review_and_only_an_undo_takes_back(reviewed, tmp_path, no_ica):
    _, out, again = reviewed
    table = read_tsv(next(out.rglob(f"{RUN}_desc-epiloc_metrics.tsv")))
    saved = table[["component", "decomposition"]].assign(run=RUN, method="epiloc", automatic=table["automatic_class"])
    labels = saved["automatic"].mask(table.index == table.index[table["class"] == "rsn"][-1], "noise")
    for reviewed, expected in (("no", ["noise", "soz"]), (np.where(table["selected"], "undone", "no"), ["noise"])):
        saved.assign(label=labels, reviewed=reviewed).to_csv(tmp_path / "saved.tsv", sep="\t", index=False)
        again("--labels", tmp_path / "saved.tsv")
        assert sorted(label["Label"] for label in verdict(out, "sub-02")["Review"]) == expected


def test_a_label_that_fits_nothing_is_kept_shown_and_warned_of(reviewed):
    data, out, again = reviewed
    stored = (out / "sub-02/sub-02_review.json").read_bytes()
    write(next(data.glob("sub-02/func/*bold.nii.gz")), "spoilt")
    again(expect=65)
    add_run(data, healthy(6), RUN)
    assert "fits none of the present components" in again().err
    assert verdict(out, "sub-02")["Verdict"] == "none" and (out / "sub-02/sub-02_review.json").read_bytes() == stored
    assert "fits none of the present" in (out / "sub-02.html").read_text().partition('id="candidates"')[0]


def test_a_damaged_review_is_named_and_left_alone(reviewed):
    _, out, again = reviewed
    write(out / "sub-02/sub-02_review.json", '{"FormatVersion": 1}')
    assert "review cannot be read" in again(expect=65).err and verdict(out, "sub-02")["Overridden"]


def test_a_label_on_a_second_method_leaves_the_headline(own_study, tmp_path, no_ica):
    data, out = own_study
    run = "sub-01_task-rest_run-3"
    name = read_tsv(next(out.rglob(f"{run}_desc-hunyadi_metrics.tsv"))).query("`class` == 'noise'")["component"].iloc[0]
    labels = label_file(tmp_path / "labels.tsv", out, run, "hunyadi", **{name: "soz"})
    app(data, out, "participant", "--participant-label", "01", "--labels", labels)
    assert verdict(out, method="hunyadi")["Overridden"]
    page = (out / "sub-01.html").read_text()
    assert "<h1>Possible focus: left temporal" in page and page.index("epiloc: localized") < page.index("hunyadi: ")


def test_labels_for_somebody_else_and_with_reports_only(reviewed_study, own_study):
    (data, out), labels = own_study, reviewed_study / "labels.tsv"
    assert (
        "no rows for the chosen" in app(data, out, "participant", "--participant-label", "01", "--labels", labels).err
    )
    assert "Leave it out" in app(data, out, "participant", "--reports-only", "--labels", labels, expect=64).err


def test_a_saved_review_judges_a_method_only_by_what_the_reviewer_set(own_study, tmp_path):
    data, out = own_study
    table = read_tsv(next(out.rglob(f"{RUN}_desc-epiloc_metrics.tsv")))
    saved = table[["component", "decomposition"]].assign(run=RUN, method="epiloc", automatic=table["class"])
    saved.assign(label=["soz", *table["class"][1:]]).to_csv(tmp_path / "saved.tsv", sep="\t", index=False)
    said = app(data, out, "group", "--method", "epiloc", "--labels", tmp_path / "saved.tsv").err
    pooled = read_json(out / "group/desc-epiloc_components.json")["Components"]["SOZ"]["Pooled"]
    assert [pooled[key] for key in ("TP", "FN", "TN", "FP")] == [0, 1, 0, 0] and f"{len(table) - 1} rows" in said
