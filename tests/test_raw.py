"""Raw scans and native-space derivatives, end to end."""

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from heads import (
    BOLD,
    LPS,
    RAPIDTIDE,
    RAW,
    SITES,
    STEADY,
    T1W,
    bold_to_t1w,
    needs_rapidtide,
    planted_run,
    raw_dataset,
    read,
    sampled,
    turn,
    write_itk,
)
from support import (
    LEFT,
    MNI,
    add_run,
    app,
    assert_valid_bids,
    ball,
    centre_of,
    dataset,
    discharges,
    image_of,
    near,
    needs_data,
    points_of,
    read_json,
    read_tsv,
    sick,
    tool,
    verdict,
    write,
)

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.warp import move

SITE = SITES["left"]


def distance_from_site(data, affine):
    return np.linalg.norm(points_of(data.shape, affine) - SITE, axis=-1)


def own_mask(out):
    return nib.load(out / "sub-01/func" / verdict(out)["Focus"]["MaskT1w"])


@needs_data
def test_the_real_raw_dataset_gives_valid_derivatives_and_no_face(tmp_path):
    said = app(RAW, tmp_path, "participant", "--task-id", "oneback").err
    assert_valid_bids(tmp_path)
    found = verdict(tmp_path, "sub-forrest")
    assert found["Verdict"] == "none" and found["Runs"][0]["Preprocessing"]["Route"] == "through the T1w"
    assert "the sidecar's 2 s was used" in said and "no SliceTiming" in said and "A gap" not in said
    assert (
        "on the left: Inferior Temporal Gyrus" in (tmp_path / "sub-forrest.html").read_text().partition("</section>")[0]
    )
    brain = nib.load(tmp_path / "sub-forrest/anat/sub-forrest_desc-brain_T1w.nii.gz").get_fdata()
    assert 1000 < np.count_nonzero(brain) * 1.1**3 / 1000 < 2000  # in cm3; a head has twice that


@needs_data
@pytest.mark.parametrize("side", SITES)
def test_a_focus_in_the_raw_run_comes_out_in_t1w_space(raw_focus, side):
    out, site, t1w = raw_focus(side) / "out", SITES[side], nib.load(next(raw_focus(side).glob("raw/*/anat/*.nii.gz")))
    focus, mask = verdict(out)["Focus"], own_mask(out)
    assert (focus["Side"], focus["Lobe"]) == (side, "temporal") and near(focus["PeakT1w"], site, 6)
    assert mask.shape == t1w.shape and near(centre_of(mask.get_fdata(), mask.affine), site, 6)
    assert_valid_bids(out)


@needs_data
def test_echoes_without_a_t1w_are_one_run_registered_directly(tmp_path):
    image, data, out = planted_run(), dataset(tmp_path / "raw", "raw"), tmp_path / "out"
    for number, time in enumerate((0.02, 0.04), 1):
        echo = nib.Nifti1Image((image.get_fdata() / number).astype(np.float32), image.affine)
        add_run(data, echo, f"sub-01_task-rest_echo-{number}", None, {"RepetitionTime": 2, "EchoTime": time})
    assert "There is no T1w" in app(data, out, "participant").err
    (run,), focus = verdict(out)["Runs"], verdict(out)["Focus"]
    assert run["Preprocessing"]["Echoes"] == 2 and near(focus["PeakMNI"], LEFT) and "MaskT1w" not in focus
    to_run = sitk.DisplacementFieldTransform(
        sitk.ReadImage(next(out.rglob("*boldref_to-MNI*")), sitk.sitkVectorFloat64)
    )
    assert near(move(bold_to_t1w(), to_run.TransformPoint(focus["PeakMNI"] * LPS * 1.0) * LPS), SITE, 6)
    assert_valid_bids(out)


@needs_data
@pytest.mark.parametrize("known_from", ["its mask", "the T1w", "the run"])
def test_a_cavity_is_no_focus(tmp_path, known_from):
    """Its fluid pulses. Where the anatomy must give it away, the pulse is as slow as a focus's activity."""
    (bold, bold_affine), (t1w, t1w_affine), rng = read(BOLD, STEADY), read(T1W), np.random.default_rng(0)
    in_bold, in_t1w = (
        distance_from_site(bold, bold_to_t1w() @ bold_affine) < 20,
        distance_from_site(t1w, t1w_affine) < 20,
    )
    pulse = rng.standard_normal(100) if known_from == "the run" else 2 * discharges(100, 2)
    fluid = 1.3 + 0.01 * pulse + 0.015 * rng.standard_normal((in_bold.sum(), 100))
    bold[in_bold], t1w[in_t1w] = np.median(bold[in_bold]) * fluid, 0.2 * np.median(t1w[in_t1w])
    anatomy = None if known_from == "the run" else nib.Nifti1Image(t1w, t1w_affine)
    data = raw_dataset(tmp_path / "raw", nib.Nifti1Image(bold, bold_affine), anatomy)
    if known_from == "its mask":
        write(data / "sub-01/anat/sub-01_label-lesion_roi.nii.gz", nib.Nifti1Image(in_t1w.astype("u1"), t1w_affine))
    said = app(data, tmp_path / "out", "participant").err
    assert verdict(tmp_path / "out")["Verdict"] == "none"
    assert known_from == "the run" or ("has no lesion mask" in said) == (known_from == "the T1w")


