"""Fitting the noise stage, `hunyadi` and `epiloc` to examples. Every choice is made on people left out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy import optimize
from scipy.special import expit

from bids_epiloc.errors import DataError
from bids_epiloc.features.focality import FEATURES
from bids_epiloc.methods import classifiers, epiloc, hunyadi, noise, weighing
from bids_epiloc.methods.classifiers import Linear, Scaler
from bids_epiloc.methods.findings import NOISE, RSN, SOZ
from bids_epiloc.methods.lssvm import KERNELS, fit_lssvm
from bids_epiloc.methods.model import Model
from bids_epiloc.training.examples import OTHER, Example, folds, stack

Examples = Sequence[Example]
NOISE_THRESHOLDS = (0.6, 0.4, 0.8)  # the paper's first, so that it wins a tie
EPILEPTIC_WEIGHTS = (1, 2, 3, 3.5, 4, 6)
MAX_SUPPORT = 2000
MARGIN = 2.0  # of `epiloc`'s threshold over the highest false score in people left out, in log odds
TIGHTEST = {"hindbrain": 0.5, "midline": 0.5, "sinus": 0.5}  # no limit on these shares is tighter
LOOSEST = {"sluggishness": np.log(2)}  # white noise, such as aliased pulsation, rarely reaches this by chance


def require_both(positive: pd.Series | np.ndarray, what: str, rest: str) -> None:
    if np.all(positive) or not np.any(positive):
        raise DataError(
            f"The labels are of one class only, in all people or once one is left out: training needs both {what} "
            f"and {rest} components in at least three people. Label more."
        )


def fit_logistic(
    features: pd.DataFrame, positive: np.ndarray, penalty: float, signs: Sequence[int] | None = None
) -> dict:
    """Ridge logistic regression. With `signs`, a weight may be zero, but never of the other sign."""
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


def fit_noise(examples: Examples) -> Model:
    rows = stack(examples)
    rows = rows[rows["label"].isin([NOISE, RSN, SOZ])]
    require_both(rows["label"] == NOISE, "noise", "rsn or soz")
    weights = fit_logistic(rows[list(noise.FEATURES)], (rows["label"] == NOISE).to_numpy(), penalty=5)
    return Model("noise", noise.FEATURES, weights, 0.5, {}, {})


def _fit_lssvm(examples: Examples, stage: Model, kernel: str, threshold: float, weight: float) -> Model:
    rows = stack(examples)
    require_both(rows["label"] == SOZ, "soz", "other")
    rows = rows[(noise.noise_probability(rows, stage) <= threshold) | (rows["label"] == SOZ)]
    if kernel == "rbf" and len(rows) > MAX_SUPPORT:
        rows = rows.sample(MAX_SUPPORT, random_state=0)
    epileptic = (rows["label"] == SOZ).to_numpy()
    machine = fit_lssvm(
        rows[list(hunyadi.FEATURES)].to_numpy(float), epileptic, np.where(epileptic, weight, 1.0), kernel
    )
    parameters = {"NoiseThreshold": threshold, "EpilepticWeight": weight}
    return Model("hunyadi", tuple(hunyadi.FEATURES), classifiers.to_json(machine), 0.0, parameters, {})


def fit_hunyadi(
    examples: Examples, noise_stage: Callable[[Examples], Model], kernels: Sequence[str] = KERNELS
) -> Model:
    """The kernel and the noise threshold are those with the best leave-one-patient-out accuracy (section 2.4).

    So is the weight of the epileptic class, which the paper does not give. Patients and controls count equally,
    and a machine that finds no focus at all comes last.
    """
    splits = [(train, test, noise_stage(train)) for train, test in folds(examples)]

    def accuracy(choice: tuple[str, float, float]) -> tuple[bool, float]:
        right: dict[bool, list[bool]] = {}
        for train, test, stage in splits:
            method = hunyadi.Hunyadi({"noise": stage, "hunyadi": _fit_lssvm(train, stage, *choice)})
            for example in test:
                tables = [method.classify(run.table) for run in example.runs]
                chosen = [label for table in tables for label in table["label"][table["class"] == SOZ]]
                right.setdefault(example.is_patient, []).append(
                    set(chosen) == {SOZ} if example.is_patient else not chosen
                )
        return any(right[True]), float(np.mean([np.mean(outcomes) for outcomes in right.values()]))

    best = max(product(kernels, NOISE_THRESHOLDS, EPILEPTIC_WEIGHTS), key=accuracy)
    return _fit_lssvm(examples, noise_stage(examples), *best)


def _limit(name: str, values: pd.Series) -> float:
    """The worst that a focus plausibly shows: 3 SDs from their mean, or their 1-in-200 value if that is worse."""
    sign = FEATURES[name].sign
    good = sign * values.dropna()
    if len(good) < 2:
        return -sign * 1e6
    worst = min(
        good.quantile(0.005),
        good.mean() - 3 * good.std() * (1 + 5 / len(good)),
        sign * TIGHTEST.get(name, sign * np.inf),
    )
    return round(float(sign * max(worst, sign * LOOSEST.get(name, -sign * np.inf))), 4)


def _fit_scores(examples: Examples) -> Model:
    rows = stack(examples)
    rows = rows[rows["cavity"] <= 0.5]
    epileptic = rows["label"] == SOZ
    require_both(epileptic, "soz", "other")
    weights = fit_logistic(rows[list(FEATURES)], epileptic.to_numpy(), 3, [f.sign for f in FEATURES.values()])
    limits = {name: _limit(name, rows.loc[epileptic, name]) for name in epiloc.LIMITS}
    return Model("epiloc", tuple(FEATURES), weights, 0.0, limits, {})


def highest_false_score(example: Example, model: Model) -> float:
    runs = [replace(run, table=epiloc.classify_sources(run.table, model)) for run in example.runs]
    false = (
        score
        for score, members in weighing.weigh(runs)
        if all(source.found.table.at[source.name, "label"] in (OTHER, NOISE, RSN) for source in members)
    )
    return next(false, -np.inf)


def fit_epiloc(examples: Examples) -> Model:
    """The threshold clears, by a margin, every false place of every person when they are left out."""
    highest = 0.0
    for train, test in folds(examples):
        model = _fit_scores(train)
        highest = max([highest, *(highest_false_score(example, model) for example in test if example.sets_threshold)])
    return replace(_fit_scores(examples), threshold=round(highest + MARGIN, 2))
