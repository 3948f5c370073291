"""From discharge times to labels, to a model, to a verdict in somebody else."""

import shutil

import nibabel as nib
import pytest
from support import (
    LEFT,
    METHODS,
    MNI,
    TRAINING,
    add_run,
    app,
    assert_valid_bids,
    ball,
    dataset,
    healthy,
    points_of,
    read_json,
    read_tsv,
    tool,
    verdict,
    write,
)

from bids_epiloc.anatomy import grid
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.simulation.controls import find_people, scans_of


def train(site, method, model, *options, labels="events.tsv", expect=0):
    words = ["train", method, "--derivatives", site / "out", "--labels", site / labels, "-o", model]
    return tool(*words, *options, expect=expect)


def test_discharge_times_and_masks_label_the_same_components(site):
    both = read_tsv(site / "events.tsv").merge(read_tsv(site / "masks.tsv"), on=["run", "component", "decomposition"])
    assert both.query("label_x == label_y == 'soz'")["run"].nunique() == 4
    assert both.query("label_x != label_y and label_x != 'unknown' and label_y != 'unknown'").empty
    assert set(both.query("run.str.startswith('sub-control01')")["label_x"]) == {"other"}
    assert_valid_bids(site / "data")


def test_a_trained_model_is_right_in_people_who_were_left_out(site, tmp_path):
    train(site, "epiloc", tmp_path / "model.json")
    card = read_json(tmp_path / "model.json")["Card"]
    assert card["Participants"] == sorted(TRAINING)
    for figures in (card["Figures"], card["ShippedFigures"]):
        assert (figures["Patients"], figures["Controls"], figures["FalseAlarms"]) == (4, 1, 0)
    chosen = ["--participant-label", "planted05", "control02"]
    app(site / "data", tmp_path / "out", "participant", *chosen, "--model", tmp_path / "model.json")
    assert "trained on" not in app(site / "data", tmp_path / "out", "group", *chosen).err
    outcomes = read_tsv(tmp_path / "out/group/desc-epiloc_outcomes.tsv")
    assert outcomes["outcome"].tolist() == ["TN", "TP"] and outcomes["judged_by"][1] == "mask"


def test_hunyadi_chooses_its_kernel_and_testing_on_its_own_people_is_flagged(site, tmp_path):
    train(site, "hunyadi", tmp_path / "model.json", labels="masks.tsv")
    assert read_json(tmp_path / "model.json")["Parameters"]["NoiseThreshold"] in (0.4, 0.6, 0.8)
    out, options = (
        shutil.copytree(site / "out", tmp_path / "out"),
        ["--method", "hunyadi", "--participant-label", "planted01"],
    )
    app(site / "data", out, "participant", *options, "--model", tmp_path / "model.json")
    assert "trained on people labelled planted01" in app(site / "data", out, "group", *options).err


def test_a_tiny_cnn_is_trained_and_applied(site, tmp_path):
    pytest.importorskip("torch")
    train(site, "cnn", tmp_path / "cnn.json", "--trials", 2, "--max-epochs", 2, "--max-filters", 32)
    options = ["--participant-label", "planted05", "--method", "cnn", "--model", tmp_path / "cnn.json"]
    app(site / "data", tmp_path / "out", "participant", *options)
    metrics = read_tsv(next((tmp_path / "out").rglob("*desc-cnn_metrics.tsv")))
    assert (
        metrics["soz_logit"].nunique() == len(metrics)
        and ((metrics["class"] == "soz") == (metrics["soz_logit"] > 0)).all()
    )
    assert verdict(tmp_path / "out", "sub-planted05", "cnn")["Models"]["cnn"]["Card"]["Participants"] == sorted(
        TRAINING
    )


