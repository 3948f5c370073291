"""Children's spaces, with a small TemplateFlow folder whose one child is a shrunken adult."""

import socket

import nibabel as nib
import numpy as np
import pytest
from heads import raw_dataset, turn
from support import (
    LEFT,
    add_run,
    app,
    assert_valid_bids,
    centre_of,
    dataset,
    image_of,
    near,
    sick,
    tool,
    verdict,
    write,
)

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.warp import grid_points, move
from bids_epiloc.inputs.ages import Age
from bids_epiloc.inputs.templates import age_in_template, with_cohort
from bids_epiloc.workflow.t1w import child_template

SHRINK = nib.affines.from_matvec(np.diag([0.72, 0.75, 0.7]), [0, 4, -3])


@pytest.fixture
def templateflow(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "templateflow"))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the network was used"))
    data, affine = t1_image()
    for ending, values in {"T1w": data, "desc-brain_mask": (data > 0).astype(np.uint8)}.items():
        name = f"tpl-MNIInfant/cohort-{{0}}/tpl-MNIInfant_cohort-{{0}}_res-1_{ending}.nii.gz"
        write(tmp_path / "templateflow" / name.format(3), nib.Nifti1Image(values, SHRINK @ affine))
        write((tmp_path / "templateflow" / name.format(4)).with_suffix("")).rename(
            tmp_path / "templateflow" / name.format(4)
        )


def run_in(place):
    return nib.Nifti1Image(image_of(sick()).dataobj, place @ grid.AFFINE)


@pytest.mark.parametrize(("template", "age", "cohort"), [("MNIInfant", 0.5, 3), ("MNIPediatricAsym", 16, 6)])
def test_the_cohort_follows_the_age(template, age, cohort):
    assert with_cohort(template, age, "sub-01") == f"{template}+{cohort}"


@pytest.mark.parametrize(
    ("stated", "space", "years"),
    [
        (24, "MNIInfant+8", 2),  # months, as NiBabies reads a bare age
        (24, "MNIInfant", 2),
        (24, "MNIInfant+3", 0.417),
        (72, "MNIPediatricAsym+2", 4.5),
        (18.2, "MNIPediatricAsym+2", 4.5),
        (None, "MNIPediatricAsym+3", 7),
        (9, "MNIPediatricAsym+2", 9),
        (18.2, "MNIPediatricAsym+6", 18.2),
        (24, None, 24),
    ],
)
def test_a_childs_template_outranks_an_age_that_it_cannot_hold(stated, space, years):
    age = age_in_template(Age(stated), space)
    assert age.years == years and bool(age.notes) == (years != stated)


def test_an_infants_derivative_gets_candidates_in_its_own_template(tmp_path, templateflow):
    data, out = dataset(tmp_path / "data"), tmp_path / "out"
    add_run(data, run_in(SHRINK), space="MNIInfant_cohort-3")
    write(data / "participants.tsv", "participant_id\tage\nsub-01\t24\n")
    assert "an age of 24 years" in app(data, out, "participant", "--method", "epiloc", "epik").err
    assert verdict(out)["Runs"][0]["AgeYears"] == 0.417
    assert verdict(out)["Verdict"] == "unassessable" and near(verdict(out)["Candidates"][0]["PeakMNI"], LEFT, 6)
    assert any(near(place["PeakMNI"], LEFT) for place in verdict(out, method="epik")["Candidates"])
    ranks = nib.load(out / "sub-01/func/sub-01_task-rest_space-MNIInfant+3_desc-epiloc_dseg.nii.gz")
    assert near(centre_of(ranks.get_fdata() == 1, ranks.affine), move(SHRINK, np.array(LEFT)), 3)
    assert_valid_bids(out)


def test_an_infants_raw_scans_go_through_the_cohort_of_its_age(tmp_path, templateflow):
    place = turn([10, 0, -6], [5, 30, 12]) @ SHRINK
    data = raw_dataset(tmp_path / "raw", run_in(place), nib.Nifti1Image(t1_image()[0], place @ t1_image()[1]))
    write(data / "participants.tsv", "participant_id\tage_months\nsub-01\t6\n")
    app(data, tmp_path / "out", "participant", "--template", "MNIInfant")
    found = verdict(tmp_path / "out")
    assert found["Focus"] is None and near(found["Candidates"][0]["PeakT1w"], move(place, np.array(LEFT)), 6)
    assert list((tmp_path / "out").rglob("*space-MNIInfant+3_desc-epiloc_dseg.nii.gz"))


def test_a_template_that_was_not_fetched_is_named_with_the_fix(tmp_path, templateflow):
    add_run(dataset(tmp_path / "data"), run_in(SHRINK), space="MNIInfant+4")
    assert "epiloc templates MNIInfant+4" in app(tmp_path / "data", tmp_path / "out", "participant", expect=66).err
    assert "MNIInfant+3" in tool("templates", "MNIInfant:cohort-3").out
    assert "not a known template" in tool("templates", "MNIInfant+12", expect=64).err


def test_a_template_with_infant_contrast_fits_and_one_that_does_not_fit_is_not_used(tmp_path, templateflow):
    adult = template()
    infant = 100 * adult.grey + 65 * adult.white + 30 * adult.csf
    for cohort, place in ((5, SHRINK), (6, turn([0, 180, 0]) @ SHRINK)):
        for ending, values in {"T1w": infant, "desc-brain_mask": adult.brain.astype(np.uint8)}.items():
            name = f"tpl-MNIInfant/cohort-{cohort}/tpl-MNIInfant_cohort-{cohort}_res-2_{ending}.nii.gz"
            write(tmp_path / "templateflow" / name, nib.Nifti1Image(values, place @ grid.AFFINE))
    found = child_template("MNIInfant+5")[1]
    errors = np.linalg.norm(found.warp.positions - move(SHRINK, grid_points()), axis=1)[adult.brain.ravel()]
    assert found.good and errors.mean() < 1
    add_run(dataset(tmp_path / "data"), run_in(SHRINK).slicer[..., :8], space="MNIInfant+6")
    assert "MNIInfant+6 fits the adult one at" in app(tmp_path / "data", tmp_path / "out", "participant").err
    assert "registration fits at" in verdict(tmp_path / "out")["Reason"]
