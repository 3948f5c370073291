"""A made-up epileptic focus, and planting it in a run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.zones import MESIAL, in_lobes, in_regions, positions
from bids_epiloc.preprocess.scan import Scan

STEP_S = 0.1  # the resolution of responses
LEAD_S = 30.0  # responses start this long before the run, so that delays have something to read


@dataclass(frozen=True)
class Dose:
    """How large and strong a focus is. Volume is counted at half the peak weight."""

    volume_mm3: float
    amplitude_percent: float  # the peak response to one discharge, at the peak weight
    rate_per_min: float


@dataclass(frozen=True, eq=False)
class Discharges:
    onsets_s: np.ndarray
    durations_s: np.ndarray  # 0 for a single spike
    response: np.ndarray  # every STEP_S from -LEAD_S; a lone spike peaks at 1
    spread: np.ndarray  # the same, for the discharges that spread

    def at(self, times_s: np.ndarray, spread: bool = False) -> np.ndarray:
        response = self.spread if spread else self.response
        return np.interp(times_s, np.arange(len(response)) * STEP_S - LEAD_S, response)


@dataclass(frozen=True, eq=False)
class Network:
    """The places that follow a focus. The volumes are on the grid."""

    weight: np.ndarray  # against the focus's peak; negative where the signal falls
    delay_s: np.ndarray
    share: float  # of the discharges that reach it


@dataclass(frozen=True, eq=False)
class Focus:
    dose: Dose
    sign: int
    weight: np.ndarray  # on the grid, 1 at most; the focus is where it reaches 0.5
    delay_s: np.ndarray  # on the grid
    timing: Callable[[float, float, np.random.Generator], Discharges]  # given seconds, and the share that spreads
    network: Network | None = None

    @property
    def patch(self) -> Cluster:
        voxels = np.flatnonzero(self.weight >= 0.5)
        xyz = grid.world(voxels)
        return Cluster(voxels, int(voxels[np.linalg.norm(xyz - xyz.mean(axis=0), axis=1).argmin()]))

    def discharge(self, seconds: float, rng: np.random.Generator) -> Discharges:
        """Draw the activity of one run."""
        return self.timing(seconds, self.network.share if self.network else 1, rng)

    def change(self, xyz: np.ndarray, times_s: np.ndarray, events: Discharges) -> tuple[np.ndarray, np.ndarray]:
        """Which of the (n, 3) positions the focus reaches, and their (times, reached) fractional change."""
        parts = [(self.weight, self.delay_s, False)]
        if self.network:
            parts.append((self.network.weight, self.network.delay_s, True))
        weights = np.array([grid.sample(weight, xyz) for weight, _, _ in parts])
        reached = np.flatnonzero(np.abs(weights).max(axis=0) > 0.01)
        change = np.zeros((len(times_s), len(reached)), np.float32)
        for weight, (_, delay_s, spread) in zip(weights, parts, strict=True):
            steps, which = np.unique(np.rint(grid.sample(delay_s, xyz[reached]) / STEP_S), return_inverse=True)
            responses = events.at(times_s[:, None] - steps * STEP_S, spread).astype(np.float32)
            change += responses.take(which, axis=1) * weight[reached]
        return reached, change * (self.sign * self.dose.amplitude_percent / 100)


def plant(scan: Scan, active: list[tuple[Focus, Discharges]]) -> Scan:
    data, xyz = scan.data.copy(), grid.world(np.flatnonzero(scan.mask))
    for focus, events in active:
        reached, change = focus.change(xyz, np.arange(len(data)) * scan.tr_s, events)
        change *= scan.baseline[reached]
        for volume, added in zip(data, change, strict=True):
            volume[reached] += added
    return replace(scan, data=data)


def spreading(count: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Which of a run's discharges spread."""
    return np.ones(count, bool) if share >= 1 else rng.random(count) < share


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_dose(rng: np.random.Generator) -> Dose:
    return Dose(log_uniform(rng, 2000, 10000), log_uniform(rng, 0.5, 2), log_uniform(rng, 0.8, 33))


def clear_dose(rng: np.random.Generator) -> Dose:
    """A dose at which a compact focus is nearly always found, so that a miss is due to the form."""
    return Dose(log_uniform(rng, 2000, 10000), log_uniform(rng, 1.3, 2.2), log_uniform(rng, 3, 12))


def any_voxel(rng: np.random.Generator, where: np.ndarray) -> int:
    return int(rng.choice(np.flatnonzero(where)))


def draw_site(rng: np.random.Generator, mask: np.ndarray, temporal_share: float = 2 / 3) -> int:
    """A voxel of cortical grey matter, off the midline. Half of the temporal sites are mesial."""
    voxels = np.flatnonzero(mask & (template().grey > 0.5) & (template().depth_mm > grid.VOXEL_MM))
    voxels = voxels[np.abs(grid.world(voxels)[:, 0]) >= 9]
    mesial = in_regions(*MESIAL).flat[voxels]
    groups = [
        mesial,
        in_lobes("temporal").flat[voxels] & ~mesial,
        ~in_lobes("temporal", "subcortical", "cerebellum").flat[voxels],
    ]
    odds = np.array([temporal_share / 2, temporal_share / 2, 1 - temporal_share]) * [g.any() for g in groups]
    return int(rng.choice(voxels[groups[rng.choice(3, p=odds / odds.sum())]]))


def hemisphere_of(site: int, mask: np.ndarray) -> np.ndarray:
    """The part of the cerebrum that a focus at this site may fill."""
    x = positions()[:, 0]
    allowed = (x * grid.world(site)[0] > 0) & (atlas().lobe != LOBES.index("cerebellum"))
    return mask & (allowed & (atlas().region != atlas().names.index("Brain-Stem"))).reshape(grid.SHAPE)


def random_field(rng: np.random.Generator, fwhm_mm: float) -> np.ndarray:
    """Smooth noise on the grid, with SD 1."""
    field = grid.blur(rng.standard_normal(grid.SHAPE, dtype=np.float32), fwhm_mm)
    return field / field.std()
