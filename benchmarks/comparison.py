"""The accuracy benchmark's comparison of `epiloc` with the other methods, on the compact foci."""

from collections.abc import Sequence
from dataclasses import replace

import conditions
import joblib
import numpy as np
import pandas as pd
from outcomes import LeftOut, alarms, fit_without_each, share, table_of, trials_of
from tables import show

from bids_epiloc.evaluation import components
from bids_epiloc.methods.registry import method_named
from bids_epiloc.simulation.controls import Person
from bids_epiloc.training import planting, testing
from bids_epiloc.training.request import CnnSearch, Training

REDUCED_SEARCH = CnnSearch(trials=3, max_epochs=9, max_filters=32)


def _models(people: list[Person], ours: LeftOut, names: Sequence[str], request: Training) -> dict[str, LeftOut]:
    request = replace(request, kernels=["linear"], search=REDUCED_SEARCH)
    fit = joblib.Memory(request.workers.cache, verbose=0).cache(fit_without_each)
    stages = fit(people, request, "hunyadi")
    models: dict[str, LeftOut] = {"epiloc": {person: {**stages[person], **own} for person, own in ours.items()}}
    for name in names:
        models[name] = {person: {} for person in ours} if name == "epik" else fit(people, request, name)
    return models


def compare(people: list[Person], ours: LeftOut, names: Sequence[str], request: Training) -> None:
    """Print each method's verdicts and components, and the verdicts of a GLM that is told the discharge times."""
    models, workers = _models(people, ours, names, request), request.workers
    indices = range(testing.FIRST_PATIENT + -(-request.test_patients // len(people)))
    cases = planting.draw(testing.test_case, people, indices, workers, request.draw, tuple(map(method_named, models)))
    kind = np.tile(np.minimum(indices, testing.FIRST_PATIENT), len(people))
    ordinary, headline, by_component = kind == testing.FIRST_PATIENT, {}, {}
    for name in models:
        trials = trials_of(name, models[name], cases)
        table = table_of(trials)
        own, obvious = table[ordinary], table[kind == testing.OBVIOUS_PATIENT][["correct", "listed"]].sum()
        headline[f"`{name}`"] = {
            "Correct": share(own, "correct"),
            "Misleading": f"{own['misleading'].mean():.1%}",
            "Wrong side": int(own["wrong_side"].sum()),
            "Among the first five": share(own, "first_five"),
            "False alarms": alarms(table[kind == testing.CONTROL]),
            "Obvious focus: localized, listed": f"{obvious['correct']}, {obvious['listed']} of {len(people)}",
        }
        rows = pd.concat([trials[index].components for index in own.index]).filter(regex="^ica_", axis=0)
        scores, runs = components.score_objective(rows, "SOZ"), own["runs"].sum()
        by_component[f"`{name}`"] = {metric: f"{scores[metric]:.1%}" for metric in components.METRICS} | {
            "ROC area": f"{components.roc(rows)['Area']:.2f}",
            "Listed in a run": f"{(rows['class'] == 'soz').sum() / runs:.1f} of {len(rows) / runs:.0f}",
        }
    ceiling = planting.draw(conditions.ceiling, people, indices[testing.FIRST_PATIENT :], workers, request.draw)
    told = pd.DataFrame(ceiling).assign(person=list(own["person"]))
    headline["GLM, told the discharge times"] = {
        "Correct": share(told, "correct"),
        "Misleading": f"{told['misleading'].mean():.1%}",
    }
    show(f"{ordinary.sum()} planted patients, by method", headline)
    show("Whole-brain components of those patients: epileptic against the rest", by_component)
