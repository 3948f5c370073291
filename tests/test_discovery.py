import tarfile

import pytest
from support import MNI, SHARED, add_run, app, dataset, needs_data, write

from bids_epiloc.inputs.dataset import Dataset
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.reference import find_reference
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.inputs.sidecars import metadata


def tree(root, *names, kind="derivative"):
    for name in names:
        folder = "func" if "task-" in name else "anat"
        write(root.joinpath(*(part for part in name.split("_") if part[:4] in ("sub-", "ses-")), folder, name))
    return Dataset.open(dataset(root, kind))


def runs_of(data, **filters):
    return [run for session in find_sessions(data, Filters(**filters)) for run in session.runs]


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    with tarfile.open(SHARED / "layouts.tar.gz") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("layouts"), filter="data")
    return folder


@needs_data
@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("ds002799/derivatives/fmriprep", [], 11),
        ("ds000001-fmriprep", ["--task-id", "balloonanalogrisktask"], 12),
        ("ds004469", [], 65),
    ],
)
def test_real_trees_give_each_run_once(layouts, tmp_path, name, options, count):
    listed = [
        line
        for line in app(layouts / name, tmp_path / "out", "participant", "--dry-run", *options).out.splitlines()
        if "_bold" in line
    ]
    assert len({line.partition("_space-")[0].rpartition("/")[2] for line in listed}) == len(listed) == count
    assert not (tmp_path / "out").exists()


@needs_data
def test_the_reference_of_ds004469_gives_sides_and_lobes(layouts):
    entries = find_reference([layouts / "ds004469"], None, ["side=TLEside"])
    assert sum(entry.group == "control" for entry in entries) == 35
    assert {(entry.side, entry.lobe) for entry in entries if entry.group == "patient"} == {
        (side, "temporal") for side in ("left", "right", "bilateral", "unknown")
    }


def test_a_raw_dataset_points_to_its_fmriprep_folder(tmp_path):
    tree(tmp_path / "raw", "sub-01_task-rest_bold.nii.gz", kind="raw")
    (tmp_path / "raw/derivatives/fmriprep").mkdir(parents=True)
    said = app(tmp_path / "raw", tmp_path / "out", "participant", "--dry-run").err
    assert f"bids-epiloc {tmp_path}/raw/derivatives/fmriprep {tmp_path}/out participant" in said


def test_copies_of_one_acquisition_are_one_run(tmp_path):
    endings = [
        f"space-{MNI}_res-2_desc-preproc_bold.nii.gz",
        f"space-{MNI}_res-2_desc-preproc_bold.nii",
        "space-T1w_desc-preproc_bold.nii.gz",
    ]
    endings += ["echo-1_desc-preproc_bold.nii.gz", f"part-phase_space-{MNI}_desc-preproc_bold.nii.gz"]
    names = [f"sub-01_task-rest_run-1_{ending}" for ending in endings]
    others = [f"sub-01_task-rest_rec-norm_run-1_{endings[0]}", f"sub-01_task-rest_run-01_{endings[2]}"]
    assert [run.bolds[0].name for run in runs_of(tree(tmp_path, *names, *others))] == names[:1]


def test_confounds_and_masks_match_all_acquisition_entities_and_no_grid_entity(tmp_path):
    bolds = [
        f"sub-01_task-rest{own}_part-mag_space-{MNI}_res-2_desc-preproc_bold.nii.gz"
        for own in ("_acq-x_run-1", "_run-01", "_run-2")
    ]
    companions = [
        "sub-01_task-rest_run-1_desc-confounds_regressors.tsv",
        f"sub-01_task-rest_run-1_space-{MNI}_res-02_desc-brain_mask.nii.gz",
    ]
    found = {run.name: [path.name for path in run.paths[1:]] for run in runs_of(tree(tmp_path, *bolds, *companions))}
    assert found == {
        "sub-01_task-rest_acq-x_run-1": [],
        "sub-01_task-rest_run-01": companions[::-1],
        "sub-01_task-rest_run-2": [],
    }


