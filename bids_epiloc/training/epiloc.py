"""Training `epiloc`: its limits, its weights, and thresholds that are set on people left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from msgspec import structs

from bids_epiloc.errors import DataError, UsageError
from bids_epiloc.features import focality
from bids_epiloc.features.patches import catalogue
from bids_epiloc.methods import grading, leadership, weighing
from bids_epiloc.methods.card import Figures
from bids_epiloc.methods.epiloc import Epiloc
from bids_epiloc.methods.findings import NOISE, OTHER, RSN, SOZ
from bids_epiloc.methods.model import Model
from bids_epiloc.methods.regional_search import IsolatedSearch, PatchSearch, RegionalSearch, search_for
from bids_epiloc.simulation.controls import Person
from bids_epiloc.simulation.kinds import FORMS
from bids_epiloc.training import planting, testing, validation
from bids_epiloc.training.examples import Example, folds, require_both, stack
from bids_epiloc.training.logistic import fit_bent, fit_logistic
from bids_epiloc.training.trainer import Models, Trainer

# All of these are ours. First the patch search's. Its limits mark physical causes, so they are not fitted.
LIMITS = {
    "late_copy": 0.25,
    "late_common": 0.5,
    "lateness": 0.25,
    "excess_brightness": 0.17,
    "opposite_sign": 0.5,
    "clenching": 1.62,
    "fast_excess": 0.12,
    "suddenness": 2.7,
    "sluggishness": 0.3,
    "motion_fit": 0.5,
    "edge": 0.62,
    "thickness": 2.2,
    "symmetry": 0.8,
    "amplitude": 1.1,  # a symmetric source is rejected only up to this
    "hand_network": 2.4,
    "sensory_network": 2.7,
    "rhythm": 2.1,
    "hindbrain": 0.5,
}
RULES_ONLY = ("late_common", "excess_brightness", "clenching", "hand_network", "sensory_network", "hindbrain")
BENDS, PENALTIES = (-1, 1, -1, -1, 1, -1), (20.0, 7.0)
FOCI_FOR_BENDS = 200  # with fewer labelled foci, the classifier is linear
# The rules deal with look-alikes, and the weighing with followers, so the score need not spend much on either.
IMPORTANCE = {planting.FOLLOWER: 0.25, planting.LOOK_ALIKE: 0.3}
MARGINS = {PatchSearch: 1.5, IsolatedSearch: 2.0}  # of the threshold over the highest false score, in log odds
SIDE_GAP = 1.5  # a side is named this far under the threshold
CASES_FOR_RANGE = 5  # with fewer, a model gives no strength against healthy people
# The isolated search's limits are fitted to the foci.
TIGHTEST = {"hindbrain": 0.5, "midline": 0.5, "sinus": 0.5}  # no limit on these shares is tighter
LOOSEST = {"sluggishness": np.log(2)}  # white noise, such as aliased pulsation, rarely reaches this by chance


def _limit(name: str, values: pd.Series) -> float:
    """Find the worst that a focus plausibly shows: 3 SDs from their mean, or their 1-in-200 value if that is worse."""
    sign = focality.FEATURES[name].sign
    good = sign * values.dropna()
    if len(good) < 2:
        return -sign * 1e6
    worst = min(
        good.quantile(0.005),
        good.mean() - 3 * good.std() * (1 + 5 / len(good)),
        sign * TIGHTEST.get(name, sign * np.inf),
    )
    return round(float(sign * max(worst, sign * LOOSEST.get(name, -sign * np.inf))), 4)


def _fit_isolated(rows: pd.DataFrame) -> Model:
    features, epileptic = focality.FEATURES, rows["label"] == SOZ
    require_both(epileptic, "soz", "other")
    weights = fit_logistic(rows[list(features)], epileptic.to_numpy(), 3, [f.sign for f in features.values()])
    limits = {name: _limit(name, rows.loc[epileptic, name]) for name in IsolatedSearch.cascade.limits}
    return Model("epiloc", tuple(features), weights, 0.0, limits)


def _fit_patches(rows: pd.DataFrame) -> Model:
    """Fit the score to the sources that the limits leave."""
    signs = pd.Series({name: feature.sign for name, feature in catalogue.FEATURES.items()})
    rows = rows[~PatchSearch.cascade.broken(rows, LIMITS).any(axis=1)]
    signs, epileptic = signs.drop(list(RULES_ONLY)), (rows["label"] == SOZ).to_numpy()
    require_both(epileptic, "soz", "other")
    if epileptic.sum() < FOCI_FOR_BENDS:
        weights = fit_logistic(rows[signs.index], epileptic, 3, list(signs))
    else:
        importance = rows["label"].map(IMPORTANCE).fillna(1).to_numpy(float)
        weights = fit_bent(rows[signs.index], epileptic, importance, list(signs), BENDS, PENALTIES)
    return Model("epiloc", tuple(signs.index), weights, 0.0, LIMITS)


def _search_of(examples: Sequence[Example]) -> type[RegionalSearch]:
    tables = [run.findings[Epiloc.name].tables[RegionalSearch.kind] for own in examples for run in own.usable_runs]
    searches = {type(search_for(table.columns)) for table in tables}
    if len(searches) > 1:
        raise DataError(
            "Some of the labelled runs hold the features of version 0.1 or of one of its models, and some do not. "
            "Run the participant level on all of them with one model first."
        )
    return searches.pop()


@dataclass(frozen=True)
class FalseBest:
    """The highest score and prominence among one case's places that are no focus."""

    score: float
    prominence: float


