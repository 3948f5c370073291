"""What a raw session's work may be shared between: processes, and one command and the next."""

import nibabel as nib
import numpy as np
import pytest
from heads import T1W, planted_run, raw_dataset, read
from support import add_run, app, contents, needs_data, verdict, write

pytestmark = needs_data
OPTIONS = ["participant", "--min-minutes", 1, "--n-components", 12]


def forbid(monkeypatch, name):
    monkeypatch.setattr(name, lambda *_, **__: pytest.fail(f"{name} was called"))


def test_a_later_question_reuses_the_registration_and_equals_one_asked_at_once_on_two_cores(tmp_path, monkeypatch):
    whole, data = planted_run(), tmp_path / "raw"
    raw_dataset(data, whole.slicer[..., :40], nib.load(T1W))
    add_run(data, whole.slicer[..., 60:], "sub-01_task-rest_acq-late", space=None)
    question = ["--hypothesis", "left-temporal"]
    app(data, tmp_path / "later", *OPTIONS)

    forbid(monkeypatch, "bids_epiloc.workflow.loading.track")  # in this process: the workers do it
    app(data, tmp_path / "at-once", *OPTIONS, *question, "--nprocs", 2)
    forbid(monkeypatch, "bids_epiloc.preprocess.registration.to_template")
    app(data, tmp_path / "later", *OPTIONS, *question)
    assert len(verdict(tmp_path / "later")["Hypotheses"]) == 1
    later, at_once = contents(tmp_path / "later"), contents(tmp_path / "at-once")
    assert [name for name in later | at_once if later.get(name) != at_once.get(name)] == []

    t1w, affine = read(T1W)
    write(data / "sub-01/anat/sub-01_T1w.nii.gz", nib.Nifti1Image(np.roll(t1w, 5, axis=1), affine))
    with pytest.raises(pytest.fail.Exception, match="to_template was called"):
        app(data, tmp_path / "later", *OPTIONS, *question)
