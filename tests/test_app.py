"""The participant level, end to end."""

import re
import socket
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from support import (
    LEFT,
    MNI,
    add_run,
    app,
    assert_valid_bids,
    contents,
    dataset,
    discharges,
    healthy,
    image_of,
    near,
    needs_data,
    read_json,
    read_tsv,
    sick,
    tool,
    verdict,
    write,
)

from bids_epiloc.methods.model import SHIPPED


def test_verdicts_and_their_files(study):
    out, patient = study / "out", verdict(study / "out")
    assert patient["Verdict"] == "localized" and near(patient["Focus"]["PeakMNI"], LEFT, 6)
    assert patient["Concordance"]["RunsAgreeing"] == ["sub-01_task-rest_run-1", "sub-01_task-rest_run-2"]
    scores = [candidate["Score"] for candidate in patient["Candidates"]]
    assert len(scores) == 5 and scores == sorted(scores, reverse=True) and scores[0] > 0.5 > scores[1]
    assert patient["Candidates"][0]["Repeatability"] == {"Seeds": 1, "Runs": 2, "OfRuns": 3}
    mask = nib.load(out / "sub-01/func" / patient["Focus"]["Mask"])
    assert mask.get_fdata().sum() * 27 == patient["Focus"]["VolumeMM3"]
    assert verdict(out, "sub-02")["Verdict"] == "none" and not list(out.glob("sub-02/func/*epiloc_mask*"))
    moved = verdict(out, "sub-03")
    assert moved["Verdict"] == "unassessable" and "0% of its volumes moved under 0.9 mm" in moved["Reason"]


def test_a_component_has_one_name_and_number_everywhere(study):
    stem = study / "out/sub-01/func/sub-01_task-rest_run-1"
    name = verdict(study / "out")["Runs"][0]["Selected"][0]
    metrics = read_tsv(f"{stem}_desc-epiloc_metrics.tsv").set_index("component")
    assert metrics.loc[name, "class"] == "soz" and set(metrics) <= set(read_json(f"{stem}_desc-epiloc_metrics.json"))
    assert metrics.loc[name, "decomposition"] == read_json(f"{stem}_desc-epiloc_decomposition.json")["Id"]
    assert np.corrcoef(read_tsv(f"{stem}_desc-epiloc_mixing.tsv")[name], discharges(95, 2))[0, 1] > 0.7
    maps = nib.load(f"{stem}_space-{MNI}_desc-epiloc_components.nii.gz")
    volume = maps.get_fdata()[..., int(name[-3:]) - 1]
    assert near(nib.affines.apply_affine(maps.affine, np.unravel_index(volume.argmax(), volume.shape)), LEFT)


def test_the_output_is_valid_and_its_provenance_resolves(study):
    out = study / "out"
    assert_valid_bids(out)
    description = read_json(out / "dataset_description.json")
    assert description["GeneratedBy"][0]["Name"] == "bids_epiloc"
    uris = {uri for path in out.glob("sub-*/func/*.json") for uri in read_json(path).get("Sources", [])}
    assert len(uris) == 5
    assert all(
        (out / description["DatasetLinks"]["source"] / uri.removeprefix("bids:source:")).is_file() for uri in uris
    )
    assert not [name for name, content in contents(out, "**/*").items() if str(study).encode() in content]


@needs_data
def test_the_real_scans_give_valid_derivatives_and_no_false_alarm(real_output):
    assert_valid_bids(real_output)
    summary = read_json(real_output / "group/desc-epiloc_performance.json")
    assert (summary["TN"], summary["FP"], len(summary["TrainedOn"])) == (5, 0, 5)


def test_a_rerun_skips_finished_work_and_never_uses_the_network_or_writes_to_the_input(own_study, monkeypatch):
    data, out = own_study
    before, given = {path: path.stat().st_mtime_ns for path in out.glob("sub-*/func/*")}, contents(data, "**/*")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the network was used"))
    app(data, out, "participant", "--method", "hunyadi", "epiloc")
    assert {path: path.stat().st_mtime_ns for path in out.glob("sub-*/func/*")} == before
    app(data, out.with_name("fresh"), "participant", "--participant-label", "02")
    assert contents(data, "**/*") == given


