"""How far each source stands out, what shares its time course, and whether that course is one of blood flow."""

import numpy as np

from bids_epiloc.anatomy.atlas import networks
from bids_epiloc.anatomy.template import template
from bids_epiloc.features import temporal
from bids_epiloc.features.patches.signals import Signals, highest, log, unit
from bids_epiloc.features.spatial import EDGE_MM
from bids_epiloc.ica.whitening import sum_of_squares
from bids_epiloc.preprocess.scan import CleanRun

HIGH_HZ = 0.07  # ours


def prominence(signals: Signals) -> dict[str, np.ndarray]:
    band, lattice, near = signals.band, signals.lattice, signals.near
    at_peak = {kind: np.where(near, score, -3).max(axis=1) for kind, score in band.scores.items()}
    small = band.scores["small"]
    robust_sd = 1.48 * np.median(np.abs(small - np.median(small)))
    energy = sum_of_squares(band.patches)
    opposite_energy = highest(energy, signals.mirror_distance <= 12)

    differences = (band.percent - band.percent[:, lattice.opposite]) * (lattice.opposite >= 0)
    tissue = (template().grey.flat[lattice.voxels] > 0.3) & (template().depth_mm.flat[lattice.voxels] > EDGE_MM)
    shapes, usual_difference = unit(signals.slow), np.median(sum_of_squares(differences)[signals.grey]) + 1e-12
    asymmetry = np.square(shapes @ differences) @ tissue.astype(np.float32) / tissue.sum() / usual_difference

    slowness = 2 * log(band.slow_sd / band.fast_sd)
    usual_power = np.median(sum_of_squares(signals.rest)[signals.grey])
    over_mirror = sum_of_squares(signals.slow.T) / (sum_of_squares(signals.opposite_slow.T) + 1e-12)
    return {
        "own_activity": at_peak["small"],
        "own_activity_z": at_peak["small"] / robust_sd,
        "own_activity_fine": at_peak["fine"],
        "own_activity_wide": at_peak["large"],
        "own_over_mirror": signals.if_opposite(log(highest(energy, near) / (opposite_energy + 1e-12)).clip(-3, 3)),
        "loudness": at_peak["loud"],
        "lopsidedness": signals.if_opposite(at_peak["lopsided"]),
        "map_asymmetry": log(asymmetry),
        "amplitude": log(sum_of_squares(signals.courses.T) / usual_power) / 2,
        "patch_over_mirror": signals.if_opposite(log(over_mirror) / 2),
        "voxels_over_mirror": signals.over_opposite(log(band.slow_sd / signals.scan.baseline)),
        "novelty": log(sum_of_squares(band.whitening @ shapes.T) * sum_of_squares(band.colouring).mean()),
        "slowness": signals.mean_inside(slowness) - np.median(slowness),
        "spike_skew": temporal.moment(band.cosines @ signals.slow.T, 3),
        "one_sided_skew": temporal.moment(band.cosines @ (signals.slow - signals.opposite_slow).T, 3),
        "own_kurtosis": log(temporal.moment(band.cosines @ signals.sources.directions.T, 4)),
    }


def coupling(signals: Signals) -> dict[str, np.ndarray]:
    heights, far, r = signals.heights, signals.far, signals.correlations
    height = np.maximum(highest(heights, signals.near), 0.1)
    activity = np.square(np.square(np.maximum(heights, 0)))
    following = far & (heights > np.maximum(3, 0.3 * height)[:, None])
    elsewhere = highest(signals.amplitudes, following) / (highest(signals.amplitudes, signals.near) + 1e-6)
    patches = zip(signals.sources.maps, signals.inside, signals.opposite, strict=True)
    mirror_height = np.array([opposite.of(own) / inside.of(own) for own, inside, opposite in patches])
    shapes = unit(signals.slow)
    squared_r = np.sum(np.square(shapes @ signals.unit_points) * far, axis=1) / np.maximum(far.sum(axis=1), 1)
    nodes = [signals.lattice.distances(points).argmin(axis=1) for points in networks().values()]
    summed_r = [np.sum(r[:, own] * far[:, own], axis=1) / np.sqrt(far[:, own].sum(axis=1) + 1) for own in nodes]
    return {
        "concentration": 1 - np.sum(activity * far, axis=1) / activity.sum(axis=1),
        "second_peak": highest(heights, far) / height,
        "mirror_height": signals.if_opposite(mirror_height),
        "stronger_elsewhere": np.minimum(elsewhere, 3),
        "far_r": highest(r, far),
        "far_coupling": log(squared_r * shapes.shape[1]) / 2,
        "network": np.max(summed_r, axis=0),
        "common_r": shapes @ signals.common,
    }


def suddenness(series: np.ndarray) -> np.ndarray:
    """Measure how far the large steps of (volumes, n) series stand alone. Blood flow needs several volumes to rise.

    It is the log of the steps' kurtosis, less the share of a large step that its two neighbours repeat.
    """
    steps = np.diff(series, axis=0)
    cubes = steps[1:-1] ** 3
    repeated = np.sum(cubes * (steps[2:] + steps[:-2]) / 2, axis=0) / (np.sum(cubes * steps[1:-1], axis=0) + 1e-12)
    return log(temporal.moment(steps, 4)) - repeated


def timing(signals: Signals) -> dict[str, np.ndarray]:
    band, high = signals.band, signals.band.hz > HIGH_HZ
    slow_count = len(band.hz)
    fast_count = len(signals.series) - slow_count - band.drifts.shape[1]
    fast, opposite_fast = (
        sum_of_squares(series - band.cosines @ (band.cosines.T @ series)) + 1e-12
        for series in (signals.series, signals.opposite_series)
    )
    power = unit(signals.courses) ** 2
    run = CleanRun(signals.scan, signals.scan.data, band.drifts)
    return {
        "sluggishness": log(sum_of_squares(signals.slow.T) / slow_count / (fast / fast_count)),
        "fast_over_mirror": signals.if_opposite(log(fast / opposite_fast) / 2),
        "band_high": power[:, high].sum(axis=1),
        "own_band_high": np.sum(signals.sources.directions[:, high] ** 2, axis=1),
        "rhythm": log(slow_count * np.sum(((power[:, 1:] + power[:, :-1]) / 2) ** 2, axis=1)),
        "suddenness": suddenness(signals.series),
        "motion_fit": temporal.motion_fit(band.cosines @ signals.slow.T, run).clip(0),
    }
