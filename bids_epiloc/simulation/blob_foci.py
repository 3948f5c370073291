"""The foci that models are trained on: warped ellipsoids with double-gamma responses.

Every property is drawn widely, so that a classifier finds no habit to learn. The foci that models are
tested on (grown_foci.py) are made in another way.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import networks
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.zones import distance_from, positions
from bids_epiloc.simulation.focus import (
    LEAD_S,
    STEP_S,
    Discharges,
    Dose,
    Focus,
    Network,
    any_voxel,
    draw_site,
    hemisphere_of,
    log_uniform,
    random_field,
    spreading,
)


def blob(rng: np.random.Generator, site: int, room: np.ndarray, volume_mm3: float, cortical: bool = True) -> np.ndarray:
    """A bent ellipsoid within `room`, with an edge from Gaussian to sharp. If cortical, it may follow grey matter."""
    voxels = np.flatnonzero(room & (distance_from(grid.world(site)) < 3 * np.cbrt(volume_mm3)))
    offsets = positions()[voxels] - grid.world(site)
    axes = np.linalg.qr(rng.standard_normal((3, 3)))[0] * np.exp(rng.normal(0, 0.3, 3))
    bend = np.exp(rng.uniform(0, 0.3) * random_field(rng, rng.uniform(9, 20)).flat[voxels])
    distance = np.linalg.norm(offsets @ axes, axis=1) * bend
    texture = np.minimum(template().grey.flat[voxels] / 0.7, 1) ** (rng.choice([0, 0.5, 1, 2]) * cortical)
    # Real BOLD responses are patchy, being largest near veins.
    texture = texture * np.exp(rng.choice([0, 0, 0.15, 0.3]) * random_field(rng, 6).flat[voxels])
    steepness, wanted = log_uniform(rng, 2, 12), min(volume_mm3 / grid.VOXEL_MM3, len(voxels) - 1)
    radius = np.sort(distance)[int(wanted)]
    for _ in range(8):
        values = 0.5 ** np.minimum((distance / radius) ** steepness, 30) * texture
        values = np.minimum(values / np.sort(values)[-int(wanted / 8) - 1], 1)
        radius *= np.clip(wanted / np.sum(values >= 0.5), 0.5, 2) ** (1 / 3)
    weight = np.zeros(grid.SHAPE, np.float32)
    weight.flat[voxels] = values
    if rng.random() < 0.3:
        weight = grid.blur(weight, rng.uniform(3, 6))
    return weight / weight.max()


def double_gamma(rng: np.random.Generator) -> np.ndarray:
    t = np.arange(1, 32 / STEP_S) * STEP_S
    peak_s, sharpness = rng.uniform(3, 9), rng.uniform(3.5, 9)

    def bump(at_s: float, power: float) -> np.ndarray:
        return (t / at_s) ** power * np.exp(power * (1 - t / at_s))

    response = bump(peak_s, sharpness) - rng.uniform(0, 0.4) * bump(peak_s + rng.uniform(7, 11), 14)
    return response / response.max()


def _discharge(
    rate_per_min: float, kernel: np.ndarray, style: str, seconds: float, share: float, rng: np.random.Generator
) -> Discharges:
    """Poisson spikes; or some of them bursts; or a rate that waxes and wanes, which is not spiky at all."""
    steps = int((seconds + LEAD_S) / STEP_S)
    odds = np.ones(int(seconds / STEP_S))
    if style == "waxing":
        knots = rng.standard_normal(int(seconds / rng.uniform(10, 40)) + 2)
        odds = np.exp(np.interp(np.linspace(0, 1, len(odds)), np.linspace(0, 1, len(knots)), knots))
    count = max(rng.poisson(rate_per_min * seconds / 60), 2)
    onsets = np.sort(rng.choice(len(odds), count, p=odds / odds.sum())) * STEP_S
    bursting = (style == "bursts") & (rng.random(count) < min(0.5, 2 / rate_per_min))
    durations = np.where(bursting, rng.uniform(1, 15, count), 0)
    sizes = np.exp(rng.normal(0, rng.uniform(0, 0.4), count)) * (1 + durations / 5)
    crowding = rng.uniform(0.5, 1)

    def response(chosen: np.ndarray) -> np.ndarray:
        drive = np.zeros(steps)
        for onset, duration, size in zip(onsets[chosen], durations[chosen], sizes[chosen], strict=True):
            start, length = int((onset + LEAD_S) / STEP_S), int(duration / STEP_S) + 1
            drive[start : start + length] += size / length
        summed = np.convolve(drive, kernel)[:steps]
        summed[summed > 1] **= crowding  # responses to crowded discharges add up to less than their sum
        return summed

    return Discharges(onsets, durations, response(np.ones(count, bool)), response(spreading(count, share, rng)))


def lone_blob(rng: np.random.Generator, room: np.ndarray, dose: Dose, site: int, cortical: bool = True) -> Focus:
    """A focus that nothing follows."""
    weight, delay = blob(rng, site, room, dose.volume_mm3, cortical), _sloping_delay(rng, site)
    return _firing(rng, dose, weight, delay)


def _sloping_delay(rng: np.random.Generator, site: int) -> np.ndarray:
    slope = rng.normal(0, rng.uniform(0, 0.08), 3)
    return (positions() @ slope - grid.world(site) @ slope).clip(-3, 3).reshape(grid.SHAPE)


def _firing(rng: np.random.Generator, dose: Dose, weight: np.ndarray, delay: np.ndarray) -> Focus:
    style = rng.choice(["spikes", "bursts", "waxing"], p=[0.5, 0.25, 0.25])
    timing = partial(_discharge, dose.rate_per_min, double_gamma(rng), style)
    return Focus(dose, -1 if rng.random() < 0.12 else 1, weight, delay, timing)


def blob_focus(rng: np.random.Generator, mask: np.ndarray, dose: Dose, site: int) -> Focus:
    """A compact focus. One in three has a faint echo in a second place."""
    weight, delay = blob(rng, site, hemisphere_of(site, mask), dose.volume_mm3), _sloping_delay(rng, site)
    if rng.random() < 0.35:
        second = int(grid.mirror()[site]) if rng.random() < 0.4 else draw_site(rng, mask, 0.4)
        strength, volume_mm3 = rng.uniform(0.15, 0.49), dose.volume_mm3 * rng.uniform(0.4, 1.2)
        echo = strength * blob(rng, second, hemisphere_of(second, mask), volume_mm3)
        delay = np.where(echo > weight, rng.uniform(0, 3), delay)
        weight = np.maximum(weight, echo)
    return _firing(rng, dose, weight, delay)


def _followed(rng: np.random.Generator, focus: Focus, weight: np.ndarray) -> Focus:
    """The focus with a network, which is as early as the focus in one case of three."""
    delay = (rng.uniform(0.5, 3) * (1 + 0.3 * random_field(rng, 40))).clip(0) * (rng.random() < 2 / 3)
    share = 1.0 if rng.random() < 0.5 else rng.uniform(0.3, 1)
    return replace(focus, network=Network(weight * (1 - focus.weight) ** 2, delay, share))


def mirrored_blob(rng: np.random.Generator, focus: Focus, mask: np.ndarray) -> Focus:
    """The focus, with a mirror image or a blob of its own in the opposite place."""
    site = int(grid.mirror()[focus.patch.peak])
    twin = grid.mirrored(focus.weight)
    if rng.random() < 0.5:
        twin = blob(rng, site, hemisphere_of(site, mask), focus.dose.volume_mm3 * rng.uniform(0.5, 1.2))
    return _followed(rng, focus, rng.uniform(0.25, 0.86) * twin)


def spreading_blob(rng: np.random.Generator, focus: Focus, mask: np.ndarray) -> Focus:
    """The focus with up to five further blobs, the crests of a random field, and perhaps a fall of the default mode."""
    distance, grey = distance_from(focus.patch.peak_mm), template().grey
    weight = np.zeros(grid.SHAPE, np.float32)
    for _ in range(rng.integers(1, 6)):
        site = any_voxel(rng, mask & (grey > 0.5) & (distance > 25) & (distance < rng.uniform(45, 150)))
        node = rng.uniform(0.3, 0.9) * blob(rng, site, mask, log_uniform(rng, 1000, 30000))
        weight = np.maximum(weight, np.maximum(node, grid.mirrored(node) * rng.choice([0, 0, 0.7, 1])))
    if rng.random() < 0.3:
        weight = np.maximum(weight, rng.uniform(0.3, 0.86) * grid.mirrored(focus.weight))
    if rng.random() < 0.6:
        field = random_field(rng, rng.uniform(10, 40)) + rng.uniform(0, 0.7) * random_field(rng, 8)
        field = (field + rng.uniform(0, 1) * grid.mirrored(field)) * (0.5 + grey)
        field = field / field[mask].std() + rng.uniform(-0.5, 1) + rng.uniform(0, 3) * 0.5 ** ((distance / 25) ** 2)
        crests = (field * rng.uniform(0.12, 0.28)).clip(-0.9, 0.9) * (np.abs(field) > rng.uniform(1.3, 2.5))
        weight = np.where(weight > np.abs(crests), weight, crests)
    if rng.random() < 0.5:
        nodes = np.zeros(grid.SHAPE, np.float32)
        nodes.flat[grid.nearest(networks()["DefaultMode"])] = 1
        fall = grid.blur(nodes, rng.uniform(12, 22)) * np.exp(0.3 * random_field(rng, 30))
        weight = weight - rng.uniform(0.3, 1.3) * fall / fall.max()
    return _followed(rng, focus, weight.astype(np.float32))
