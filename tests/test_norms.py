"""`epiloc norms` and `--norms`, as a site runs them."""

import shutil
from pathlib import Path

import jsonschema
import nibabel as nib
import numpy as np
import pytest
from support import LEFT, MNI, app, contents, read_json, tool, verdict, write

import bids_epiloc
from bids_epiloc.anatomy import grid
from bids_epiloc.errors import NormsError

COPIES = [f"person{letter}" for letter in "ABCDEF"]


def add_controls(data, out):
    """Copy what was written for the healthy sub-02, with other maps and traces. The first has a source of its own."""
    rng = np.random.default_rng(0)
    for index, label in enumerate(COPIES):
        for path in (out / "sub-02/func").iterdir():
            copy = out / f"sub-{label}/func" / path.name.replace("sub-02", f"sub-{label}")
            if path.name.endswith("boldmap.nii.gz"):
                noisy = nib.load(path).get_fdata(dtype=np.float32) * rng.lognormal(0, 0.5, grid.SHAPE).astype("f4")
                write(copy, nib.Nifti1Image(noisy, grid.AFFINE))
            elif path.name.endswith("verdict.json"):
                text = path.read_text().replace("sub-02", f"sub-{label}").replace('"02"', f'"{label}"')
                write(copy, text.replace('"AgeYears": 44', f'"AgeYears": {25 + 3 * index}'))
        trace = "".join(rng.choice(list("AQgw/+9z"), 496))
        write(out / f"sub-{label}/func/sub-{label}_task-rest_desc-quality_timeseries.json", {"Trace": trace})
    odd = verdict(out, "sub-personA")
    odd["Unadjusted"]["Sources"][0] = {"PeakMNI": [42, 33, 21], "Side": "right", "Margin": 0.5}
    write(out / "sub-personA/func/sub-personA_desc-epiloc_verdict.json", odd)
    rows = "".join(f"\nsub-{label}\tcontrol\tn/a\tn/a\t40" for label in COPIES)
    write(data / "participants.tsv", (data / "participants.tsv").read_text() + rows)


@pytest.fixture
def controls(own_study):
    add_controls(*own_study)
    return own_study


def test_norms_hold_the_controls_alone_and_name_no_one(controls, tmp_path):
    data, out = controls
    for path in data.rglob("*_bold.nii.gz"):
        path.unlink()
    said = tool("norms", out, "-o", tmp_path / "norms.json")
    assert "7 controls, aged 25 to 44: TR 2 s" in said.out and "It takes 19" in said.out
    assert "sub-personA: right Middle Frontal Gyrus" in said.out and "NO OTHER CONTROL" in said.out
    assert "sub-03 is left out: No run is usable" in said.err and "1 of 9 people are not listed as controls" in said.err
    text = (tmp_path / "norms.json").read_text()
    assert not any(private in text for private in ("sub-", "person", '"02"', tmp_path.name, "bids:"))
    assert list(read_json(tmp_path / "norms.json")["Methods"]) == ["epiloc", "hunyadi", "epik"]

    assert "exists" in tool("norms", out, "-o", tmp_path / "norms.json", expect=64).err
    said = tool("norms", out, "-o", tmp_path / "few.json", "--exclude", *COPIES[:3], "--method", "epiloc")
    assert "4 controls" in said.out and "no z-scores" in said.out
    assert "LocalSums" not in read_json(tmp_path / "few.json")["Cohorts"][0]
    assert "at least 2" in tool("norms", out, "-o", tmp_path / "x.json", "--participant-label", "02", expect=18).err
    changed = verdict(out, "sub-personB")
    changed["Settings"]["high_pass_hz"] = 0.02
    write(out / "sub-personB/func/sub-personB_desc-epiloc_verdict.json", changed)
    assert "high_pass_hz 0.01 against 0.02" in tool("norms", out, "-o", tmp_path / "x.json", expect=65).err


