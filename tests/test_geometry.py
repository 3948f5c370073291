"""Left stays left, however a scan is stored."""

import nibabel as nib
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import (
    LEFT,
    add_run,
    app,
    ball,
    centre_of,
    dataset,
    image_of,
    near,
    points_of,
    sick,
    stored_as,
    verdict,
    write,
)

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.anatomy.resample import to_grid
from bids_epiloc.anatomy.warp import Projection, Volume, Warp, grid_points
from bids_epiloc.inputs.on_grid import read_on_grid


@pytest.mark.parametrize("seed", range(8))
def test_a_ball_keeps_its_place_and_mass_from_any_grid(seed):
    rng = np.random.default_rng(seed)
    centre, sizes, affine = rng.uniform(-35, 35, 3), rng.uniform(1.2, 4, 3), np.eye(4)
    affine[:3, :3] = Rotation.random(rng=rng).as_matrix() * sizes * rng.choice([-1, 1], 3)
    shape = tuple((70 / sizes).astype(int))
    affine[:3, 3] = centre - affine[:3, :3] @ (np.array(shape) / 2)
    stored = ball(points_of(shape, affine), centre)
    ours = to_grid(stored, affine)
    assert centre_of(ours, grid.AFFINE) == pytest.approx(centre, abs=0.2)
    assert ours.sum() * 27 == pytest.approx(stored.sum() * sizes.prod(), rel=0.03)


def test_the_mirror_is_in_world_coordinates():
    assert np.array_equal(grid.world(grid.mirror()), grid_points() * [-1, 1, 1])


@pytest.mark.parametrize("seed", range(3))
def test_a_warp_and_its_projection_agree(seed):
    rng, xyz = np.random.default_rng(seed), grid_points()
    warp = Warp(0.9 * xyz + 5 * np.sin(xyz[:, ::-1] / 25 + rng.uniform(0, 6, 3)) + rng.uniform(-9, 9, 3))
    inside = rng.uniform(-50, 50, (100, 3))
    assert warp.inverse(warp(inside)) == pytest.approx(inside, abs=0.05)
    affine = np.array([[0, -2, 0, 100], [2, 0, 0, -120], [0, 0, 2, -90], [0, 0, 0, 1.0]])
    pushed = Projection(warp, Volume(np.zeros((110, 100, 100)), affine))(ball(xyz, LEFT).reshape(grid.SHAPE))
    assert centre_of(pushed, affine) == pytest.approx(warp(np.array([LEFT]))[0], abs=0.7)


@pytest.mark.parametrize(
    ("xs", "side"), [([-30] * 9 + [3], "left"), ([30] * 10, "right"), ([-9] * 7 + [9] * 3, "midline")]
)
def test_a_side_needs_four_fifths_of_the_cluster(xs, side):
    voxels = grid.nearest(np.array([(x, 3 * y, 0) for y, x in enumerate(xs)]))
    assert Cluster(voxels, voxels[0]).side == side


@pytest.mark.parametrize(
    ("xyz", "region", "lobe"),
    [
        ([-27, -15, -18], "Hippocampus", "temporal"),
        ([-27, -66, 57], "Lateral Occipital Cortex superior division", "parietal"),
        ([-30, -87, 24], "Lateral Occipital Cortex superior division", "occipital"),
    ],
)
def test_regions_have_their_names(xyz, region, lobe):
    place = Cluster(np.array([peak := int(grid.nearest(np.array(xyz)))]), peak)
    assert (place.region, place.lobe, place.side) == (region, lobe, "left")


def test_storage_order_type_and_the_masks_grid_do_not_change_what_is_read(tmp_path):
    image = image_of(sick().volumes(slice(5)), np.float32)
    mask = nib.Nifti1Image(sick().mask.astype(np.uint8), grid.AFFINE)
    for codes in ("RAS", "LAS", "PIL", "SRA"):
        paths = write(tmp_path / "b.nii.gz", stored_as(image, codes)), write(tmp_path / "m.nii", stored_as(mask, "LPI"))
        data, brain = read_on_grid(*paths)
        assert np.array_equal(brain, sick().mask) and np.allclose(data, sick().data[:5], atol=1e-2)
    image.set_data_dtype(np.int16)  # stored with a scale factor
    assert np.allclose(read_on_grid(write(tmp_path / "scaled.nii", image), None)[0], sick().data[:5], atol=0.1)


