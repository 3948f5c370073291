"""The foci that models are tested on: patches grown through grey matter, with half-cosine responses.

Nothing is fitted to these. They differ in form from the training foci (blob_foci.py): in shape, edge,
response, timing, saturation, and the way that delay varies.
"""

import heapq
from dataclasses import replace
from functools import partial

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.zones import distance_from, in_lobes
from bids_epiloc.simulation.focus import (
    LEAD_S,
    STEP_S,
    Discharges,
    Dose,
    Focus,
    Network,
    any_voxel,
    hemisphere_of,
    log_uniform,
    spreading,
)

CEILING = 3.0  # the response saturates at this many times that of one discharge
# The hubs of the default mode, in the right hemisphere: posterior cingulate, medial prefrontal and angular cortex.
DEFAULT_MODE_HUBS = ((6, -54, 30), (6, 52, 6), (48, -63, 33))
_STEPS = np.array([1, grid.SHAPE[2], grid.SHAPE[1] * grid.SHAPE[2]])


def grow(rng: np.random.Generator, site: int, room: np.ndarray, volume_mm3: float, cortical: bool = True) -> np.ndarray:
    """Voxels of `room` in the order that an erratic front reaches them. If cortical, it is slow outside grey matter."""
    allowed = room.ravel()
    cost = rng.gamma(4, size=room.size) / (0.05 + template().grey.ravel() ** 2 * cortical)
    along = np.exp(rng.normal(0, 0.35, 3))
    moves = [(int(sign * step), pace) for step, pace in zip(_STEPS, along, strict=True) for sign in (-1, 1)]
    front = [(0.0, site)]
    reached: dict[int, float] = {}
    while front and len(reached) < volume_mm3 / grid.VOXEL_MM3:
        time, voxel = heapq.heappop(front)
        if voxel not in reached:
            reached[voxel] = time
            for step, pace in moves:
                if 0 <= voxel + step < room.size and allowed[voxel + step]:
                    heapq.heappush(front, (time + cost[voxel + step] * pace, voxel + step))
    return np.array(list(reached))


def half_cosines(rng: np.random.Generator) -> np.ndarray:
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
    share: float,
    rng: np.random.Generator,
) -> Discharges:
    """A renewal process, from clustered to fairly regular. A burst is a train of weaker spikes."""
    gaps = rng.gamma(regularity, 60 / rate_per_min / regularity, int(seconds * rate_per_min / 10) + 20)
    onsets = np.cumsum(gaps) - gaps[0] + rng.uniform(0, min(60 / rate_per_min, seconds / 2))
    onsets = onsets[onsets < seconds]
    bursting = bursts & (rng.random(len(onsets)) < min(0.3, 1.5 / rate_per_min))
    durations = np.where(bursting, rng.integers(2, 16, len(onsets)), 0).astype(float)
    times = np.arange(-LEAD_S, seconds, STEP_S)
    responses = np.zeros((len(onsets), len(times)))
    for response, onset, duration in zip(responses, onsets, durations, strict=True):
        for later in range(int(duration) + 1):
            size = 0.25 if later else rng.uniform(0.7, 1.3)
            response += size * np.interp(times - onset - later, np.arange(len(kernel)) * STEP_S, kernel, 0, 0)
    sums = np.array([responses.sum(axis=0), responses[spreading(len(onsets), share, rng)].sum(axis=0)])
    return Discharges(onsets, durations, *np.tanh(sums / CEILING) / np.tanh(1 / CEILING))


def firing(rng: np.random.Generator, dose: Dose, weight: np.ndarray, delay_s: np.ndarray) -> Focus:
    """A focus of a given shape, with this generator's response and timing."""
    habits = (half_cosines(rng), log_uniform(rng, 0.5, 3), bool(rng.random() < 0.3))
    timing = partial(_discharge, dose.rate_per_min, *habits)
    return Focus(dose, -1 if rng.random() < 0.1 else 1, weight, delay_s, timing)


