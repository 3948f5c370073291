"""Tests between methods, and effects of age and sex, as in Banerjee et al. (2022)."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

AGE_BANDS = {"under 5": 5, "5 to 12": 13, "13 to 18": 19, "19 to 39": 40, "40 and over": np.inf}
MIN_PEOPLE = 4


def age_band(years: float | None) -> str:
    return "" if years is None else next(name for name, limit in AGE_BANDS.items() if years < limit)


def paired_test(first: pd.Series, second: pd.Series) -> dict[str, Any]:
    """One-sided: is the first method's metric higher? Both are indexed by person."""
    from scipy.stats import ttest_rel

    pairs = pd.concat([first, second], axis=1, join="inner").dropna().to_numpy(float)
    gain = pairs[:, 0] - pairs[:, 1]
    result = {"People": len(pairs), "Difference": gain.mean() if len(pairs) else np.nan}
    if len(pairs) < 2 or np.ptp(gain) < 1e-12:
        return result | {"T": np.nan, "P": np.nan, "Reason": "The differences do not vary."}
    test = ttest_rel(pairs[:, 0], pairs[:, 1], alternative="greater")
    return result | {"T": test.statistic, "P": test.pvalue}


def mixed_effect(values: pd.Series, predictor: pd.Series, people: pd.Series) -> dict[str, Any]:
    """The slope of a metric on one predictor, with a random intercept for each person. Rows are runs."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    rows = pd.DataFrame({"y": values, "x": predictor, "person": people}).dropna().astype({"x": float})
    result = {"People": rows["person"].nunique(), "Slope": np.nan, "P": np.nan}
    if result["People"] < MIN_PEOPLE or rows["x"].nunique() < 2 or rows["y"].nunique() < 2:
        return result | {"Reason": f"It needs {MIN_PEOPLE} people, who differ in both."}
    design = np.column_stack([np.ones(len(rows)), rows["x"]])
    try:
        with warnings.catch_warnings(action="ignore"):  # a variance of zero is a fit at the boundary
            fit = MixedLM(rows["y"].to_numpy(), design, rows["person"].to_numpy()).fit()
            return result | {"Slope": fit.params[1], "P": fit.pvalues[1], "Converged": bool(fit.converged)}
    except np.linalg.LinAlgError:
        return result | {"Reason": "The model is singular."}
