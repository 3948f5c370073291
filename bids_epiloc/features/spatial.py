"""Measures of maps. `maps` and `weights` are always (n, voxels in the mask)."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import atlas
from bids_epiloc.anatomy.clusters import Cluster, find_clusters
from bids_epiloc.anatomy.template import template
from bids_epiloc.ica.components import Decomposition
from bids_epiloc.preprocess.scan import Scan

CLUSTER_Z = 5.0  # Hunyadi 2015, section 5.1
MIN_CLUSTER_MM3 = 800.0  # 100 voxels of 2 mm
PAPER_VOXEL_MM3 = 8.0
EDGE_MM = 4.5  # ours
ACTIVE_Z = 3.0  # ours: the least that counts as active, whatever the mixture says


def z_scored(maps: np.ndarray) -> np.ndarray:
    """Standardise each map by its own mean and SD over the brain, which is Hunyadi's z."""
    return (maps - maps.mean(axis=-1, keepdims=True)) / maps.std(axis=-1, keepdims=True)


def suprathreshold_clusters(one_map: np.ndarray, mask: np.ndarray) -> list[Cluster]:
    """Find a map's clusters at z > 5 (Hunyadi 2015, sections 2.5 and 5.1)."""
    return find_clusters(grid.unmask(z_scored(one_map), mask), CLUSTER_Z, MIN_CLUSTER_MM3)


def _sides(mask: np.ndarray, damaged: np.ndarray) -> np.ndarray:
    """-1 or 1 for each voxel that, like its mirror, is in the mask and undamaged; else 0."""
    sound, voxels = (mask & ~damaged).ravel(), np.flatnonzero(mask)
    return np.sign(grid.world(voxels)[:, 0]) * (sound & sound[grid.mirror()])[voxels]


def asymmetry(maps: np.ndarray, mask: np.ndarray, damaged: np.ndarray) -> np.ndarray:
    """Sum left minus right (Hunyadi 2015, equation 3) where a voxel has a partner, scaled to a 2 mm grid."""
    return np.abs(z_scored(maps) @ _sides(mask, damaged)) * grid.VOXEL_MM3 / PAPER_VOXEL_MM3


def laterality(weights: np.ndarray, mask: np.ndarray, damaged: np.ndarray) -> np.ndarray:
    """Measure how one-sided weights are: from 0 for as much on each side, to 1 for all on one."""
    sides = _sides(mask, damaged)
    return np.abs(weights @ sides) / np.maximum(weights @ np.abs(sides), 1e-12)


def cavity_share(cluster: Cluster, scan: Scan) -> float:
    """Measure how much of a cluster lies in or opposite a cavity; all of it, if its peak lies in one.

    Fluid that pulses in a cavity looks focal, and so does normal activity that has lost its partner.
    """
    share = np.mean(scan.closed.flat[cluster.voxels] | scan.closed.flat[grid.mirror()[cluster.voxels]])
    return float(max(share, scan.closed.flat[cluster.peak]))


def one_sidedness(
    measure: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray], maps: np.ndarray, scan: Scan
) -> np.ndarray:
    """Apply `asymmetry` or `laterality` to maps over a scan's mask.

    A lesion is left out with the place opposite, whose normal activity would look one-sided. It counts only for a map
    that peaks in it.
    """
    values = measure(maps, scan.mask, scan.damaged)
    if scan.lesion is None:
        return values
    return np.where(scan.lesion[scan.mask][maps.argmax(axis=1)], measure(maps, scan.mask, scan.closed), values)


def activity(ica: Decomposition) -> np.ndarray:
    """Weigh voxels by the squared map beyond its thresholds. A map with nothing there keeps a trace of all."""
    active = (ica.maps < ica.thresholds[:, :1]) | (ica.maps > ica.thresholds[:, 1:])
    return ica.maps**2 * (active + np.float32(1e-6))


def effective_clusters(volume: np.ndarray, threshold: float) -> float:
    """The inverse Simpson index of the clusters' masses: 2 for two equal clusters, whatever specks lie about."""
    above = volume > threshold
    masses = np.bincount(ndimage.label(above)[0][above], volume[above] ** 2)
    return float(masses.sum() ** 2 / np.sum(masses**2)) if above.any() else 1.0


def within_mm(cluster: Cluster, reach_mm: float) -> np.ndarray:
    """The voxels of a cluster and those that lie within reach of it along the axes."""
    inside = np.zeros(grid.SHAPE, bool)
    inside.flat[cluster.voxels] = True
    return np.flatnonzero(ndimage.maximum_filter(inside, 2 * round(reach_mm / grid.VOXEL_MM) + 1))


def brightness(scan: Scan) -> np.ndarray:
    """Give the log of each voxel's brightness over that of the sound tissue around it; 0 where it is damaged."""
    mask, sound = scan.mask, (scan.mask & ~scan.damaged).astype(np.float32)
    local = grid.blur(grid.unmask(scan.baseline, mask) * sound, 30) / np.maximum(grid.blur(sound, 30), 1e-9)
    return np.log(scan.baseline / np.where(scan.damaged[mask], scan.baseline, local[mask]))


def surroundings(scan: Scan) -> dict[str, np.ndarray]:
    """What each voxel of the run lies in. `average_under` turns these into measures of a map.

    A lesion is no edge of the brain, and its voxels count as ordinary cortex.
    """
    mask, anatomy, damaged = scan.mask, template(), scan.damaged
    voxels = np.flatnonzero(mask)
    x, y, z = grid.world(voxels).T
    depth = np.minimum(grid.depth_mm(mask | damaged), anatomy.depth_mm)[mask]
    return {
        "grey": np.where(damaged, 0.7, anatomy.grey)[mask],
        "white": np.where(damaged, 0.15, anatomy.white)[mask],
        "csf": np.where(damaged, 0.15, anatomy.csf)[mask],
        "edge": depth <= EDGE_MM,
        "depth": np.log1p(depth),
        # The sagittal and transverse sinuses run along the surface, at the midline and under the occiput.
        "sinus": (depth <= 12) & (((np.abs(x) <= 6) & (z > -20)) | ((y < -55) & (np.abs(z + 25) <= 9))),
        "brain_stem": atlas().region[voxels] == atlas().names.index("Brain-Stem"),
        "low": z < -25,
        "brightness": brightness(scan),
    }


def average_under(weights: np.ndarray, images: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    stacked = np.array(list(images.values()), dtype=np.float32)
    return dict(zip(images, stacked @ weights.T / np.maximum(weights.sum(axis=1), 1e-12), strict=True))


def roughness(maps: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Measure, as (3, n), the log of the squared steps between neighbours along x, y and z, over the variance.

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
