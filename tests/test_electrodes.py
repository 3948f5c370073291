"""Electrodes: reading them, placing them, and their table."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from heads import SITES, T1W, add_electrodes, depth_electrode, read, sampled, turn
from support import LEFT, app, contents, near, needs_data, read_json, read_tsv, verdict, write

from bids_epiloc.anatomy.warp import Warp, move
from bids_epiloc.derivatives.t1w import StoredT1w, read_t1w
from bids_epiloc.derivatives.transforms import RegistrationRecord
from bids_epiloc.inputs.electrodes import find_electrodes
from bids_epiloc.workflow.implants import place_implants

TABLE = "sub-01/func/sub-01_desc-epiloc_contacts.tsv"
CONTACTS = {"A1": [-50, -20, -10], "A2": [-40, -20, -10]}
TO_T1W = turn([0, 0, 90], [5, 30, -20])  # the template's (x, y, z) is at (5 - y, 30 + x, z - 20)


def placed(root, to_t1w=TO_T1W):
    record = RegistrationRecord(0.5, 0.25, "computed", "sub-01_T1w.nii.gz")
    t1w = None if to_t1w is None else StoredT1w(root / "unread.nii.gz", Warp.of_affine(to_t1w), record)
    return place_implants(find_electrodes([root], "01"), t1w)


@pytest.mark.parametrize(
    ("system", "units", "stem", "first"),
    [
        ("MNI152NLin2009cAsym", "mm", "sub-01", [-50, -20, -10]),
        (" mni152lin", "M", "sub-01_ses-implant_space-MNI152Lin", [-0.05, -0.02, -0.01]),
        ("fsaverage", "mm", "sub-01_space-fsaverage", [-50.03, -20.83, -12.06]),
        ("ScanRAS", "cm", "sub-01", [2.5, -2, -3]),
        ("Other", "mm", "sub-01_space-T1w", [25, -20, -30]),
    ],
)
def test_each_space_and_unit_gives_the_worked_position(tmp_path, system, units, stem, first):
    add_electrodes(tmp_path, {"A1": first, "A2": ["n/a"] * 3}, system, units, stem)
    (implant,), notes = placed(tmp_path)
    assert near(implant.mni[0], [-50, -20, -10], 0.05) and near(implant.t1w[0], [25, -20, -30], 0.05)
    assert np.isnan(implant.mni[1]).all() and notes == [f"{stem}_electrodes.tsv gives no position for A2."]


@pytest.mark.parametrize(
    ("contacts", "options", "said"),
    [
        (CONTACTS, {"system": "Other"}, "'Other', so the contacts' space is unknown"),
        (CONTACTS, {"system": "Pixels"}, "space is unknown"),
        (CONTACTS, {"system": "Talairach"}, "space is unknown"),
        (CONTACTS, {"system": None}, "no iEEGCoordinateSystem"),
        (CONTACTS, {"system": "ACPC"}, "the T1w is not aligned to the commissures"),
        (CONTACTS, {"stem": "sub-01_space-MNI152Lin"}, "Make the two agree"),
        (CONTACTS, {"units": "n/a"}, "no iEEGCoordinateUnits"),
        (CONTACTS, {"system": "MNI152Lin", "units": "cm"}, "2 of 2 contacts over 12 mm from the brain"),
        (CONTACTS, {"IntendedFor": "sub-01/anat/sub-01_CT.nii.gz"}, "sub-01_CT.nii.gz does not exist"),
        ({"A1": [-5, -2, -1], "A2": [-4.5, -2, -1]}, {}, "its unit is hardly 'mm'"),
        ({"A1": [-50, -20, "n/a"]}, {}, "no contact with all of x, y and z"),
        ({"A1": [-50, "left", 3]}, {}, "line 2, column y: 'left' is not a number"),
        ({"A1": [25, -20, -30], "A1 ": [20, -20, -30]}, {}, "line 3, repeats the name 'A1'"),
        ({}, {}, "no contact"),
    ],
)
def test_what_is_unknown_or_implausible_is_refused(tmp_path, contacts, options, said):
    add_electrodes(tmp_path, contacts, **options)
    implants, (note,) = placed(tmp_path)
    assert not implants and said in note


def test_acpc_needs_an_aligned_t1w_or_one_that_is_named(tmp_path):
    add_electrodes(tmp_path, CONTACTS, "ACPC")
    (implant,), notes = placed(tmp_path, turn([0, 0, 0], [0, -2.5, 4.5]))
    assert not notes and near(implant.mni[0], [-50, -17.5, -14.5], 0.05)
    write(tmp_path / "sub-01/anat/sub-01_T1w.nii.gz")
    add_electrodes(
        tmp_path, {"A1": [25, -20, -30]}, "ACPC", IntendedFor=["a.jpg", "bids::sub-01/anat/sub-01_T1w.nii.gz"]
    )
    (implant,), (note,) = placed(tmp_path)
    assert near(implant.mni[0], [-50, -20, -10], 0.05) and "check them" in note


def test_of_two_spaces_the_usable_one_serves_and_no_t1w_is_guessed(tmp_path):
    add_electrodes(tmp_path, {"A1": [26, -20, -30]}, stem="sub-01_space-ScanRAS")
    table = add_electrodes(tmp_path, {"A1": [-50, -20, -10]}, "MNI152Lin", stem="sub-01_space-MNI152Lin")
    assert [own.table.name for own in placed(tmp_path)[0]] == ["sub-01_space-ScanRAS_electrodes.tsv"]
    assert [(own.table, own.t1w) for own in placed(tmp_path, None)[0]] == [(table, None)]
    for session in ("pre", "post"):
        write(tmp_path / f"sub-01/ses-{session}/anat/sub-01_ses-{session}_T1w.nii.gz")
    table.with_name("sub-01_space-MNI152Lin_coordsystem.json").unlink()
    implants, notes = placed(tmp_path)
    assert not implants and "so its space is unknown" in notes[0] and "which of 2 T1ws" in notes[1]


@needs_data
def test_contacts_on_another_scan_are_registered_and_those_on_a_mirrored_one_refused(raw_focus, tmp_path):
    t1w, scan = read_t1w(raw_focus("left") / "out", "sub-01"), nib.load(T1W).slicer[::2, ::2, ::2]
    name, motion = "sub-01/anat/sub-01_acq-acpc_T1w.nii.gz", turn([-14, 3, 4], [4, -22, 11])
    add_electrodes(tmp_path, {"A1": move(motion, SITES["left"])}, IntendedFor=name)
    write(tmp_path / name, nib.Nifti1Image(scan.dataobj, motion @ scan.affine))
    (implant,), (note,) = place_implants(find_electrodes([tmp_path], "01"), t1w)
    assert near(implant.t1w[0], SITES["left"], 0.7) and "was registered to sub-01_T1w.nii.gz" in note
    write(tmp_path / name, nib.Nifti1Image(scan.dataobj, np.diag([-1, 1, 1, 1]) @ scan.affine))
    implants, (note,) = place_implants(find_electrodes([tmp_path], "01"), t1w)
    assert not implants and "does not match" in note


@needs_data
@pytest.mark.parametrize("side", SITES)
def test_the_table_and_the_markups_hold_the_worked_values(raw_focus, side):
    out, xyz = raw_focus(side) / "out", np.array(list(depth_electrode(side).values()), float)
    table, focus = read_tsv(out / TABLE), verdict(out)["Focus"]
    mask, affine = read(out / "sub-01/func" / focus["MaskT1w"])
    to_mask = np.linalg.norm(move(affine, np.argwhere(mask)) - xyz[:, None], axis=-1).min(axis=1)
    assert (
        np.array_equal(table[["x_t1w", "y_t1w", "z_t1w"]], xyz)
        and (np.sign(table["x_mni"]) == np.sign(xyz[0, 0])).all()
    )
    assert np.allclose(table["candidate1_distance_mm"], np.where(to_mask < 1, 0, to_mask), atol=0.06)
    assert table["candidate1_distance_mm"][0] == 0 and 22 < table["candidate1_distance_mm"][4] < 32
    assert np.allclose(table["candidate1_peak_distance_mm"], np.linalg.norm(xyz - focus["PeakT1w"], axis=1), atol=0.06)
    z = sampled(*read(next(out.rglob("*_statmap.nii.gz"))), xyz, 1)
    assert np.allclose(table["candidate1_z"][:4], z[:4], rtol=0.05, atol=0.3) and z[0] > 5 > z[3]
    points = read_json(next(out.rglob("*_contacts.mrk.json")))["markups"][0]["controlPoints"]
    assert [(own["label"], own["position"]) for own in points[:1]] == [("A1", [-xyz[0, 0], -5, xyz[0, 2]])]


def test_the_raw_datasets_electrodes_refresh_their_table_alone_and_cost_no_verdict(own_study, no_ica, tmp_path):
    (data, out), raw = own_study, tmp_path / "raw"
    write(raw / "dataset_description.json", {"Name": "Raw", "BIDSVersion": "1.10.0"})
    table = out / "sub-02/func/sub-02_desc-epiloc_contacts.tsv"

    def run():
        return app(data, out, "participant", "--participant-label", "02", "--raw-dir", raw).err

    add_electrodes(raw, {"=A1": LEFT, "A2": [-78, -18, -12]}, "MNI152Lin", stem="sub-02")
    before = contents(out, "sub-02/func/*_verdict.json")
    run()
    rows, peak = read_tsv(table), verdict(out, "sub-02")["Candidates"][0]["PeakMNI"]
    assert rows["name"][0] == "'=A1" and rows["x_t1w"].isna().all() and rows["candidate1_z"].isna().tolist() == [0, 1]
    assert rows["candidate1_peak_distance_mm"][0] == pytest.approx(np.linalg.norm(np.subtract(peak, LEFT)), abs=0.06)
    assert table.with_name("sub-02_desc-hunyadi_contacts.json").exists()

    add_electrodes(raw, CONTACTS, "Other", stem="sub-02")
    assert "space is unknown" in run() and not table.exists()
    assert "space is unknown" in (out / "sub-02.html").read_text()
    written = (out / "sub-02.html").stat().st_mtime_ns
    assert "space is unknown" in run() and (out / "sub-02.html").stat().st_mtime_ns == written
    assert str(tmp_path) not in table.with_suffix(".json").read_text()
    shutil.rmtree(raw / "sub-02/ieeg")
    run()
    assert not list(out.rglob("*contacts*")) and contents(out, "sub-02/func/*_verdict.json") == before