def lone_patch(rng: np.random.Generator, room: np.ndarray, dose: Dose, site: int, cortical: bool = True) -> Focus:
    """A focus that nothing follows. It is weaker and later towards its rim."""
    weight, delay = np.zeros((2, *grid.SHAPE), np.float32)
    patch = grow(rng, site, room, dose.volume_mm3, cortical)
    outward = np.linspace(0, 1, len(patch))
    weight.flat[patch] = 1 - rng.uniform(0, 0.49) * outward
    delay.flat[patch] = rng.uniform(0, 2) * np.cbrt(outward)
    return firing(rng, dose, weight, delay)


def grown_focus(rng: np.random.Generator, mask: np.ndarray, dose: Dose, site: int) -> Focus:
    """A compact focus. Three in ten have a faint echo in a second place."""
    echo, delay = np.zeros((2, *grid.SHAPE), np.float32)
    if rng.random() < 0.3:
        apart = distance_from(grid.world(site))
        second = any_voxel(rng, mask & (template().grey > 0.6) & (apart > 30) & (apart < 70))
        voxels = grow(rng, second, hemisphere_of(second, mask), dose.volume_mm3 * rng.uniform(0.5, 1))
        echo.flat[voxels], delay.flat[voxels] = rng.uniform(0.2, 0.45), rng.uniform(1, 3)
    focus = lone_patch(rng, hemisphere_of(site, mask), dose, site)
    own = focus.weight > 0
    return replace(focus, weight=np.where(own, focus.weight, echo), delay_s=np.where(own, focus.delay_s, delay))


def _followed(rng: np.random.Generator, focus: Focus, mask: np.ndarray, nodes: list[tuple[int, float, float]]) -> Focus:
    """The focus with a patch grown at each (site, volume, strength). Each has its own delay, of up to 3 s."""
    weight, delay = np.zeros((2, *grid.SHAPE), np.float32)
    for site, volume_mm3, strength in nodes:
        room = mask if in_lobes("cerebellum").flat[site] else hemisphere_of(site, mask)
        voxels = grow(rng, site, room, volume_mm3)
        weight.flat[voxels] = strength * np.linspace(1, rng.uniform(0.51, 1), len(voxels))
        delay.flat[voxels] = max(rng.uniform(-1, 3), 0)
    return replace(focus, network=Network(weight * (focus.weight == 0), delay, min(rng.uniform(0.3, 1.5), 1)))


def mirrored_patch(rng: np.random.Generator, focus: Focus, mask: np.ndarray) -> Focus:
    """The focus, with a patch of its own size in the opposite place, at 30 to 70% of its strength."""
    start = int(grid.mirror()[focus.weight.argmax()])
    return _followed(rng, focus, mask, [(start, focus.dose.volume_mm3, rng.uniform(0.3, 0.7))])


def spreading_patch(rng: np.random.Generator, focus: Focus, mask: np.ndarray) -> Focus:
    """The focus with two to four patches. Visual cortex or the cerebellum may join, and the default mode fall."""
    apart = distance_from(focus.patch.peak_mm)
    cortex = mask & (template().grey > 0.6) & (apart > 30)
    nodes = [
        (any_voxel(rng, cortex & (apart < 90)), log_uniform(rng, 1000, 10000), rng.uniform(0.35, 0.8))
        for _ in range(rng.integers(2, 5))
    ]
    if rng.random() < 0.25:
        site = any_voxel(rng, cortex & in_lobes("occipital", "cerebellum"))
        size = (log_uniform(rng, 4000, 15000), rng.uniform(0.5, 1))
        nodes += [(site, *size), (int(grid.mirror()[site]), *size)]
    if rng.random() < 0.5:
        hubs, fall = grid.nearest(np.array(DEFAULT_MODE_HUBS)), rng.uniform(0.3, 1.2)
        nodes += [(int(hub), 5000, -fall * rng.uniform(0.6, 1)) for hub in (*hubs, *grid.mirror()[hubs])]
    return _followed(rng, focus, mask, nodes)
