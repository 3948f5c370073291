"""Choosing a T1w, placing masks, and reading fMRIPrep's transforms."""

import tracemalloc

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from heads import BOLD, LPS, T1W, raw_dataset, read, turn, write_itk
from support import (
    LEFT,
    MNI,
    add_run,
    app,
    ball,
    centre_of,
    dataset,
    image_of,
    near,
    needs_data,
    points_of,
    read_tsv,
    sick,
    tool,
    verdict,
    write,
)

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.warp import Volume, grid_points, move
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.dataset import Dataset
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.inputs.transforms import read_matrix, through_transform
from bids_epiloc.preprocess.gaps import find_fluid
from bids_epiloc.preprocess.registration import t1w_target
from bids_epiloc.workflow.anatomy import load_anatomy

RIGHT = (45, 20, 25)


def load(root, session=None):
    (found,) = find_sessions(Dataset.open(root), Filters(sessions=(session,) if session else ()))
    return load_anatomy(found.dataset, found.anatomy[session], found.runs, None)


def mask_at(centre, place=None, radius_mm=9):
    """A ball about a point of the template, in a head that lies at `place`."""
    values = ball(points_of(grid.SHAPE, grid.AFFINE), centre, radius_mm) > 0.5
    return nib.Nifti1Image(values.astype(np.uint8), grid.AFFINE if place is None else place @ grid.AFFINE)


def template_at(place):
    return nib.Nifti1Image(t1_image()[0], place @ t1_image()[1])


def lies_at(mask, centre):
    return near(centre_of(mask, grid.AFFINE), centre, 1.5)


@pytest.fixture(scope="module")
def real():
    """The start of the raw run, and its T1w at 2.2 mm."""
    data, affine = read(T1W)
    t1w = data.reshape(87, 2, 116, 2, 116, 2).mean(axis=(1, 3, 5)), affine @ np.diag([2, 2, 2, 1])
    return nib.Nifti1Image(*read(BOLD, slice(3, 8))), Volume(*t1w)


def slices(volume, first, last):
    return nib.Nifti1Image(volume.data, volume.affine).slicer[..., first:last]


@needs_data
def test_the_best_t1w_is_used_and_each_other_is_named(tmp_path, real):
    bold, t1w = real
    others = {
        "acq-a": (slices(t1w, 62, 84), "% of the brain"),
        "acq-b": (template_at(np.eye(4)), "may show another head"),
        "acq-c": (nib.Nifti1Image(np.zeros((9, 9, 9), np.uint8), np.eye(4)), "holds no head"),
    }
    raw_dataset(tmp_path, bold)
    for acq, (image, _) in others.items():
        write(tmp_path / f"sub-01/anat/sub-01_{acq}_T1w.nii.gz", image)
    below_crown = points_of(t1w.data.shape, t1w.affine) @ [0, 0.3, 0.95] < 52  # the rest is padded with zeros
    write(tmp_path / "sub-01/anat/sub-01_acq-d_T1w.nii.gz", nib.Nifti1Image(t1w.data * below_crown, t1w.affine))
    anatomy = load(tmp_path)
    assert anatomy.t1w.path.name == "sub-01_acq-d_T1w.nii.gz" and str(tmp_path) not in str(anatomy.notes)
    assert 0.8 < anatomy.t1w.coverage < 0.97 and not find_fluid(anatomy.tissues.csf).any()
    unseen = template().brain & ~anatomy.t1w.in_view
    assert np.array_equal(anatomy.tissues.grey[unseen], template().grey[unseen])
    for acq, (_, reason) in others.items():
        assert any(acq in note and reason in note for note in anatomy.notes), anatomy.notes


