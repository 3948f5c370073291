"""Wholly synthetic resting scans. They are far easier than real ones: use them to exercise the software."""

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import networks
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.temporal import standardise
from bids_epiloc.preprocess.quality import framewise_displacement
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.simulation.artefacts import KINDS, draw_artefact
from bids_epiloc.simulation.focus import random_field


def slow_series(rng: np.random.Generator, n_volumes: int, tr_s: float, count: int) -> np.ndarray:
    gain = 1 / (1 + (np.fft.rfftfreq(n_volumes, tr_s)[:, None] / rng.uniform(0.04, 0.09, count)) ** 2)
    spectra = np.fft.rfft(rng.standard_normal((n_volumes, count)), axis=0) * gain
    return standardise(np.fft.irfft(spectra, n_volumes, axis=0))


def _network_maps(rng: np.random.Generator, mask: np.ndarray) -> np.ndarray:
    """The resting networks in both hemispheres, with this person's own emphasis, and diffuse activity."""
    maps = []
    for nodes in networks().values():
        seeds = np.zeros(grid.SHAPE, np.float32)
        sites, strengths = (
            grid.nearest(nodes + rng.normal(0, 2, nodes.shape)),
            rng.uniform(0.5, 1, len(nodes)),
        )
        seeds.flat[sites], seeds.flat[grid.mirror()[sites]] = strengths, strengths
        spread = grid.blur(seeds, rng.uniform(14, 18))[mask]
        maps.append(0.7 * spread / spread.max())
    for _ in range(20):
        diffuse = random_field(rng, 22)
        maps.append(0.04 * (diffuse.ravel() + diffuse.flat[grid.mirror()])[mask.ravel()])
    return np.vstack([*maps, np.full(mask.sum(), 0.25)]) * template().grey[mask]


def synthetic_scan(person: int, run: int, n_volumes: int = 150, tr_s: float = 2.0) -> Scan:
    """One run of a made-up person. `person` seeds the maps, which their runs share; `run` seeds the rest."""
    anatomy, mask = template(), template().brain
    own, rng = np.random.default_rng([1, person]), np.random.default_rng([2, person, run])
    baseline = 600 + 400 * anatomy.grey + 200 * anatomy.white + 600 * anatomy.csf
    baseline = (baseline * np.exp(0.06 * random_field(own, 60)))[mask]
    maps = _network_maps(own, mask).astype(np.float32)
    percent = slow_series(rng, n_volumes, tr_s, len(maps)).astype(np.float32) @ maps
    motion = np.cumsum(rng.normal(0, [0.01] * 3 + [0.0002] * 3, (n_volumes, 6)), axis=0)
    artefacts = [draw_artefact(rng, kind, mask, n_volumes) for kind in KINDS]
    patterns, series = (np.array(part) for part in zip(*artefacts, strict=True))
    motion[:, 2] += 0.03 * series[KINDS.index("motion")]
    percent += series.T @ patterns
    percent += rng.standard_normal(percent.shape, dtype=np.float32)
    data = (baseline * (1 + percent / 100)).astype(np.float32)
    return Scan(data, mask, tr_s, motion, framewise_displacement(motion))