def test_adding_a_method_does_not_repeat_the_ica_and_gives_the_same_files(own_study, no_ica):
    data, out = own_study
    before = contents(out, "sub-02/**/*")
    for path in out.glob("sub-02/func/*desc-hunyadi*"):
        path.unlink()
    app(data, out, "participant", "--participant-label", "02", "--method", "hunyadi")
    assert [name for name, content in contents(out, "sub-02/**/*").items() if content != before.pop(name)] == []
    assert not before


def test_a_changed_model_changes_the_verdict_alone(own_study, no_ica, tmp_path):
    data, out = own_study
    strict = write(tmp_path / "strict.json", read_json(SHIPPED / "epiloc.json") | {"Threshold": 99})
    app(data, out, "participant", "--participant-label", "01", "--model", strict)
    assert verdict(out)["Verdict"] == "none" and not list(out.glob("sub-01/func/*epiloc_mask*"))
    assert "differ in epiloc model" in app(data, out, "group", expect=65).err


def test_a_changed_run_is_redone_alone_and_leaves_nothing_stale(own_study):
    data, out = own_study
    untouched = next(out.glob("sub-01/func/*run-3*ica_components.nii.gz"))
    made = untouched.stat().st_mtime_ns
    add_run(data, healthy(5), "sub-01_task-rest_run-1")
    next(data.glob("sub-01/func/*run-2*bold.nii.gz")).unlink()
    said = app(data, out, "participant", "--participant-label", "01").err
    assert verdict(out)["Verdict"] == "none" and untouched.stat().st_mtime_ns == made
    assert not [
        path for pattern in ("*_mask*", "*hunyadi*", "*run-2*epiloc*") for path in out.glob(f"sub-01/func/{pattern}")
    ]
    assert "sub-01_desc-hunyadi_verdict.json was removed" in said


def test_other_settings_need_overwrite_and_are_not_pooled(own_study):
    data, out = own_study
    before, options = contents(out), ["--participant-label", "02", "--n-components", 14, "--max-volumes", 92]
    assert re.search(r"n_components None \(now 14.*--overwrite", app(data, out, "participant", *options, expect=64).err)
    assert contents(out) == before
    app(data, out, "participant", *options, "--overwrite")
    assert read_tsv(out / "sub-02/func/sub-02_task-rest_desc-ica_mixing.tsv").shape == (92, 14)
    assert "differ in n_components" in app(data, out, "group", expect=65).err


def test_sessions_vote_apart_unless_pooled(tmp_path):
    data, out = dataset(tmp_path / "data"), tmp_path / "out"
    add_run(data, sick(), "sub-01_ses-pre_task-rest")
    add_run(data, healthy(1), "sub-01_ses-post_task-rest")
    app(data, out, "participant")
    assert [verdict(out, f"sub-01_ses-{name}")["Verdict"] for name in ("pre", "post")] == ["localized", "none"]
    reference = write(tmp_path / "reference.tsv", "participant_id\tgroup\tside\nsub-01\tpatient\tleft\n")
    assert "session_id" in app(data, out, "group", "--reference", reference, expect=64).err
    app(data, out, "group", "--reference", reference, "--session-label", "ses-pre")
    assert read_json(out / "group/desc-epiloc_performance.json")["TP"] == 1
    app(data, out, "participant", "--pool-sessions", "--overwrite")
    assert [path.name for path in (*out.rglob("*_verdict.json"), *out.glob("*.html"))] == [
        "sub-01_desc-epiloc_verdict.json",
        "sub-01.html",
    ]
    assert verdict(out)["Concordance"]["RunsUsed"] == 2
    assert_valid_bids(out)


