"""A made-up epileptic focus, and planting it in a run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.anatomy.template import template
from bids_epiloc.preprocess.scan import Scan

STEP_S = 0.1  # the resolution of responses
LEAD_S = 30.0  # responses start this long before the run, so that delays have something to read
MESIAL = ("Hippocampus", "Amygdala", "Parahippocampal Gyrus anterior division")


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

    def at(self, times_s: np.ndarray) -> np.ndarray:
        return np.interp(times_s, np.arange(len(self.response)) * STEP_S - LEAD_S, self.response)


@dataclass(frozen=True, eq=False)
class Focus:
    dose: Dose
    sign: int
    weight: np.ndarray  # on the grid, 1 at most; spread to a second place stays under 0.5
    delay_s: np.ndarray  # on the grid
    discharge: Callable[[float, np.random.Generator], Discharges]  # draws the activity of a run, given seconds

    @property
    def patch(self) -> Cluster:
        voxels = np.flatnonzero(self.weight >= 0.5)
        xyz = grid.world(voxels)
        return Cluster(voxels, int(voxels[np.linalg.norm(xyz - xyz.mean(axis=0), axis=1).argmin()]))

    def change(self, xyz: np.ndarray, times_s: np.ndarray, events: Discharges) -> tuple[np.ndarray, np.ndarray]:
        """Which of the (n, 3) positions the focus reaches, and their (times, reached) fractional change."""
        weight = grid.sample(self.weight, xyz)
        reached = np.flatnonzero(weight > 0.01)
        response = events.at(times_s[:, None] - grid.sample(self.delay_s, xyz[reached]))
        return reached, (self.sign * self.dose.amplitude_percent / 100 * weight[reached] * response)


def plant(scan: Scan, active: list[tuple[Focus, Discharges]]) -> Scan:
    data, xyz = scan.data.copy(), grid.world(np.flatnonzero(scan.mask))
    for focus, events in active:
        reached, change = focus.change(xyz, np.arange(len(data)) * scan.tr_s, events)
        data[:, reached] += (change * scan.baseline[reached]).astype(np.float32)
    return replace(scan, data=data)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_dose(rng: np.random.Generator) -> Dose:
    return Dose(log_uniform(rng, 2000, 10000), log_uniform(rng, 0.5, 2), log_uniform(rng, 0.8, 33))


def draw_site(rng: np.random.Generator, mask: np.ndarray, temporal_share: float = 2 / 3) -> int:
    """A voxel of cortical grey matter, off the midline. Half of the temporal sites are mesial."""
    voxels = np.flatnonzero(mask & (template().grey > 0.5) & (template().depth_mm > grid.VOXEL_MM))
    voxels = voxels[np.abs(grid.world(voxels)[:, 0]) >= 9]
    lobe = np.array(LOBES)[atlas().lobe[voxels]]
    mesial = np.isin(atlas().region[voxels], [atlas().names.index(name) for name in MESIAL])
    groups = [
        mesial,
        (lobe == "temporal") & ~mesial,
        ~np.isin(lobe, ["temporal", "subcortical", "cerebellum"]),
    ]
    odds = np.array([temporal_share / 2, temporal_share / 2, 1 - temporal_share]) * [g.any() for g in groups]
    return int(rng.choice(voxels[groups[rng.choice(3, p=odds / odds.sum())]]))


def hemisphere_of(site: int, mask: np.ndarray) -> np.ndarray:
    """The part of the cerebrum that a focus at this site may fill."""
    x = grid.world(np.arange(mask.size))[:, 0]
    allowed = (x * grid.world(site)[0] > 0) & (atlas().lobe != LOBES.index("cerebellum"))
    return mask & (allowed & (atlas().region != atlas().names.index("Brain-Stem"))).reshape(grid.SHAPE)


def random_field(rng: np.random.Generator, fwhm_mm: float) -> np.ndarray:
    """Smooth noise on the grid, with SD 1."""
    field = grid.blur(rng.standard_normal(grid.SHAPE, dtype=np.float32), fwhm_mm)
    return field / field.std()
