"""A run on the analysis grid, before and after cleaning."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bids_epiloc.preprocess.gaps import find_gaps


@dataclass(frozen=True, eq=False)
class Scan:
    """Intensities as the scanner gave them: realigned and in template space, but not smoothed or filtered."""

    data: np.ndarray  # (volumes, voxels in the mask), float32
    mask: np.ndarray
    tr_s: float
    motion: np.ndarray | None = None  # (volumes, 6): translations in mm, then rotations in radians
    fd_mm: np.ndarray | None = None  # framewise displacement
    lesion: np.ndarray | None = None  # on the grid: abnormal tissue, which is searched
    cavity: np.ndarray | None = None  # on the grid: a resection, or fluid
    spoilt: np.ndarray | None = None  # for each volume, whether it was replaced by a prediction from the others
    joins: tuple[int, ...] = ()  # the volumes at which further runs begin, if several were joined

    @property
    def minutes(self) -> float:
        return len(self.data) * self.tr_s / 60

    @cached_property
    def baseline(self) -> np.ndarray:
        return self.data.mean(axis=0, dtype=np.float64).astype(np.float32)

    @cached_property
    def gaps(self) -> np.ndarray:
        return find_gaps(self.baseline, self.mask)

    @cached_property
    def closed(self) -> np.ndarray:
        """Where there is no tissue, so that no focus may be named."""
        return self.gaps if self.cavity is None else self.gaps | self.cavity

    @cached_property
    def damaged(self) -> np.ndarray:
        """Where the rules about tissue and symmetry do not hold."""
        return self.closed if self.lesion is None else self.closed | self.lesion

    @property
    def sound(self) -> np.ndarray:
        """For each volume, whether it holds what the scanner measured."""
        return np.ones(len(self.data), bool) if self.spoilt is None else ~self.spoilt

    @property
    def parts(self) -> list[slice]:
        """The volumes of each run that was joined."""
        return [slice(a, b) for a, b in zip((0, *self.joins), (*self.joins, len(self.data)), strict=True)]

    def volumes(self, which: slice) -> Scan:
        """Take some of the volumes, with the confounds kept in step."""
        return replace(
            self,
            data=self.data[which],
            joins=(),
            tr_s=self.tr_s * (which.step or 1),
            motion=None if self.motion is None else self.motion[which],
            fd_mm=None if self.fd_mm is None else self.fd_mm[which],
            spoilt=None if self.spoilt is None else self.spoilt[which],
        )

    def within(self, mask: np.ndarray) -> Scan:
        keep = mask[self.mask]
        return self if keep.all() else replace(self, data=self.data.compress(keep, axis=1), mask=self.mask & mask)


def join(scans: list[Scan]) -> Scan:
    """Put runs of one TR end to end, in the voxels that all cover, each scaled to the first one's baseline."""
    mask = np.logical_and.reduce([scan.mask for scan in scans])
    scans = [scan.within(mask) for scan in scans]
    motions, fds = [scan.motion for scan in scans], [scan.fd_mm for scan in scans]
    return replace(
        scans[0],
        data=np.concatenate([scan.data * (scans[0].baseline / scan.baseline) for scan in scans]),
        motion=None if any(m is None for m in motions) else np.concatenate([m for m in motions if m is not None]),
        fd_mm=None if any(fd is None for fd in fds) else np.concatenate([fd for fd in fds if fd is not None]),
        spoilt=~np.concatenate([scan.sound for scan in scans]),
        joins=tuple(np.cumsum([len(scan.data) for scan in scans[:-1]]).tolist()),
    )


@dataclass(frozen=True, eq=False)
class CleanRun:
    scan: Scan
    data: np.ndarray  # smoothed and high-passed, with mean zero in every voxel
    drifts: np.ndarray  # (volumes, n) orthonormal time courses that were removed, the constant included

    @property
    def mask(self) -> np.ndarray:
        return self.scan.mask

    @property
    def tr_s(self) -> float:
        return self.scan.tr_s

    @property
    def rank(self) -> int:
        return int(self.scan.sound.sum()) - self.drifts.shape[1]

    @cached_property
    def dvars(self) -> np.ndarray:
        """Root mean square change from the volume before, in percent of the median baseline."""
        change = np.diff(self.data[:, ::7], axis=0)
        rms = np.sqrt(np.mean(change**2, axis=1)) * 100 / np.median(self.scan.baseline)
        return np.concatenate([[np.median(rms)], rms])