def test_all_masks_are_used_and_resections_are_kept_apart(tmp_path):
    add_run(dataset(tmp_path), sick())
    anat, back = tmp_path / "sub-01/anat", (-20, -80, 20)
    write(anat / f"sub-01_space-{MNI}_label-L_mask.nii.gz", mask_at(LEFT))
    faint = nib.Nifti1Image(0.3 * mask_at(back).get_fdata(), grid.AFFINE)
    write(anat / f"sub-01_space-{MNI}_desc-tumor_mask.nii.gz", faint)
    write(anat / f"sub-01_space-{MNI}_label-resection_roi.nii.gz", mask_at(RIGHT))
    write(anat / "sub-01_label-resection_roi.nii.gz", mask_at(RIGHT))  # its copy, for which there is no T1w
    write(anat / f"sub-01_space-{MNI}_desc-fcd_mask.nii.gz", mask_at((0, 0, 900)))
    write(anat / f"sub-01_space-{MNI}_roi.nii.gz", mask_at((0, 0, 0), radius_mm=200))
    anatomy = load(tmp_path)
    assert np.array_equal(anatomy.lesion, mask_at(LEFT).get_fdata() + mask_at(back).get_fdata() > 0)
    assert lies_at(anatomy.resection, RIGHT) and not anatomy.faults and anatomy.tissues is None
    assert all(said in " ".join(anatomy.notes) for said in ("marks no voxel", "most of the brain", "no T1w of its own"))
    (anat / f"sub-01_space-{MNI}_label-resection_roi.nii.gz").unlink()
    assert load(tmp_path).resection is None and "cannot be placed" in load(tmp_path).faults[0]


def test_each_sessions_mask_is_carried_to_the_merged_t1w(tmp_path):
    """The head lay 25 mm away in session 2, and elsewhere in session 3, which has a T1w but no transform."""
    raw, data = dataset(tmp_path, "raw"), dataset(tmp_path / "derivatives/fmriprep")
    places = {"1": np.eye(4), "2": turn([8, 0, -5], [0, 15, 20]), "3": turn([-6, 3, 0], [20, -10, 0])}
    write(data / "sub-01/anat/sub-01_desc-preproc_T1w.nii.gz", template_at(np.eye(4)))
    write_itk(data / f"sub-01/anat/sub-01_from-T1w_to-{MNI}_mode-image_xfm.h5", np.eye(4))
    for session, place in places.items():
        add_run(data, image_of(sick().volumes(slice(3))), f"sub-01_ses-{session}_task-rest")
        write(raw / f"sub-01/ses-{session}/anat/sub-01_ses-{session}_run-01_T1w.nii.gz", template_at(place))
        name = f"sub-01/ses-{session}/anat/sub-01_ses-{session}_run-1_from-orig_to-T1w_mode-image_xfm.txt"
        if session != "3":
            write_itk(data / name, place)
    write(raw / "sub-01/ses-2/anat/sub-01_ses-2_label-lesion_roi.nii.gz", mask_at(LEFT, places["2"]))
    write(data / "sub-01/ses-2/anat/sub-01_ses-2_space-T1w_label-resection_roi.nii.gz", mask_at(RIGHT))
    write(raw / "sub-01/ses-3/anat/sub-01_ses-3_label-resection_roi.nii.gz", mask_at(RIGHT, places["3"]))
    first, second, third = (load(data, session) for session in places)
    assert all(lies_at(anatomy.lesion, LEFT) for anatomy in (first, second, third))
    assert first.resection is None and lies_at(second.resection, RIGHT) and lies_at(third.resection, RIGHT)


