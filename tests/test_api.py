"""`analyse` and `load`, the notebook, and the verdict's schema."""

import json
import sys
from pathlib import Path

import jsonschema
import nbformat
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from support import LEFT, SHARED, discharges, healthy, image_of, near, needs_data, read_json, sick, stored_as, verdict

import bids_epiloc
from bids_epiloc.derivatives.verdicts import verdict_schema

ROOT = Path(__file__).parents[1]


def answer(result):
    """What must not depend on the interface. The names of runs and files do."""
    places = [(own.peak_mni, own.score, own.reasons, own.components[0].component) for own in result.candidates]
    return result.verdict, result.reason, places, [run.decomposition for run in result.record.runs]


@pytest.fixture(scope="module")
def result():
    return bids_epiloc.analyse(stored_as(image_of(sick()), "LAS"), tr_s=2.0, age_years=30)


def test_a_result_holds_its_focus_maps_and_components(result):
    assert result.verdict == "localized" and near(result.focus.peak_mni, LEFT, 6)
    assert result.focus_mask.get_fdata().sum() * 27 == result.focus.volume_mm3
    z = result.z_map()
    assert near(nib.affines.apply_affine(z.affine, np.unravel_index(z.get_fdata().argmax(), z.shape)), LEFT)
    assert np.corrcoef(result.time_course(), discharges(95, 2))[0, 1] > 0.7
    assert sum(image.shape[3] for image in result.maps.values()) == len(result.components)
    assert tuple(result.components.query("selected")["component"]) == result.record.runs[0].selected
    assert json.loads(result.to_json())["Focus"]["Side"] == "left"


def test_a_result_prints_plots_and_shows_itself(result):
    assert "left temporal" in repr(result) and "not a medical device" in str(result)
    rgb = np.asarray(result.plot()).astype(int)
    axial = rgb[:, -rgb.shape[1] // 3 :]
    assert np.median(np.nonzero(axial[..., 0] - axial[..., 2] > 120)[1]) < 0.4 * axial.shape[1]
    assert "<img" in result._repr_html_() and "planted foci, not on patients" in result._repr_html_()


def test_analyse_gives_the_apps_answer_and_writes_nothing(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bolds = sorted(study.glob("data/sub-01/func/*bold.nii.gz"))
    tables = sorted(study.glob("data/sub-01/func/*timeseries.tsv"))
    runs, confounds = [str(bolds[0]), nib.load(bolds[1]), bolds[2]], [*tables[:2], pd.read_csv(tables[2], sep="\t")]
    ours, (apps,) = (
        bids_epiloc.analyse(runs, 2, None, confounds, 31),
        bids_epiloc.load(study / "out", "01", None, "epiloc"),
    )
    assert answer(ours) == answer(apps) and not list(tmp_path.iterdir())
    pd.testing.assert_frame_equal(ours.components[["class", "raw_score"]], apps.components[["class", "raw_score"]])
    assert np.array_equal(ours.candidate_map.dataobj, apps.candidate_map.dataobj)


@needs_data
def test_analyse_gives_the_apps_answer_on_a_real_scan(real_output):
    bold, mask, table = (
        next(SHARED.glob(f"real-mni/sub-forrest/func/*{end}")) for end in ("bold.nii.gz", "mask.nii.gz", ".tsv")
    )
    ours = bids_epiloc.analyse(bold, tr_s=2.0, mask=mask, confounds=table, method="hunyadi")
    assert answer(ours) == answer(bids_epiloc.load(real_output, "forrest", method="hunyadi")[0])


@needs_data
def test_a_raw_run_in_memory_is_refused():
    raw = nib.load(next(SHARED.glob("real-raw/sub-*/func/*_bold.nii.gz")))
    with pytest.raises(bids_epiloc.EpilocError, match="run 1 does not lie on the MNI template"):
        bids_epiloc.analyse(nib.Nifti1Image(raw.dataobj[..., 3:12], raw.affine), tr_s=2)


def test_load_gives_every_verdict_file(study):
    results = bids_epiloc.load(study / "out")
    assert [(own.participant, own.method) for own in results[2:4]] == [("01", "epik"), ("02", "epiloc")]
    for own in results:
        assert json.loads(own.to_json()) == verdict(study / "out", f"sub-{own.participant}", own.method)
        assert own.reason in str(own) and "<h3>" in own._repr_html_()
    assert len(results) == 9 and results[-1].components.empty and results[-1].focus_mask is None


def test_the_same_image_twice_is_one_run():
    short = image_of(healthy().volumes(slice(40)))
    first, second = bids_epiloc.analyse(
        [short, short], 2, method="hunyadi", settings=bids_epiloc.Settings(min_minutes=1)
    ).record.runs
    assert first.decomposition and second.reason == "it is a copy of run-1"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"tr_s": 2000}, "in seconds"),
        ({"tr_s": [2, 2]}, "one for each"),
        ({"runs": []}, "is empty"),
        ({"runs": np.zeros((9, 9, 9, 9))}, "Give a NIfTI image"),
        ({"runs": "nowhere.nii.gz"}, "does not exist"),
        ({"runs": "sub-01_task-rest_space-T1w_desc-preproc_bold.nii.gz"}, "not in an adult MNI space"),
        ({"runs": "sub-01_task-rest_bold.nii.gz"}, "not in an adult MNI space"),
        ({"method": "magic"}, "not an installed method"),
        ({"age_years": -1}, "in years"),
        ({"confounds": pd.DataFrame({"x": range(9)})}, "none of fMRIPrep's columns"),
        ({"settings": bids_epiloc.Settings(high_pass_hz=100)}, "high_pass_hz"),
    ],
)
def test_bad_arguments_are_named(change, words):
    arguments = {"runs": nib.Nifti1Image(np.ones((9, 9, 9, 9), np.float32), np.eye(4)), "tr_s": 2}
    with pytest.raises(bids_epiloc.EpilocError, match=words):
        bids_epiloc.analyse(**arguments | change)


def test_the_published_schema_is_current_and_fits_the_verdicts(study):
    assert (ROOT / "docs/verdict.schema.json").read_text() == verdict_schema(), "run: make schema"
    validator = jsonschema.Draft202012Validator(read_json(ROOT / "docs/verdict.schema.json"))
    for path in (study / "out").rglob("*_verdict.json"):
        validator.validate(read_json(path))
    assert not validator.is_valid(verdict(study / "out") | {"Verdict": "maybe"})


@pytest.mark.filterwarnings("ignore::DeprecationWarning:jupyter")
def test_the_example_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    notebook = nbformat.read(ROOT / "examples/analyse.ipynb", 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("Possible focus" in own.get("text/html", "") for own in shown) and any(
        "image/png" in own for own in shown
    )
