"""Regional ICA: one source at a time, wherever a patch of cortex keeps a time course to itself.

Whole-brain ICA keeps only the strongest principal components, and a small focus is rarely among them.
Here the whole haemodynamic band is kept, and whitened. That shrinks every time course that many voxels
share (networks, motion, breathing), so that a patch with one of its own stands out by its energy. A
one-unit FastICA, confined to the neighbourhood of each such patch, then sharpens its map.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.ica.whitening import principal_axes, sum_of_squares, whiten
from bids_epiloc.preprocess.clean import drift_basis, smooth
from bids_epiloc.preprocess.scan import CleanRun

BAND_HZ = 0.1  # all of these are ours
PATCH_FWHM_MM = 7.0
SEEDS = 40
REGION_MM = 15.0
ITERATIONS = 4
SAME_SOURCE = 0.9  # two maps that correlate this well are one source


@dataclass(frozen=True, eq=False)
class Band:
    """A run's slow cosines, as (cosines, voxels) matrices."""

    mask: np.ndarray
    cosines: np.ndarray  # (volumes, cosines), orthonormal
    amplitudes: np.ndarray  # in the scan's units
    white: np.ndarray
    colouring: np.ndarray  # from a direction in `white` to a time course in cosines
    patches: np.ndarray  # `white`, averaged over a patch about each voxel
    energy: np.ndarray  # of `patches`, against the brain's median


@dataclass(frozen=True, eq=False)
class Sources:
    directions: np.ndarray  # (sources, cosines), unit vectors in the whitened band
    courses: np.ndarray  # (sources, cosines), their time courses, of length 1
    maps: np.ndarray  # (sources, voxels), with SD 1 over the brain
    peaks: np.ndarray  # the column of each source's peak in its region


def whitened_band(run: CleanRun) -> Band:
    top_hz = min(BAND_HZ, 0.4 / run.tr_s)  # at a very long TR, some cosines must be left to measure noise
    cosines = drift_basis(len(run.data), run.tr_s, top_hz)[:, run.drifts.shape[1] :]
    amplitudes = cosines.T @ run.data
    scaled = amplitudes / np.maximum(np.sqrt(sum_of_squares(run.data)), 1e-12)
    values, vectors = principal_axes(scaled)
    white = whiten(scaled, values, vectors)
    white -= white.mean(axis=1, keepdims=True)
    patches = smooth(white.copy(), run.mask, PATCH_FWHM_MM)
    energy = sum_of_squares(patches)
    colouring = (vectors * np.sqrt(values)).astype(np.float32)
    return Band(run.mask, cosines, amplitudes, white, colouring, patches, energy / np.median(energy))


def _seeds(band: Band) -> np.ndarray:
    """Columns at which the energy has a local maximum in or beside grey matter, highest first."""
    volume = grid.unmask(band.energy * (template().grey[band.mask] > 0.25), band.mask)
    maxima = np.flatnonzero(((volume == ndimage.maximum_filter(volume, 5)) & (volume > 0))[band.mask])
    return maxima[np.argsort(-band.energy[maxima])][:SEEDS]


def columns_within(xyz: np.ndarray, centre: int, radius_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Find the columns near one of them, and their distances. `xyz` holds the positions of all, in order of x."""
    slab = slice(*np.searchsorted(xyz[:, 0], xyz[centre, 0] + [-radius_mm, radius_mm + 1]))
    distance = np.linalg.norm(xyz[slab] - xyz[centre], axis=1)
    return slab.start + np.flatnonzero(distance <= radius_mm), distance[distance <= radius_mm]


def one_unit(
    white: np.ndarray, xyz: np.ndarray, start: int, direction: np.ndarray, radius_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """From a first guess, the direction that makes the region about a column most skewed; and the region's columns."""
    region, distance = columns_within(xyz, start, radius_mm)
    window = np.exp(-((distance / radius_mm) ** 2)).astype(np.float32)
    local = white.take(region, axis=1)
    for _ in range(ITERATIONS):
        direction = local @ (window * np.maximum(direction @ local, 0) ** 2)
        direction /= max(np.linalg.norm(direction), 1e-20)
    return direction, region


def _one_unit(band: Band, xyz: np.ndarray, start: int) -> tuple[np.ndarray, int]:
    """The source about a column, and the column of its peak."""
    direction, region = one_unit(band.white, xyz, start, band.patches[:, start], REGION_MM)
    return direction, int(region[np.argmax(direction @ band.patches.take(region, axis=1))])


def regional_sources(band: Band) -> Sources:
    """Seeds that lead to the same source at the same place count once. Nothing here is random."""
    xyz = np.asfortranarray(grid.world(np.flatnonzero(band.mask)))
    found: list[tuple[np.ndarray, int]] = []
    for seed in _seeds(band):
        direction, peak = _one_unit(band, xyz, seed)
        near = [known for known, at in found if np.linalg.norm(xyz[at] - xyz[peak]) <= REGION_MM]
        if direction @ band.white[:, peak] > 0 and all(direction @ known < SAME_SOURCE for known in near):
            found.append((direction, peak))
    directions = np.array([direction for direction, _ in found])
    courses = directions @ band.colouring.T
    courses /= np.linalg.norm(courses, axis=1, keepdims=True)
    return Sources(directions, courses, directions @ band.white, np.array([peak for _, peak in found]))


def repeatability(band: Band, sources: Sources, rng: np.random.Generator, starts: int = 5) -> np.ndarray:
    """For each source, the share of random starts within 6 mm of its peak that find it again."""
    xyz = np.asfortranarray(grid.world(np.flatnonzero(band.mask)))
    shares = []
    for direction, peak in zip(sources.directions, sources.peaks, strict=True):
        nearby = np.flatnonzero(np.linalg.norm(xyz - xyz[peak], axis=1) <= 6)
        again = [_one_unit(band, xyz, start)[0] for start in rng.choice(nearby, starts)]
        shares.append(np.mean(np.array(again) @ direction >= SAME_SOURCE))
    return np.array(shares)
