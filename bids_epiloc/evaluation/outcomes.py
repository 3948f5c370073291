"""Judging verdicts against a reference (Hunyadi 2015, section 2.5)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas
from bids_epiloc.anatomy.template import template
from bids_epiloc.evaluation.rates import rate
from bids_epiloc.methods.conclusion import FAILED, NONE, UNASSESSABLE

NEAR_MM = 6.0
LEVELS = ("mask", "lobe", "side")  # the most exact first; "lobe" is side and lobe
SIDES = ("left", "right")


@dataclass(frozen=True, eq=False)
class Truth:
    group: str  # patient, control, or empty
    side: str = ""
    lobe: str = ""
    mask_mm: np.ndarray | None = None  # the positions of the mask's voxels
    mask_space: str = "MNI"


@dataclass(frozen=True)
class Judgement:
    outcome: str  # TP, FN, TN, FP or excluded
    reading: str  # correct, misleading, non-informative and so on; or why it is excluded
    group: str = ""
    runs: int = 0
    hits: dict[str, bool] = field(default_factory=dict)  # at each level that the reference gives
    chance: dict[str, float] = field(default_factory=dict)
    wrong_side: bool = False
    localized: bool = False


def distance_mm(peak: Sequence[float] | np.ndarray, mask_mm: np.ndarray) -> float:
    return float(np.linalg.norm(mask_mm - np.asarray(peak), axis=1).min())


@cache
def _cortex() -> tuple[np.ndarray, np.ndarray]:
    voxels = np.flatnonzero((template().grey > 0.5).ravel() & (atlas().lobe != LOBES.index("cerebellum")))
    return grid.world(voxels), atlas().lobe[voxels]


def _chance(truth: Truth) -> dict[str, float]:
    """Say how often a peak thrown at the cerebral grey matter would be right, at each level that can be judged."""
    xyz, lobes = _cortex()
    chance = {}
    if truth.mask_mm is not None:
        cells = np.unique(np.rint(truth.mask_mm / grid.VOXEL_MM), axis=0) * grid.VOXEL_MM
        near = np.isfinite(KDTree(cells).query(xyz, distance_upper_bound=NEAR_MM + 0.01)[0])
        # A mask in T1w space is not where the template's cortex is, so only its size can be used.
        chance["mask"] = near.mean() if truth.mask_space == "MNI" else min(2 * len(cells) / len(xyz), 1)
    if truth.side in SIDES and truth.lobe:
        chance["lobe"] = np.mean(lobes == LOBES.index(truth.lobe)) / 2
    if truth.side in SIDES:
        chance["side"] = 0.5
    return {level: float(value) for level, value in chance.items()}


def _judge_patient(verdict: Verdict, truth: Truth, runs: int) -> Judgement:
    chance, focus = _chance(truth), verdict.focus
    if focus is None:
        reading = "no selection" if verdict.verdict == NONE else "non-informative"
        return Judgement("FN", reading, "patient", runs, dict.fromkeys(chance, False), chance)
    wrong_side = {focus.side, truth.side} == set(SIDES)
    hits = {"side": focus.side == truth.side, "lobe": (focus.side, focus.lobe) == (truth.side, truth.lobe)}
    if truth.mask_mm is not None:
        peak = focus.peak_mni if truth.mask_space == "MNI" else focus.peak_t1w
        if peak is None:
            return Judgement("excluded", "the mask is in T1w space, and the verdict has no T1w", "patient")
        hits["mask"] = distance_mm(peak, truth.mask_mm) <= NEAR_MM + 1e-6 and not wrong_side
    hits = {level: hits[level] for level in chance}
    outcome, reading = ("TP", "correct") if next(iter(hits.values())) else ("FN", "misleading")
    return Judgement(outcome, reading, "patient", runs, hits, chance, wrong_side, True)


def judge(verdict: Verdict | None, truth: Truth | None) -> Judgement:
    """Judge one person's verdict. Nobody who could not be assessed is ever a true negative."""
    if truth is None or not truth.group:
        return Judgement("excluded", "not in the reference" if truth is None else "no group in the reference")
    if truth.group == "patient" and (truth.side == "bilateral" or (truth.side not in SIDES and truth.mask_mm is None)):
        return Judgement("excluded", "no single known side", truth.group)
    if verdict is None or verdict.verdict in (UNASSESSABLE, FAILED):
        return Judgement("excluded", verdict.verdict if verdict else "not run", truth.group)
    runs = sum(run.used for run in verdict.runs)
    if truth.group == "patient":
        return _judge_patient(verdict, truth, runs)
    outcome, reading = ("TN", "no selection") if verdict.verdict == NONE else ("FP", "false alarm")
    return Judgement(outcome, reading, "control", runs)


def headline(judgements: Sequence[Judgement]) -> dict[str, Any]:
    n = Counter(judgement.outcome for judgement in judgements)
    patients, controls = n["TP"] + n["FN"], n["TN"] + n["FP"]
    return (
        {outcome: n[outcome] for outcome in ("TP", "FN", "TN", "FP")}
        | rate("Sensitivity", n["TP"], patients, "No patient could be judged.")
        | rate("Specificity", n["TN"], controls, "No control could be judged.")
        | rate("Accuracy", n["TP"] + n["TN"], patients + controls, "Nobody could be judged.")
    )


def _level(judgements: Sequence[Judgement], level: str) -> dict[str, Any]:
    judged = [judgement for judgement in judgements if level in judgement.hits]
    hits, answered = sum(j.hits[level] for j in judged), [j for j in judged if j.localized]
    counts = {"Patients": len(judged), "Localized": len(answered), "Correct": hits}
    by_chance = {"CorrectByChance": round(sum(j.chance[level] for j in answered), 3)}
    return counts | by_chance | rate("Sensitivity", hits, len(judged), "The reference does not give this level.")


def performance(judgements: Sequence[Judgement]) -> dict[str, Any]:
    summary = headline(judgements)
    patients = Counter(j.reading for j in judgements if j.group == "patient")
    with_misses = summary["TP"] + summary["FN"] + patients[UNASSESSABLE]
    by_runs = {}
    for runs in sorted({j.runs for j in judgements if j.outcome in ("TN", "FP")}):
        part = headline([j for j in judgements if j.runs == runs])
        by_runs[str(runs)] = {key: part[key] for key in ("TN", "FP", "Specificity", "SpecificityInterval")}
    return (
        summary
        | rate("SensitivityWithUnassessable", summary["TP"], with_misses, "No patient could be judged.")
        | {
            "Correct": patients["correct"],
            "Misleading": patients["misleading"],
            "WrongSide": sum(j.wrong_side for j in judgements),
            "NonInformative": patients["non-informative"],
            "NoSelection": patients["no selection"],
            "Excluded": dict(Counter(j.reading for j in judgements if j.outcome == "excluded")),
            "Levels": {level: _level(judgements, level) for level in LEVELS},
            "SpecificityByRuns": by_runs,
        }
    )
