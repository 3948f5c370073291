"""A cohort's figures for components, as the components file and the tests file hold them."""

from collections.abc import Mapping
from itertools import permutations

import numpy as np
import pandas as pd
from msgspec import field
from msgspec.structs import asdict

from bids_epiloc.evaluation import components
from bids_epiloc.evaluation.components import METRICS, OBJECTIVES, ComponentRoc
from bids_epiloc.evaluation.statistics import Effect, PairedTest, mixed_effect, paired_test
from bids_epiloc.evaluation.traits import Traits
from bids_epiloc.methods.findings import SOZ
from bids_epiloc.records import Record


class OverPeople(Record, frozen=True):
    """One metric's mean and SD over people."""

    mean: float | None
    sd: float | None = field(name="SD")


class Objective(Record, frozen=True):
    """The figures of one objective. The innermost keys are the metrics."""

    pooled: dict[str, int | float | None]  # the four counts too
    people: dict[str, OverPeople]
    breakdowns: dict[str, dict[str, dict[str, OverPeople]]]  # by trait, then by its value
    effects: dict[str, dict[str, Effect]]  # by predictor


class ReviewLoad(Record, frozen=True):
    """For each person on average: all components, those left to read, and the cut as a factor."""

    components: float
    listed: float
    cut: float | None


class Objectives(Record, frozen=True):
    """One method's figures."""

    roc: ComponentRoc | None = field(name="ROC")
    review: ReviewLoad
    noise_removal: Objective
    soz: Objective = field(name="SOZ")


class ComponentTest(PairedTest, frozen=True, kw_only=True):
    """Two methods, on the labelled components that both have. Version 0.1 had no such set, and no `components`."""

    objective: str
    metric: str
    first: str
    second: str
    components: int | None = None


def _known(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def summarise(people: pd.DataFrame) -> dict[str, OverPeople]:
    """Give the paper's summary: each metric's mean and SD over people."""
    return {name: OverPeople(_known(people[name].mean()), _known(people[name].std())) for name in METRICS}


def _objective(table: pd.DataFrame, name: str, traits: Mapping[str, Traits]) -> Objective:
    by_person, by_run = (components.scores_by(table, keys) for keys in (["person"], ["person", "run"]))
    people, runs = by_person[by_person["objective"] == name], by_run[by_run["objective"] == name]
    groups = pd.DataFrame([traits[person].categories for person in people["person"]], people.index)
    known = pd.DataFrame([traits[person] for person in runs["person"]], runs.index)
    predictors = {"age": known["age"], "sex": known["sex"].map({"female": 1, "male": 0})}
    return Objective(
        pooled={key: None if np.isnan(n) else n for key, n in components.score_objective(table, name).items()},
        people=summarise(people),
        breakdowns={
            trait: {value: summarise(part) for value, part in people.groupby(values) if value}
            for trait, values in groups.items()
            if values.any()
        },
        effects={
            trait: {metric: mixed_effect(runs[metric], predictor, runs["person"]) for metric in METRICS}
            for trait, predictor in predictors.items()
            if predictor.notna().any()
        },
    )


def objectives(table: pd.DataFrame, traits: Mapping[str, Traits]) -> Objectives:
    """Sum up one method. `table` has a row for each labelled component, and `traits` holds each of its people."""
    people, listed = table["person"].nunique(), int((table["class"] == SOZ).sum())
    load = ReviewLoad(len(table) / people, listed / people, len(table) / listed if listed else None)
    noise_removal, soz = (_objective(table, name, traits) for name in OBJECTIVES)
    return Objectives(components.roc(table), load, noise_removal, soz)


def _compare(first: str, second: str, tables: Mapping[str, pd.DataFrame]) -> list[ComponentTest]:
    keys = ["run", "component"]
    shared = tables[first][keys].merge(tables[second][keys])
    if shared.empty:
        return []
    scores = [components.scores_by(tables[name].merge(shared), ["person"]) for name in (first, second)]
    tests = []
    for objective in OBJECTIVES:
        one, other = (own[own["objective"] == objective].set_index("person") for own in scores)
        count = int(one[["TP", "FN", "TN", "FP"]].to_numpy().sum())
        for metric in METRICS:
            test = asdict(paired_test(one[metric], other[metric]))
            tests.append(
                ComponentTest(**test, objective=objective, metric=metric, first=first, second=second, components=count)
            )
    return tests


def compare_methods(tables: Mapping[str, pd.DataFrame]) -> list[ComponentTest]:
    """Test each pair of methods in both directions. `tables` holds each method's labelled components."""
    return [test for first, second in permutations(tables, 2) for test in _compare(first, second, tables)]
