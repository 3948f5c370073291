"""Bad input gets one clear message and the right exit code, and nothing is left half written."""

import errno
import gzip

import nibabel as nib
import numpy as np
import pytest
from support import LEFT, add_run, app, contents, dataset, near, read_json, verdict, write

from bids_epiloc.derivatives import decompositions
from bids_epiloc.inputs.images import read_volume, stream_volumes
from bids_epiloc.methods.model import SHIPPED


def small(**forms):
    image = nib.Nifti1Image(np.random.default_rng(0).normal(900, 9, (9, 9, 9, 40)).astype(np.float32), None)
    image.set_sform(*forms.get("sform", (np.eye(4), 4)))
    image.set_qform(*forms.get("qform", (np.eye(4), 4)))
    return image


def header_only(path, shape):
    header = small().header
    header.set_data_shape(shape)
    path.write_bytes(gzip.compress(header.binaryblock + bytes(4)))


def unfetched(path):
    path.unlink()
    path.symlink_to("../../.git/annex/objects/missing")


def sidecar(path, content):
    write(path.with_name(path.name.replace(".nii.gz", ".json")), content)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:40000])


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


FAULTS = {
    "empty": (write, 65, "is empty"),
    "not an image": (lambda path: write(path, "text"), 65, "damaged"),
    "cut short": (cut_short, 65, "cut short"),
    "one bad byte": (flip_a_byte, 65, "damaged"),
    "not fetched": (unfetched, 66, "datalad get"),
    "one volume": (lambda path: write(path, small().slicer[..., 0]), 65, "3 dimensions"),
    "no orientation": (lambda path: write(path, small(sform=(None, 0), qform=(None, 0))), 65, "codes of 0"),
    "mirrored forms": (lambda path: write(path, small(qform=(np.diag([-1, 1, 1, 1]), 1))), 65, "left cannot be told"),
    "too long": (lambda path: header_only(path, (90, 90, 90, 5001)), 65, "the limit is 5000"),
    "too fine": (lambda path: header_only(path, (400, 400, 400, 100)), 65, "voxels in a volume"),
    "no volumes": (lambda path: header_only(path, (9, 9, 9, 0)), 65, "holds no volumes"),
    "absurd voxel size": (lambda path: write(path, small(sform=(np.diag([3e38, 1, 1, 1]), 4))), 65, "fit no head"),
    "complex": (lambda path: write(path, nib.Nifti1Image(small().dataobj * 1j, np.eye(4))), 65, "complex numbers"),
    "no TR": (lambda path: sidecar(path, {}), 65, "no RepetitionTime"),
    "TR in ms": (lambda path: sidecar(path, {"RepetitionTime": 2000}), 65, "not milliseconds"),
    "broken sidecar": (lambda path: sidecar(path, "{"), 65, "not readable JSON"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_run_is_named_and_recorded(tmp_path, fault):
    spoil, code, words = FAULTS[fault]
    spoil(add_run(dataset(tmp_path / "data"), small()))
    (error,) = app(tmp_path / "data", tmp_path / "out", "participant", expect=code).errors
    assert words in error and "sub-01_task-rest" in error
    assert [path.name for path in contents(tmp_path / "out")] == ["sub-01_desc-epiloc_verdict.json"]
    report = (tmp_path / "out/sub-01.html").read_text()
    assert verdict(tmp_path / "out")["Verdict"] == "failed" and words in report and str(tmp_path) not in report


def test_unreadable_runs_beside_good_ones_are_left_out_and_named(own_study, no_ica):
    """Damage in a header is seen at once, and damage further on only as the run is read."""
    data, out = own_study
    cut_short(next(data.glob("sub-01/func/*run-3*bold.nii.gz")))
    add_run(data, small().slicer[..., 0], "sub-01_task-rest_run-0")
    add_run(data, small(), "sub-01_task-rest_run-4", sidecar="{")
    add_run(data, small(), "sub-01_task-rest_run5")
    said = app(data, out, "participant", "--participant-label", "01").err
    found, report = verdict(out), (out / "sub-01.html").read_text()
    assert found["Verdict"] == "localized" and near(found["Focus"]["PeakMNI"], LEFT)
    assert [run["Name"][-5:] for run in found["Runs"]] == ["run-1", "run-2"]
    for run, cause in {"run-0": "3 dimensions", "run-3": "cut short", "run-4": "not readable", "run5": "run-5"}.items():
        (note,) = [note for note in found["Notes"] if f"task-rest_{run}" in note]
        assert "is not used" in note and cause in note and cause in report and said.count(cause) == 1
    assert str(data) not in report + str(found)


def test_a_person_whose_runs_are_all_unreadable_fails_with_every_cause(tmp_path):
    data = dataset(tmp_path / "data")
    cut_short(add_run(data, small(), "sub-01_task-rest_run-1"))
    unfetched(add_run(data, small(), "sub-01_task-rest_run-2"))
    (error,) = app(data, tmp_path / "out", "participant", expect=66).errors
    assert "cut short" in error and "datalad get" in error and verdict(tmp_path / "out")["Verdict"] == "failed"


def test_a_rerun_removes_the_half_written_reports_that_a_kill_left(own_study):
    data, out = own_study
    left = [write(out / name, "<html") for name in (".0a1b2c3d.sub-02.html", "group/.0a1b2c3d.report.html")]
    being_written = write(out / ".0a1b2c3d.sub-021.html", "<html")
    app(data, out, "participant", "--participant-label", "02")
    app(data, out, "group", "--reports-only")
    assert not any(path.exists() for path in left) and being_written.exists()


def test_one_bad_person_does_not_stop_the_others_and_their_old_answers_go(own_study):
    data, out = own_study
    for path in data.glob("sub-01/func/*bold.nii.gz"):
        write(path, "spoilt")
    assert len(app(data, out, "participant", expect=1).errors) == 1
    assert [verdict(out, stem)["Verdict"] for stem in ("sub-01", "sub-02")] == ["failed", "none"]
    assert not list(out.glob("sub-01/func/*epiloc_mask*"))
    assert "<h1>No answer: the analysis failed" in (out / "sub-01.html").read_text()


@pytest.mark.parametrize("value", [3e38, -3e38, np.inf])
def test_an_absurd_value_is_read_as_missing(tmp_path, value):
    image = small()
    image.dataobj[4, 4, 4, 7] = value
    volumes = np.array(list(stream_volumes(write(tmp_path / "run.nii", image))))
    assert np.argwhere(np.isnan(volumes)).tolist() == [[7, 4, 4, 4]] and np.nanmax(np.abs(volumes)) < 1000
    assert read_volume(write(tmp_path / "t1w.nii", image.slicer[..., 7]))[0][4, 4, 4] == 0


def test_wrong_folders_and_options(tmp_path):
    data, out = dataset(tmp_path / "data"), tmp_path / "out"
    add_run(data, small())
    for words, code, message in [
        ([tmp_path / "nowhere", out, "participant"], 66, "does not exist"),
        ([data / "sub-01", out, "participant"], 16, "not a BIDS dataset"),
        ([data, data, "participant"], 64, "would write into the input"),
        ([data, data / "sub-01/results", "participant"], 64, "would write into the input"),
        ([data, dataset(tmp_path / "theirs"), "participant"], 64, "did not make"),
        ([data, write(tmp_path / "file"), "participant"], 73, "Cannot write"),
        ([data, out, "participant", "--smoothing-fwhm", "nan"], 64, "from 0 to 20"),
        ([data, out, "participant", "--method", "cnn"], 64, "epiloc train cnn"),
        ([data, out, "participant", "--mem-mb", 100], 64, "needs about"),
        ([data, out, "participant", "--model", SHIPPED / "hunyadi.json"], 64, "--method hunyadi"),
        ([data, out, "group"], 66, "participant level first"),
    ]:
        (error,) = app(*words, expect=code).errors
        assert message in error and not out.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Features": ["shoe_size"]}, "a model for other features (shoe_size)"),
        ({"Features": ["grey"]}, "damaged model"),
        ({"Classifier": {"Kind": "linear"}}, "damaged model"),
        ({"Threshold": "high"}, "damaged model"),
        ({"Parameters": {}}, "damaged model"),
        ({"Card": {}}, "damaged model"),
        ({"FormatVersion": 2}, "upgrade"),
        (None, "not readable JSON"),
    ],
)
def test_a_bad_model_is_refused_before_any_work(tmp_path, change, message):
    add_run(dataset(tmp_path / "data"))
    content = read_json(SHIPPED / "epiloc.json") | change if change else (SHIPPED / "epiloc.json").read_text()[:900]
    model = write(tmp_path / "model.json", content)
    assert message in app(tmp_path / "data", tmp_path / "out", "participant", "--model", model, expect=65).errors[0]


def test_a_full_disk_leaves_the_earlier_results_and_a_rerun_finishes(own_study, monkeypatch):
    data, out = own_study
    before, words = (
        contents(out),
        [data, out, "participant", "--participant-label", "02", "--overwrite", "--random-seed", 1],
    )

    def full(path, *_):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(decompositions, "write_series", full)
        assert "No space left" in app(*words, expect=73).errors[0]
    assert contents(out) == before and not list(out.rglob(".staging*"))
    app(*words)
    assert verdict(out, "sub-02")["Settings"]["random_seed"] == 1


def test_a_failure_to_read_is_not_called_a_failure_to_write(tmp_path, monkeypatch):
    bold = add_run(dataset(tmp_path / "data"), small())

    def unreadable(*_):
        raise OSError(errno.EIO, "Input/output error", str(bold))

    monkeypatch.setattr("bids_epiloc.workflow.loading.read_preprocessed", unreadable)
    (error,) = app(tmp_path / "data", tmp_path / "out", "participant", expect=65).errors
    assert f"{bold.name} cannot be read" in error and verdict(tmp_path / "out")["Verdict"] == "failed"
