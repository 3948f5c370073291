"""The look-alikes that models are trained on: smooth shapes, with every property drawn widely."""

from functools import partial

import numpy as np
from scipy import fft

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.zones import distance_from
from bids_epiloc.features.temporal import standardise
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.simulation.blob_foci import blob, double_gamma
from bids_epiloc.simulation.focus import (
    STEP_S,
    draw_site,
    hemisphere_of,
    log_uniform,
)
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
from bids_epiloc.simulation.synthetic import slow_series

# The primary area in the right hemisphere, then the nodes that follow it, with the range of their strength.
SENSES = {
    "hand": [((38, -22, 56), 1, 1), ((4, -8, 55), 0.25, 0.9), ((-20, -52, -22), 0.25, 0.9), ((50, -22, 18), 0, 0.6)],
    "hearing": [((50, -20, 8), 1, 1), ((-50, -20, 8), 0.25, 0.9), ((62, -30, 10), 0, 0.8)],
    "vision": [((14, -90, 2), 1, 1), ((-14, -90, 2), 0.2, 0.8), ((28, -74, -10), 0, 0.8), ((44, -72, 2), 0, 0.6)],
}


def _somewhere(scan: Scan, rng: Rng, low_mm3: float, high_mm3: float) -> np.ndarray:
    site = draw_site(rng, scan.mask, 0.5)
    return blob(rng, site, hemisphere_of(site, scan.mask), log_uniform(rng, low_mm3, high_mm3), rng.random() < 0.5)


def _late(series: np.ndarray, delay_s: np.ndarray | float, tr_s: float) -> np.ndarray:
    """(volumes, n) series, delayed by turning their phases. They are reflected first, so that the ends join."""
    spectra = fft.rfft(np.concatenate([series, series[::-1]]), axis=0)
    turn = np.exp(-2j * np.pi * fft.rfftfreq(2 * len(series), tr_s)[:, None] * delay_s)
    return fft.irfft(spectra * turn, axis=0)[: len(series)]


def _late_perfusion(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    weight = _somewhere(scan, rng, 4000, 40000)
    where = scan.mask & (weight > 0.3)
    delay_s = rng.uniform(3.5, 11) * weight[where] ** rng.choice([0, 0, 0.5])
    inside = where[scan.mask]
    late = _late(scan.data[:, inside] - scan.baseline[inside], delay_s, scan.tr_s)
    return with_columns(scan, where, scan.baseline[inside] + late * rng.uniform(0.9, 1.3))


def _vein(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    along, bend = np.linalg.qr(rng.standard_normal((3, 2)))[0].T
    steps = np.linspace(-1, 1, 30)[:, None]
    path = grid.world(draw_site(rng, scan.mask, 0.5)) + rng.uniform(10, 30) * (steps * along + 0.3 * steps**2 * bend)
    distance = np.min([distance_from(point) for point in path], axis=0)
    weight = 0.5 ** np.minimum((distance / rng.uniform(2.5, 6.5)) ** rng.uniform(2, 5), 30)
    carried = _late(common_signal(scan)[:, None], rng.uniform(2.5, 10), scan.tr_s)
    own = rng.uniform(0, 0.6) * slow_series(clock, len(scan.data), scan.tr_s, 1)
    percent = log_uniform(rng, 0.7, 3.5) * standardise(carried + own)[:, 0]
    return with_signal(scan, weight, percent, 1 - rng.choice([0, 0.15, 0.35]) * weight)


def _cyst(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    weight, count = _somewhere(scan, rng, 3000, 20000), len(scan.data)
    phase = np.cumsum(clock.normal(rng.uniform(0.1, 1) * np.pi, rng.uniform(0.1, 0.8), count))
    pulse = np.sin(phase) + rng.uniform(0, 1) * clock.standard_normal(count)
    pulse += rng.choice([0, 0.5, 2]) * slow_series(clock, count, scan.tr_s, 1)[:, 0]
    brightness = 1 + rng.uniform(0.25, 0.9) * np.minimum(1.5 * weight, 1)
    return with_signal(scan, weight, log_uniform(rng, 0.4, 1.5) * standardise(pulse), brightness)


def _void_rim(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    darkness = rng.uniform(0.4, 0.9) * grid.blur(_somewhere(scan, rng, 1500, 8000), rng.uniform(2, 6))
    shift_mm = log_uniform(rng, 0.05, 0.3) * slow_series(clock, len(scan.data), scan.tr_s, 1)[:, 0]
    return with_void(scan, darkness, shift_mm, rng.standard_normal(3))


def _bouts(scan: Scan, rng: Rng, longest_s: float) -> np.ndarray:
    """Bouts of differing height that begin at random, every STEP_S."""
    drive = np.zeros(int(scan.minutes * 60 / STEP_S))
    for start in rng.integers(len(drive), size=3 + rng.poisson(rng.uniform(0.3, 2.5) * scan.minutes)):
        drive[start : start + int(rng.uniform(2, longest_s) / STEP_S)] = rng.uniform(0.6, 1.2)
    return drive


def _sampled(series: np.ndarray, scan: Scan) -> np.ndarray:
    return series[(np.arange(len(scan.data)) * scan.tr_s / STEP_S).astype(int)]


def _jaw(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    side = np.array([rng.choice([-1, 1]), 1, 1])
    muscle = (TEMPORAL_POLE_MM + rng.normal([6, -3, 0], [5, 9, 7])) * side
    weight = 0.5 ** ((distance_from(muscle) / rng.uniform(10, 24)) ** 2)
    weight *= np.exp(-template().depth_mm * rng.choice([0, 0.05, 0.15]))
    weight = weight / weight[scan.mask].max() * scan.mask
    weight += rng.choice([0, 0, 0.5]) * grid.mirrored(weight)
    bouts = _sampled(_bouts(scan, clock, rng.uniform(3, 20)), scan)
    bouts *= 1 + rng.choice([0, 0.3]) * clock.standard_normal(len(bouts))
    return with_signal(scan, weight, rng.choice([-1, 1]) * log_uniform(rng, 1.5, 6) * bouts)


def _sense(name: str, scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    side, weight = np.array([rng.choice([-1, 1]), 1, 1]), np.zeros(grid.SHAPE, np.float32)
    for centre, weakest, strongest in SENSES[name]:
        site = int(grid.nearest((centre + rng.normal(0, 3, 3)) * side))
        node = blob(rng, site, template().brain, log_uniform(rng, 2000, 10000 if weakest == 1 else 6000))
        weight = np.maximum(weight, rng.uniform(weakest, strongest) * node)
    kernel = double_gamma(rng)
    response = _sampled(np.convolve(_bouts(scan, clock, rng.uniform(5, 30)), kernel), scan)
    return with_signal(scan, weight, log_uniform(rng, 0.8, 2.5) * response / response.max())


def _malformation(scan: Scan, rng: Rng, clock: Rng) -> LookAlike:
    percent = log_uniform(rng, 0.6, 1.5) * slow_series(clock, len(scan.data), scan.tr_s, 1)[:, 0]
    return with_signal(scan, _somewhere(scan, rng, 4000, 12000), percent)


MAKERS: dict[str, Maker] = {
    "late-perfusion": _late_perfusion,
    "vein": _vein,
    "cyst": _cyst,
    "void-rim": _void_rim,
    "jaw": _jaw,
    **{name: partial(_sense, name) for name in SENSES},
    "malformation": _malformation,
}
