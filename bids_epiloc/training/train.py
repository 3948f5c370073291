"""`epiloc train`: gather examples, cross-validate by person, fit on everyone, and write the card."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from msgspec import structs

from bids_epiloc import __version__
from bids_epiloc.derivatives.description import is_planted
from bids_epiloc.derivatives.labels import for_present_components
from bids_epiloc.errors import DataError, UsageError
from bids_epiloc.inputs.labels import one_label_each, read_labels
from bids_epiloc.methods.card import Card, Covers
from bids_epiloc.methods.model import Model
from bids_epiloc.simulation.controls import find_people, scans_of
from bids_epiloc.training.comparison import with_comparison
from bids_epiloc.training.examples import Example, folds, people_in, require_both
from bids_epiloc.training.labelled import labelled_examples
from bids_epiloc.training.request import Training
from bids_epiloc.training.trainer import Models, Trainer, trainer_for

log = logging.getLogger(__name__)
MIN_PEOPLE = 3  # one is left out for the card, and one more for the threshold
YOUNGEST_ADULT, OLDEST_ADULT = 18.0, 125.0
# Planted runs are cut, thinned and smoothed, and the accuracy benchmark tests these ranges.
PLANTED_TR_S, PLANTED_MINUTES = (0.7, 3.0), (3.0, 30.0)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    examples: list[Example]
    tests: list[Example]  # for the card, each judged by a model that never saw its person
    card: Card  # without its figures


def _covers(ages: Sequence[float | None], trs: Sequence[float], minutes: Sequence[float]) -> Covers:
    """Give the range of some scans. Any adult stands for all adults, and unknown ages are taken to be adults'."""
    known = [YOUNGEST_ADULT if age is None else age for age in ages]
    low = YOUNGEST_ADULT if min(known) >= YOUNGEST_ADULT else round(0.8 * min(known), 2)
    high = OLDEST_ADULT if max(known) >= YOUNGEST_ADULT else round(1.2 * max(known), 2)
    return Covers(
        (low, high), (round(min(trs), 2), round(max(trs), 2)), (round(min(minutes), 1), round(max(minutes), 1))
    )


def _require_people(count: int) -> None:
    if count < MIN_PEOPLE:
        raise DataError(f"Training needs at least {MIN_PEOPLE} people, since splits are by person. There are {count}.")


def _from_controls(controls: Path, trainer: Trainer) -> TrainingSet:
    people = find_people(controls, trainer.request.filters, trainer.request.raw_dir)
    _require_people(len(people))
    scans = [(scan.tr_s, scan.minutes) for person in people for scan in scans_of(person).values()]
    examples = trainer.planted_examples(people)
    trs, minutes = zip(*scans, strict=True)
    card = Card(
        training_data=f"foci and artefacts planted in {len(scans)} runs of {len(people)} people taken to be healthy",
        planted=True,
        covers=_covers([person.age for person in people], [*trs, *PLANTED_TR_S], [*minutes, *PLANTED_MINUTES]),
        limits="No patient was used. Its figures are for planted foci, and real foci may differ from those.",
        participants=tuple(people_in(examples)),
    )
    return TrainingSet(examples, trainer.planted_tests(people, examples), card)


def _from_labels(output: Path, trainer: Trainer) -> TrainingSet:
    if not trainer.request.labels:
        raise UsageError("--derivatives needs --labels. Make them with 'epiloc label', or save them from a report.")
    labels = one_label_each(for_present_components(read_labels(trainer.request.labels), output))
    require_both(labels["label"] == trainer.target, trainer.target, "other")
    examples = labelled_examples(output, labels, trainer)
    people, runs = people_in(examples), [run for example in examples for run in example.runs]
    _require_people(len(people))
    trs = [run.check.quality.tr_s * slack for run in runs for slack in (0.8, 1.25)]
    minutes = [run.check.quality.minutes * slack for run in runs for slack in (0.67, 1.5)]
    limits = "Its figures are cross-validated on the people who trained it, and are as good as their labels."
    if unset := int((~labels["reviewed"]).sum()):
        limits += (
            f" {unset} of the {len(labels)} labels are a method's own classes, which a reviewer left as they were."
        )
    card = Card(
        training_data=f"the labelled components of {len(runs)} runs of {len(people)} people",
        planted=is_planted(output),
        covers=_covers([run.age_years for run in runs], trs, minutes),
        limits=limits,
        participants=tuple(people),
    )
    return TrainingSet(examples, examples, card)


def left_out(trainer: Trainer, examples: Sequence[Example]) -> dict[str, Models]:
    """Fit, for each person, the models that never saw them."""
    models: dict[str, Models] = {}
    for train, test in folds(examples, trainer.most_folds):
        log.info("Fitting %s without %s.", trainer.request.kind, ", ".join(people_in(test)))
        models |= dict.fromkeys(people_in(test), trainer.fit(train))
    return models


def train(request: Training) -> Model:
    trainer = trainer_for(request)
    if request.controls:
        data = _from_controls(request.controls, trainer)
    else:
        assert request.derivatives
        data = _from_labels(request.derivatives, trainer)
    counts = pd.concat([labels for example in data.examples for labels in example.labels.values()]).value_counts()
    log.info("Labels: %s.", ", ".join(f"{count} {label}" for label, count in counts.items()))
    model = trainer.fit(data.examples)[request.kind]
    with_range = {
        person: {kind: replace(own, card=data.card) for kind, own in models.items()}
        for person, models in left_out(trainer, data.examples).items()
    }
    card = structs.replace(
        data.card,
        description=trainer.description,
        figures=trainer.figures(with_range, data.tests),
        trained_with=f"bids_epiloc {__version__}",
    )
    return replace(model, card=with_comparison(card, trainer, data.tests))
