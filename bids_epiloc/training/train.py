"""`epiloc train`: gather examples, cross-validate by person, fit on everyone, and write the card."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from bids_epiloc import __version__
from bids_epiloc.derivatives.description import is_planted
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.errors import DataError, UsageError, optional_module
from bids_epiloc.inputs.labels import read_labels
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.findings import NOISE
from bids_epiloc.methods.model import Model
from bids_epiloc.methods.registry import METHODS
from bids_epiloc.simulation.controls import Person, find_people, scans_of
from bids_epiloc.training import fitting, planting, testing, validation
from bids_epiloc.training.examples import Example, folds, people_in, stack
from bids_epiloc.training.labelled import labelled_examples
from bids_epiloc.training.request import Training

log = logging.getLogger(__name__)
MIN_PEOPLE = 3  # one is left out for the card, and one more for the threshold
DEFAULT_CASES = {"epiloc": 600}  # in all; 120 for the other methods
ADULT_YEARS = [18, 125]
# Planted runs are cut, thinned and smoothed, and the accuracy benchmark tests these ranges.
PLANTED_TR_S, PLANTED_MINUTES = (0.7, 3.0), (3.0, 30.0)
_DESCRIPTIONS = {
    "noise": "Ridge logistic regression on spatial and temporal features of whole-brain components",
    "hunyadi": "An LS-SVM on the four features of Hunyadi et al. (2015)",
    "epiloc": "Limits and a sign-constrained logistic regression on features of regional sources",
    "cnn": "Convolutional networks on montages of whole-brain components",
}


@dataclass(frozen=True, eq=False)
class Material:
    examples: list[Example]
    tests: list[Example]  # for the card, each judged by a model that never saw its person
    card: dict[str, Any]


def _covers(ages: list[float | None], trs: list[float], minutes: list[float]) -> dict[str, list[float]]:
    """Any adult stands for all adults. Unknown ages are taken to be adults'."""
    known = [ADULT_YEARS[0] if age is None else age for age in ages]
    low = ADULT_YEARS[0] if min(known) >= ADULT_YEARS[0] else round(0.8 * min(known), 2)
    high = ADULT_YEARS[1] if max(known) >= ADULT_YEARS[0] else round(1.2 * max(known), 2)
    return {
        "AgeYears": [low, high],
        "RepetitionTime": [round(min(trs), 2), round(max(trs), 2)],
        "Minutes": [round(min(minutes), 1), round(max(minutes), 1)],
    }