@pytest.mark.parametrize("space", ["MNIInfant_cohort-2", "MNIInfant+2"])
def test_both_spellings_of_a_cohort_are_read(tmp_path, space):
    data = tree(tmp_path, f"sub-01_task-rest_space-{space}_desc-preproc_bold.nii.gz")
    assert [run.space for run in runs_of(data, space="MNIInfant:cohort-2")] == ["MNIInfant+2"]


def test_echoes_make_one_raw_run(tmp_path):
    (run,) = runs_of(tree(tmp_path, *(f"sub-01_task-REST_echo-{n}_bold.nii.gz" for n in (2, 1, 3)), kind="raw"))
    assert run.raw and [path.name[17:23] for path in run.bolds] == ["echo-1", "echo-2", "echo-3"]


@pytest.mark.parametrize(
    ("held", "chosen"),
    [
        (["_ses-a", "_ses-b", ""], "_ses-a"),
        (["_ses-b", ""], ""),
        (["_ses-b"], "_ses-b"),
        (["_ses-b", "_ses-c"], None),
        ([], None),
    ],
)
def test_anatomy_comes_from_the_nearest_unambiguous_session_of_the_same_person(tmp_path, held, chosen):
    names = ["sub-01_ses-a_task-rest_bold.nii.gz", "sub-02_T1w.nii.gz", *(f"sub-01{own}_T1w.nii.gz" for own in held)]
    files = find_sessions(tree(tmp_path, *names, kind="raw"), Filters(("01",)))[0].anatomy["a"]
    assert (files.t1w and files.t1w.name) == (None if chosen is None else f"sub-01{chosen}_T1w.nii.gz")
    assert bool(files.notes) == (bool(held) and chosen != "_ses-a")


def test_labels_lose_only_their_prefix_and_a_miss_names_near_matches(tmp_path):
    data = tree(tmp_path / "data", "sub-s060_task-rest_bold.nii.gz", "sub-bus1_task-rest_bold.nii.gz")
    assert len(runs_of(data, participants=("s060", "sub-bus1", "sub-s060"))) == 2
    assert "s060" in app(data.root, tmp_path / "out", "participant", "--participant_label", "s06", expect=18).err
    assert "--task-id rest" in app(data.root, tmp_path / "out", "participant", "--task-id", "motor", expect=18).err


@pytest.mark.parametrize("number", [2, "02", 2.0])
def test_a_filter_file_chooses_runs(tmp_path, number):
    data = tree(
        tmp_path / "data", *(f"sub-01_task-rest{own}_bold.nii.gz" for own in ("_run-01", "_run-02", "_acq-x_run-02"))
    )
    query = write(tmp_path / "filter.json", {"bold": {"run": number, "acquisition": None}})
    listed = app(data.root, tmp_path / "out", "participant", "--dry-run", "--bids-filter-file", query).out
    assert "rest_run-02_bold" in listed and "1 run " in listed
    write(query, {"bold": {"colour": "red"}})
    assert "colour" in app(data.root, tmp_path / "out", "participant", "--bids-filter-file", query, expect=64).err


def test_sidecars_are_inherited_and_other_peoples_litter_is_ignored(tmp_path):
    bold = add_run(dataset(tmp_path), sidecar={"EchoTime": 0.03}, space=None)
    write(tmp_path / "task-rest_bold.json", '\ufeff{"RepetitionTime": 2.5, "EchoTime": 1}')
    for litter in (
        "task-motor_bold.json",
        "sub-02/func/sub-02_task-rest_bold.json",
        f"sub-01/func/._{bold.name}",
        "._task-rest_bold.json",
    ):
        write(tmp_path / litter, "{broken")
    assert [run.bolds for run in runs_of(Dataset.open(tmp_path))] == [(bold,)]
    assert metadata(tmp_path, bold) == {"RepetitionTime": 2.5, "EchoTime": 0.03}
