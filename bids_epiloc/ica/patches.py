"""The patch search: regional ICA from seeds of six kinds, at three sizes.

As in regional.py, the slow band is whitened, so that a patch with a time course of its own stands out by its
energy. Three things differ. Each voxel is scaled by its own SD before any smoothing, so that a vein does not
swamp its neighbours. Energy is judged against the surrounding tissue's. And since whitening shrinks a focus that
drives a wide network, seeds are also taken where the unwhitened signal is stronger than nearby and opposite.
"""

from dataclasses import dataclass

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.ica.lattice import Lattice
from bids_epiloc.ica.regional import BAND_HZ, SAME_SOURCE, columns_within, one_unit
from bids_epiloc.ica.whitening import principal_axes, sum_of_squares
from bids_epiloc.preprocess.clean import drift_basis, smooth
from bids_epiloc.preprocess.scan import Scan

HIGH_PASS_HZ = 0.01  # all of these are ours
MAP_FWHM_MM = 8.0
SMALL_MM, LARGE_MM = 9.0, 18.0  # further smoothing, which makes patches 12 and 20 mm wide
AROUND_MM = 35.0
REGION_MM, LARGE_REGION_MM = 15.0, 24.0  # the radius within which a seed's source is sought
SEEDS = {"small": 24, "spiky": 16, "fine": 12, "loud": 12, "lopsided": 10, "large": 6}  # how many of each kind
LEADERS, FOLLOWERS = 3, 3  # the maps of the first sources of two kinds are searched for this many distant peaks
FOLLOWER_Z, FOLLOWER_MM = 4.0, 25.0


@dataclass(frozen=True, eq=False)
class SlowBand:
    """A run's cosines from 0.01 to 0.1 Hz. Matrices are (cosines, voxels), or (cosines, points) of the lattice."""

    scan: Scan
    lattice: Lattice
    drifts: np.ndarray  # (volumes, n), orthonormal
    cosines: np.ndarray  # (volumes, cosines), orthonormal
    hz: np.ndarray
    scaled: np.ndarray  # unsmoothed, with length 1 in every voxel
    slow_sd: np.ndarray  # for each voxel, the RMS of a cosine, in the scan's units
    fast_sd: np.ndarray  # the same above the band
    whitening: np.ndarray  # symmetric, so that a whitened course is still a function of time
    colouring: np.ndarray  # its inverse
    white: np.ndarray  # `scaled`, smoothed and whitened
    patches: np.ndarray  # on the lattice: `white`, averaged over a small patch
    percent: np.ndarray  # on the lattice: the small patch's signal, not whitened
    scores: dict[str, np.ndarray]  # on the lattice: for each kind of seed, a log ratio that is high at a focus

    def shifted(self, seconds: float) -> np.ndarray:
        """The (cosines, cosines) matrix that makes a course later."""
        times = (np.arange(len(self.cosines)) + 0.5) * self.scan.tr_s - seconds
        later = np.cos(2 * np.pi * np.outer(times, self.hz)) * np.sqrt(2 / len(times))
        return self.cosines.T @ later.astype(np.float32)


@dataclass(frozen=True, eq=False)
class PatchSources:
    directions: np.ndarray  # (sources, cosines), unit vectors in the whitened band
    maps: np.ndarray  # (sources, voxels), with SD 1 over the brain
    peaks: np.ndarray  # the column of each source's peak in its region
    radii_mm: np.ndarray  # of those regions


def _seed_scores(
    lattice: Lattice, white: np.ndarray, patches: np.ndarray, percent: np.ndarray, cosines: np.ndarray
) -> dict[str, np.ndarray]:
    """Score each point in six ways: by its whitened energy at three sizes and in spikes, and by its plain power."""
    filled = lattice.blur(np.ones(len(lattice.voxels)), 12)  # a patch at the edge averages fewer voxels, so is noisier

    def over_surroundings(energy: np.ndarray, around_mm: float = AROUND_MM) -> np.ndarray:
        level = np.log(np.maximum(energy * filled, 1e-12))
        return level - lattice.average(level, around_mm)

    power = sum_of_squares(percent)
    opposite = np.where(lattice.opposite >= 0, power[lattice.opposite], power)
    over_opposite = np.log(np.maximum(power, 1e-12) / np.maximum(opposite, 1e-12))
    difference = sum_of_squares(percent - percent[:, lattice.opposite]) * (lattice.opposite >= 0)
    one_sided = np.log(np.maximum(difference * filled / (np.median(difference) + 1e-12), 0.1))
    return {
        "fine": over_surroundings(sum_of_squares(white)),
        "lopsided": (one_sided + np.minimum(over_opposite, 1)) / 2,
        "small": over_surroundings(sum_of_squares(patches)),
        "spiky": over_surroundings(sum_of_squares(np.square(cosines @ patches))) / 2,
        "loud": (over_surroundings(power) + over_opposite) / 2,
        "large": over_surroundings(sum_of_squares(lattice.average(white, LARGE_MM)), 2 * AROUND_MM),
    }


