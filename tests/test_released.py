"""What users made with the released commit must work whole. That commit is taken from git, and run."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import pytest
from support import METHODS, app, assert_valid_bids, near, read_json, read_tsv, tool, verdict, write

import bids_epiloc

RELEASE, ROOT = "bb88531", Path(__file__).parents[1]
KINDS = ["noise", "hunyadi", "epiloc", *(["cnn"] if find_spec("torch") else [])]
SMALL_CNN = ["--trials", 1, "--max-epochs", 1, "--max-filters", 32]
RUNNER = """import json, sys
from bids_epiloc.cli import app, tools
for program, *words in json.load(sys.stdin):
    assert {"app": app, "tool": tools}[program].main(words) == 0, words
"""


def released(folder, *commands):
    """Run commands of the released code, in one process."""
    words = json.dumps([list(map(str, command)) for command in commands])
    environment = os.environ | {"PYTHONPATH": str(folder / "code")}
    done = subprocess.run(
        [sys.executable, "-c", RUNNER], input=words, text=True, capture_output=True, cwd=folder, env=environment
    )
    assert done.returncode == 0, done.stderr


def saved_review(out, stem, changes):
    """A label file as the released report saved it: every component, with the automatic class beside the label."""
    table = read_tsv(next(out.rglob(f"{stem}_*desc-epiloc_metrics.tsv")))
    rows = table[["component", "decomposition"]].assign(run=f"{stem}_task-rest_run-1", method="epiloc")
    labels = table["component"].map(changes).fillna(table["class"])
    return rows.assign(label=labels, automatic=table["class"]).to_csv(sep="\t", index=False)


def first_component(out, stem):
    return verdict(out, stem)["Candidates"][0]["Components"][0]["Component"]


def make_released(folder):
    """Three patients, labelled, with a model of each kind. A reviewer rejected planted03's focus."""
    out = folder / "out"
    (folder / "code").mkdir(parents=True)
    archive = subprocess.run(["git", "archive", RELEASE, "bids_epiloc"], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder / "code"], input=archive.stdout, check=True)
    foci = ["--amplitude", 3, "--rate", 4, "--volume", 5]
    released(
        folder,
        ["tool", "simulate", "data", "--patients", 3, "--controls", 0, "--runs", 1, "--volumes", 95, *foci],
        ["app", "data", "out", "participant", "--method", *METHODS, "--nprocs", 1],
        ["tool", "label", "out", "--masks", "data/participants.tsv", "-o", "masks.tsv"],
    )
    rows = ["run\tcomponent\tlabel\tdecomposition"]
    for path in out.rglob("*desc-hunyadi_metrics.tsv"):
        for own in read_tsv(path).itertuples():
            label = "noise" if own.grey < 0.5 else "rsn"
            rows.append(f"{path.name.partition('_desc')[0]}\t{own.component}\t{label}\t{own.decomposition}")
    write(folder / "noise.tsv", "\n".join(rows))
    write(folder / "review.tsv", saved_review(out, "sub-planted03", {first_component(out, "sub-planted03"): "rsn"}))
    released(
        folder,
        *(["tool", *training(kind, Path(), "out"), "-o", f"{kind}.json"] for kind in KINDS),
        ["app", "data", "out", "participant", "--participant-label", "planted03", "--labels", "review.tsv"],
        ["app", "data", "out", "group", "--labels", "masks.tsv"],
        ["app", "data", "site", "participant", *with_site_models(Path())],
    )


def training(kind, folder, out):
    labels = folder / ("noise.tsv" if kind == "noise" else "masks.tsv")
    return ["train", kind, "--derivatives", out, "--labels", labels, "--kernel", "linear", *SMALL_CNN]


def with_site_models(folder):
    models = [folder / f"{kind}.json" for kind in KINDS]
    return ["--participant-label", "planted01", "--method", *KINDS[1:], "--model", *models]


@pytest.fixture(scope="module")
def old(once):
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, capture_output=True).returncode:
        assert not os.environ.get("CI"), "CI needs the git history"
        pytest.skip("the released commit is not in this clone")
    return once("released", make_released)


@pytest.fixture
def out(old, tmp_path):
    return shutil.copytree(old / "out", tmp_path / "out")


def test_released_outputs_load_and_fit_the_schema(old):
    results, schema = bids_epiloc.load(old / "out"), read_json(ROOT / "docs/verdict.schema.json")
    assert len(results) == 9
    for result in results:
        stored = verdict(old / "out", f"sub-{result.participant}", result.method)
        jsonschema.validate(stored, schema)
        assert (
            json.loads(result.to_json()).items()
            >= {key: stored[key] for key in ("Candidates", "Runs", "Focus")}.items()
        )
        assert result.z_map().shape == result.candidate_map.shape and "<h3>" in result._repr_html_()
    reviewed = results[6]
    assert reviewed.record.is_reviewers and reviewed.components["reviewer_label"].dropna().tolist() == ["rsn"]


