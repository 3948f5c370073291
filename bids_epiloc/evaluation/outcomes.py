"""Judging one verdict against a reference (Hunyadi 2015, section 2.5)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
from scipy.spatial import KDTree

from bids_epiloc.analysis.verdict import Location, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import move
from bids_epiloc.methods.conclusion import FAILED, NONE, UNASSESSABLE

NEAR_MM = 6.0
LEVELS = ("mask", "lobe", "side", "bilateral")  # the most exact first; "lobe" is side and lobe
SIDES = ("left", "right")
EXCLUDED = "excluded"
CORRECT, MISLEADING, NON_INFORMATIVE, NO_SELECTION = "correct", "misleading", "non-informative", "no selection"
FALSE_ALARM = "false alarm"
NOT_RUN, OTHER_SESSION = "not run", "analysed in another session only"
NO_T1W = "the mask is in T1w space, and the verdict has no T1w"


@cache
def _cortex() -> tuple[np.ndarray, np.ndarray]:
    """Give the positions of the cerebral grey matter, and each lobe's share of it."""
    voxels = np.flatnonzero((template().grey > 0.5).ravel() & (atlas().lobe != LOBES.index("cerebellum")))
    return grid.world(voxels), np.bincount(atlas().lobe[voxels], minlength=len(LOBES)) / len(voxels)


def _chance_of_mask(mask_mm: np.ndarray, space: str) -> float:
    """Give the share of the cortex that is near a mask. In T1w space, only the mask's size can be used."""
    xyz, reach = _cortex()[0], NEAR_MM + 0.01
    cells = np.unique(np.rint(mask_mm / grid.VOXEL_MM), axis=0) * grid.VOXEL_MM
    if space != "MNI":
        return min(2 * len(cells) / len(xyz), 1)
    in_box = xyz[((xyz >= cells.min(axis=0) - reach) & (xyz <= cells.max(axis=0) + reach)).all(axis=1)]
    return float(np.isfinite(KDTree(cells).query(in_box, distance_upper_bound=reach)[0]).sum() / len(xyz))


@dataclass(frozen=True, eq=False)
class Truth:
    """What the reference says of one person."""

    group: str  # patient, control, or empty
    side: str = ""
    lobe: str = ""  # several are joined by +
    mask_mm: np.ndarray | None = None  # the positions of the mask's voxels
    mask_space: str = "MNI"
    mask_affine: np.ndarray | None = None  # of the grid on which those positions lie
    lacks_t1w: bool = False  # the reference has a mask in T1w space, which cannot be used for this person

    @cached_property
    def chance(self) -> dict[str, float]:
        """How often a peak thrown at the cerebral grey matter would be right, at each level that can be judged."""
        chance = {}
        if self.mask_mm is not None:
            chance["mask"] = _chance_of_mask(self.mask_mm, self.mask_space)
        if self.side in SIDES and self.lobe:
            chance["lobe"] = float(sum(_cortex()[1][LOBES.index(lobe)] for lobe in self.lobe.split("+")) / 2)
        if self.side in SIDES:
            chance["side"] = 0.5
        if self.side == "bilateral":
            chance["bilateral"] = 0.0
        return chance

    def moved(self, matrix: np.ndarray) -> Truth:
        """Carry the mask to another space."""
        assert self.mask_mm is not None and self.mask_affine is not None
        return replace(self, mask_mm=move(matrix, self.mask_mm), mask_affine=matrix @ self.mask_affine)

    def has_lobe(self, lobe: str) -> bool:
        """Say whether a lobe is one of the reference's. Where it gives none, any is."""
        return not self.lobe or lobe in self.lobe.split("+")

    def distance_to(self, place: Location) -> float | None:
        """Measure from a place's peak to the mask, in mm, if both are known in one space."""
        peak = place.peak_mni if self.mask_space == "MNI" else place.peak_t1w
        return None if self.mask_mm is None or peak is None else distance_mm(peak, self.mask_mm)

    def is_opposite(self, place: Location) -> bool:
        """Say whether a place is on the wrong side."""
        return {place.side, self.side} == set(SIDES)

    def hits(self, place: Location) -> dict[str, bool]:
        """Say whether one place is right, at each level that can be judged. One place is never bilateral."""
        distance, on_side = self.distance_to(place), place.side == self.side
        hits = {
            "mask": distance is not None and distance <= NEAR_MM + 1e-6 and not self.is_opposite(place),
            "lobe": on_side and self.has_lobe(place.lobe),
            "side": on_side,
            "bilateral": False,
        }
        return {level: hits[level] for level in self.chance}

    def is_at(self, place: Location) -> bool:
        """Say whether one place is right at the most exact level."""
        return next(iter(self.hits(place).values()), False)


@dataclass(frozen=True)
class Judgement:
    """How one person counts."""

    outcome: str  # TP, FN, TN, FP or excluded
    reading: str  # correct, misleading, non-informative and so on; or why it is excluded
    group: str = ""
    runs: int = 0
    hits: dict[str, bool] = field(default_factory=dict)  # at each level that the reference gives, the deciding first
    chance: dict[str, float] = field(default_factory=dict)
    wrong_side: bool = False
    localized: bool = False


def distance_mm(peak: Sequence[float] | np.ndarray, mask_mm: np.ndarray) -> float:
    """Measure from a point to the nearest of a mask's voxels."""
    return float(np.linalg.norm(mask_mm - np.asarray(peak), axis=1).min())


def _finds_both_sides(verdict: Verdict, truth: Truth) -> bool:
    """Say whether the verdict claims foci on both sides, in the reference's lobes, and does not merely waver."""
    sides = {own.side for own in verdict.candidates if own.grade == "finding" and truth.has_lobe(own.lobe)}
    if verdict.pattern == "bilateral":
        return bool(sides)
    return verdict.pattern == "multifocal" and sides >= set(SIDES)


def _judge_patient(verdict: Verdict, truth: Truth, runs: int) -> Judgement:
    chance = truth.chance
    if focus := verdict.focus:
        outcome, reading = ("TP", CORRECT) if truth.is_at(focus) else ("FN", MISLEADING)
        return Judgement(outcome, reading, "patient", runs, truth.hits(focus), chance, truth.is_opposite(focus), True)
    if truth.side == "bilateral" and _finds_both_sides(verdict, truth):
        return Judgement("TP", CORRECT, "patient", runs, {level: level == "bilateral" for level in reversed(chance)})
    reading = NO_SELECTION if verdict.verdict == NONE else NON_INFORMATIVE
    return Judgement("FN", reading, "patient", runs, dict.fromkeys(chance, False), chance)


def judge(verdict: Verdict | None, truth: Truth | None, absence: str = NOT_RUN) -> Judgement:
    """Judge one person's verdict. `absence` says why there is none.

    Nobody who could not be assessed is ever a true negative, and nobody is excluded for what their verdict says.
    """
    if truth is None or not truth.group:
        return Judgement(EXCLUDED, "not in the reference" if truth is None else "no group in the reference")
    if truth.group == "patient" and not truth.chance:
        return Judgement(EXCLUDED, NO_T1W if truth.lacks_t1w else "no single known side", truth.group)
    if verdict is None or verdict.verdict in (UNASSESSABLE, FAILED):
        return Judgement(EXCLUDED, verdict.verdict if verdict else absence, truth.group)
    runs = sum(run.used for run in verdict.runs)
    if truth.group == "patient":
        return _judge_patient(verdict, truth, runs)
    outcome, reading = ("TN", NO_SELECTION) if verdict.verdict == NONE else ("FP", FALSE_ALARM)
    return Judgement(outcome, reading, "control", runs, localized=verdict.focus is not None)
