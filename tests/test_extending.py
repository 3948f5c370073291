"""Methods that another package adds, and what is reused when a method changes."""

from pathlib import Path

import pytest
from support import LEFT, app, assert_valid_bids, near, read_json, read_tsv, tool, verdict

import bids_epiloc
from bids_epiloc.methods import registry
from bids_epiloc.methods.hunyadi import Hunyadi


@pytest.fixture
def toys(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("outside"))
    registry.methods.cache_clear()
    yield
    registry.methods.cache_clear()


def test_a_method_with_its_own_components_and_one_with_only_the_noise_model(own_study, toys, no_ica, monkeypatch):
    data, out = own_study
    for run in (2, 3):
        next(data.glob(f"sub-01/func/*run-{run}*bold.nii.gz")).unlink()
    methods = ["--method", "epiloc", "searching", "quiet"]
    app(data, out, "participant", "--participant-label", "01", *methods, "--export-melodic")
    own, quiet = verdict(out, method="searching"), verdict(out, method="quiet")
    assert near(own["Focus"]["PeakMNI"], LEFT) and own["Runs"][0]["Selected"] == ["slow_001"]
    assert near(quiet["Candidates"][0]["PeakMNI"], LEFT) and list(quiet["Models"]) == ["noise"]
    page = (out / "sub-01.html").read_text()
    for words in ('id="sub-01_task-rest_run-1_slow_001"', "run-1_epiloc_001", "a slow voxel", "was not noise"):
        assert words in page
    app(data, out, "group", *methods)
    assert read_json(out / "group/desc-searching_performance.json")["TP"] == 1
    assert_valid_bids(out)

    monkeypatch.setattr(registry, "entry_points", lambda group: [])  # the package is uninstalled
    registry.methods.cache_clear()
    app(data, out, "participant", "--reports-only", "--participant-label", "01")
    assert near(bids_epiloc.load(out, method="searching")[0].focus.peak_mni, LEFT)
    assert "not an installed method" in app(data, out, "participant", "--method", "quiet", expect=64).err


def test_a_method_brings_its_own_trainer(site, toys, tmp_path):
    tool("train", "learning", "--derivatives", site / "out", "--labels", site / "masks.tsv", "-o", tmp_path / "model")
    card = read_json(tmp_path / "model")["Card"]
    assert card["Description"] == "A toy" and card["Figures"]["AmongFirstFive"] == card["Figures"]["Patients"] >= 3


def test_a_changed_feature_list_is_measured_again(own_study, no_ica, monkeypatch):
    data, out = own_study
    measure = Hunyadi.measure
    monkeypatch.setattr(Hunyadi, "features", {**Hunyadi.features, "new": "A feature of a later version"})
    monkeypatch.setattr(Hunyadi, "measure", lambda *arguments: measure(*arguments).assign(new=7))
    app(data, out, "participant", "--participant-label", "02", "--method", "hunyadi")
    assert set(read_tsv(out / "sub-02/func/sub-02_task-rest_desc-hunyadi_metrics.tsv")["new"]) == {7}