def test_the_group_level_and_the_reports_read_released_outputs(old, out):
    for level in ("group", "participant"):
        app(old / "data", out, level, "--reports-only")
    assert "This answer is the reviewer" in (out / "sub-planted03.html").read_text()
    page = (out / "group/report.html").read_text()
    for words in ("do not record their reference", "3 of 3", "sub-planted03.html#method-epiloc", "components, against"):
        assert words in page
    app(old / "data", out, "group", "--labels", old / "masks.tsv")
    for desc, right in (("epiloc", 3), ("epilocReviewed", 2)):
        name = f"group/desc-{desc}_performance.json"
        assert read_json(out / name)["TP"] == read_json(old / "out" / name)["TP"] == right
    assert read_json(out / "group/desc-epiloc_components.json")["Components"]["SOZ"]["Pooled"]["TP"] >= 3


def test_a_rerun_keeps_a_released_review_and_its_labels_still_train(old, out, tmp_path):
    words = [old / "data", out, "participant", "--participant-label", "planted03"]
    for options in ([], ["--dummy-scans", 1, "--overwrite", "--labels", old / "review.tsv"]):
        app(*words, *options)
        found = verdict(out, "sub-planted03")
        assert (found["Verdict"], found["Automatic"]["Verdict"]) == ("none", "localized")
        assert [label["Label"] for label in found["Review"] if label["Matched"]] == ["rsn"]
    assert_valid_bids(out)
    train = [*training("epiloc", old, out), "-o", tmp_path / "model.json"]
    assert "on all of them with one model" in tool(*train, expect=65).errors[0]  # one has the new features, two the old
    app(*words[:-1], "planted01", "planted02")
    said = tool(*train).err
    assert (
        "followed their components" in said and read_json(tmp_path / "model.json")["Card"]["Figures"]["Patients"] == 3
    )


def test_released_models_give_their_results(old, tmp_path):
    app(old / "data", tmp_path, "participant", *with_site_models(old))
    for method in KINDS[1:]:
        then, now = (verdict(folder, "sub-planted01", method) for folder in (old / "site", tmp_path))
        assert now["Verdict"] == then["Verdict"]
        assert [model["Id"] for model in now["Models"].values()] == [model["Id"] for model in then["Models"].values()]
        assert now["Candidates"][0]["Score"] == pytest.approx(then["Candidates"][0]["Score"], abs=1e-3)
        assert near(now["Candidates"][0]["PeakMNI"], then["Candidates"][0]["PeakMNI"], 0)


@pytest.mark.parametrize("kind", KINDS)
def test_released_outputs_and_labels_train_a_model(old, tmp_path, kind):
    tool(*training(kind, old, old / "out"), "-o", tmp_path / "model.json")
    now, then = (read_json(path)["Card"] for path in (tmp_path / "model.json", old / f"{kind}.json"))
    count = "Labelled" if kind == "noise" else "Patients"
    assert (now["Participants"], now["Figures"][count]) == (then["Participants"], then["Figures"][count])


def test_released_outputs_give_norms_for_their_own_models(old, out, tmp_path):
    """The three are patients, whom a table calls controls. A reviewer's rejection does not hide a source from norms."""
    table = write(
        tmp_path / "healthy.tsv", "participant_id\tgroup\n" + "".join(f"planted0{n}\tcontrol\n" for n in "123")
    )
    assert (
        "holds no control"
        in tool(
            "norms", out, "-o", tmp_path / "norms.json", "--reference", old / "data/participants.tsv", expect=18
        ).err
    )
    said = tool("norms", out, "-o", tmp_path / "norms.json", "--reference", table)
    assert "3 controls have no ALFF" in said.err and "3 of 3 look like patients" in said.out
    assert "planted0" not in (tmp_path / "norms.json").read_text()
    words = [old / "data", out, "participant", "--participant-label", "planted01", "--norms", tmp_path / "norms.json"]
    assert "epik scores differ" in app(*words, "--method", "epik", expect=65).err
    app(*words, "--method", "hunyadi", "--model", old / "code/bids_epiloc/methods/models/hunyadi.json")
    found = verdict(out, "sub-planted01", "hunyadi")
    assert (found["Norms"]["Controls"], found["Norms"]["LeftOut"]) == (2, True) and found["LocalActivity"]["WhyNoZ"]
