"""Asking about a place."""

import nibabel as nib
import numpy as np
import pytest
from support import LEFT, ball, image_of, near, points_of, sick, verdict, write

import bids_epiloc
from bids_epiloc.analysis.hypotheses import Brain, stands_out, widened
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.errors import DataError
from bids_epiloc.features.prominence import points
from bids_epiloc.inputs.hypotheses import read_questions
from bids_epiloc.inputs.region_names import region_named

RIGHT = (57, -18, -12)
XYZ = points_of(grid.SHAPE, grid.AFFINE)


def sphere(centre, radius_mm=10):
    return ball(XYZ, centre, radius_mm) > 0.5


def brain_with(seed=0, **heights):
    """Noise that is higher in grey matter, as prominence is, with peaks in the temporal lobes."""
    noise = 0.9 * np.random.default_rng(seed).standard_normal(grid.SHAPE) + 2 * (template().grey - 0.65)
    values = np.where(points() & (template().grey > 0.2), noise, np.nan)
    for side, height in heights.items():
        values.flat[grid.nearest(np.array([-54 if side == "left" else 54, -21, -12]))] = height
    return Brain(values)


def test_a_smaller_region_and_fewer_hypotheses_need_a_lower_peak():
    brain, lobe, small = brain_with(left=3.9), region_named("left-temporal", "").mask(), widened(sphere(LEFT))
    alone, among_ten, in_lobe = brain.search(small, 1), brain.search(small, 10), brain.search(lobe, 1)
    assert alone.needed < min(among_ten.needed, in_lobe.needed) and among_ten.p == pytest.approx(10 * alone.p, 0.1)
    assert stands_out(alone) and alone.height > alone.needed and near(alone.peak_mni, LEFT)


def test_the_opposite_side_must_be_lower():
    found = brain_with(left=6, right=6.1).search(widened(sphere(LEFT)), 1)
    assert found.p < 0.05 and found.opposite == 6.1 and not stands_out(found)


def test_noise_supports_about_one_region_in_twenty():
    regions = [region_named(f"{side} {lobe}", "").mask() for side in "lr" for lobe in ("temporal", "frontal", "insula")]
    brains = [brain_with(seed) for seed in range(25)]
    count = sum(stands_out(brain.search(region, 1)) for brain in brains for region in regions)
    assert 1 <= count <= 12  # of 150: the binomial range of a true rate of 3 to 5%


def test_what_was_not_scanned_is_not_searched_and_a_margin_keeps_its_side():
    brain = brain_with()
    brain.prominence[XYZ[..., 0] < -30] = np.nan
    assert "hardly any" in brain.search(sphere(LEFT), 1)
    assert XYZ[widened(sphere((-9, 0, 51), 8))][:, 0].max() < 0


@pytest.mark.parametrize(
    ("text", "name", "inside"),
    [
        ("left-temporal", "left temporal", LEFT),
        ("Right TLE", "right temporal", RIGHT),
        ("temporal lobe, L", "left temporal", LEFT),
        ("right-hippocampus", "right Hippocampus", (27, -21, -15)),
        ("left_mesial_temporal", "left mesial temporal lobe", (-24, -6, -18)),
        ("left-middle-temporal-gyrus", "left Middle Temporal Gyrus", (-60, -24, -9)),
        ("left fronto-temporal", "left frontal and temporal", (-30, 45, 24)),
        ("right", "right hemisphere", RIGHT),
    ],
)
def test_regions_are_named_as_people_name_them(text, name, inside):
    region, voxel = region_named(text, ""), grid.nearest(np.array(inside))
    assert region.name == name and region.mask().flat[voxel] and not grid.mirrored(region.mask()).flat[voxel]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("temporal", "needs one side"),
        ("left right temporal", "needs one side"),
        ("left-hipocampus", "Did you mean hippocampus"),
        ("left anterior temporal", "is not a lobe"),
        ("left temporal?", "is not a lobe"),
    ],
)
def test_a_doubtful_name_is_refused(text, message):
    with pytest.raises(DataError, match=message):
        region_named(text, "--hypothesis")


def test_a_table_asks_by_participant_and_session(tmp_path):
    rows = ["Participant ID;Hypothesis;session_id", "1;Left temporal;", "sub-02;right-frontal;ses-pre", "03;n/a;"]
    first, second = read_questions([str(write(tmp_path / "a.csv", "\r\n".join(rows)))], ["01", "02", "03"])
    assert first.is_about("01", [None]) and not first.is_about("02", ["pre"])
    assert second.is_about("02", ["pre"]) and not second.is_about("02", ["post"])
    with pytest.raises(DataError, match="line 2: 'left temporol'"):
        read_questions([str(write(tmp_path / "b.tsv", "participant_id\thypothesis\n01\tleft temporol"))], ["01"])


def test_the_app_answers_and_leaves_the_verdict_alone(asked, study):
    before, after = verdict(study / "out"), verdict(asked / "out")
    assert [(own["Name"], own["Support"]) for own in after["Hypotheses"]] == [
        ("left temporal", "supported"),
        ("right <b>.nii.gz", "elsewhere"),
    ]
    search = after["Hypotheses"][0]["Search"]
    assert near(search["PeakMNI"], LEFT, 12) and search["P"] < 0.05 and search["Height"] > search["Opposite"]
    assert all(after[key] == before[key] for key in ("Verdict", "Reason", "Focus", "Candidates"))
    (healthy,) = bids_epiloc.load(asked / "out", "02", method="epiloc")
    assert [own.support for own in healthy.hypotheses] == ["neutral"] and "not evidence against" in str(healthy)
    regions = nib.load(next((asked / "out").glob("sub-01/func/*desc-epiloc_hypotheses.nii.gz"))).get_fdata()
    assert near(XYZ[regions[..., 1] > 0].mean(axis=0), RIGHT, 3)


def test_the_api_takes_names_and_masks_and_adds_the_lesion():
    lesion = nib.Nifti1Image(sphere(LEFT).astype(np.uint8), grid.AFFINE)
    mask = nib.Nifti1Image(sphere(RIGHT).astype(np.uint8), grid.AFFINE)
    result = bids_epiloc.analyse(image_of(sick()), 2.0, method="eeg", lesion=lesion, hypotheses=["left-frontal", mask])
    assert result.verdict == "unassessable" and "discharges" in result.reason
    assert [(own.name, own.support) for own in result.hypotheses] == [
        ("left frontal", "neutral"),
        ("mask 2", "neutral"),
        ("the lesion mask", "supported"),
    ]
