"""The foci that models are tested on: patches grown through grey matter, with half-cosine responses.

Nothing is fitted to these. They differ in form from the training foci (blob_foci.py): in shape, edge,
response, timing, saturation, and the way that delay varies.
"""

import heapq
from functools import partial

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.simulation.focus import (
    LEAD_S,
    STEP_S,
    Discharges,
    Dose,
    Focus,
    hemisphere_of,
    log_uniform,
)

CEILING = 3.0  # the response saturates at this many times that of one discharge
_STEPS = np.array([1, grid.SHAPE[2], grid.SHAPE[1] * grid.SHAPE[2]])


def _grow(rng: np.random.Generator, site: int, mask: np.ndarray, volume_mm3: float) -> np.ndarray:
    """Voxels in the order that a front reaches them. It moves erratically, and slowly outside grey matter."""
    allowed = hemisphere_of(site, mask).ravel()
    cost = rng.gamma(4, size=mask.size) / (0.05 + template().grey.ravel() ** 2)
    along = np.exp(rng.normal(0, 0.35, 3))
    moves = [(int(sign * step), pace) for step, pace in zip(_STEPS, along, strict=True) for sign in (-1, 1)]
    front = [(0.0, site)]
    reached: dict[int, float] = {}
    while front and len(reached) < volume_mm3 / grid.VOXEL_MM3:
        time, voxel = heapq.heappop(front)
        if voxel not in reached:
            reached[voxel] = time
            for step, pace in moves:
                if 0 <= voxel + step < mask.size and allowed[voxel + step]:
                    heapq.heappush(front, (time + cost[voxel + step] * pace, voxel + step))
    return np.array(list(reached))


def _half_cosines(rng: np.random.Generator) -> np.ndarray:
    """An initial dip, a rise, a fall and a recovery (after Woolrich et al. 2004)."""
    knots_s = np.cumsum([0, rng.uniform(0.2, 2), rng.uniform(2.8, 6.5), rng.uniform(4, 8), rng.uniform(5, 12)])
    levels = [0, -rng.uniform(0, 0.1), 1, -rng.uniform(0, 0.35), 0]
    phase = np.interp(np.arange(0, knots_s[-1], STEP_S), knots_s, np.arange(5))
    return np.interp(np.floor(phase) + (1 - np.cos(np.pi * (phase % 1))) / 2, np.arange(5), levels)


def _discharge(
    rate_per_min: float,
    kernel: np.ndarray,
    regularity: float,
    bursts: bool,
    seconds: float,
    rng: np.random.Generator,
) -> Discharges:
    """A renewal process, from clustered to fairly regular. A burst is a train of weaker spikes."""
    gaps = rng.gamma(regularity, 60 / rate_per_min / regularity, int(seconds * rate_per_min / 10) + 20)
    onsets = np.cumsum(gaps) - gaps[0] + rng.uniform(0, min(60 / rate_per_min, seconds / 2))
    onsets = onsets[onsets < seconds]
    bursting = bursts & (rng.random(len(onsets)) < min(0.3, 1.5 / rate_per_min))
    durations = np.where(bursting, rng.integers(2, 16, len(onsets)), 0).astype(float)
    times = np.arange(-LEAD_S, seconds, STEP_S)
    response = np.zeros(len(times))
    for onset, duration in zip(onsets, durations, strict=True):
        for later in range(int(duration) + 1):
            size = 0.25 if later else rng.uniform(0.7, 1.3)
            response += size * np.interp(times - onset - later, np.arange(len(kernel)) * STEP_S, kernel, 0, 0)
    return Discharges(onsets, durations, np.tanh(response / CEILING) / np.tanh(1 / CEILING))


def grown_focus(rng: np.random.Generator, mask: np.ndarray, dose: Dose, site: int) -> Focus:
    weight, delay = np.zeros((2, *grid.SHAPE), np.float32)
    if rng.random() < 0.3:
        others = np.flatnonzero(mask & (template().grey > 0.6))
        apart = np.linalg.norm(grid.world(others) - grid.world(site), axis=1)
        second = int(rng.choice(others[(apart > 30) & (apart < 70)]))
        spread = _grow(rng, second, mask, dose.volume_mm3 * rng.uniform(0.5, 1))
        weight.flat[spread], delay.flat[spread] = rng.uniform(0.2, 0.45), rng.uniform(1, 3)
    patch = _grow(rng, site, mask, dose.volume_mm3)
    outward = np.linspace(0, 1, len(patch))
    weight.flat[patch] = 1 - rng.uniform(0, 0.49) * outward
    delay.flat[patch] = rng.uniform(0, 2) * np.cbrt(outward)
    timing = (_half_cosines(rng), log_uniform(rng, 0.5, 3), bool(rng.random() < 0.3))
    discharge = partial(_discharge, dose.rate_per_min, *timing)
    return Focus(dose, -1 if rng.random() < 0.1 else 1, weight, delay, discharge)
