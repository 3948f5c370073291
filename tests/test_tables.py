"""Tables as people really save them."""

import numpy as np
import pandas as pd
import pytest
from support import write

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.ages import find_age
from bids_epiloc.inputs.confounds import read_confounds
from bids_epiloc.inputs.fix_labels import read_fix_labels
from bids_epiloc.inputs.labels import read_labels
from bids_epiloc.inputs.reference import read_reference
from bids_epiloc.inputs.sidecars import metadata
from bids_epiloc.inputs.tables import read_table, write_table


@pytest.mark.parametrize(
    "text",
    [
        "participant_id\tgroup\tside\tage\nsub-007\tpatient\tleft\t18.5\nsub-b\tcontrol\tn/a\tn/a\n",
        "\ufeffParticipant ID;Group;Side;Age;\r\n007;Patient ;L;18,5;\r\n;;;;\r\n\r\nSUB-b;Healthy;;;\r\n",
        'Our cohort, 2026\n\nparticipant_id,group,side,age\n"sub-007", PATIENT,Left-TLE,18.5-38\nsub-b,HC\n',
        "participant_id\tgroup\tside\tage\nsub-007\tpatient.\tL.\t1.85E+01\nsub-b\tcontrol\n",
    ],
)
def test_a_spreadsheets_reference_reads_like_a_clean_one(tmp_path, text):
    entries = read_reference(write(tmp_path / "participants.tsv", text), {}, True)
    assert [(e.participant, e.group, e.side, e.traits.age) for e in entries] == [
        ("007", "patient", "left", 18.5),
        ("b", "control", "", None),
    ]
    assert find_age([tmp_path], "007", None).years == 18.5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("sub-a\tpatient\tleft\nsub-a\tcontrol\t", "line 3 repeats sub-a"),
        ("sub-a\tpatient\tport", "line 2, side: 'port' is not a known value"),
        ("sub-a\tpatient\tleft or right", "'left or right' is not a known value"),
        ("sub-a\t1\tleft", "line 2, group: '1'"),
        ("sub-a\tpatient\tleft\textra", "line 2, has more cells"),
    ],
)
def test_a_doubtful_reference_is_refused_with_its_row(tmp_path, rows, message):
    with pytest.raises(DataError, match=message):
        read_reference(write(tmp_path / "r.tsv", f"participant_id\tgroup\tside\n{rows}"), {}, True)


def test_age_follows_its_units_and_its_session_and_nobody_elses_row(tmp_path):
    write(tmp_path / "participants.tsv", "participant_id\tage\nsub-01\t30\nsub-02\tunknown to us\n")
    write(tmp_path / "participants.json", {"age": {"Units": "Months"}})
    write(tmp_path / "sub-01/sub-01_sessions.tsv", "session_id\tage\nses-later\t19\n")
    assert [find_age([tmp_path], "01", session).years for session in ("first", "later")] == [2.5, 19]
    with pytest.raises(DataError, match="line 3: 'unknown to us' is not an age"):
        find_age([tmp_path], "02", None)


def test_confounds_work_with_what_there_is(tmp_path):
    head = "trans_x\ttrans_y\ttrans_z\trot_x\trot_y\trot_z\tnon_steady_state_outlier00\n"
    full = read_confounds(write(tmp_path / "a.tsv", head + "0\t0\t0\t0\t0\t0\t1\n1\t0\t0\t0.01\t0\t0\t0\n"), 2)
    assert (full.fd_mm.tolist(), full.non_steady, full.notes) == ([0, 1.5], 1, [])
    bare = read_confounds(write(tmp_path / "b.tsv", "framewise_displacement\nn/a\n0.2\nn/a\n"), 3)
    assert bare.fd_mm.tolist() == [0, 0.2, np.inf] and bare.motion is None and bare.notes
    with pytest.raises(DataError, match="has 3 rows, but its run has 4 volumes"):
        read_confounds(tmp_path / "b.tsv", 4)


