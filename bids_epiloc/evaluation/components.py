"""Judging components against labels, for the two objectives of Banerjee et al. (2022)."""

from collections.abc import Iterable
from typing import TypedDict

import numpy as np
import pandas as pd

from bids_epiloc.evaluation.roc import area, shares_reaching, thresholds_of
from bids_epiloc.methods.findings import NOISE, RSN, SOZ

METRICS = ("Accuracy", "Precision", "Sensitivity", "Specificity")
# For each objective: the classes that count as positive, and the labels that can be judged.
OBJECTIVES = {
    "NoiseRemoval": ((RSN, SOZ), (NOISE, RSN, SOZ)),
    "SOZ": ((SOZ,), (NOISE, RSN, SOZ, "other")),
}


class ComponentRoc(TypedDict):
    """A ROC curve over components."""

    Area: float
    FalsePositiveRate: list[float]
    TruePositiveRate: list[float]


def confusion(truth: Iterable[bool], called: Iterable[bool]) -> dict[str, float]:
    """Counts and rates. A rate with no cases is NaN."""
    a, b = np.fromiter(truth, bool), np.fromiter(called, bool)
    tp, fn, tn, fp = (int(cell.sum()) for cell in (a & b, a & ~b, ~a & ~b, ~a & b))
    shares = [(tp + tn, len(a)), (tp, tp + fp), (tp, tp + fn), (tn, tn + fp)]
    rates = {name: hits / cases if cases else np.nan for name, (hits, cases) in zip(METRICS, shares, strict=True)}
    return {"TP": tp, "FN": fn, "TN": tn, "FP": fp, **rates}


def score_objective(table: pd.DataFrame, objective: str) -> dict[str, float]:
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


def roc(table: pd.DataFrame) -> ComponentRoc | None:
    """Of the score for the SOZ objective. A component that was rejected as noise ranks below all others."""
    rows = table[table["label"].isin(OBJECTIVES["SOZ"][1])]
    truth = (rows["label"] == SOZ).to_numpy(bool)
    if truth.all() or not truth.any():
        return None
    ranks = rows["score"].mask(rows["class"] == NOISE).rank().fillna(0).to_numpy(float)
    false, true = (
        shares_reaching(own, thresholds_of(ranks)).round(4).tolist() for own in (ranks[~truth], ranks[truth])
    )
    return ComponentRoc(Area=area(ranks[truth], ranks[~truth]), FalsePositiveRate=false, TruePositiveRate=true)


def without_copies(table: pd.DataFrame) -> pd.DataFrame:
    """Keep one row for a source and its whole-brain copies, which `copy_of` names.

    That is the source's own row. If it has no label, it is a copy's, and an epileptic one before others.
    """
    ranked = table.assign(
        source=table["copy_of"].fillna(table["component"]), is_copy=table["copy_of"].notna(), rest=table["label"] != SOZ
    )
    kept = ranked.sort_values(["is_copy", "rest"], kind="stable").drop_duplicates(["run", "source"])
    return kept.sort_index()[table.columns]