def test_the_noise_stage_learns_from_a_plain_table(site, tmp_path):
    rows = ["run,component,label"]
    for path in (site / "out").rglob("*desc-hunyadi_metrics.tsv"):
        run = path.name.partition("_desc")[0]
        rows += [f"{run},{n},{'Noise' if grey < 0.5 else 'Signal'}" for n, grey in enumerate(read_tsv(path)["grey"], 1)]
    tool(
        "label", site / "out", "--table", write(tmp_path / "plain.csv", "\n".join(rows)), "-o", tmp_path / "labels.tsv"
    )
    train(site, "noise", tmp_path / "noise.json", labels=tmp_path / "labels.tsv")
    figures = read_json(tmp_path / "noise.json")["Card"]["Figures"]
    assert figures["Labelled"] == len(rows) - 1 and figures["Agreeing"] > 0.85 * figures["Labelled"]


def test_epiloc_learns_from_controls_alone(tmp_path):
    tool("simulate", tmp_path / "data", "--patients", 0, "--controls", 3, "--runs", 1, "--volumes", 95)
    tool("train", "epiloc", "--controls", tmp_path / "data", "--cases", 4, "--test-patients", 3, "-o", tmp_path / "m")
    card = read_json(tmp_path / "m")["Card"]
    assert card["Planted"] and len(card["Participants"]) == 3
    assert [card["Figures"][key] for key in ("Patients", "Misleading", "Controls", "FalseAlarms")] == [3, 0, 3, 0]


def test_training_takes_controls_as_the_app_does(tmp_path):
    data = dataset(tmp_path / "data")
    for run in (1, 2):
        add_run(data, healthy(), f"sub-01_task-rest_run-{run}")
    mask = ball(points_of(grid.SHAPE, grid.AFFINE), LEFT) > 0.5
    write(
        data / f"sub-01/anat/sub-01_space-{MNI}_label-lesion_roi.nii.gz",
        nib.Nifti1Image(mask.astype("u1"), grid.AFFINE),
    )
    (person,) = find_people(data, Filters())
    (scan,) = scans_of(person).values()  # the second run is a copy
    assert scan.damaged[mask].all()


def test_labels_of_one_class_or_of_two_people_are_refused(site, tmp_path):
    text = (site / "events.tsv").read_text()
    one_class = write(tmp_path / "a.tsv", text.replace("\tsoz\t", "\tother\t"))
    two = write(tmp_path / "b.tsv", "".join(line for line in text.splitlines(True) if line[:13] < "sub-planted02"))
    for labels, words in ((one_class, "one class only"), (two, "at least 3 people")):
        assert words in train(site, "hunyadi", tmp_path / "model.json", labels=labels, expect=65).errors[0]
    assert not (tmp_path / "model.json").exists()


def test_the_group_level_judges_components_and_compares_methods(site, tmp_path):
    out = shutil.copytree(site / "out", tmp_path / "out")
    rows = read_tsv(site / "data/participants.tsv").assign(age=range(20, 55, 5), sex=list("FMFMFMF"), mask="n/a")
    rows.to_csv(tmp_path / "reference.tsv", sep="\t", index=False)
    app(site / "data", out, "group", "--labels", site / "masks.tsv", "--reference", tmp_path / "reference.tsv")
    summary = read_json(out / "group/desc-epik_components.json")["Components"]
    labels = read_tsv(site / "masks.tsv").query("label == 'soz' and component.str.startswith('ica')")
    called = [
        read_tsv(next(out.rglob(f"{row.run}_desc-epik_metrics.tsv"))).set_index("component").loc[row.component, "class"]
        for row in labels.itertuples()
    ]
    assert summary["SOZ"]["Pooled"]["Sensitivity"] == pytest.approx(called.count("soz") / len(called))
    own = read_json(out / "group/desc-epiloc_components.json")["Components"]["SOZ"]["Pooled"]
    assert len(labels) and own["TP"] + own["FN"] == 4  # one focus in each patient, though some have a labelled copy
    assert set(summary["SOZ"]["Breakdowns"]["sex"]) == {"female", "male"}
    assert {test["First"] for test in read_json(out / "group/desc-methods_tests.json")["Tests"]} == set(METHODS)
    assert "ROC for epileptic components" in (out / "group/report.html").read_text()
