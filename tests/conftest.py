import os
import shutil

import nibabel as nib
import pytest
from filelock import FileLock
from heads import T1W, add_electrodes, depth_electrode, planted_run, raw_dataset
from support import (
    METHODS,
    SHARED,
    TRAINING,
    add_run,
    app,
    ball,
    dataset,
    healthy,
    points_of,
    sick,
    stored_as,
    tool,
    write,
)
from threadpoolctl import threadpool_limits

from bids_epiloc.anatomy import grid

threadpool_limits(1)
os.environ["SOURCE_DATE_EPOCH"] = "1800000000"  # outputs are compared byte by byte, and midnight may fall between them


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Builds a folder once for all of the test processes."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def build(name, make):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                shutil.rmtree(base / name, ignore_errors=True)
                make(base / name)
                write(base / f"{name}.done")
        return base / name

    return build


@pytest.fixture(scope="session")
def study(once):
    """Read only. Patient 01 has a left temporal focus in two of three runs, 02 is healthy, and 03 moved."""

    def make(folder):
        data = dataset(folder / "data")
        for run, scan in enumerate([sick(0), sick(1), healthy(2)], 1):
            add_run(data, scan, f"sub-01_task-rest_run-{run}", confounds={"framewise_displacement": scan.fd_mm})
        add_run(data, healthy(3), "sub-02_task-rest")
        add_run(data, healthy(4), "sub-03_task-rest", confounds={"framewise_displacement": [1.5] * 95})
        rows = ["participant_id\tgroup\tside\tlobe\tage", "sub-01\tpatient\tleft\ttemporal\t31"]
        write(
            data / "participants.tsv",
            "\n".join([*rows, "sub-02\tcontrol\tn/a\tn/a\t44", "sub-03\tcontrol\tn/a\tn/a\t52"]),
        )
        app(data, folder / "out", "participant", "--method", *METHODS)
        app(data, folder / "out", "group")

    return once("study", make)


@pytest.fixture
def own_study(study, tmp_path):
    """A copy that a test may change."""
    shutil.copytree(study, tmp_path / "study")
    return tmp_path / "study" / "data", tmp_path / "study" / "out"


@pytest.fixture
def no_ica(study, monkeypatch):
    monkeypatch.setattr("bids_epiloc.methods.evidence.decompose", lambda *_: pytest.fail("the ICA was repeated"))


@pytest.fixture(scope="session")
def real_output(once):
    def make(folder):
        app(SHARED / "real-mni", folder / "out", "participant", "--method", "epiloc", "hunyadi")
        app(SHARED / "real-mni", folder / "out", "group")

    return once("real", make) / "out"


@pytest.fixture(scope="session")
def raw_focus(once):
    """Read only. For a side, the real raw run with a focus planted there, and an electrode in it: raw/ and out/."""

    def make(side, folder):
        bold_order, t1w_order = {"left": ("LAS", "PIR"), "right": ("SRP", "LAS")}[side]
        bold, t1w = stored_as(planted_run(side), bold_order), stored_as(nib.load(T1W), t1w_order)
        add_electrodes(raw_dataset(folder / "raw", bold, t1w), depth_electrode(side))
        app(folder / "raw", folder / "out", "participant")

    return lambda side: once(f"raw-{side}", lambda folder: make(side, folder))


@pytest.fixture(scope="session")
def site(once):
    """Read only. Five people are analysed and labelled; planted05 and control02 are left out."""

    def make(folder):
        foci = ["--amplitude", 3, "--rate", 4, "--volume", 5]
        tool("simulate", folder / "data", "--patients", 5, "--controls", 2, "--runs", 1, "--volumes", 100, *foci)
        app(folder / "data", folder / "out", "participant", "--participant-label", *TRAINING, "--method", *METHODS)
        tool("label", folder / "out", "--events", folder / "data", "-o", folder / "events.tsv")
        tool("label", folder / "out", "--masks", folder / "data/participants.tsv", "-o", folder / "masks.tsv")

    return once("site", make)


@pytest.fixture(scope="session")
def asked(once, study):
    """Read only. The study, asked about both people's left temporal lobe, and about a mask opposite 01's focus."""

    def make(folder):
        shutil.copytree(study, folder)
        mask = ball(points_of(grid.SHAPE, grid.AFFINE), (57, -18, -12)) > 0.5
        write(folder / "right <b>.nii.gz", nib.Nifti1Image(mask.astype("uint8"), grid.AFFINE))
        table = write(folder / "asked.tsv", "participant_id\thypothesis\nsub-01\tright <b>.nii.gz\n")
        words = ["--participant-label", "01", "02", "--hypothesis", "left-temporal", table]
        app(folder / "data", folder / "out", "participant", *words)

    return once("asked", make)
