"""What the measures of a run's sources share: their clusters, their signals, and where they lie on the lattice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster, cluster_around
from bids_epiloc.anatomy.template import template
from bids_epiloc.ica.patches import PatchSources, SlowBand
from bids_epiloc.ica.whitening import sum_of_squares

NEAR_MM = 7.5  # all ours. Points of the lattice this near to a peak are the source's own
MIN_REACH_MM = 24.0
MIN_OPPOSITE = 0.3  # the share of a source whose opposite place must be sound, for the two to be compared


def log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 1e-6))


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def highest(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Give each row's largest value among the chosen points, or 0 if that is larger."""
    return (values * where).max(axis=1, initial=0)


@dataclass(frozen=True, eq=False)
class Weights:
    """A weighted average over some voxels."""

    columns: np.ndarray
    weights: np.ndarray  # they sum to 1

    def of(self, values: np.ndarray) -> np.ndarray:
        return values.take(self.columns, axis=-1) @ self.weights


class Signals:
    """Matrices are (sources, cosines), or (sources, points) of the lattice, unless they say otherwise."""

    def __init__(self, band: SlowBand, sources: PatchSources) -> None:
        self.band, self.sources, self.scan, self.lattice = band, sources, band.scan, band.lattice
        mask = self.scan.mask
        self.voxels, self.column = np.flatnonzero(mask), grid.columns(mask)
        self.peaks_mm = grid.world(self.voxels[sources.peaks])
        self.clusters: list[Cluster] = []
        self.inside: list[Weights] = []
        self.opposite: list[Weights] = []  # the source's own voxels, where `has_opposite` is false
        has_opposite = []
        for heights, peak in zip(sources.maps, sources.peaks, strict=True):
            cluster = cluster_around(grid.unmask(heights, mask), int(self.voxels[peak]))
            columns, twins = self.column[cluster.voxels], grid.mirror()[cluster.voxels]
            weights = np.minimum(heights[columns], heights[peak])
            weights /= weights.sum()
            sound = mask.flat[twins] & ~self.scan.damaged.flat[twins]
            has_opposite.append(weights[sound].sum() > MIN_OPPOSITE)
            self.clusters.append(cluster)
            self.inside.append(Weights(columns, weights))
            self.opposite.append(
                Weights(self.column[twins[sound]], weights[sound] / weights[sound].sum())
                if has_opposite[-1]
                else self.inside[-1]
            )
        self.has_opposite = np.array(has_opposite)

        self.distance = self.lattice.distances(self.peaks_mm)
        self.mirror_distance = self.lattice.distances(self.peaks_mm * [-1, 1, 1])
        radii_mm = np.cbrt([cluster.volume_mm3 * 3 / (4 * np.pi) for cluster in self.clusters])
        self.reach_mm = np.maximum(2 * radii_mm, MIN_REACH_MM)[:, None]
        self.near, self.far = self.distance <= NEAR_MM, self.distance > self.reach_mm + 6
        self.grey = template().grey.flat[self.lattice.voxels] > 0.5

        self.series = self._percent(self.inside)  # (volumes, sources), in percent, without the drifts
        self.opposite_series = self._percent(self.opposite)
        self.slow = self.series.T @ band.cosines
        self.opposite_slow = self.opposite_series.T @ band.cosines * self.has_opposite[:, None]

    def _percent(self, patches: list[Weights]) -> np.ndarray:
        """Average each patch's voxels, the noisy ones counting less."""
        precise = [Weights(patch.columns, patch.weights / self.band.slow_sd[patch.columns]) for patch in patches]
        series = np.array([100 * (patch.of(self.scan.data) / patch.of(self.scan.baseline) - 1) for patch in precise]).T
        return series - self.band.drifts @ (self.band.drifts.T @ series)

    def mean_inside(self, values: np.ndarray) -> np.ndarray:
        """Average (..., voxels) values over each source. The sources come last."""
        return np.array([patch.of(values) for patch in self.inside]).T

    def over_opposite(self, values: np.ndarray) -> np.ndarray:
        """Subtract the opposite place's mean of some voxels' values from each source's."""
        return self.if_opposite(self.mean_inside(values) - [patch.of(values) for patch in self.opposite])

    def if_opposite(self, values: np.ndarray) -> np.ndarray:
        """Blank the values of the sources whose opposite place is missing or damaged."""
        return np.where(self.has_opposite, values, np.nan)

    @cached_property
    def unit_points(self) -> np.ndarray:
        """The (cosines, points) signals of the lattice, each of length 1."""
        return unit(self.band.percent.T).T

    @cached_property
    def common(self) -> np.ndarray:
        """The signal that all grey matter shares, of length 1."""
        return unit(self.unit_points @ self.grey.astype(np.float32))

    @cached_property
    def courses(self) -> np.ndarray:
        """The sources' slow signals without the common one."""
        return self.slow - np.outer(self.slow @ self.common, self.common)

    @cached_property
    def rest(self) -> np.ndarray:
        """The (cosines, points) signals of the lattice without the common one."""
        return self.band.percent - np.outer(self.common, self.common @ self.band.percent)

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """How strongly each point shows each source's course."""
        return unit(self.courses) @ self.rest

    @cached_property
    def correlations(self) -> np.ndarray:
        return self.amplitudes / np.sqrt(sum_of_squares(self.rest) + 1e-12)

    @cached_property
    def heights(self) -> np.ndarray:
        """The sources' maps, averaged over small patches, as z-scores."""
        heights = self.sources.directions @ self.band.patches
        return heights / heights.std(axis=1, keepdims=True)
