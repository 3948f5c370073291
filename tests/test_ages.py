"""Ages, wherever they are kept, and the raw dataset behind derivatives."""

import pytest
from support import add_run, app, dataset, read_tsv, tool, verdict, write

from bids_epiloc.inputs.ages import find_age
from bids_epiloc.inputs.dataset import Dataset
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.events import find_discharges
from bids_epiloc.inputs.reference import find_reference
from bids_epiloc.inputs.selection import Filters

PEOPLE, SESSIONS = "participants.tsv", "sub-01/sub-01_sessions.tsv"
MONTHS = {"age": {"Units": "months"}}


def person(column, cell):
    return {PEOPLE: f"participant_id\t{column}\nsub-01\t{cell}\n"}


def age_from(root, files):
    for name, content in files.items():
        write(root / name, content)
    return find_age([root], "01", "a")


@pytest.mark.parametrize(
    "files",
    [
        {SESSIONS: "session_id\tage\nses-a\t72", "sessions.json": MONTHS},
        {SESSIONS: "session_id\tage\nses-a\t72", "sub-01_sessions.json": MONTHS},
        {SESSIONS: "session_id\tage\nses-a\t72", "sessions.json": MONTHS, "sub-01/sub-01_sessions.json": {"age": {}}},
        {
            SESSIONS: "session_id\tage\nses-a\t6",
            "sessions.json": MONTHS,
            "sub-01/sub-01_sessions.json": {"age": {"Units": "years"}},
        },
        {"sub-01/ses-a/sub-01_ses-a_scans.tsv": "filename\tage\nfunc/x.nii\t72", "scans.json": MONTHS},
        {"sessions.tsv": "participant_id\tsession_id\tage\nsub-01\tses-a\t6\nsub-01\tses-b\t2\nsub-02\tses-a\t1"},
        person("age", 72) | {"participants.json": {"age": {"Description": "Age of the child in months"}}},
        person("age", 2) | {"participants.json": {"age": {"Levels": {"1": "0-5", "2": "6-11 years"}}}},
        person("Age (yrs)", 6),
        person("AgeAtScan", 6),
        person("age\tage_at_scan\tage_at_onset", "19\t6\t2"),
        person("age\tage_months", "n/a\t72"),
        person("age", 6) | {"sub-01/sub-01_scans.tsv": ""},
    ],
)
def test_a_six_year_old_is_six_however_that_is_recorded(tmp_path, files):
    age = age_from(tmp_path, files)
    assert (age.years, age.notes) == (6, ())


@pytest.mark.parametrize(
    ("files", "years", "named"),
    [
        (person("age_scan", 2), None, "'age_scan' of participants.tsv"),
        (person("ScanAge", 2), None, "'scanage'"),
        (person("interview_age", 72), None, "'interview_age'"),
        (person("date_of_birth", "2019-01-01"), None, "'date_of_birth'"),
        (person("age", 1) | {"participants.json": {"age": {"Levels": {"1": "child"}}}}, None, "'age'"),
        (person("age\tage_scan", "30\t2"), 30, "'age_scan'"),
        ({SESSIONS: "session_id\tage_group\nses-a\tchild"}, None, "'age_group' of sub-01_sessions.tsv"),
        ({"participants.csv": "participant_id,age\nsub-01,6"}, None, "participants.csv"),
        ({"phenotype/people.tsv": "participant_id\tage\nsub-01\t6"}, None, "phenotype/people.tsv"),
        ({"sub-01/func/sub-01_task-rest_bold.json": {"PatientAge": "006Y"}}, None, "task-rest_bold.json"),
        ({SESSIONS: "session_id\tage\nses-a\tn/a\nses-b\t6"}, 6, "other sessions"),
        (person("age", "30\nsub-01\t6"), 6, "The lower age was used"),
    ],
)
def test_what_looks_like_an_age_and_is_not_used_is_named(tmp_path, files, years, named):
    age = age_from(tmp_path, files)
    assert age.years == years and len(age.notes) == 1 and named in age.notes[0]


def test_other_columns_are_not_taken_for_ages(tmp_path):
    age = age_from(tmp_path, person("language\tstage\tagent\timage", "en\t2\t3\t4"))
    assert (age.years, age.notes) == (None, ())


