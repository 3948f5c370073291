"""ROC curves, and the one that tells patients from controls."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, ndtri

from bids_epiloc.evaluation.rows import Result
from bids_epiloc.records import Record

MOST_POINTS = 200


class PatientRoc(Record, frozen=True):
    """Of each person's first candidate's score. `right_place_rate` counts a patient only if that candidate is right."""

    patients: int
    controls: int
    area: float
    area_interval: list[float] | None
    false_positive_rate: list[float]
    true_positive_rate: list[float]
    right_place_rate: list[float]


def shares_reaching(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Give, for each threshold, the share of the scores that are at least as high."""
    return 1 - np.searchsorted(np.sort(scores), thresholds) / len(scores)


def _placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Give, for each score, the share of the others that it beats. A tie counts half."""
    ordered = np.sort(others)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(others))


def area(positives: np.ndarray, negatives: np.ndarray) -> float:
    """Give the area under the curve: the chance that a positive outscores a negative."""
    return float(_placements(positives, negatives).mean())


def area_interval(positives: np.ndarray, negatives: np.ndarray) -> list[float] | None:
    """Give a 95% interval from DeLong's variance, on the logit scale. None where that variance is zero or undefined."""
    if min(len(positives), len(negatives)) < 2:
        return None
    parts = (_placements(positives, negatives), _placements(negatives, positives))
    error, value = np.sqrt(sum(part.var(ddof=1) / len(part) for part in parts)), area(positives, negatives)
    if error < 1e-12:
        return None
    half = ndtri(0.975) * error / (value * (1 - value))
    return expit(logit(value) + np.array([-half, half])).round(6).tolist()


def thresholds_of(scores: np.ndarray) -> np.ndarray:
    """List the thresholds of a curve, from above the highest score down to the lowest."""
    levels = np.append(np.inf, np.unique(scores)[::-1])
    return levels[np.unique(np.linspace(0, len(levels) - 1, MOST_POINTS).round().astype(int))]


def patient_roc(results: Sequence[Result]) -> PatientRoc | None:
    """Tell the judged patients from the controls, given two of each. A person with no score ranks below all others."""
    judged = [result for result in results if result.is_judged]
    scores = np.array([-1.0 if result.score is None else result.score for result in judged])
    is_patient = np.array([result.group == "patient" for result in judged], bool)
    if min(is_patient.sum(), (~is_patient).sum()) < 2:
        return None
    patients, controls, thresholds = scores[is_patient], scores[~is_patient], thresholds_of(scores)
    is_right = np.array([result.right_rank == 1 or result.outcome == "TP" for result in judged])
    right_patients = np.where(is_right, scores, -np.inf)[is_patient]
    false, true, right = (
        shares_reaching(own, thresholds).round(4).tolist() for own in (controls, patients, right_patients)
    )
    interval = area_interval(patients, controls)
    return PatientRoc(len(patients), len(controls), area(patients, controls), interval, false, true, right)