def false_best(example: Example, model: Model) -> FalseBest:
    method = Epiloc({"epiloc": model})
    runs = [method.classify_run(run.findings[method.name]) for run in example.usable_runs]
    false = [
        network
        for network in leadership.networks_among(weighing.weigh(weighing.searches_in(runs)))
        if all(example.label_of(own.member) in (OTHER, NOISE, RSN) for place in network.places for own in place.sources)
    ]
    prominence = max((place.most_prominent.prominence for own in false for place in own.places), default=-np.inf)
    return FalseBest(false[0].score if false else -np.inf, prominence)


def _against_healthy(bests: Sequence[FalseBest], threshold: float) -> dict[str, float]:
    """Give the parameters by which a candidate is held against healthy people."""
    scores, prominences = np.reshape([(own.score, own.prominence) for own in bests if own.score > -np.inf], (-1, 2)).T
    parameters = {grading.SIDE_THRESHOLD: threshold - SIDE_GAP}
    if len(scores) >= CASES_FOR_RANGE:
        parameters[grading.LEAD_THRESHOLD] = max(threshold, np.quantile(prominences, 0.95))
        for (mean, sd), values in ((grading.HEALTHY_SCORE, scores), (grading.HEALTHY_PROMINENCE, prominences)):
            parameters |= {mean: values.mean(), sd: max(values.std(ddof=1), 0.1)}
    return {name: round(float(value), 2) for name, value in parameters.items()}


class EpilocTrainer(Trainer):
    method = Epiloc
    description = "Limits, and a classifier with fixed signs, on features of regional sources"
    default_cases = 700

    def stored_columns(self) -> dict[str, list[str]]:
        return {RegionalSearch.kind: list({**PatchSearch.features, **IsolatedSearch.features})}

    def fit(self, examples: Sequence[Example]) -> Models:
        """Set the threshold to clear, by a margin, every false place of every person when they are left out."""
        search = _search_of(examples)
        rows = stack(examples, Epiloc.name, RegionalSearch.kind)
        rows, fit = rows[rows["cavity"] <= 0.5], _fit_patches if search is PatchSearch else _fit_isolated
        bests = []
        for _, test in folds(examples):
            model = fit(rows[~rows["person"].isin([own.person for own in test])])
            bests += [false_best(own, model) for own in test if own.sets_threshold]
        model, threshold = fit(rows), round(max([0, *(best.score for best in bests)]) + MARGINS[search], 2)
        parameters = {**model.parameters, **(_against_healthy(bests, threshold) if search is PatchSearch else {})}
        return {"epiloc": replace(model, threshold=threshold, parameters=parameters)}

    def planted_examples(self, people: Sequence[Person]) -> list[Example]:
        if self.request.labels:
            raise UsageError("With --controls, epiloc learns from planted foci alone. Leave out --labels.")
        cases = self.cases_each(people)
        return planting.draw(planting.source_example, people, cases, self.request.workers, (self.method,))

    def planted_tests(self, people: Sequence[Person], examples: list[Example]) -> list[Example]:
        """Add to the compact foci a quarter as many of each other form."""
        request, tests = self.request, super().planted_tests(people, examples)
        indices = range(request.test_patients // len(people) // 4)
        for form in FORMS[1:]:
            tests += planting.draw(testing.form_case, people, indices, request.workers, request.draw, form)
        return tests

    def can_try(self, models: Models, tests: Sequence[Example]) -> bool:
        return isinstance(search_for(models["epiloc"].features), _search_of(tests))

    def figures(self, models: Mapping[str, Models], tests: Sequence[Example]) -> Figures:
        """Keep the headline for the compact foci, and give each form's figures apart."""
        trials = [validation.try_on(self.method(models[test.person]), test) for test in tests]
        by_form = {form: [trial for trial in trials if trial.outcome.form == form] for form in testing.FORM_NAMES}
        headline = validation.method_figures([trial for trial in trials if trial.outcome.form in ("", FORMS[0])])
        forms = {testing.FORM_NAMES[form]: validation.form_figures(own) for form, own in by_form.items() if own}
        return structs.replace(headline, forms=forms if len(forms) > 1 else {})
