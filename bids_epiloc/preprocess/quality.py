"""Whether a run is fit to be analysed: motion, usable minutes and coverage."""

import msgspec
import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.template import template
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.preprocess.weak_signal import WeakSignal, weak_signal
from bids_epiloc.records import Record
from bids_epiloc.settings import Settings

HEAD_RADIUS_MM = 50.0  # Power et al. 2012
MIN_VOLUMES = 30  # ours, like the limits below
MIN_COVERAGE = 0.6  # of the cerebrum's grey matter
LOBE_COVERAGE = 0.7  # a lobe with less than this on one side is named as not covered


class Quality(Record, frozen=True):
    volumes: int
    tr_s: float = msgspec.field(name="RepetitionTime")
    minutes: float
    usable_minutes: float
    usable_share: float
    mean_fd_mm: float | None = msgspec.field(name="MeanFramewiseDisplacement")
    coverage: float  # of the cerebrum's grey matter
    not_covered: tuple[str, ...]  # lobes, with their side
    spoilt_volumes: tuple[int, ...] = ()  # those that were bridged, counted from 0 among the analysed ones
    weak_signal: WeakSignal | None = None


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


def assess(scan: Scan, settings: Settings) -> tuple[Quality, list[str]]:
    """Measure a run's quality, and list the faults that bar it. Its spoilt volumes must have been marked."""
    volumes = len(scan.data)
    sound = int(scan.sound.sum())
    minutes, share = sound * scan.tr_s / 60, sound / max(volumes, 1)
    coverage, not_covered = _coverage(scan.mask)
    faults = []
    if minutes < settings.min_minutes:
        faults.append(f"it has {minutes:.2f} usable minutes, and {settings.min_minutes:g} are needed")
    if volumes < MIN_VOLUMES:
        faults.append(f"it has {volumes} volumes, and {MIN_VOLUMES} are needed")
    elif share <= 0.5:
        faults.append(f"only {share:.0%} of its volumes moved under {settings.fd_threshold_mm:g} mm and are sound")
    if coverage < MIN_COVERAGE:
        faults.append(f"it covers {coverage:.0%} of the cerebral grey matter, and {MIN_COVERAGE:.0%} is needed")
    known = np.zeros(0) if scan.fd_mm is None else scan.fd_mm[np.isfinite(scan.fd_mm)]
    mean_fd = round(float(known.mean()), 3) if len(known) else None
    quality = Quality(
        volumes=volumes,
        tr_s=scan.tr_s,
        minutes=round(scan.minutes, 2),
        usable_minutes=round(minutes, 2),
        usable_share=round(share, 3),
        mean_fd_mm=mean_fd,
        coverage=round(coverage, 3),
        not_covered=not_covered,
        spoilt_volumes=tuple(np.flatnonzero(~scan.sound).tolist()),
        weak_signal=weak_signal(scan),
    )
    return quality, faults
