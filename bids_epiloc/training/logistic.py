"""Ridge logistic regression, with the signs of its weights fixed if need be, and with bends."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import expit

from bids_epiloc.methods import classifiers
from bids_epiloc.methods.classifiers import Bent, Linear, Scaler, Weights, bend

BEND_ITERATIONS = 200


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


def fit_bent(
    features: pd.DataFrame,
    positive: np.ndarray,
    importance: np.ndarray,
    signs: Sequence[int],
    bends: Sequence[int],
    penalties: tuple[float, float],
) -> Weights:
    """Fit a `Bent` classifier whose score never moves against a feature's sign.

    Each row counts by its `importance`. The penalties are for the straight term and for the bent ones.
    """
    scaler, directions = Scaler.fit(features.to_numpy(float)), np.array(bends, np.float32)
    x = np.column_stack([scaler(features.to_numpy(float)) * signs, np.ones(len(features))]).astype(np.float32)
    shape = (x.shape[1], 1 + len(bends))
    ridge = np.tile([penalties[0], *[penalties[1]] * len(bends)], (shape[0], 1)).astype(float)
    ridge[-1] = 0.01
    rng = np.random.default_rng(0)
    start = rng.exponential(0.15, shape) * (rng.random(shape) < 0.3)  # the bends must start apart
    start[:, 0] = start[-1] = 0

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        w = flat.reshape(shape)
        sums = x @ w.astype(np.float32)
        bent, slopes = bend(sums[:, 1:], directions)
        odds = (sums[:, 0] + bent.sum(axis=1)).astype(float)
        errors = (importance * (expit(odds) - positive)).astype(np.float32)[:, None]
        value = importance @ (np.logaddexp(0, odds) - positive * odds) + np.sum(ridge * w**2) / 2
        return value, (x.T @ np.hstack([errors, errors * slopes]) + ridge * w).ravel()

    lowest = np.zeros(shape)
    lowest[-1] = -np.inf
    bounds, options = optimize.Bounds(lowest.ravel(), np.inf), {"maxiter": BEND_ITERATIONS}
    w = optimize.minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    w = w.reshape(shape)
    return classifiers.to_json(Bent(scaler, w[:-1].T * signs, w[-1], directions))