@pytest.mark.parametrize(
    ("derived", "raw", "link"),
    [
        ("fmriprep", "the raw", "{top}/the raw"),
        ("fmriprep", "the raw", "../the raw"),
        ("fmriprep", "the raw", "file://{top}/the%20raw"),
        ("raw/derivatives/fmriprep", "raw", "{top}/gone"),
        ("raw/fmriprep", "raw", None),
        ("derivatives/fmriprep", "rawdata", None),
        ("derivatives/fmriprep", "sourcedata/raw", None),
    ],
)
def test_the_raw_dataset_is_found_by_its_link_or_its_place(tmp_path, derived, raw, link):
    add_run(root := tmp_path / derived)
    links = {"DatasetLinks": {"raw": link.format(top=tmp_path)}} if link else {}
    write(root / "dataset_description.json", {"DatasetType": "derivative"} | links)
    write(root / PEOPLE, "participant_id\nsub-01")
    write(dataset(tmp_path / raw, "raw") / PEOPLE, "participant_id\tage\tgroup\nsub-01\t6\tpatient")
    data = Dataset.open(root)
    assert data.roots == [root, tmp_path / raw] and not data.notes
    assert find_age(data.roots, "01", None).years == 6
    assert [entry.group for entry in find_reference(data.roots, None, [])] == ["patient"]


def test_a_link_that_leads_back_to_the_derivatives_is_no_raw_dataset(tmp_path):
    """fMRIPrep's container saw the raw data at /data, where ours sees the derivatives."""
    add_run(tmp_path)
    write(tmp_path / "dataset_description.json", {"DatasetLinks": {"raw": str(tmp_path)}})
    data = Dataset.open(tmp_path)
    assert data.roots == [tmp_path] and "--raw-dir" in data.notes[0]


def test_a_child_in_derivatives_alone_is_warned_of_and_raw_dir_gives_the_age(own_study, tmp_path, no_ica):
    data, out = own_study
    raw = dataset(tmp_path / "raw", "raw")
    write(raw / PEOPLE, (data / PEOPLE).read_text().replace("\t31", "\t6"))
    write(data / PEOPLE, "participant_id\tage_scan\nsub-01\t1\n")
    words = [data, out, "participant", "--participant-label", "01"]
    for _ in ("analysed", "already done"):
        said = app(*words).err
        assert "Warning: sub-01: No age was found" in said and "Warning: sub-01: The column 'age_scan'" in said
    assert verdict(out)["Verdict"] == "localized" and "age_scan" in str(verdict(out)["Notes"])

    assert "No age" not in app(*words, "--raw-dir", raw).err
    assert (verdict(out)["Verdict"], verdict(out)["Runs"][0]["AgeYears"]) == ("unassessable", 6)
    app(data, out, "group", "--raw-dir", raw, "--method", "epiloc")
    assert read_tsv(out / "group/desc-epiloc_outcomes.tsv")["group"].tolist() == ["patient", "control", "control"]
    source = ["--source", data, "--raw-dir", raw, "--participant-label", "02"]
    tool("simulate", tmp_path / "planted", *source, "--patients", 0)
    assert read_tsv(tmp_path / "planted" / PEOPLE)["age"].tolist() == [44]


def test_a_copy_of_the_run_in_a_childs_template_outranks_the_table(own_study, no_ica):
    data, out = own_study
    add_run(data, "not read", "sub-02_task-rest", space="MNIPediatricAsym_cohort-2")
    words = [data, out, "participant", "--participant-label", "02"]
    assert "an age of 44 years" in app(*words).err and verdict(out, "sub-02")["Runs"][0]["AgeYears"] == 4.5
    app(*words, "--space", "MNI152NLin2009cAsym")
    assert verdict(out, "sub-02")["Runs"][0]["AgeYears"] == 44


def test_a_wrong_raw_dir_is_refused(tmp_path):
    add_run(data := dataset(tmp_path / "data"))
    add_run(other := dataset(tmp_path / "other", "raw"), stem="sub-02_task-rest")
    for output, raw, code, message in [
        (tmp_path / "out", tmp_path / "nowhere", 66, "Check --raw-dir"),
        (tmp_path / "out", other, 64, "none of the participants"),
        (other / "out", other, 64, "would write into the input"),
    ]:
        assert message in app(data, output, "participant", "--raw-dir", raw, expect=code).errors[0]


def test_lesion_masks_and_events_come_from_the_raw_dataset(tmp_path):
    add_run(root := dataset(tmp_path / "fmriprep"))
    raw = dataset(tmp_path / "raw", "raw")
    mask = write(raw / "sub-01/anat/sub-01_label-lesion_roi.nii.gz")
    write(raw / "sub-01/func/sub-01_task-rest_events.tsv", "onset\tduration\n12\t0\n")
    for data, found in ((Dataset.open(root), False), (Dataset.open(root, raw), True)):
        (session,) = find_sessions(data, Filters())
        assert (str(mask) in repr(session.anatomy)) == found
        assert (find_discharges(data.roots, "sub-01_task-rest", ()) is not None) == found
