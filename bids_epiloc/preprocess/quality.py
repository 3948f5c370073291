"""Whether a run is fit to be analysed: motion, usable minutes and coverage."""

from dataclasses import dataclass

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.template import template
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings

HEAD_RADIUS_MM = 50.0  # Power et al. 2012
MIN_VOLUMES = 30  # ours, like the limits below
MIN_COVERAGE = 0.6  # of the cerebrum's grey matter
LOBE_COVERAGE = 0.7  # a lobe with less than this on one side is named as not covered


@dataclass(frozen=True)
class Quality:
    volumes: int
    tr_s: float
    usable_minutes: float
    usable_share: float
    mean_fd_mm: float | None
    coverage: float
    not_covered: tuple[str, ...]
    faults: tuple[str, ...]  # a run with any is not used


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    steps = np.abs(np.diff(motion, axis=0, prepend=motion[:1]))
    return steps[:, :3].sum(axis=1) + HEAD_RADIUS_MM * steps[:, 3:].sum(axis=1)


def _coverage(mask: np.ndarray) -> tuple[float, tuple[str, ...]]:
    grey = np.flatnonzero(template().grey > 0.5)
    covered, lobe, x = mask.flat[grey], atlas().lobe[grey], grid.world(grey)[:, 0]
    missed = tuple(
        f"{side} {name}"
        for index, name in enumerate(LOBES)
        for side, half in (("left", x < 0), ("right", x > 0))
        if covered[half & (lobe == index)].mean() < LOBE_COVERAGE
    )
    return float(covered[lobe != LOBES.index("cerebellum")].mean()), missed


def judge(scan: Scan, settings: Settings) -> Quality:
    """Where motion is unknown, every volume counts as usable."""
    volumes = len(scan.data)
    still = volumes if scan.fd_mm is None else int(np.sum(scan.fd_mm < settings.fd_threshold_mm))
    minutes, share = still * scan.tr_s / 60, still / max(volumes, 1)
    coverage, not_covered = _coverage(scan.mask)
    faults = []
    if minutes < settings.min_minutes:
        faults.append(f"it has {minutes:.2f} usable minutes, and {settings.min_minutes:g} are needed")
    if volumes < MIN_VOLUMES:
        faults.append(f"it has {volumes} volumes, and {MIN_VOLUMES} are needed")
    elif share <= 0.5:
        faults.append(f"only {share:.0%} of its volumes moved under {settings.fd_threshold_mm:g} mm")
    if coverage < MIN_COVERAGE:
        faults.append(f"it covers {coverage:.0%} of the cerebral grey matter, and {MIN_COVERAGE:.0%} is needed")
    known = np.zeros(0) if scan.fd_mm is None else scan.fd_mm[np.isfinite(scan.fd_mm)]
    mean_fd = float(known.mean()) if len(known) else None
    return Quality(volumes, scan.tr_s, minutes, share, mean_fd, coverage, not_covered, tuple(faults))
