"""The marks of things that keep a time course to themselves, and are no focus. All constants are ours."""

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.zones import HAND_CEREBELLUM_MM, HYPOTHALAMUS_MM, SUPPLEMENTARY_MOTOR_MM, zones
from bids_epiloc.features import spatial
from bids_epiloc.features.patches.signals import Signals, highest, log, unit
from bids_epiloc.ica.whitening import sum_of_squares
from bids_epiloc.preprocess.clean import drift_basis

DELAYS_S = (3, 5, 7, 9)
FAST_HZ = 0.15  # a haemodynamic response has next to no power above this
NOISE_ALLOWANCE = 2.5  # the fast power of two opposite places often differs this much
HAMARTOMA_MM = 10.0  # a peak this near to the hypothalamus need not be one-sided
BESIDE_VOXELS = 5  # a box of this half-width about a peak is beside it


def _explained(regressors: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Give the share of each of (n, cosines) unit rows that its own (n, k, cosines) regressors explain."""
    gram = regressors @ regressors.transpose(0, 2, 1) + 0.05 * np.eye(regressors.shape[1])
    products = regressors @ shapes[:, :, None]
    return np.sum(products * np.linalg.solve(gram, products), axis=(1, 2))


def _late_blood(signals: Signals) -> dict[str, np.ndarray]:
    """Late perfusion and a vein show other tissue's signal some seconds late, and not early or on time."""
    band, shapes = signals.band, unit(signals.slow)
    ring = (signals.distance > signals.reach_mm - 2) & (signals.distance < signals.reach_mm + 16) & signals.grey
    around = unit(ring.astype(np.float32) @ signals.unit_points.T)
    others = np.stack([np.broadcast_to(signals.common, shapes.shape), around, unit(signals.opposite_slow)], axis=1)
    later, earlier = ([band.shifted(sign * delay) for delay in DELAYS_S] for sign in (1, -1))
    copied = np.max([_explained(others @ shift.T, shapes) for shift in later], axis=0)
    by_chance = np.max([_explained(others @ shift.T, shapes) for shift in (*earlier, band.shifted(0))], axis=0)
    common_late = np.max([shapes @ shift @ signals.common for shift in later], axis=0)
    rarity = [log(sum_of_squares(band.whitening @ unit(shapes @ shift.T).T)) for shift in earlier]
    return {
        "late_copy": (copied - by_chance).clip(0),
        "late_common": (common_late - (shapes @ signals.common).clip(0)).clip(0),
        "lateness": log(sum_of_squares(band.whitening @ shapes.T)) - np.min(rarity, axis=0),
    }


def _fast_excess(signals: Signals) -> np.ndarray:
    """Pulsation and the scanner's own artefacts are as strong at high frequencies as at low ones."""
    tr_s = signals.scan.tr_s
    below = drift_basis(len(signals.series), tr_s, min(FAST_HZ, 0.4 / tr_s))
    own, opposite = (
        sum_of_squares(series - below @ (below.T @ series)) / (len(series) - below.shape[1])
        for series in (signals.series, signals.opposite_series)
    )
    slow = np.mean(signals.slow**2, axis=1) + 1e-12
    return ((own - NOISE_ALLOWANCE * opposite) / slow).clip(0, 1)


def _fluid_or_void(signals: Signals) -> dict[str, np.ndarray]:
    """A cyst is bright. The two sides of a dark spot that moves have opposite signs."""
    brightness = spatial.brightness(signals.scan)
    over_opposite, over_around = signals.over_opposite(brightness), signals.mean_inside(brightness)
    columns, opposite_sign = signals.column.reshape(grid.SHAPE), []
    for heights, cluster in zip(signals.sources.maps, signals.clusters, strict=True):
        centre = np.unravel_index(cluster.peak, grid.SHAPE)
        box = columns[tuple(slice(max(at - BESIDE_VOXELS, 0), at + BESIDE_VOXELS + 1) for at in centre)]
        beside = heights[box[box >= 0]]
        opposite_sign.append(-beside.min() / beside.max())
    return {
        "odd_brightness": np.abs(over_opposite),
        "excess_brightness": np.fmin(over_opposite, over_around).clip(0),
        "opposite_sign": np.array(opposite_sign),
    }


def _normal_networks(signals: Signals) -> dict[str, np.ndarray]:
    """A moving hand, and hearing or vision on one side, take the rest of their network with them."""
    lattice, heights, zone = signals.lattice, signals.heights, zones()
    on_right = signals.peaks_mm[:, :1] >= 0
    partners = []
    for point in (SUPPLEMENTARY_MOTOR_MM, HAND_CEREBELLUM_MM):
        right, left = lattice.distances(np.array([point, point * [-1, 1, 1]])) <= 13
        there = np.where(on_right, right, left) & (signals.distance > 18)
        partners.append((highest(heights, there), there.any(axis=1)))
    (supplementary, _), (cerebellar, cerebellum_seen) = partners
    motor = np.where(cerebellum_seen, (2 * supplementary + cerebellar) / 3, supplementary)
    across = np.where(on_right, lattice.xyz[:, 0] < -4, lattice.xyz[:, 0] > 4)
    other_side = highest(heights, across & (signals.mirror_distance <= 18) & (signals.distance > 12))
    sensory_share = signals.mean_inside((zone.auditory | zone.visual)[signals.scan.mask])
    return {
        "hand_network": motor * zone.hand.flat[signals.voxels[signals.sources.peaks]],
        "sensory_network": other_side * np.minimum(2 * sensory_share, 1),
    }


def mimicry(signals: Signals, measured: pd.DataFrame) -> dict[str, np.ndarray]:
    """Measure the marks of each look-alike. `measured` has their other measures."""
    under_muscle = zones().under_jaw_muscle.flat[signals.voxels[signals.sources.peaks]]
    at_surface = (measured["edge"] > 0.2) & (measured["outwardness"] > 0.1) & under_muscle
    hypothalamic = np.linalg.norm(signals.peaks_mm - HYPOTHALAMUS_MM, axis=1) <= HAMARTOMA_MM
    symmetry = np.minimum(measured["mirror_height"], np.exp(-measured["patch_over_mirror"])).clip(0, 1)
    return {
        "symmetry": np.where(hypothalamic, 0, symmetry),  # a hamartoma grows on the midline
        **_late_blood(signals),
        "fast_excess": _fast_excess(signals),
        **_fluid_or_void(signals),
        "clenching": np.where(at_surface, measured["suddenness"], 1).clip(1),
        **_normal_networks(signals),
    }