def slow_cosines(n_volumes: int, tr_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the orthonormal (volumes, n) cosines below the slow band, and those within it."""
    basis = drift_basis(n_volumes, tr_s, min(BAND_HZ, 0.4 / tr_s))  # some cosines must be left to measure noise
    first = drift_basis(n_volumes, tr_s, HIGH_PASS_HZ).shape[1]
    return basis[:, :first], basis[:, first:]


def slow_band(scan: Scan) -> SlowBand:
    count, lattice = len(scan.data), Lattice(scan.mask, scan.damaged)
    drifts, cosines = slow_cosines(count, scan.tr_s)
    basis, first = np.hstack([drifts, cosines]), drifts.shape[1]
    centred = scan.data - scan.baseline
    amplitudes = basis.T @ centred
    floor = 1e-5 * np.median(scan.baseline)  # for a voxel that never changes
    fast = (sum_of_squares(centred) - sum_of_squares(amplitudes)).clip(0) / (count - basis.shape[1])
    length = np.sqrt(sum_of_squares(amplitudes[first:])) + floor
    scaled = amplitudes[first:] / length

    smoothed = smooth(np.vstack([scaled, scan.baseline / length]), scan.mask, MAP_FWHM_MM)
    coarse = smoothed.take(lattice.columns, axis=1)
    values, vectors = principal_axes(coarse[:-1])
    whitening = ((vectors / np.sqrt(values)) @ vectors.T).astype(np.float32)
    colouring = ((vectors * np.sqrt(values)) @ vectors.T).astype(np.float32)
    white = whitening @ smoothed[:-1]
    white -= white.mean(axis=1, keepdims=True)

    averaged = lattice.average(coarse, SMALL_MM)
    patches = whitening @ averaged[:-1]
    patches -= patches.mean(axis=1, keepdims=True)
    percent = 100 * averaged[:-1] / averaged[-1]
    hz = np.arange(first, basis.shape[1]) / (2 * count * scan.tr_s)
    scores = _seed_scores(lattice, white.take(lattice.columns, axis=1), patches, percent, cosines)
    levels = (length / np.sqrt(len(hz), dtype=np.float32), np.sqrt(fast) + floor)
    return SlowBand(
        scan, lattice, drifts, cosines, hz, scaled, *levels, whitening, colouring, white, patches, percent, scores
    )


class _Finder:
    """Gathers sources. Seeds that lead to the same time course at the same place count once."""

    def __init__(self, band: SlowBand) -> None:
        self.band, self.xyz = band, np.asfortranarray(grid.world(np.flatnonzero(band.scan.mask)))
        self.directions: list[np.ndarray] = []
        self.peaks: list[int] = []
        self.radii_mm: list[float] = []
        self.tried: dict[tuple[int, float], np.ndarray] = {}

    def grow(self, point: int, radius_mm: float) -> np.ndarray:
        """Add the source about a point of the lattice, if it is new, and give its direction."""
        if (point, radius_mm) in self.tried:
            return self.tried[point, radius_mm]
        band, xyz = self.band, self.xyz
        direction, region = one_unit(band.white, xyz, band.lattice.columns[point], band.patches[:, point], radius_mm)
        self.tried[point, radius_mm] = direction
        heights = direction @ band.white.take(region, axis=1)
        if heights.max() <= 0:
            return direction
        top = heights >= 0.7 * heights.max()
        centre = np.average(xyz[region[top]], axis=0, weights=heights[top] ** 2)
        peak = int(region[top][np.linalg.norm(xyz[region[top]] - centre, axis=1).argmin()])
        near = np.flatnonzero(np.linalg.norm(xyz[self.peaks] - xyz[peak], axis=1) <= radius_mm)
        if all(direction @ self.directions[known] < SAME_SOURCE for known in near):
            self.directions.append(direction)
            self.peaks.append(peak)
            self.radii_mm.append(radius_mm)
        return direction

    def grow_followers(self, point: int, searched: np.ndarray) -> None:
        """Add the sources at the distant peaks of the map of the source about a point."""
        lattice, heights = self.band.lattice, self.grow(point, REGION_MM) @ self.band.patches
        distant = searched & (lattice.distances(lattice.xyz[[point]])[0] > FOLLOWER_MM)
        peaks = lattice.maxima(heights)
        for peak in peaks[distant[peaks] & (heights[peaks] > FOLLOWER_Z * heights.std())][:FOLLOWERS]:
            self.grow(peak, REGION_MM)


def patch_sources(band: SlowBand, promise: np.ndarray) -> PatchSources:
    """Find a run's sources. `promise`, on the grid, is added to the seeds' scores. Nothing here is random.

    A source's peak is the voxel nearest to the centre of its strongest part.
    """
    finder, bonus = _Finder(band), promise.flat[band.lattice.voxels]
    seeds = {kind: band.lattice.maxima(band.scores[kind] + bonus)[:count] for kind, count in SEEDS.items()}
    for kind, points in seeds.items():
        for point in points:
            finder.grow(point, LARGE_REGION_MM if kind == "large" else REGION_MM)
    for point in dict.fromkeys([*seeds["small"][:LEADERS], *seeds["loud"][:LEADERS]]):
        finder.grow_followers(point, np.isfinite(bonus))
    directions = np.array(finder.directions)
    maps = directions @ band.white
    maps /= maps.std(axis=1, keepdims=True)
    return PatchSources(directions, maps, np.array(finder.peaks), np.array(finder.radii_mm))


def repeatability(band: SlowBand, sources: PatchSources, rng: np.random.Generator, starts: int = 4) -> np.ndarray:
    """Give, for each source, the share of random starts within 6 mm of its peak that find it again."""
    xyz, shares = np.asfortranarray(grid.world(np.flatnonzero(band.scan.mask))), []
    for direction, peak, radius_mm in zip(sources.directions, sources.peaks, sources.radii_mm, strict=True):
        nearby = rng.choice(columns_within(xyz, peak, 6)[0], starts)
        again = [one_unit(band.white, xyz, start, band.white[:, start], radius_mm)[0] for start in nearby]
        shares.append(np.mean(np.array(again) @ direction >= SAME_SOURCE))
    return np.array(shares)