@needs_data
def test_a_bad_registration_gives_no_place(tmp_path):
    image = planted_run()
    data = raw_dataset(tmp_path / "raw", nib.Nifti1Image(image.dataobj, turn([0, 0, 180]) @ image.affine))
    app(data, tmp_path / "out", "participant")
    found = verdict(tmp_path / "out")
    assert (found["Verdict"], found["Candidates"]) == ("unassessable", []) and "registration fits at" in found["Reason"]


@needs_rapidtide
def test_happytest_is_refused_until_its_header_is_mended(tmp_path):
    image, sidecar = nib.load(RAPIDTIDE / "sub-HAPPYTEST.nii.gz"), read_json(RAPIDTIDE / "sub-HAPPYTEST.json")
    data, out = raw_dataset(tmp_path / "raw", "", sidecar=sidecar), tmp_path / "out"
    bold = next(data.rglob("*_bold.nii.gz"))
    bold.write_bytes((RAPIDTIDE / "sub-HAPPYTEST.nii.gz").read_bytes())
    assert "left cannot be told from right" in app(data, out, "participant", expect=65).err
    write(bold, nib.Nifti1Image(np.asarray(image.dataobj), image.affine))
    app(data, out, "participant", "--min-minutes", 1, "--method", "epiloc", "epik")
    (run,) = verdict(out, method="epik")["Runs"]
    assert run["Used"] and run["Preprocessing"]["SliceTimed"] and verdict(out)["Focus"] is None
    written = read_json(next(out.glob("sub-01/func/*preproc_bold.json")))
    assert written["StartTime"] == pytest.approx(max(sidecar["SliceTiming"]) / 2)
    assert_valid_bids(out)


@needs_rapidtide
def test_rapidtidetest_gives_valid_derivatives(tmp_path):
    data = raw_dataset(
        tmp_path / "raw", nib.load(RAPIDTIDE / "sub-RAPIDTIDETEST.nii.gz"), None, {"RepetitionTime": 1.5}
    )
    app(data, tmp_path / "out", "participant")
    assert verdict(tmp_path / "out")["Verdict"] == "none"
    assert_valid_bids(tmp_path / "out")


def test_a_derivative_in_t1w_space_alone_and_a_resection_mask_there(tmp_path):
    data, out, place = (
        dataset(tmp_path / "data"),
        tmp_path / "out",
        turn([12, 0, 5], [8, 20, -30]) @ np.diag([0.9] * 3 + [1]),
    )
    add_run(data, nib.Nifti1Image(image_of(sick()).dataobj, place @ grid.AFFINE), space="T1w")
    t1w, site = nib.Nifti1Image(t1_image()[0], place @ t1_image()[1]), move(place, np.array(LEFT))
    write(data / "sub-01/anat/sub-01_desc-preproc_T1w.nii.gz", t1w)
    app(data, out, "participant")
    assert near(verdict(out)["Focus"]["PeakMNI"], LEFT, 6) and near(verdict(out)["Focus"]["PeakT1w"], site, 6)
    resected = (ball(points_of(t1w.shape, t1w.affine), site, 12) > 0.5).astype(np.uint8)
    write(tmp_path / "cut.nii.gz", nib.Nifti1Image(resected, t1w.affine))
    table = write(tmp_path / "r.tsv", "participant_id\tgroup\tmask\tmask_space\nsub-01\tpatient\tcut.nii.gz\tT1w\n")
    app(data, out, "group", "--reference", table)
    assert read_tsv(out / "group/desc-epiloc_outcomes.tsv").loc[0, ["outcome", "judged_by"]].tolist() == ["TP", "mask"]
    tool("label", out, "--masks", table, "-o", tmp_path / "labels.tsv")
    chosen = read_tsv(tmp_path / "labels.tsv").query("label == 'soz'")["component"]
    assert set(verdict(out)["Runs"][0]["Selected"]) <= set(chosen) and len(chosen) <= 2


