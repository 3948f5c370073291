"""Variations on a healthy scan, so that a few people stand in for many scanners and protocols."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.preprocess.clean import smooth
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.simulation.artefacts import KINDS, draw_artefact
from bids_epiloc.simulation.focus import draw_site, hemisphere_of, log_uniform, random_field
from bids_epiloc.simulation.synthetic import slow_series

MAX_TR_S = 3.0
# Normal networks that favour one side, as nodes in the right hemisphere, the strongest first.
ONE_SIDED = {
    "hand": [(38, -22, 56), (5, -8, 55), (48, -22, 18), (-20, -52, -22)],
    "language": [(50, 24, 12), (56, -42, 4), (44, 4, 50), (5, 14, 56)],
    "fronto-parietal": [(46, -54, 46), (42, 22, 42), (40, 52, 0), (62, -44, -12)],
    "visual": [(24, -92, 4), (28, -72, -12), (44, -72, 2)],
}


def stretch(scan: Scan, rng: np.random.Generator, min_minutes: float = 3.0) -> Scan:
    """A random stretch of the run, at times with every other volume left out."""
    shortest = min(int(np.ceil(min_minutes * 60 / scan.tr_s)), len(scan.data))
    length = len(scan.data) if rng.random() < 0.3 else int(rng.integers(shortest, len(scan.data) + 1))
    start = int(rng.integers(len(scan.data) - length + 1))
    step = 2 if 2 * scan.tr_s <= MAX_TR_S and rng.random() < 0.25 else 1
    return scan.volumes(slice(start, start + length, step))


def warp(scan: Scan, rng: np.random.Generator) -> Scan:
    """Another registration of the same brain: a smooth displacement of a few mm, by whole voxels."""
    xyz = grid.world(np.flatnonzero(scan.mask))
    shifts = np.column_stack([random_field(rng, 60)[scan.mask] for _ in range(3)]) * rng.uniform(1, 2.5)
    inward = ndimage.distance_transform_edt(~scan.mask, return_distances=False, return_indices=True)
    column = grid.columns(scan.mask).reshape(grid.SHAPE)[tuple(inward)].ravel()
    return replace(scan, data=scan.data.take(column[grid.nearest(xyz + shifts)], axis=1))


def with_artefacts(scan: Scan, rng: np.random.Generator, count: int) -> tuple[Scan, np.ndarray]:
    """The scan with artefacts planted in it, and their (volumes, count) time courses."""
    drawn = [draw_artefact(rng, str(kind), scan.mask, len(scan.data)) for kind in rng.choice(KINDS, count)]
    patterns, series = (np.array(part) for part in zip(*drawn, strict=True))
    sizes = np.array([log_uniform(rng, 0.007, 0.03) for _ in drawn], np.float32)
    return replace(scan, data=scan.data + series.T @ (patterns * sizes[:, None] * scan.baseline)), series.T


def with_network(scan: Scan, rng: np.random.Generator) -> Scan:
    """The scan with a strong, one-sided but normal network in it, which a model must learn to leave alone."""
    nodes = np.array(ONE_SIDED[rng.choice(list(ONE_SIDED))]) * [rng.choice([-1, 1]), 1, 1]
    nodes = nodes + rng.normal(0, 4, nodes.shape)
    strengths = np.append(1, rng.uniform(0.3, 1, len(nodes) - 1))
    xyz, pattern = grid.world(np.flatnonzero(scan.mask)), np.zeros(scan.data.shape[1])
    for sites, weights in ((nodes, strengths), (nodes * [-1, 1, 1], strengths * rng.uniform(0, 0.5))):
        for site, weight in zip(sites, weights, strict=True):
            pattern += weight * 0.5 ** (np.sum((xyz - site) ** 2, axis=1) / rng.uniform(7, 13) ** 2)
    change = pattern * template().grey[scan.mask] * scan.baseline * log_uniform(rng, 0.003, 0.012)
    series = slow_series(rng, len(scan.data), scan.tr_s, 1)
    return replace(scan, data=scan.data + series.astype(np.float32) * change.astype(np.float32))


def with_cavity(scan: Scan, rng: np.random.Generator, masked: bool) -> Scan:
    """The scan with 10 to 60 cm3 of one hemisphere replaced by fluid or a void, and with its mask if `masked`."""
    site = draw_site(rng, scan.mask)
    distance = np.linalg.norm(grid.world(np.arange(scan.mask.size)) - grid.world(site), axis=1)
    bent = distance.reshape(grid.SHAPE) * np.exp(0.15 * random_field(rng, 25))
    cavity = hemisphere_of(site, scan.mask) & (bent < rng.uniform(15, 27))
    inside = cavity[scan.mask]
    level = rng.choice([0.1, 0.3, 1, 1.5]) * np.median(scan.baseline[inside])
    pulse = rng.uniform(0, 0.015) * rng.standard_normal((len(scan.data), 1))
    data = scan.data.copy()
    data[:, inside] = level * (1 + pulse) + rng.normal(0, 0.012 * np.median(scan.baseline), (len(data), inside.sum()))
    scan = replace(scan, data=data, cavity=cavity if masked else None)
    return scan.within(grid.unmask(scan.baseline > 0.2 * np.median(scan.baseline), scan.mask))


def reacquire(scan: Scan, rng: np.random.Generator) -> Scan:
    """At random: more thermal noise, smoothing already done, and no record of motion."""
    if rng.random() < 0.25:
        noise = rng.integers(-127, 128, scan.data.shape, dtype=np.int8)  # its SD is 73.6
        sd = rng.uniform(0.003, 0.012) * np.median(scan.baseline)
        scan = replace(scan, data=scan.data + noise * np.float32(sd / 73.6))
    if rng.random() < 0.3:
        scan = replace(scan, data=smooth(scan.data.copy(), scan.mask, rng.uniform(3, 8)))
    return replace(scan, motion=None, fd_mm=None) if rng.random() < 0.15 else scan


def with_spoilt_volumes(scan: Scan, rng: np.random.Generator, one_in: int = 12) -> Scan:
    """The scan with jerks of the head: some volumes are shifted by 1 to 2 mm and striped, and their FD says so."""
    data = scan.data.copy()
    fd_mm = np.zeros(len(data)) if scan.fd_mm is None else scan.fd_mm.copy()
    xyz = grid.world(np.flatnonzero(scan.mask))
    odd_slice = np.rint(xyz[:, 2] / grid.VOXEL_MM) % 2
    for volume in rng.choice(np.arange(1, len(data)), len(data) // one_in, replace=False):
        direction, size_mm = rng.standard_normal(3), rng.uniform(1.1, 2)
        moved = xyz + size_mm * direction / np.linalg.norm(direction)
        inside = np.maximum(grid.sample(scan.mask.astype(np.float32), moved), 1e-3)
        shifted = grid.sample(grid.unmask(data[volume], scan.mask), moved) / inside
        data[volume] = shifted * (1 + rng.uniform(0.02, 0.06) * (2 * odd_slice - 1))
        fd_mm[volume] = size_mm
    return replace(scan, data=data, fd_mm=fd_mm)
