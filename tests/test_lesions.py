"""Tissue in a lesion mask is searched. Fluid and resections are not."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from support import LEFT, MNI, add_run, app, ball, dataset, near, points_of, sick, verdict, write

from bids_epiloc.analysis.lesions import with_cavities
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.pipeline import Context, conclude
from bids_epiloc.analysis.runs import LoadedRun, Run
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.tissues import template_tissues
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.features import spatial
from bids_epiloc.settings import Settings

OPPOSITE, BESIDE = np.multiply(LEFT, [-1, 1, 1]), (-48, 9, -24)


def mask_at(centre, radius_mm=18):
    return ball(points_of(grid.SHAPE, grid.AFFINE), centre, radius_mm) > 0.5


def verdict_of(scan):
    (method,) = load_methods(["epiloc"], [])
    return conclude(
        method, measure_runs([Run.of("run-1", scan)], [method], Settings(), brief=True), Context("01")
    ).verdict


def test_the_app_finds_a_focus_in_a_lesion_mask_and_none_in_a_resection(tmp_path):
    data, out = dataset(tmp_path / "data"), tmp_path / "out"
    for label in ("lesion", "resection"):
        add_run(data, sick(), f"sub-{label}_task-rest")
        image = nib.Nifti1Image(mask_at(LEFT).astype("u1"), grid.AFFINE)
        write(data / f"sub-{label}/anat/sub-{label}_space-{MNI}_label-{label}_roi.nii.gz", image)
    app(data, out, "participant")
    found = verdict(out, "sub-lesion")
    assert near(found["Focus"]["PeakMNI"], LEFT, 6) and found["Focus"]["InLesion"] == 1
    assert "The focus is in the lesion" in found["Reason"]
    closed = verdict(out, "sub-resection")
    assert closed["Verdict"] == "none" and "resection or other cavity" in closed["Candidates"][0]["Reasons"][0]


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ({"cavity": mask_at(BESIDE)}, "localized"),
        ({"cavity": mask_at(OPPOSITE)}, "none"),
        ({"lesion": mask_at(OPPOSITE)}, "localized"),
    ],
)
def test_a_focus_beside_or_opposite_a_mask(masks, expected):
    found = verdict_of(replace(sick(), **masks))
    assert found.verdict == expected and ("outside the lesion mask" in found.reason) == ("lesion" in masks)


def test_fluid_in_a_lesion_mask_is_closed_by_the_t1w_or_else_by_its_brightness():
    lesion, pool, usual = mask_at(LEFT), mask_at(LEFT, 9), template_tissues()
    scan = replace(sick(), lesion=lesion)
    by_t1w = with_cavities(LoadedRun(scan, tissues=replace(usual, csf=np.maximum(usual.csf, pool))))
    assert by_t1w.scan.closed[pool & scan.mask].all() and by_t1w.scan.closed[lesion].mean() < 0.4
    assert "looks like fluid" in by_t1w.notes[0]
    for brightness, closed in ((1.08, 0), (1.3, 1)):
        brighter = replace(scan, data=scan.data * np.where(lesion[scan.mask], brightness, 1).astype("f4"))
        assert with_cavities(LoadedRun(brighter)).scan.closed[pool].mean() == closed


def test_a_map_in_a_lesion_is_one_sided_and_the_map_opposite_is_not():
    scan = replace(sick(), lesion=mask_at(LEFT))
    weights = np.array([mask_at(centre, 9)[scan.mask] for centre in (LEFT, OPPOSITE)], float)
    assert spatial.one_sidedness(spatial.laterality, weights, scan).tolist() == [1, 0]
