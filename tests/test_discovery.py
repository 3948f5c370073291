import os
import subprocess
import sys
import tarfile

import pytest
from support import BIN, MNI, SHARED, add_run, app, dataset, needs_data, write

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
    assert [t1w.image.name for t1w in files.t1ws] == ([] if chosen is None else [f"sub-01{chosen}_T1w.nii.gz"])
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


def dry_run(root, *options, expect=0):
    return app(root, root.parent / "out", "participant", "--dry-run", *options, expect=expect)


MISNAMED = {
    "func/sub-01_task-rest_run2_bold.nii.gz": "sub-01/func/sub-01_task-rest_run-2_bold.nii.gz",
    "func/sub-01_task-resting-state_bold.nii.gz": "sub-01/func/sub-01_task-restingstate_bold.nii.gz",
    "func/sub-01_task-resting_state_run_3_bold.nii": "sub-01/func/sub-01_task-restingstate_run-3_bold.nii",
    "func/sub-01_task-rest_run-4_BOLD.NII.GZ": "sub-01/func/sub-01_task-rest_run-4_bold.nii.gz",
    "func/sub-01_task-rest_run-5.nii.gz": "sub-01/func/sub-01_task-rest_run-5_bold.nii.gz",
    "func/sub-01_run-6_bold.nii.gz": "sub-01/func/sub-01_task-rest_run-6_bold.nii.gz",
    "ses-a/fmri/sub-01_ses-a_task-rest_bold.nii.gz": "sub-01/ses-a/func/sub-01_ses-a_task-rest_bold.nii.gz",
    "ses-pre-op/func/sub-01_ses-pre-op_task-rest_bold.nii": "sub-01/ses-preop/func/sub-01_ses-preop_task-rest_bold.nii",
    "func/sub-01_task-rest_bold (2).nii.gz": "its own run-<number>",
    "func/ep2d_0007.nii": "its own run-<number>",
    "func/sub-010_task-rest_bold.nii.gz": "Check whose scan it is",
    "func/sub-01_task-rest_run-7_bold.img": "Convert it to .nii.gz",
    "func/sub-01_task-rest_rec-b_bold.nii.gz": "counts as a copy",
    "ses-b/func/sub-01_task-rest_bold.nii.gz": "its own ses- or run- entity",
}


def test_each_misnamed_run_is_named_once_with_its_fix(tmp_path):
    data = tree(tmp_path / "data", "sub-01_task-rest_bold.nii.gz", "sub-01_task-rest_tsnr.nii.gz", kind="raw")
    write(data.root / "sub-01/anat/sub-01_desc-restore_PDw.nii.gz")
    for name in MISNAMED:
        write(data.root / "sub-01" / name)
    said = dry_run(data.root)
    assert "1 run of 1 participant" in said.out and len(said.err.splitlines()) == len(MISNAMED)
    for name, fix in MISNAMED.items():
        (line,) = [line for line in said.err.splitlines() if line.startswith(f"Warning: sub-01/{name} is not used")]
        assert fix in line


def test_runs_without_an_image_or_of_another_task_get_a_word(tmp_path):
    endings = ["bold.json", "run-1_bold.nii.gz", "run-2_desc-confounds_timeseries.tsv", "run-3_part-phase_bold.nii.gz"]
    data = tree(tmp_path / "data", *(f"sub-01_task-rest_{end}" for end in endings), "sub-01_task-eyesshut_bold.nii")
    second, third, task = dry_run(data.root).err.splitlines()
    assert "run-2 is not used" in second and "run-3 is not used" in third and "task-eyesshut (1)" in task


@pytest.mark.parametrize("folder", ["sub-EP-01", "Sub-EP01", "sub_EP01", "sub-EP 01", "EP01"])
def test_a_misnamed_participant_is_named_with_the_fix(tmp_path, folder):
    root = dataset(tmp_path / "data", "raw")
    write(root / folder / "func" / f"{folder}_task-rest_bold.nii.gz")
    fix = "Rename it, and the files in it, to sub-EP01."
    assert fix in dry_run(root, expect=16).errors[0]
    tree(root, "sub-02_task-rest_bold.nii.gz", kind="raw")
    said = dry_run(root).err
    assert said.startswith(f"Warning: {folder} is not used") and fix in said
    assert fix in dry_run(root, "--participant-label", folder, expect=18).errors[0]
    assert not dry_run(root, "--participant-label", "02").err


@needs_data
@pytest.mark.parametrize("name", ["ds004469", "ds002799/derivatives/fmriprep"])
def test_sound_trees_get_no_warning(layouts, tmp_path, name):
    assert "Warning" not in app(layouts / name, tmp_path / "out", "participant", "--dry-run").err


@pytest.mark.parametrize(
    ("value", "count"), [(["*"], 2), (["*", None], 3), (["x", "<Query.NONE: 1>"], 2), ("*", 2), (["y"], 1)]
)
def test_a_filters_list_may_ask_for_any_value_or_none(tmp_path, value, count):
    data = tree(tmp_path, *(f"sub-01_task-rest{own}_bold.nii.gz" for own in ("", "_acq-x", "_acq-y")))
    assert len(runs_of(data, queries={"bold": {"acquisition": value}})) == count


@pytest.mark.parametrize("acquisition", ["mprage", "spgr"])
def test_a_filter_that_leaves_no_t1w_says_so(tmp_path, acquisition):
    data = tree(tmp_path / "data", "sub-01_task-rest_bold.nii.gz", "sub-01_acq-mprage_T1w.nii.gz", kind="raw")
    query = write(tmp_path / "filter.json", {"t1w": {"acquisition": acquisition}})
    said = dry_run(data.root, "--bids-filter-file", query).err
    assert ('"t1w" query of --bids-filter-file leaves out sub-01_acq-mprage_T1w' in said) == (acquisition == "spgr")


def test_listing_files_does_not_load_pybids(tmp_path):
    data = tree(tmp_path / "data", "sub-01_task-rest_bold.nii.gz")
    script = (
        "import sys, pathlib; from bids_epiloc.inputs.discovery import Dataset, Filters, find_sessions;"
        "print(len(find_sessions(Dataset.open(pathlib.Path(sys.argv[1])), Filters())[0].runs), 'bids' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, data.root], text=True) == "1 False\n"


def test_an_unreadable_home_is_no_obstacle_and_an_unreadable_session_is_named(tmp_path):
    data = tree(tmp_path / "data", *(f"sub-01_ses-{label}_task-rest_bold.nii.gz" for label in "ab"))
    query = write(tmp_path / "filter.json", {"bold": {"task": "rest"}})
    (tmp_path / "home").mkdir(0)
    (data.root / "sub-01/ses-b").chmod(0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    words = [data.root, tmp_path / "out", "participant", "--dry-run", "--bids-filter-file", query]
    environment = os.environ | {"HOME": str(tmp_path / "home")}
    done = subprocess.run([*as_a_user, BIN / "bids-epiloc", *words], env=environment, capture_output=True, text=True)
    for folder in (tmp_path / "home", data.root / "sub-01/ses-b"):
        folder.chmod(0o700)
    assert "1 run of 1 participant" in done.stdout and "sub-01/ses-b cannot be read" in done.stderr, done.stderr