def test_a_references_mask_is_carried_to_the_merged_t1w(tmp_path):
    data, out, place = dataset(tmp_path / "data"), tmp_path / "out", turn([8, 0, -5], [0, 15, 20])
    add_run(data, sick(), "sub-01_ses-2_task-rest")
    coarse = nib.Nifti1Image(t1w_target(), grid.AFFINE)
    write(data / "sub-01/anat/sub-01_desc-preproc_T1w.nii.gz", coarse)
    write_itk(data / f"sub-01/anat/sub-01_from-T1w_to-{MNI}_mode-image_xfm.h5", np.eye(4))
    write_itk(data / "sub-01/ses-2/anat/sub-01_ses-2_from-orig_to-T1w_mode-image_xfm.txt", place)
    app(data, out, "participant")

    def table_of(name, mask):
        write(tmp_path / name, mask)
        return write(tmp_path / "r.tsv", f"participant_id\tgroup\tmask\tmask_space\nsub-01\tpatient\t{name}\tT1w\n")

    for name, where in (("merged.nii", None), ("cut.nii", place), ("sub-01_ses-2_mask.nii", place)):
        app(data, out, "group", "--reference", table := table_of(name, mask_at(LEFT, where, 12)))
        assert read_tsv(out / "group/desc-epiloc_outcomes.tsv").loc[0, "outcome"] == "TP"
    tool("label", out, "--masks", table, "-o", tmp_path / "labels.tsv")
    chosen = read_tsv(tmp_path / "labels.tsv").query("label == 'soz'")["component"]
    assert verdict(out, "sub-01_ses-2")["Runs"][0]["Selected"][0] in set(chosen)
    elsewhere = table_of("sub-01_ses-post_mask.nii", mask_at(LEFT, place))
    assert "nothing leads from there" in app(data, out, "group", "--reference", elsewhere, expect=65).err


def test_a_transform_that_does_not_fit_its_t1w_is_replaced(tmp_path):
    add_run(dataset(tmp_path), image_of(sick().volumes(slice(3))))
    write(tmp_path / "sub-01/anat/sub-01_desc-preproc_T1w.nii.gz", template_at(turn([0, 0, 0], [0, 14, 0])))
    write_itk(tmp_path / f"sub-01/anat/sub-01_from-T1w_to-{MNI}_mode-image_xfm.h5", np.eye(4))
    anatomy = load(tmp_path)
    assert near(anatomy.warp(np.array([LEFT]))[0], np.add(LEFT, [0, 14, 0]), 1) and "afresh" in anatomy.notes[0]


def test_a_full_size_field_is_read_as_itk_reads_it_in_little_memory(tmp_path):
    shifts = np.empty((193, 229, 193, 3))
    for axis, along in enumerate(np.ogrid[:193, :229, :193]):
        shifts[..., axis] = 3 * np.sin(along / 9 + axis)
    field = sitk.GetImageFromArray(shifts, isVector=True)
    field.SetOrigin([96, 132, -60])  # the grid's lowest voxels lie beyond it
    field.SetDirection([-1, 0, 0, 0, -1, 0, 0, 0, 1])
    affine = sitk.AffineTransform(turn([9, -4, 6])[:3, :3].ravel() * 0.9, [5, -8, 12], [3, 20, -9])
    transform = sitk.CompositeTransform([affine, sitk.DisplacementFieldTransform(field)])
    sitk.WriteTransform(transform, tmp_path / "xfm.h5")
    tracemalloc.start()
    found = through_transform(tmp_path / "xfm.h5", grid_points())
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    wanted = [transform.TransformPoint(xyz) for xyz in grid_points()[::97] * LPS] * LPS
    assert np.abs(found[::97] - wanted).max() < 1e-6 and peak_mb < 100


def test_a_text_transform_takes_points_the_way_its_name_reads(tmp_path):
    place = turn([8, 0, -5], [0, 15, 20])
    path = write_itk(tmp_path / "xfm.txt", place)
    path.write_text(path.read_text().replace("AffineTransform_double", "MatrixOffsetTransformBase_double"))
    assert near(move(read_matrix(path), move(place, np.array(LEFT))), LEFT, 0.001)
    for read_it in (read_matrix, lambda path: through_transform(path, grid_points())):
        with pytest.raises(DataError, match="not a readable ITK transform"):
            read_it(write(tmp_path / "bad.txt", "1 0 0"))