def test_the_storage_order_of_a_finer_image_does_not_change_one_bit(tmp_path):
    values = np.random.default_rng(0).normal(900, 9, (40, 44, 36, 3)).astype(np.float32)
    image = nib.Nifti1Image(values, nib.affines.from_matvec(np.diag([2, 2, 2.5]), [-40.5, -50.25, -20]))
    first, *others = (
        read_on_grid(write(tmp_path / "b.nii", stored_as(image, codes)), None)[0] for codes in ("RAS", "LAS", "PIL")
    )
    assert first.size > 10_000 and all(np.array_equal(first, other) for other in others)


def test_dead_voxels_are_dropped(tmp_path):
    data = image_of(sick().volumes(slice(5)), np.float32).get_fdata()
    data[20, 30, 30, 3], data[22, 30, 30] = np.nan, 900
    mask = read_on_grid(write(tmp_path / "b.nii", nib.Nifti1Image(data, grid.AFFINE)), None)[1]
    assert np.argwhere(sick().mask & ~mask).tolist() == [[20, 30, 30], [22, 30, 30]]


def test_a_left_focus_is_left_at_the_same_place_in_las_or_ras_at_2_or_3_mm(tmp_path):
    root, coarse = dataset(tmp_path / "data"), image_of(sick())
    affine = np.array([[2, 0, 0, -76.4], [0, 2, 0, -110.4], [0, 0, 2, -72.4], [0, 0, 0, 1]])
    x, y, z = (
        np.rint((affine[a, 3] + 2 * np.arange(n) - grid.ORIGIN_MM[a]) / 3).astype(int)
        for a, n in enumerate((77, 94, 79))
    )
    fine = nib.Nifti1Image(np.asarray(coarse.dataobj)[np.ix_(x, y, z)], affine)
    for label, image in {"a": coarse, "b": stored_as(coarse, "LAS"), "c": fine, "d": stored_as(fine, "LAS")}.items():
        add_run(root, image, f"sub-{label}_task-rest")
    app(root, tmp_path / "out", "participant", "--method", "epiloc", "hunyadi")
    for method in ("epiloc", "hunyadi"):
        assert_one_left_place(
            tmp_path / "out", [verdict(tmp_path / "out", f"sub-{s}", method)["Focus"] for s in "abcd"]
        )


def assert_one_left_place(out, foci):
    assert {(focus["Side"], focus["Lobe"]) for focus in foci} == {("left", "temporal")}
    assert foci[0]["PeakMNI"] == foci[1]["PeakMNI"] and foci[2]["PeakMNI"] == foci[3]["PeakMNI"]
    assert near(foci[0]["PeakMNI"], foci[2]["PeakMNI"], 4.3) and near(foci[0]["PeakMNI"], LEFT, 6)
    for focus in foci:
        mask = nib.load(next(out.rglob(focus["Mask"])))
        assert near(centre_of(mask.get_fdata(), mask.affine), LEFT, 4)


@pytest.mark.parametrize(
    ("centre", "peak", "region", "lobe"),
    [
        ((-24, -27, -12), (-21, -27, -3), "Hippocampus", "temporal"),
        ((3, -6, -12), (3, -6, -12), "Hypothalamus", "subcortical"),
        ((27, -42, 21), (27, -42, 21), "Periventricular Zone", "subcortical"),
    ],
)
def test_a_place_is_named_by_its_whole_cluster(centre, peak, region, lobe):
    voxels = np.flatnonzero(np.linalg.norm(grid_points() - centre, axis=1) <= 9.5)
    cluster = Cluster(voxels, int(grid.nearest(np.array(peak))))
    assert (cluster.region, cluster.lobe, next(iter(cluster.regions))) == (region, lobe, region)
    assert 0.85 < sum(cluster.regions.values()) < 1.02
