"""Volumes that motion or the scanner spoilt: finding them, and bridging them so that no estimate uses their data.

A discharge must never count as a fault. It changes part of the brain by a few percent, while a fault changes most of
the brain, or part of it by far more.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from bids_epiloc.preprocess.scan import Scan

SAMPLED_VOXELS = 2000  # all of these are ours
NEIGHBOURS = 6  # a volume is held against their median
WIDESPREAD = 2.0  # its typical voxel departs from them this many times as much as usual
GROSS_CHANGE, GROSS_SHARE = 0.12, 0.01  # or this share of its voxels departs by this share of their brightness
LEVEL_JUMP, LEVEL_SHIFT = 0.04, 0.1  # or its brightness departs so from theirs, or from the run's
# The kinds of change from which a spoilt volume is predicted: their time scales in seconds, and their variances.
CHANGES = ((3.0, 1.0), (60.0, 1.0))
NOISE_VARIANCE = 0.1


def _neighbours_median(series: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """Give, for each volume, the median of the other trusted volumes that are nearest to it in time."""
    sound = np.flatnonzero(trusted)
    distance = np.abs(np.arange(len(series))[:, None] - sound)
    nearest = sound[np.argsort(np.where(distance == 0, len(series), distance), kind="stable")[:, :NEIGHBOURS]]
    ordered = np.sort(np.moveaxis(series[nearest], 1, -1))
    return (ordered[..., NEIGHBOURS // 2 - 1] + ordered[..., NEIGHBOURS // 2]) / 2


def _wrong_level(level: np.ndarray) -> np.ndarray:
    """Mark the volumes that are much brighter or darker than the run, once its drift is allowed for."""
    times = np.arange(len(level))
    plausible = np.abs(level - 1) <= LEVEL_SHIFT
    if plausible.sum() < 2:
        return np.ones(len(level), bool)
    return np.abs(level - np.polyval(np.polyfit(times[plausible], level[plausible], 1), times)) > LEVEL_SHIFT


def _unlike_neighbours(relative: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """Mark the volumes that differ from those around them. `relative` is in units of each voxel's brightness."""
    departure = relative - _neighbours_median(relative, trusted)
    jump = np.median(departure, axis=1)
    size = np.abs(departure - jump[:, None])
    usual = np.maximum(np.median(size[trusted], axis=0), 1e-4)
    typical = np.median(size / usual, axis=1)
    gross = np.mean(size > np.maximum(GROSS_CHANGE, 8 * usual), axis=1)
    return (np.abs(jump) > LEVEL_JUMP) | (typical > WIDESPREAD * np.median(typical[trusted])) | (gross > GROSS_SHARE)


def faulty_volumes(data: np.ndarray, moved: np.ndarray | None = None) -> np.ndarray:
    """Mark the volumes of one run that the data themselves show to be spoilt: blank, dark, shifted or mere noise."""
    sample = data[:, :: max(data.shape[1] // SAMPLED_VOXELS, 1)]
    if len(data) <= NEIGHBOURS or not sample.size:
        return np.zeros(len(data), bool)
    brightness = np.median(sample, axis=0)
    bright = brightness >= 0.5 * np.median(brightness)  # at the brain's edge, the least motion is a large change
    relative = sample[:, bright] / np.maximum(brightness[bright], 1e-20)
    faulty = wrong_level = _wrong_level(np.median(relative, axis=1))
    for _ in range(2):  # the second round clears the volumes that only had faulty neighbours
        trusted = ~faulty if moved is None else ~faulty & ~moved
        if trusted.sum() > NEIGHBOURS:
            faulty = wrong_level | _unlike_neighbours(relative, trusted)
    return faulty


def _bridging_weights(spoilt: np.ndarray, tr_s: float) -> np.ndarray:
    """Give the (spoilt, volumes) weights that predict spoilt volumes from sound ones, by kriging.

    One volume becomes nearly the mean of its neighbours. A long gap sinks to the run's slow drift.
    """
    times = np.arange(len(spoilt)) * tr_s
    covariance = linalg.toeplitz(sum(variance * np.exp(-((times / scale) ** 2) / 2) for scale, variance in CHANGES))
    among_sound = covariance[np.ix_(~spoilt, ~spoilt)] + NOISE_VARIANCE * np.eye(np.sum(~spoilt))
    weights = np.zeros((spoilt.sum(), len(spoilt)))
    weights[:, ~spoilt] = linalg.solve(among_sound, covariance[np.ix_(~spoilt, spoilt)], assume_a="pos").T
    weights[:, ~spoilt] += (1 - weights.sum(axis=1, keepdims=True)) / np.sum(~spoilt)  # the rest is the run's mean
    return weights


def _bridged(scan: Scan, spoilt: np.ndarray) -> Scan:
    data, motion = scan.data.copy(), None if scan.motion is None else scan.motion.copy()
    for part in scan.parts:
        own = spoilt[part]
        if own.any() and not own.all():
            weights = _bridging_weights(own, scan.tr_s)
            data[part][own] = weights.astype(np.float32) @ data[part]
            if motion is not None:
                motion[part][own] = weights @ motion[part]
    return replace(scan, data=data, motion=motion, spoilt=spoilt)


def without_spoilt(scan: Scan, fd_threshold_mm: float) -> Scan:
    """Cut faulty volumes off a run's end, and bridge the other spoilt ones, so that every volume keeps its time."""
    moved = ~scan.sound if scan.fd_mm is None else ~scan.sound | ~(scan.fd_mm < fd_threshold_mm)
    faulty = np.concatenate([faulty_volumes(scan.data[part], moved[part]) for part in scan.parts])
    spoilt = faulty | moved
    if faulty[-1] and not faulty.all() and not scan.joins:
        end = np.flatnonzero(~faulty)[-1] + 1
        scan, spoilt = scan.volumes(slice(end)), spoilt[:end]
    return _bridged(scan, spoilt) if (spoilt & scan.sound).any() else scan
