"""Measures of maps. `maps` and `weights` are always (n, voxels in the mask)."""

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import atlas
from bids_epiloc.anatomy.clusters import Cluster, find_clusters
from bids_epiloc.anatomy.template import template
from bids_epiloc.ica.whitening import sum_of_squares
from bids_epiloc.preprocess.scan import CleanRun

CLUSTER_Z = 5.0  # Hunyadi 2015, section 5.1
MIN_CLUSTER_MM3 = 800.0  # 100 voxels of 2 mm
PAPER_VOXEL_MM3 = 8.0
EDGE_MM = 4.5  # ours


def z_scored(maps: np.ndarray) -> np.ndarray:
    """Hunyadi's z: by each map's own mean and SD over the brain."""
    return (maps - maps.mean(axis=-1, keepdims=True)) / maps.std(axis=-1, keepdims=True)


def suprathreshold_clusters(one_map: np.ndarray, mask: np.ndarray) -> list[Cluster]:
    """Hunyadi 2015, sections 2.5 and 5.1."""
    return find_clusters(grid.unmask(z_scored(one_map), mask), CLUSTER_Z, MIN_CLUSTER_MM3)


def asymmetry(maps: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Hunyadi 2015, equation 3, over the voxels that have a partner, and scaled to the paper's 2 mm grid."""
    side = np.sign(grid.world(np.flatnonzero(mask))[:, 0]) * (grid.mirror_columns(mask) >= 0)
    return np.abs(z_scored(maps) @ side) * grid.VOXEL_MM3 / PAPER_VOXEL_MM3


def surroundings(run: CleanRun) -> dict[str, np.ndarray]:
    """What each voxel of the run lies in. `average_under` turns these into measures of a map."""
    mask, anatomy = run.mask, template()
    voxels = np.flatnonzero(mask)
    x, y, z = grid.world(voxels).T
    depth = np.minimum(grid.depth_mm(mask), anatomy.depth_mm)[mask]
    baseline = run.scan.baseline
    local_baseline = grid.blur(grid.unmask(baseline, mask), 30)[mask] / grid.blur(mask * 1.0, 30)[mask]
    variability = np.log(np.sqrt(sum_of_squares(run.data)) / baseline + 1e-9)
    return {
        "grey": anatomy.grey[mask],
        "white": anatomy.white[mask],
        "csf": anatomy.csf[mask],
        "edge": depth <= EDGE_MM,
        "depth": np.log1p(depth),
        # The sagittal and transverse sinuses run along the surface, at the midline and under the occiput.
        "sinus": (depth <= 12) & (((np.abs(x) <= 6) & (z > -20)) | ((y < -55) & (np.abs(z + 25) <= 9))),
        "brain_stem": atlas().region[voxels] == atlas().names.index("Brain-Stem"),
        "low": z < -25,
        "brightness": np.log(baseline / local_baseline),
        "variability": variability - np.median(variability),
    }


def average_under(weights: np.ndarray, images: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    stacked = np.array(list(images.values()), dtype=np.float32)
    return dict(zip(images, stacked @ weights.T / np.maximum(weights.sum(axis=1), 1e-12), strict=True))


def roughness(maps: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(3, n): the log of the squared steps between neighbours along x, y and z, over the map's variance.

    Stripes and slice artefacts are much rougher along one axis than along the others.
    """
    pairs = [grid.neighbour_columns(mask, axis) for axis in range(3)]
    steps = [np.mean((maps.take(a[::2], axis=1) - maps.take(b[::2], axis=1)) ** 2, axis=1) for a, b in pairs]
    return np.log(np.array(steps) / maps.var(axis=1))


def extents_mm(cluster: Cluster) -> np.ndarray:
    """The SD of the cluster's voxels along its principal axes, thinnest first."""
    xyz = grid.world(cluster.voxels)
    centred = xyz - xyz.mean(axis=0)
    return np.sqrt(np.linalg.eigvalsh(centred.T @ centred / len(xyz)) + grid.VOXEL_MM**2 / 12)
