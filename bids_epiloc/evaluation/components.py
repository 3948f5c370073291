"""Judging components against labels, for the two objectives of Banerjee et al. (2022)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bids_epiloc.methods.findings import NOISE, RSN, SOZ

METRICS = ("Accuracy", "Precision", "Sensitivity", "Specificity")
# For each objective: the classes that count as positive, and the labels that can be judged.
OBJECTIVES = {
    "NoiseRemoval": ((RSN, SOZ), (NOISE, RSN, SOZ)),
    "SOZ": ((SOZ,), (NOISE, RSN, SOZ, "other")),
}


def confusion(truth: Iterable[bool], called: Iterable[bool]) -> dict[str, Any]:
    """Counts and rates. A rate with no cases is NaN."""
    a, b = np.fromiter(truth, bool), np.fromiter(called, bool)
    tp, fn, tn, fp = (int(cell.sum()) for cell in (a & b, a & ~b, ~a & ~b, ~a & b))
    shares = [(tp + tn, len(a)), (tp, tp + fp), (tp, tp + fn), (tn, tn + fp)]
    rates = {name: hits / cases if cases else np.nan for name, (hits, cases) in zip(METRICS, shares, strict=True)}
    return {"TP": tp, "FN": fn, "TN": tn, "FP": fp} | rates


def score_objective(table: pd.DataFrame, objective: str) -> dict[str, Any]:
    """`table` has a row for each component, with its `label` and the `class` that it was given."""
    positive, judged = OBJECTIVES[objective]
    rows = table[table["label"].isin(judged)]
    return confusion(rows["label"].isin(positive), rows["class"].isin(positive))


def scores_by(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each objective and each value of the keys."""
    rows = [
        dict(zip(keys, values, strict=True)) | {"objective": objective} | score_objective(part, objective)
        for values, part in table.groupby(keys)
        for objective in OBJECTIVES
    ]
    return pd.DataFrame(rows)


def summarise(people: pd.DataFrame) -> dict[str, Any]:
    """The paper's summary: each metric's mean and SD over people."""
    return {name: {"Mean": people[name].mean(), "SD": people[name].std()} for name in METRICS}


def roc(table: pd.DataFrame) -> dict[str, Any] | None:
    """Of the score for the SOZ objective. A component that was rejected as noise ranks below all others."""
    from sklearn.metrics import auc, roc_curve

    rows = table[table["label"].isin(OBJECTIVES["SOZ"][1])]
    truth = rows["label"] == SOZ
    if truth.all() or not truth.any():
        return None
    ranks = rows["score"].mask(rows["class"] == NOISE).rank().fillna(0)
    false, true, _ = roc_curve(truth, ranks)
    thinned = np.unique(np.linspace(0, len(true) - 1, 200).astype(int))
    curve = {"FalsePositiveRate": false[thinned].round(4).tolist(), "TruePositiveRate": true[thinned].round(4).tolist()}
    return {"Area": float(auc(false, true))} | curve


def review_load(table: pd.DataFrame) -> dict[str, float]:
    """For each person on average: all components, those left to read, and the cut as a factor."""
    people, listed = table["person"].nunique(), int((table["class"] == SOZ).sum())
    return {
        "Components": len(table) / people,
        "Listed": listed / people,
        "Cut": len(table) / listed if listed else np.nan,
    }
