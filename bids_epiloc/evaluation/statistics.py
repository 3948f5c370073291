"""Tests between methods, and effects of age and sex, as in Banerjee et al. (2022)."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from msgspec import field
from scipy.special import bdtr

from bids_epiloc.evaluation.rows import Result
from bids_epiloc.records import Record, null

MIN_PEOPLE = 4  # for a mixed model


class PairedTest(Record, frozen=True, kw_only=True):
    """A paired t-test over people. `p` is one-sided: is the first higher? Without a test, `reason` says why."""

    people: int
    difference: float | None
    t: float | None = field(default_factory=null)
    p: float | None = field(default_factory=null)
    two_sided_p: float | None = field(default_factory=null)
    reason: str | None = None


class Effect(Record, frozen=True, kw_only=True):
    """A mixed model's slope. Without a fit that converged, `reason` says why."""

    people: int
    slope: float | None = field(default_factory=null)
    p: float | None = field(default_factory=null)
    converged: bool | None = None
    reason: str | None = None


class McNemar(Record, frozen=True):
    """Two methods, on the people of one group whom both judged. `p` is exact and two-sided."""

    group: str
    first: str
    second: str
    people: int
    only_first_right: int
    only_second_right: int
    p: float | None  # None with one person


def two_sided(one_sided_p: float) -> float:
    """Turn the p of a one-sided t-test into that of the two-sided one."""
    return 2 * min(one_sided_p, 1 - one_sided_p)


def paired_test(first: pd.Series, second: pd.Series) -> PairedTest:
    """Compare two methods' values of a metric. Both are indexed by person."""
    from scipy.stats import ttest_rel

    pairs = pd.concat([first, second], axis=1, join="inner").astype(float).dropna().to_numpy()
    gain = pairs[:, 0] - pairs[:, 1]
    difference = float(gain.mean()) if len(pairs) else None
    if len(pairs) < 2 or np.ptp(gain) < 1e-12:
        reason = "It needs two people." if len(pairs) < 2 else "The differences do not vary."
        return PairedTest(people=len(pairs), difference=difference, reason=reason)
    test = ttest_rel(pairs[:, 0], pairs[:, 1], alternative="greater")
    t, p = float(test.statistic), float(test.pvalue)
    return PairedTest(people=len(pairs), difference=difference, t=t, p=p, two_sided_p=two_sided(p))


def mixed_effect(values: pd.Series, predictor: pd.Series, people: pd.Series) -> Effect:
    """Fit the slope of a metric on one predictor, with a random intercept for each person. Rows are runs."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    rows = pd.DataFrame({"y": values, "x": predictor, "person": people}).dropna().astype({"x": float, "y": float})
    count = rows["person"].nunique()
    if count < MIN_PEOPLE or rows["x"].nunique() < 2 or rows["y"].nunique() < 2:
        return Effect(people=count, reason=f"It needs {MIN_PEOPLE} people, who differ in both.")
    design = np.column_stack([np.ones(len(rows)), rows["x"]])
    try:
        with warnings.catch_warnings(action="ignore"):  # a variance of zero is a fit at the boundary
            fit = MixedLM(rows["y"].to_numpy(), design, rows["person"].to_numpy()).fit()
            slope, p = float(fit.params[1]), float(fit.pvalues[1])
    except np.linalg.LinAlgError:
        return Effect(people=count, reason="The model is singular.")
    if not (fit.converged and np.isfinite(p)):
        return Effect(people=count, converged=False, reason="The model did not converge.")
    return Effect(people=count, slope=slope, p=p, converged=True)


def mcnemar_p(only_first: int, only_second: int) -> float:
    """Give the exact two-sided p for the people in whom only one of two methods was right."""
    return min(1.0, 2 * float(bdtr(min(only_first, only_second), only_first + only_second, 0.5)))


def mcnemar_tests(results: Mapping[str, Sequence[Result]]) -> list[McNemar]:
    """Compare each pair of methods, in the patients and in the controls. `results` is by method."""
    tests = []
    for group in ("patient", "control"):
        right = {
            method: {row.participant_id: row.is_right for row in rows if row.is_judged and row.group == group}
            for method, rows in results.items()
        }
        for first, second in combinations(right, 2):
            pairs = [(own, right[second][person]) for person, own in right[first].items() if person in right[second]]
            wins, losses = pairs.count((True, False)), pairs.count((False, True))
            if pairs:
                p = mcnemar_p(wins, losses) if len(pairs) > 1 else None
                tests.append(McNemar(group, first, second, len(pairs), wins, losses, p))
    return tests
