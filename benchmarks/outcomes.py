"""Trying methods on the accuracy benchmark's cases, and putting the outcomes into words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from bids_epiloc.evaluation.rates import exact_interval, interval_over_people
from bids_epiloc.methods.registry import method_named
from bids_epiloc.simulation.controls import Person
from bids_epiloc.training import train, validation
from bids_epiloc.training.examples import Example
from bids_epiloc.training.request import Training
from bids_epiloc.training.trainer import Models, trainer_for

LeftOut = Mapping[str, Models]  # for each person, the models that never saw them


def fit_without_each(people: list[Person], request: Training, kind: str) -> LeftOut:
    trainer = trainer_for(replace(request, kind=kind))
    return train.left_out(trainer, trainer.planted_examples(people))


def trials_of(name: str, models: LeftOut, cases: Sequence[Example]) -> list[validation.Trial]:
    method, trials = method_named(name), []
    for case in cases:
        own = models[case.person]
        measured = trainer_for(Training(name)).measured_with(own, case) if method.model_kinds else case
        trials.append(validation.try_on(method(own), measured))
    return trials


def table_of(trials: Sequence[validation.Trial]) -> pd.DataFrame:
    return pd.DataFrame([trial.outcome for trial in trials])


def share(cases: pd.DataFrame, column: str) -> str:
    """Give a rate, with its interval over people."""
    interval = interval_over_people(list(cases[column]), list(cases["person"]))
    return f"{cases[column].mean():.1%}" + (f" ({interval[0]:.0%} to {interval[1]:.0%})" if interval else "")


def alarms(cases: pd.DataFrame) -> str:
    count = int(cases["false_alarm"].sum())
    return f"{count} of {len(cases)} (true rate up to {exact_interval(count, len(cases))[1]:.0%})"
