"""What the two generators of look-alikes share: things in a brain without epilepsy that keep a time course."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.temporal import standardise
from bids_epiloc.preprocess.scan import Scan

TEMPORAL_POLE_MM = np.array([54, 9, -30])  # on the right, under the temporal muscle


@dataclass(frozen=True, eq=False)
class LookAlike:
    scan: Scan  # with the look-alike in it
    where: np.ndarray  # its main part, on the grid


type Rng = np.random.Generator
# Of the two random generators, the first draws what a person's runs share, and the second each run's timing.
Maker = Callable[[Scan, Rng, Rng], LookAlike]


def common_signal(scan: Scan) -> np.ndarray:
    """The mean of grey matter without its trend, with SD 1."""
    mean, times = scan.data @ template().grey[scan.mask], np.linspace(-1, 1, len(scan.data))
    return standardise(mean - np.polyval(np.polyfit(times, mean, 3), times))


def with_signal(scan: Scan, weight: np.ndarray, percent: np.ndarray, brightness: np.ndarray | None = None) -> LookAlike:
    """Add a time course, in percent, under a weight on the grid. `brightness` multiplies the whole image."""
    pattern = (weight[scan.mask] * scan.baseline / 100).astype(np.float32)
    data = np.outer(percent.astype(np.float32), pattern)
    data += scan.data
    if brightness is not None:
        data *= brightness[scan.mask].astype(np.float32)
    return LookAlike(replace(scan, data=data), np.abs(weight) >= 0.5 * np.abs(weight).max())


def with_void(scan: Scan, darkness: np.ndarray, shift_mm: np.ndarray, direction: np.ndarray) -> LookAlike:
    """A dark spot (1 where no signal is left) that moves to and fro along a direction."""
    slope = np.tensordot(direction / np.linalg.norm(direction), np.gradient(darkness, grid.VOXEL_MM), 1)
    left = 1 - darkness
    return with_signal(scan, 100 * slope / left, shift_mm, left)


def with_columns(scan: Scan, where: np.ndarray, columns: np.ndarray) -> LookAlike:
    """Replace the voxels of a region, which is within the scan's mask."""
    data = scan.data.copy()
    data[:, where[scan.mask]] = columns
    return LookAlike(replace(scan, data=data), where)
