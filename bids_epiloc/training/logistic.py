"""Ridge logistic regression, with the signs of its weights fixed if need be."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import expit

from bids_epiloc.methods import classifiers
from bids_epiloc.methods.classifiers import Linear, Scaler, Weights


def fit_logistic(
    features: pd.DataFrame, positive: np.ndarray, penalty: float, signs: Sequence[int] | None = None
) -> Weights:
    """Fit the regression. With `signs`, a weight may be zero, but never of the other sign."""
    scaler = Scaler.fit(features.to_numpy(float))
    x = np.column_stack([scaler(features.to_numpy(float)), np.ones(len(features))])
    ridge = np.append(np.full(features.shape[1], penalty), 0)

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        odds = x @ w
        value = np.sum(np.logaddexp(0, odds) - positive * odds) + ridge @ w**2 / 2
        return value, x.T @ (expit(odds) - positive) + ridge * w

    bounds = [*((0, None) if sign > 0 else (None, 0) for sign in signs), (None, None)] if signs else None
    w = optimize.minimize(loss, np.zeros(x.shape[1]), jac=True, method="L-BFGS-B", bounds=bounds).x
    return classifiers.to_json(Linear(scaler, w[:-1], float(w[-1])))