def test_fmripreps_transform_takes_the_focus_to_the_t1w(tmp_path):
    """ITK itself says where the transform leads. Like ANTs', it is an affine after a displacement field."""
    rigid = turn([14, -5, 9], [20, 15, -25])
    shifts = 3 * np.sin(np.moveaxis(np.indices((30, 30, 30)), 0, -1) / 5 + [1, 2, 3])
    field = sitk.GetImageFromArray(shifts, isVector=True)
    field.SetOrigin([-116, -100, -100])
    field.SetSpacing([8, 8, 8])
    affine = sitk.AffineTransform((rigid[:3, :3] * np.outer(LPS, LPS)).ravel(), rigid[:3, 3] * LPS)
    transform = sitk.CompositeTransform([affine, sitk.DisplacementFieldTransform(field)])
    data, out = dataset(tmp_path / "data"), tmp_path / "out"
    add_run(data, sick())
    t1w_affine = rigid @ t1_image()[1]
    xyz = guess = points_of(t1_image()[0].shape, t1_image()[1])
    lattice = nib.affines.from_matvec(np.diag(8 * LPS), np.array([-116, -100, -100]) * LPS)
    for _ in range(4):
        guess = xyz - np.stack([sampled(shift, lattice, guess, 1) for shift in shifts.T], axis=-1) * LPS
    write(
        data / "sub-01/anat/sub-01_desc-preproc_T1w.nii.gz", nib.Nifti1Image(sampled(*t1_image(), guess, 1), t1w_affine)
    )
    sitk.WriteTransform(transform, data / f"sub-01/anat/sub-01_from-T1w_to-{MNI}_mode-image_xfm.h5")
    app(data, out, "participant")
    focus, mask = verdict(out)["Focus"], own_mask(out)
    assert read_json(next(out.rglob("*_xfm.json")))["Origin"] == "given"
    assert near(focus["PeakT1w"], transform.TransformPoint(focus["PeakMNI"] * LPS * 1.0) * LPS, 0.5)
    assert near(centre_of(mask.get_fdata(), mask.affine), transform.TransformPoint(LEFT * LPS * 1.0) * LPS, 4)


def preprocessed(out):
    """The run's image in the template, and its sidecar."""
    path = next(out.rglob("*_desc-preproc_bold.nii.gz"))
    return nib.load(path).get_fdata(), read_json(path.with_name(path.name.replace(".nii.gz", ".json")))


@needs_data
def test_a_mirrored_t1w_is_not_used_and_spoilt_volumes_leave_the_mask_and_the_bias_alone(tmp_path):
    (bold, affine), t1w, out = read(BOLD, slice(3, 15)), nib.load(T1W).slicer[::2, ::2, ::2], tmp_path / "out"
    bold[..., 0], bold[..., 11] = 0, np.random.default_rng(0).uniform(0, 9 * bold.max(), bold.shape[:3])
    mirrored = nib.Nifti1Image(np.asarray(t1w.dataobj), np.diag([-1, 1, 1, 1]) @ t1w.affine)
    said = app(raw_dataset(tmp_path / "raw", nib.Nifti1Image(bold, affine), mirrored), out, "participant").err
    data, sidecar = preprocessed(out)
    assert "sub-01_T1w.nii.gz was not used: it is a mirror image" in said and not list(out.rglob("*T1w*"))
    assert "Left and right may be swapped" in (out / "sub-01.html").read_text().partition("<figure")[0]
    assert verdict(out)["Lateralisation"]["Side"] is None
    assert sidecar["Preprocessing"]["Route"] == "directly to the template" and not sidecar["Faults"]
    mask = data[..., 5] != 0
    assert 0.8 < mask.sum() / template().brain.sum() < 0.97 and not data[..., 0].any()
    front, back = (np.median(data[:, half, :, 5][mask[:, half]]) for half in (slice(40, None), slice(20)))
    assert front == pytest.approx(back, rel=0.1)


def test_a_run_in_another_template_is_registered_as_one_and_not_through_the_t1w(tmp_path):
    """The template is 12% larger than the head, so no rigid step could undo it."""
    data, out, larger = dataset(tmp_path / "data"), tmp_path / "out", np.diag([1.12, 1.12, 1.12, 1])
    scan = sick().volumes(slice(8))
    add_run(data, nib.Nifti1Image(image_of(scan).dataobj, larger @ grid.AFFINE), space="MNI305")
    write(data / "sub-01/anat/sub-01_desc-preproc_T1w.nii.gz", nib.Nifti1Image(*t1_image()))
    write_itk(data / f"sub-01/anat/sub-01_from-T1w_to-{MNI}_mode-image_xfm.h5", np.eye(4))
    assert "MNI305 is not an MNI152 space" in app(data, out, "participant").err
    deep = template().depth_mm[scan.mask] > 9
    assert np.corrcoef(preprocessed(out)[0][..., 0][scan.mask][deep], scan.data[0, deep])[0, 1] > 0.85
