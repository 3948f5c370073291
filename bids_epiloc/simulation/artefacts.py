"""Made-up artefacts, as a map and a time course each. They add kinds of noise that five people may lack."""

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.temporal import standardise
from bids_epiloc.simulation.focus import random_field

KINDS = ("motion", "slice", "ventricles", "vessel", "rim")


def _pulsing(rng: np.random.Generator, n_volumes: int) -> np.ndarray:
    """A heartbeat or breath, aliased to some wandering frequency in the upper part of the spectrum."""
    phase = np.cumsum(rng.normal(rng.uniform(0.45, 1) * np.pi, rng.uniform(0.2, 0.8), n_volumes))
    return np.sin(phase) + rng.normal(0, 0.4, n_volumes)


def _jerks(rng: np.random.Generator, n_volumes: int) -> np.ndarray:
    spikes = np.zeros(n_volumes)
    spikes[rng.integers(0, n_volumes, rng.integers(2, 8))] = 1
    spikes *= rng.normal(0, 1, n_volumes) + rng.choice([-2, 2])
    return spikes + rng.normal(0, 0.1, n_volumes)


def draw_artefact(
    rng: np.random.Generator, kind: str, mask: np.ndarray, n_volumes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The artefact's map over the mask, with a largest value of 1, and its time course, with SD 1."""
    xyz, depth = grid.world(np.flatnonzero(mask)), grid.depth_mm(mask)[mask]
    series = _jerks(rng, n_volumes) if kind == "motion" or rng.random() < 0.2 else _pulsing(rng, n_volumes)
    if kind == "motion":
        slopes = np.array(np.gradient(grid.blur(mask.astype(np.float32), 6)))[:, mask]
        pattern = rng.standard_normal(3) @ slopes
    elif kind == "slice":
        offsets = xyz - xyz[rng.integers(len(xyz))]
        across = offsets @ [rng.normal(0, 0.05), rng.normal(0, 0.25), 1]
        pattern = np.exp(-((across / 2) ** 2) - np.sum(offsets**2, axis=1) / rng.uniform(20, 70) ** 2)
    elif kind == "ventricles":
        pattern = template().csf[mask] * (depth > 20) * np.exp(0.5 * random_field(rng, 25)[mask])
    elif kind == "vessel":
        start = xyz[rng.choice(np.flatnonzero(template().csf[mask] > 0.3))]
        path = start + np.cumsum(rng.normal(rng.normal(0, 1.2, 3), 1, (12, 3)), axis=0)
        pattern = np.max([np.exp(-np.sum((xyz - point) ** 2, axis=1) / 12) for point in path], axis=0)
    else:  # the eyes or the scalp, bleeding into the edge of the mask
        centre = xyz[rng.choice(np.flatnonzero(depth <= grid.VOXEL_MM))]
        pattern = np.exp(-depth / 2.5 - np.sum((xyz - centre) ** 2, axis=1) / rng.uniform(12, 30) ** 2)
        series = np.convolve(series, np.ones(rng.integers(1, 4)), "same")
    return (pattern / np.abs(pattern).max()).astype(np.float32), standardise(series).astype(np.float32)
