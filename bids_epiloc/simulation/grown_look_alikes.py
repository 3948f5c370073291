"""The look-alikes that models are tested on: hard-edged, grown or tied to the atlas. Nothing is fitted to them."""

from functools import partial

import numpy as np
from scipy import ndimage, signal

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.zones import distance_from, in_regions, positions
from bids_epiloc.features.temporal import standardise
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.simulation.focus import (
    STEP_S,
    any_voxel,
    draw_site,
    hemisphere_of,
    log_uniform,
)
from bids_epiloc.simulation.grown_foci import grow, half_cosines
from bids_epiloc.simulation.look_alikes import (
    TEMPORAL_POLE_MM,
    LookAlike,
    Maker,
    Rng,
    common_signal,
    with_columns,
    with_signal,
    with_void,
)

# A region, and a point on the right near which a patch of it starts. The first is the primary area.
SENSES = {
    "hand": [
        ("Precentral Gyrus", (36, -21, 57)),
        ("Juxtapositional Lobule Cortex", (6, -6, 57)),
        ("Cerebellum", (-21, -51, -24)),
    ],
    "hearing": [("Heschl's Gyrus", (48, -18, 6)), ("Heschl's Gyrus", (-48, -18, 6))],
    "vision": [("Intracalcarine Cortex", (12, -84, 6)), ("Intracalcarine Cortex", (-12, -84, 6))],
}


def _patch(scan: Scan, rng: Rng, volume_mm3: float) -> np.ndarray:
    site, where = draw_site(rng, scan.mask), np.zeros(grid.SHAPE, bool)
    where.flat[grow(rng, site, hemisphere_of(site, scan.mask), volume_mm3, False)] = True
    return where & scan.mask


def _wandering(scan: Scan, rng: Rng, memory_s: float) -> np.ndarray:
    """A first-order autoregressive series with SD 1."""
    return standardise(signal.lfilter([1], [1, -np.exp(-scan.tr_s / memory_s)], rng.standard_normal(len(scan.data))))


def _late_perfusion(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    where = _patch(scan, rng, log_uniform(rng, 6000, 30000))
    volumes = np.arange(len(scan.data)) - round(rng.uniform(5, 9) / scan.tr_s)
    return with_columns(scan, where, scan.data[:, where[scan.mask]][np.abs(volumes)])


def _vein(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    heading = rng.standard_normal(3)
    steps = heading / np.linalg.norm(heading) + rng.normal(0, 0.3, (int(rng.integers(12, 25)), 3))
    path = np.cumsum(2 * steps, axis=0)
    line = np.zeros(grid.SHAPE, bool)
    line.flat[grid.nearest(grid.world(draw_site(rng, scan.mask)) + path - path[len(path) // 2])] = True
    tube = ndimage.distance_transform_edt(~line, sampling=grid.VOXEL_MM) <= rng.uniform(3, 6)
    times = np.arange(len(scan.data)) * scan.tr_s
    late = np.interp(times - rng.uniform(3, 8), times, common_signal(scan))
    return with_signal(scan, tube * 1.0, rng.uniform(1, 3) * late, 1 - rng.uniform(0, 0.3) * tube)


def _cyst(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    """A heartbeat and a breath whose rates wander, as the scanner samples them."""
    ball = distance_from(grid.world(draw_site(rng, scan.mask))) <= rng.uniform(11, 16)
    pulse = np.zeros(len(scan.data))
    for hz in (rng.uniform(0.9, 1.3), rng.uniform(0.2, 0.35)):
        pulse += rng.uniform(0.3, 1) * np.sin(
            2 * np.pi * scan.tr_s * np.cumsum(hz + 0.02 * _wandering(scan, clock, 20))
        )
    return with_signal(scan, ball * 1.0, rng.uniform(0.5, 1) * standardise(pulse), 1 + rng.uniform(0.3, 0.7) * ball)


def _void_rim(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    darkness = rng.uniform(0.6, 0.9) * grid.blur(_patch(scan, rng, rng.uniform(2000, 4500)).astype(np.float32), 4)
    shift_mm = rng.uniform(0.07, 0.15) * _wandering(scan, clock, rng.uniform(5, 20))
    return with_void(scan, darkness, shift_mm, np.eye(3)[rng.integers(3)])


def _on_and_off(rng: Rng, times_s: np.ndarray, on_s: float, off_s: float) -> np.ndarray:
    """A switch that stays in each state for a random time with the given mean."""
    changes = np.cumsum(rng.gamma(2, np.tile([off_s, on_s], 200) / 2))
    return np.searchsorted(changes - changes[0] / 2, times_s) % 2 * 1.0


def _jaw(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    pole = distance_from((TEMPORAL_POLE_MM + rng.uniform(-6, 6, 3)) * [rng.choice([-1, 1]), 1, 1])
    outside = grid.world(int(np.where(template().brain, np.inf, pole).argmin()))
    weight = (1 - distance_from(outside) / rng.uniform(18, 30)).clip(0) * scan.mask
    bouts = _on_and_off(clock, np.arange(len(scan.data)) * scan.tr_s, rng.uniform(3, 10), rng.uniform(20, 50))
    return with_signal(scan, weight / weight.max(), rng.choice([-1, 1]) * rng.uniform(2, 5) * bouts)


def _sense(name: str, scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    side, weight = np.array([rng.choice([-1, 1]), 1, 1]), np.zeros(grid.SHAPE, np.float32)
    for rank, (region, point) in enumerate(SENSES[name]):
        site = any_voxel(rng, in_regions(region) & (distance_from(side * point) <= 7))
        room = template().brain & (positions()[:, 0] * point[0] * side[0] > 0).reshape(grid.SHAPE)
        voxels = grow(rng, site, room, rng.uniform(2000, 5000) if rank else rng.uniform(3000, 8000))
        weight.flat[voxels] = (rng.uniform(0.3, 0.7) if rank else 1) * np.linspace(1, 0.6, len(voxels))
    times, kernel = np.arange(0, scan.minutes * 60, STEP_S), half_cosines(rng)
    bouts = np.convolve(_on_and_off(clock, times, rng.uniform(4, 15), rng.uniform(15, 50)), kernel / kernel.sum())
    response = np.interp(np.arange(len(scan.data)) * scan.tr_s, times, bouts[: len(times)])
    return with_signal(scan, weight, rng.uniform(1, 2) * response)


def _malformation(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    ball = distance_from(grid.world(draw_site(rng, scan.mask))) <= 12
    return with_signal(scan, ball * 1.0, _wandering(scan, clock, rng.uniform(4, 12)))


MAKERS: dict[str, Maker] = {
    "late-perfusion": _late_perfusion,
    "vein": _vein,
    "cyst": _cyst,
    "void-rim": _void_rim,
    "jaw": _jaw,
    **{name: partial(_sense, name) for name in SENSES},
    "malformation": _malformation,
}