def test_epiks_protocol_joins_the_runs(study, tmp_path):
    options = ["--smoothing-fwhm", 1, "--dummy-scans", 5, "--concatenate-runs", "--method", "epik", "epiloc"]
    app(study / "data", tmp_path, "participant", "--participant-label", "01", *options)
    assert len(read_tsv(tmp_path / "sub-01/func/sub-01_task-rest_desc-ica_mixing.tsv")) == 3 * 90
    assert any(near(place["PeakMNI"], LEFT) for place in verdict(tmp_path, method="epik")["Candidates"])
    assert near(verdict(tmp_path)["Focus"]["PeakMNI"], LEFT)


def test_bright_volumes_a_wrong_header_and_a_copied_run(tmp_path):
    data = dataset(tmp_path / "data")
    image = image_of(
        replace(sick(), data=sick().data * np.array([1.2, 1.05] + [1] * 93, np.float32)[:, None], tr_s=1000)
    )
    for run in (1, 2):
        add_run(data, image, f"sub-01_task-rest_run-{run}", confounds={"framewise_displacement": [9, 9] + [0.1] * 93})
    assert "the sidecar's 2 s was used" in app(data, tmp_path / "out", "participant").err
    first, copy = verdict(tmp_path / "out")["Runs"]
    assert (first["DroppedVolumes"], first["Quality"]["Volumes"], first["Quality"]["UsableShare"]) == (2, 93, 1)
    assert not copy["Used"] and "copy of sub-01_task-rest_run-1" in copy["Reason"]


def test_an_infant_gets_candidates_but_no_focus(own_study):
    data, out = own_study
    write(data / "participants.json", {"age": {"Units": "months"}})
    app(data, out, "participant", "--participant-label", "01")
    found = verdict(out)
    assert (found["Verdict"], found["Focus"]) == ("unassessable", None) and "age is 2.58 years" in found["Reason"]
    assert near(found["Candidates"][0]["PeakMNI"], LEFT) and not list(out.glob("sub-01/func/*epiloc_mask*"))
    assert not list(out.glob("sub-01/func/*hunyadi_verdict.json"))  # it was made for an adult
    lead, summary = found["Candidates"][0], (out / "sub-01.html").read_text().partition('id="candidates"')[0]
    assert (
        lead["Grade"] == "lead"
        and nib.load(out / "sub-01/func" / lead["Mask"]).get_fdata().sum() * 27 == lead["VolumeMM3"]
    )
    assert "but there is a lead</h1>" in summary and lead["Reasons"][0] in summary and 'class="wide focus"' in summary


def test_short_runs_slabs_and_no_run_are_unassessable_with_exit_0(tmp_path):
    data, out, z = dataset(tmp_path / "data"), tmp_path / "out", np.indices(healthy().mask.shape)[2]
    add_run(data, healthy().volumes(slice(2)), "sub-short_task-rest")
    add_run(data, healthy().within(z > 34), "sub-slab_task-rest")
    add_run(data, healthy().within(z > 21), "sub-high_task-rest")
    add_run(data, stem="sub-none_task-motor")
    app(data, out, "participant")
    for label, words in {
        "short": "0.07 usable minutes",
        "slab": "of the cerebral grey",
        "none": "No resting run",
    }.items():
        assert (
            verdict(out, f"sub-{label}")["Verdict"] == "unassessable"
            and words in verdict(out, f"sub-{label}")["Reason"]
        )
    assert "left temporal" in verdict(out, "sub-high")["Notes"][0]


def test_reports_are_rebuilt_from_the_outputs_alone(own_study):
    data, out = own_study
    before = contents(out, "**/*.html")
    for name in before:
        (out / name).unlink()
    for level in ("participant", "group"):
        app(data.with_name("gone"), out, level, "--reports-only")
    assert len(before) == 4 and all((out / name).read_bytes() == content for name, content in before.items())


def test_the_demo_runs_and_says_that_it_is_synthetic(tmp_path):
    said = tool("demo", tmp_path).out
    assert "epiloc, on synthetic scans: TP 3, FN 0, TN 2, FP 0" in said
    assert "It spreads to: " in said and "Hypothesis, left frontal: supported" in said
    assert "Planted: a look-alike (hand).\n  none: " in said
    assert "planted by a program" in (tmp_path / "derivatives/group/report.html").read_text()
    assert_valid_bids(tmp_path / "data")
