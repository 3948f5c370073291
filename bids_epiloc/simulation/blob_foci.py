"""The foci that models are trained on: warped ellipsoids with double-gamma responses.

Every property is drawn widely, so that a classifier finds no habit to learn. The foci that models are
tested on (grown_foci.py) are made in another way.
"""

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
    draw_site,
    hemisphere_of,
    log_uniform,
    random_field,
)


def _blob(rng: np.random.Generator, site: int, mask: np.ndarray, volume_mm3: float) -> np.ndarray:
    """A bent ellipsoid, with an edge from Gaussian to sharp, that follows grey matter more or less."""
    voxels = np.flatnonzero(hemisphere_of(site, mask))
    offsets = grid.world(voxels) - grid.world(site)
    axes = np.linalg.qr(rng.standard_normal((3, 3)))[0] * np.exp(rng.normal(0, 0.3, 3))
    bend = np.exp(rng.uniform(0, 0.3) * random_field(rng, rng.uniform(9, 20)).flat[voxels])
    distance = np.linalg.norm(offsets @ axes, axis=1) * bend
    texture = np.minimum(template().grey.flat[voxels] / 0.7, 1) ** rng.choice([0, 0.5, 1, 2])
    # Real BOLD responses are patchy, being largest near veins.
    texture = texture * np.exp(rng.choice([0, 0, 0.15, 0.3]) * random_field(rng, 6).flat[voxels])
    steepness, wanted = log_uniform(rng, 2, 12), volume_mm3 / grid.VOXEL_MM3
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


def _double_gamma(rng: np.random.Generator) -> np.ndarray:
    t = np.arange(1, 32 / STEP_S) * STEP_S
    peak_s, sharpness = rng.uniform(3, 9), rng.uniform(3.5, 9)

    def bump(at_s: float, power: float) -> np.ndarray:
        return (t / at_s) ** power * np.exp(power * (1 - t / at_s))

    response = bump(peak_s, sharpness) - rng.uniform(0, 0.4) * bump(peak_s + rng.uniform(7, 11), 14)
    return response / response.max()


def _discharge(
    rate_per_min: float, kernel: np.ndarray, style: str, seconds: float, rng: np.random.Generator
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
    drive = np.zeros(steps)
    for onset, duration, size in zip(onsets, durations, sizes, strict=True):
        start, length = int((onset + LEAD_S) / STEP_S), int(duration / STEP_S) + 1
        drive[start : start + length] += size / length
    response = np.convolve(drive, kernel)[:steps]
    # Responses to crowded discharges add up to less than their sum.
    crowded = response > 1
    response[crowded] **= rng.uniform(0.5, 1)
    return Discharges(onsets, durations, response)


def blob_focus(rng: np.random.Generator, mask: np.ndarray, dose: Dose, site: int) -> Focus:
    weight = _blob(rng, site, mask, dose.volume_mm3)
    offsets = grid.world(np.arange(mask.size)) - grid.world(site)
    delay = (offsets @ rng.normal(0, rng.uniform(0, 0.08), 3)).clip(-3, 3).reshape(grid.SHAPE)
    if rng.random() < 0.35:
        second = int(grid.mirror()[site]) if rng.random() < 0.4 else draw_site(rng, mask, 0.4)
        spread = rng.uniform(0.15, 0.49) * _blob(rng, second, mask, dose.volume_mm3 * rng.uniform(0.4, 1.2))
        delay = np.where(spread > weight, rng.uniform(0, 3), delay)
        weight = np.maximum(weight, spread)
    style = rng.choice(["spikes", "bursts", "waxing"], p=[0.5, 0.25, 0.25])
    discharge = partial(_discharge, dose.rate_per_min, _double_gamma(rng), style)
    return Focus(dose, -1 if rng.random() < 0.12 else 1, weight, delay, discharge)