def test_labels_take_other_spellings_and_refuse_a_contradiction(tmp_path):
    text = "Run,Component,Label,Decomposition\nr,7,Epileptic,x\nr,EPILOC_2,artifact,x\n"
    labels = read_labels([write(tmp_path / "l.csv", text)])
    assert labels[["component", "label"]].to_numpy().tolist() == [["ica_007", "soz"], ["epiloc_002", "noise"]]
    with pytest.raises(DataError, match="line 4: ica_007 of r already has another label"):
        read_labels([write(tmp_path / "l.csv", text + "r,ica_007,noise,x\n")])


def test_fix_label_files(tmp_path):
    full = (
        "x.ica\r\n1, Signal, False\r\n2, Movement, True\r\n3, Signal, Epileptic, False\r\n4, Unknown, False\r\n[2]\r\n"
    )
    assert read_fix_labels(write(tmp_path / "a", full), 4) == ["rsn", "noise", "soz", "unknown"]
    assert read_fix_labels(write(tmp_path / "b", "[1, 3]\n"), 3) == ["noise", "rsn", "noise"]
    with pytest.raises(DataError, match="another decomposition"):
        read_fix_labels(tmp_path / "a", 3)


def test_components_that_a_fix_file_omits_are_unknown(tmp_path):
    path = write(tmp_path / "a", "x.ica\n2, Movement, True, 0.1\n4, Signal, False, 0.9\n[2, 5]\n")
    assert read_fix_labels(path, 6) == ["unknown", "noise", "unknown", "rsn", "noise", "unknown"]
    with pytest.raises(DataError, match="two rows for one component"):
        read_fix_labels(write(path, "x.ica\n2, Signal, False\n2, Movement, True\n[2]\n"), 6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["é", "µs", "€", "Hôpital Pitié-Salpêtrière"])
def test_tables_and_sidecars_read_alike_in_any_usual_encoding(tmp_path, encoding, word):
    table = f"participant_id\tage\tsite\r\nsub-01\t6\N{EN DASH}8\t{word}\r\n"
    (tmp_path / "participants.tsv").write_bytes(table.encode(encoding))
    (tmp_path / "bold.json").write_bytes(f'{{"RepetitionTime": 2, "Site": "{word}"}}'.encode(encoding))
    assert find_age([tmp_path], "01", None).years == 6
    assert read_table(tmp_path / "participants.tsv", ["site"])["site"].tolist() == [word]
    assert metadata(tmp_path, tmp_path / "sub-01_task-rest_bold.nii") == {"RepetitionTime": 2, "Site": word}


def test_a_column_may_stand_twice_only_if_both_agree(tmp_path):
    text = "participant_id\tside\tgroup\tSide\nsub-a\tleft\tpatient\tleft\nsub-b\tn/a\tcontrol\n"
    assert [entry.side for entry in read_reference(write(tmp_path / "r.tsv", text), {}, True)] == ["left", ""]
    with pytest.raises(DataError, match="'side' twice, and they differ in line 4"):
        read_reference(write(tmp_path / "r.tsv", text + "sub-c\tleft\tpatient\tright\n"), {}, True)


@pytest.mark.parametrize("foot", ["Total", "TOTAL:\t2\t610", "Grand total (n=2)\t\t61", "\tMean\t30.5\nSD\t\t0.7"])
def test_a_spreadsheets_totals_are_nobody(tmp_path, foot):
    text = f"participant_id\tgroup\tage\nsub-total\tpatient\t30\nSD\tcontrol\t31\n{foot}\n"
    entries = read_reference(write(tmp_path / "r.tsv", text), {}, True)
    assert [entry.participant for entry in entries] == ["total", "SD"]


def test_a_formula_stays_text(tmp_path):
    write_table(tmp_path / "t.tsv", pd.DataFrame({"a": ["=1+1", "-cmd", "@x"], "b": [-1.5, 2, np.nan]}))
    assert (tmp_path / "t.tsv").read_text() == "a\tb\n'=1+1\t-1.5\n'-cmd\t2.0\n'@x\tn/a\n"