def planted_examples(people: Sequence[Person], request: Training) -> list[Example]:
    cases = request.cases or max(DEFAULT_CASES.get(request.method, 120) // len(people), 4)
    if request.method == "epiloc":
        return planting.draw(planting.source_example, people, range(cases), request.effort)
    examples = planting.draw(planting.component_example, people, range(cases), request.effort)
    if not request.labels:
        return examples
    labels = read_labels(request.labels, ["run", "component", "label", "signature"])
    return [planting.with_labels(example, labels) for example in examples]


def planted_tests(people: Sequence[Person], request: Training) -> list[Example]:
    count = -(-request.test_patients // len(people))
    indices = [testing.CONTROL, *range(testing.FIRST_PATIENT, testing.FIRST_PATIENT + count)]
    make = testing.source_case if request.method == "epiloc" else testing.component_case
    return planting.draw(make, people, indices, request.effort, request.draw)


def _require_people(count: int) -> None:
    if count < MIN_PEOPLE:
        raise DataError(f"Training needs at least {MIN_PEOPLE} people, since splits are by person. There are {count}.")


def _from_controls(request: Training) -> Material:
    assert request.controls
    if request.method == "noise" and not request.labels:
        raise UsageError("The noise stage needs --labels for the controls' own components, or use --derivatives.")
    if request.method == "epiloc" and request.labels:
        raise UsageError("With --controls, epiloc learns from planted foci alone. Leave out --labels.")
    people = find_people(request.controls, request.filters)
    _require_people(len(people))
    scans = [(scan.tr_s, scan.minutes) for person in people for scan in scans_of(person).values()]
    examples = planted_examples(people, request)
    trs, minutes = zip(*scans, strict=True)
    card = {
        "TrainingData": f"foci and artefacts planted in {len(scans)} runs of {len(people)} people taken to be healthy",
        "Planted": True,
        "Covers": _covers([person.age for person in people], [*trs, *PLANTED_TR_S], [*minutes, *PLANTED_MINUTES]),
        "Limits": "No patient was used. Its figures are for planted foci, and real foci may differ from those.",
    }
    return Material(examples, examples if request.method == "noise" else planted_tests(people, request), card)


def _from_labels(request: Training) -> Material:
    assert request.derivatives
    if not request.labels:
        raise UsageError("--derivatives needs --labels. Make them with 'epiloc label', or save them from a report.")
    labels = read_labels(request.labels)
    wanted = NOISE if request.method == "noise" else "soz"
    fitting.require_both(labels["label"][labels["label"] != "unknown"] == wanted, wanted, "other")
    examples, runs = labelled_examples(request.derivatives, labels, request.method)
    _require_people(len(people_in(examples)))
    trs = [run["Quality"]["RepetitionTime"] * slack for run in runs for slack in (0.8, 1.25)]
    minutes = [run["Quality"]["Minutes"] * slack for run in runs for slack in (0.67, 1.5)]
    card = {
        "TrainingData": f"the labelled components of {len(runs)} runs of {len(people_in(examples))} people",
        "Planted": is_planted(request.derivatives),
        "Covers": _covers([run["AgeYears"] for run in runs], trs, minutes),
        "Limits": "Its figures are cross-validated on the people who trained it, and are as good as their labels.",
    }
    return Material(examples, examples, card)


def fitter(request: Training) -> Callable[[Sequence[Example]], dict[str, Model]]:
    """From examples to every model that the method needs in order to be tried on others."""
    if request.method == "cnn":
        fit_cnn = optional_module("bids_epiloc.training.cnn_fitting", "cnn").fit_cnn
        return lambda examples: {"cnn": fit_cnn(examples, request.search)}
    if request.method != "hunyadi":
        fit = {"noise": fitting.fit_noise, "epiloc": fitting.fit_epiloc}[request.method]
        return lambda examples: {request.method: fit(examples)}
    # With labelled controls the noise stage is fitted anew in each fold, so that it has not seen the test person.
    stage: Callable[[Sequence[Example]], Model] = fitting.fit_noise
    if not (request.controls and request.labels):
        given = load_methods(["hunyadi"], [request.noise_model] if request.noise_model else [])[0].models["noise"]
        stage = partial(lambda model, _: model, given)
    return lambda examples: {"noise": stage(examples), "hunyadi": fitting.fit_hunyadi(examples, stage, request.kernels)}


def left_out(request: Training, examples: Sequence[Example]) -> dict[str, dict[str, Model]]:
    """For each person, the models that were fitted without them."""
    fit = fitter(request)
    models: dict[str, dict[str, Model]] = {}
    for train, test in folds(examples, 5 if request.method == "cnn" else 10):
        log.info("Fitting %s without %s.", request.method, ", ".join(people_in(test)))
        models |= dict.fromkeys(people_in(test), fit(train))
    return models


def _figures(request: Training, material: Material) -> dict[str, Any]:
    models = left_out(request, material.examples)
    if request.method == "noise":
        calls = [validation.noise_calls(models[test.person]["noise"], [test]) for test in material.tests]
        return validation.noise_figures(pd.concat(calls))
    method: type[Method] = METHODS[request.method]
    return validation.method_figures([validation.try_on(method(models[t.person]), t) for t in material.tests])


def train(request: Training) -> Model:
    fit = fitter(request)
    material = _from_controls(request) if request.controls else _from_labels(request)
    log.info(
        "Labels: %s.",
        ", ".join(f"{n} {label}" for label, n in stack(material.examples)["label"].value_counts().items()),
    )
    model = fit(material.examples)[request.method]
    card = {
        "Description": _DESCRIPTIONS[request.method],
        **material.card,
        "Participants": people_in(material.examples),
        "Figures": _figures(request, material),
        "TrainedWith": f"bids_epiloc {__version__}",
    }
    return replace(model, card=card)