def test_the_app_applies_norms_to_stored_results_and_refuses_those_that_do_not_fit(controls, tmp_path, monkeypatch):
    data, out = controls
    tool("norms", out, "-o", norms := tmp_path / "norms.json")
    for label in COPIES:
        shutil.rmtree(out / f"sub-{label}")
    monkeypatch.setattr("bids_epiloc.workflow.loading.Loader.load", lambda *_: pytest.fail("a scan was read"))
    app(data, out, "participant", "--norms", norms, "--participant-label", "01", "02")
    patient, member = verdict(out), verdict(out, "sub-02")
    jsonschema.validate(patient, read_json(Path(__file__).parents[1] / "docs/verdict.schema.json"))
    assert patient["Verdict"] == "localized" and "higher than all 7 of your controls" in patient["Reason"]
    assert (patient["Norms"]["Controls"], patient["Norms"]["P"], patient["Norms"]["DataRatio"]) == (7, 1 / 8, 3)
    assert (member["Norms"]["Controls"], member["Norms"]["LeftOut"], member["LocalActivity"]["Controls"]) == (
        6,
        True,
        6,
    )
    at_focus = patient["Candidates"][0]["LocalActivity"]["ALFF"]
    z_map = nib.load(
        out / f"sub-01/func/sub-01_task-rest_space-{MNI}_stat-alffz_desc-epiloc_boldmap.nii.gz"
    ).get_fdata()
    assert at_focus["Value"] > 1.5 and at_focus["Z"] > 3 and z_map.flat[grid.nearest(LEFT)] > 3
    assert patient["LocalActivity"]["Asymmetry"]["temporal"]["ALFF"]["Z"] > 0
    page = (out / "sub-01.html").read_text()
    assert "Each z is against 7 of your controls" in page and f"(z {at_focus['Z']:+.1f})" in page
    app(data, out, "group", "--method", "epiloc", "--norms", norms)
    assert "1 of these people are in the norms" in (out / "group/report.html").read_text()
    assert "none for sub-02" in app(data, out, "group", "--method", "epik", "--norms", norms, expect=65).err

    before, words = contents(out), [data, out, "participant", "--participant-label", "02"]
    app(*words, "--norms", norms)
    assert "was made with --norms" in app(*words, expect=64).err
    assert "other settings" in app(*words, "--norms", norms, "--high-pass", 0.02, "--overwrite", expect=65).err
    edited = write(tmp_path / "edited.json", norms.read_text().replace('"Margin": 0.5', '"Margin": -5'))
    assert "was changed" in app(*words, "--norms", edited, expect=65).err
    assert "epiloc norms" in app(*words, "--norms", next(out.rglob("*verdict.json")), expect=65).err
    write(next(data.glob("sub-02/func/*_bold.json")), {"RepetitionTime": 1.5})
    assert "TR 1.5 s against 2 s" in app(*words, "--norms", norms, expect=65).err
    assert contents(out) == before
    write(out / "sub-02/func/sub-02_desc-epiloc_verdict.json", member | {"Norms": member["Norms"] | {"Id": "older"}})
    assert "older for sub-02" in app(data, out, "group", expect=65).err


def test_the_api_takes_norms_and_knows_a_member_under_another_name(controls, tmp_path):
    data, out = controls
    tool("norms", out, "-o", norms := tmp_path / "norms.json")
    bold = next(data.glob("sub-02/func/*_bold.nii.gz"))
    result = bids_epiloc.analyse(bold, 2.0, age_years=44, norms=norms, participant="someone")
    record, (stored,) = result.record, bids_epiloc.load(out, "02", method="epiloc")
    images = (result.local_maps["run-1", "reho"], stored.local_maps["sub-02_task-rest", "reho"])
    assert np.array_equal(*(image.get_fdata() for image in images)) and images[0].get_fdata().any()
    assert (record.norms.controls, record.norms.left_out, record.local_activity.controls) == (6, True, 6)
    with pytest.raises(NormsError, match="TR 1 s against 2 s"):
        bids_epiloc.analyse(bold, 1.0, norms=norms)
