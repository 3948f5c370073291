"""Where each source lies, and what shape it has."""

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.zones import zones
from bids_epiloc.features import spatial
from bids_epiloc.features.patches.signals import Signals, log, unit
from bids_epiloc.preprocess.scan import Scan

ZONES = ("sinus", "midline", "hindbrain", "temporal", "mesial", "sensorimotor", "occipital")
DEEPEST_MM = 15.0  # ours: beyond this, depth says nothing about the surface
CORTEX_GREY, HETEROTOPIA_GREY = 0.7, 0.55  # ours: what tissue counts as where a patient has grey matter of their own


def grey_matter(scan: Scan) -> np.ndarray:
    """Give the template's grey matter, raised in a lesion and where a hamartoma or a heterotopia may be."""
    grey = np.where(zones().periventricular, np.maximum(template().grey, HETEROTOPIA_GREY), template().grey)
    return np.where(zones().hypothalamic | scan.damaged, CORTEX_GREY, grey)


def promise(scan: Scan) -> np.ndarray:
    """Give each voxel a bonus to the score of a seed there, so that few seeds are spent where no focus is named."""
    zone, edge = zones(), (template().depth_mm <= spatial.EDGE_MM) & ~zones().hypothalamic
    bonus = 0.1 * zone.temporal + 0.05 * zone.mesial
    penalty = 0.3 * zone.hindbrain + 0.2 * edge + 0.15 * zone.sinus + 0.1 * zone.midline
    return np.where(grey_matter(scan) > 0.25, bonus - penalty, -np.inf)


def _depth_mm(scan: Scan) -> np.ndarray:
    """Measure depth in the brain, or in the scan if that ends sooner. The hypothalamus is no edge."""
    steps = ndimage.distance_transform_cdt(np.pad(scan.mask | scan.damaged, 1), "taxicab")[1:-1, 1:-1, 1:-1]
    depth = np.minimum(steps * grid.VOXEL_MM, template().depth_mm)
    return np.where(zones().hypothalamic, DEEPEST_MM, np.minimum(depth, DEEPEST_MM))


def place(signals: Signals) -> dict[str, np.ndarray]:
    scan, band = signals.scan, signals.band
    depth = _depth_mm(scan)[scan.mask]
    images = {name: getattr(zones(), name)[scan.mask] for name in ZONES}
    images |= {"grey": grey_matter(scan)[scan.mask], "edge": depth <= spatial.EDGE_MM}
    spottiness, outwardness = [], []
    for shape, patch in zip(unit(signals.slow), signals.inside, strict=True):
        columns = patch.columns
        strength = shape @ band.scaled.take(columns, axis=1) * band.slow_sd[columns] / scan.baseline[columns]
        strength /= max(strength.mean(), 1e-9)
        spottiness.append(strength.std())
        outwardness.append(np.mean((depth[columns].mean() - depth[columns]) * strength))
    thinnest_sd = np.array([spatial.extents_mm(cluster)[0] for cluster in signals.clusters])
    return dict(zip(images, signals.mean_inside(np.array(list(images.values()), np.float32)), strict=True)) | {
        "thickness": log(4.5 * thinnest_sd),  # a ball is 4.5 SDs across
        "spottiness": log(np.array(spottiness)).clip(max=3),
        "outwardness": np.clip(outwardness, -5, 5),
    }
