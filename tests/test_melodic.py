"""MELODIC folders: classifying FSL's, and writing ours."""

import shutil

import numpy as np
import pytest
from fsl.data import fixlabels, melodicanalysis, melodicimage
from support import LEFT, SHARED, app, assert_valid_bids, near, needs_data, read_tsv, tool, verdict, write

from bids_epiloc.features.temporal import correlations

REAL = SHARED / "melodic/sub-forrest_run-1/filtered_func_data.ica"


@pytest.fixture(scope="module")
def exported(study, once):
    def make(folder):
        shutil.copytree(study / "out", folder)
        app(study / "data", folder, "participant", "--reports-only", "--export-melodic", "--participant-label", "01")

    return once("exported", make)


def folder_of(out, run, method="hunyadi"):
    return out / f"melodic/sub-01_task-rest_run-{run}_desc-{method}.ica"


def test_fslpy_reads_an_exported_folder_and_its_labels_come_back(exported, tmp_path):
    folder = folder_of(exported, 1, "epiloc")
    classes = read_tsv(exported / "sub-01/func/sub-01_task-rest_run-1_desc-epiloc_metrics.tsv").set_index("component")
    assert melodicanalysis.isMelodicDir(str(folder))
    image, (_, labels) = melodicimage.MelodicImage(str(folder)), fixlabels.loadLabelFile(str(folder / "labels.txt"))
    assert image.numComponents() == len(labels) == len(classes) and len(image.getComponentTimeSeries(0)) == 95
    assert sum(map(fixlabels.isNoisyComponent, labels)) == (classes["class"] == "noise").sum()
    for index in (index for index, own in enumerate(labels) if "Epileptic" in own):
        peak = np.unravel_index(image[..., index].argmax(), image.shape[:3])
        assert near(image.voxToWorldMat[:3] @ [*peak, 1], LEFT)
    tool("label", exported, "--fix", "sub-01_task-rest_run-1", folder / "labels.txt", "-o", tmp_path / "labels.tsv")
    back = read_tsv(tmp_path / "labels.tsv").set_index("component")["label"]
    assert back.to_dict() == classes["class"].to_dict() and "soz" in set(back)
    assert_valid_bids(exported)


def test_a_fix_file_replaces_the_noise_stage_and_copies_are_refused(exported, tmp_path):
    folders, fix = [folder_of(exported, run) for run in (1, 2)], write(tmp_path / "fix.txt", "[1, 3]\n")
    tool(
        "classify", *folders, "--tr", 2, "-o", tmp_path / "out", "--fix-labels", fix, fix, "--method", "hunyadi", "epik"
    )
    metrics = read_tsv(tmp_path / "out/sub-01/func/sub-01_task-rest_run-2_desc-hunyadi_metrics.tsv")
    assert metrics.query("`class` == 'noise'")["component"].tolist() == ["ica_001", "ica_003"]
    assert any(near(place["PeakMNI"], LEFT) for place in verdict(tmp_path / "out", method="epik")["Candidates"])
    assert_valid_bids(tmp_path / "out")
    assert "same maps" in tool("classify", *folders[:1] * 2, "--tr", 2, "-o", tmp_path / "b", expect=64).err
    assert "other runs" in tool("classify", folders[0], "--tr", 2, "-o", tmp_path / "out", expect=64).err


def test_classify_leaves_an_outputs_provenance_alone(exported, own_study):
    _, out = own_study
    before = (out / "dataset_description.json").read_text()
    tool("classify", folder_of(exported, 1), "--tr", 2, "-o", out, "--participant-label", "new")
    assert "DatasetLinks" in before and (out / "dataset_description.json").read_text() == before


@needs_data
def test_melodics_components_get_the_class_of_ours(real_output, tmp_path):
    tool("classify", REAL, "--tr", 2, "-o", tmp_path)
    ours, theirs = real_output / "sub-forrest/func", tmp_path / "sub-01/func"
    courses = [read_tsv(next(folder.glob("*desc-ica_mixing.tsv"))).to_numpy() for folder in (theirs, ours)]
    classes = [read_tsv(next(folder.glob("*hunyadi_metrics.tsv")))["class"] for folder in (theirs, ours)]
    same = [classes[0][i] == classes[1][j] for i, j in np.argwhere(np.abs(correlations(*courses)) > 0.9)]
    print(f"{sum(same)} of {len(same)} matched components have the same class")
    assert len(same) >= 10 and np.mean(same) >= 0.85
