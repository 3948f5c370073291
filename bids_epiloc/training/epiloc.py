"""Training `epiloc`: its limits, its weights, and a threshold that is set on people left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_epiloc.errors import UsageError
from bids_epiloc.features.focality import FEATURES
from bids_epiloc.methods import weighing
from bids_epiloc.methods.epiloc import Epiloc
from bids_epiloc.methods.findings import NOISE, OTHER, RSN, SOZ
from bids_epiloc.methods.model import Model
from bids_epiloc.methods.regional_search import LIMITS, RegionalSearch
from bids_epiloc.simulation.controls import Person
from bids_epiloc.training import planting
from bids_epiloc.training.examples import Example, folds, require_both, stack
from bids_epiloc.training.logistic import fit_logistic
from bids_epiloc.training.trainer import Models, Trainer

MARGIN = 2.0  # of the threshold over the highest false score in people left out, in log odds
TIGHTEST = {"hindbrain": 0.5, "midline": 0.5, "sinus": 0.5}  # no limit on these shares is tighter
LOOSEST = {"sluggishness": np.log(2)}  # white noise, such as aliased pulsation, rarely reaches this by chance


def _limit(name: str, values: pd.Series) -> float:
    """Find the worst that a focus plausibly shows: 3 SDs from their mean, or their 1-in-200 value if that is worse."""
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


def _fit_scores(examples: Sequence[Example]) -> Model:
    rows = stack(examples, Epiloc.name, RegionalSearch.kind)
    rows = rows[rows["cavity"] <= 0.5]
    epileptic = rows["label"] == SOZ
    require_both(epileptic, "soz", "other")
    weights = fit_logistic(rows[list(FEATURES)], epileptic.to_numpy(), 3, [f.sign for f in FEATURES.values()])
    limits = {name: _limit(name, rows.loc[epileptic, name]) for name in LIMITS}
    return Model("epiloc", tuple(FEATURES), weights, 0.0, limits)


def highest_false_score(example: Example, model: Model) -> float:
    method = Epiloc({"epiloc": model})
    runs = [method.classify_run(run.findings[method.name]) for run in example.usable_runs]
    for score, sources in weighing.weigh(weighing.searches_in(runs)):
        if all(example.label_of(source.member) in (OTHER, NOISE, RSN) for source in sources):
            return score
    return -np.inf


class EpilocTrainer(Trainer):
    method = Epiloc
    description = "Limits and a sign-constrained logistic regression on features of regional sources"
    default_cases = 600

    def fit(self, examples: Sequence[Example]) -> Models:
        """Set the threshold to clear, by a margin, every false place of every person when they are left out."""
        highest = 0.0
        for train, test in folds(examples):
            model = _fit_scores(train)
            highest = max([highest, *(highest_false_score(own, model) for own in test if own.sets_threshold)])
        return {"epiloc": replace(_fit_scores(examples), threshold=round(highest + MARGIN, 2))}

    def planted_examples(self, people: Sequence[Person]) -> list[Example]:
        if self.request.labels:
            raise UsageError("With --controls, epiloc learns from planted foci alone. Leave out --labels.")
        cases = self.cases_each(people)
        return planting.draw(planting.source_example, people, cases, self.request.workers, (self.method,))
