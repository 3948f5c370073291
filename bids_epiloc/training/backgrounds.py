"""Variations on a healthy scan, so that a few people stand in for many scanners and protocols."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.preprocess.clean import smooth
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.training.artefacts import KINDS, draw_artefact
from bids_epiloc.training.focus import log_uniform, random_field

MAX_TR_S = 3.0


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


def reacquire(scan: Scan, rng: np.random.Generator) -> Scan:
    """At random: more thermal noise, smoothing already done, and no record of motion."""
    if rng.random() < 0.25:
        noise = rng.standard_normal(scan.data.shape, dtype=np.float32)
        scan = replace(
            scan, data=scan.data + noise * (rng.uniform(0.003, 0.012) * float(np.median(scan.baseline)))
        )
    if rng.random() < 0.3:
        scan = replace(scan, data=smooth(scan.data.copy(), scan.mask, rng.uniform(3, 8)))
    return replace(scan, motion=None, fd_mm=None) if rng.random() < 0.15 else scan
