"""The components of one run: maps with their time courses."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.records import Record

WHOLE_BRAIN = "ica"  # the kind of the decomposition that all methods share


def kind_of(component: str) -> str:
    """Name the decomposition that a component belongs to: `ica` for `ica_007`."""
    return component.partition("_")[0]


def index_of(component: str) -> int:
    """Give a component's position in its decomposition, from 0."""
    return int(component.partition("_")[2]) - 1


@dataclass(frozen=True, eq=False)
class Components:
    """What every kind of decomposition has."""

    maps: np.ndarray  # (components, voxels in the mask), as z-scores
    mixing: np.ndarray  # (volumes, components), float32, each with SD 1
    mask: np.ndarray
    thresholds: np.ndarray  # (components, 2): a map is active below the first and above the second
    kind: str = field(default=WHOLE_BRAIN, kw_only=True)  # lower-case letters; it begins each component's name

    @property
    def names(self) -> list[str]:
        """The one name of each component, in every table, figure and report."""
        return [f"{self.kind}_{number:03}" for number in range(1, len(self.maps) + 1)]

    @cached_property
    def identity(self) -> str:
        """An id that follows from the time courses: equal ids mean that components match by number."""
        return hashlib.sha256(self.mixing.astype(np.float32).round(4).tobytes()).hexdigest()[:16]

    def peak(self, component: int) -> int:
        """Find the voxel at which a map is highest."""
        return int(np.flatnonzero(self.mask)[self.maps[component].argmax()])

    def volume(self, component: int) -> np.ndarray:
        return grid.unmask(self.maps[component], self.mask)


class IcaFit(Record, frozen=True):
    """How a whole-brain ICA went. Components that came from MELODIC have only `melodic`."""

    estimated_order: int | None = None
    converged: bool | None = None
    iterations: int | None = None
    attempts: int | None = None
    smoothness_mm: tuple[float, ...] = msgspec.field(default=(), name="SmoothnessFWHM")
    variance_explained: tuple[float, ...] = ()
    melodic: str | None = None  # a digest of the folder's time courses


@dataclass(frozen=True, eq=False)
class Decomposition(Components):
    """Components of the whole brain, each of which may have several clusters."""

    fit: IcaFit = field(default_factory=IcaFit)


@dataclass(frozen=True, eq=False)
class RegionalSources(Components):
    """Components that were each sought at one place."""

    peaks: np.ndarray  # for each source, the voxel of the grid at which it is highest in its region
    segments: tuple[tuple[int, int], ...]  # the first volume of each part that was searched, and the one past its last

    def peak(self, component: int) -> int:
        return int(self.peaks[component])
