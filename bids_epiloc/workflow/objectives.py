"""The group level's judgement of components, where there are labels."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import pandas as pd

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.metrics import read_metrics
from bids_epiloc.evaluation import components
from bids_epiloc.evaluation.components import METRICS, OBJECTIVES
from bids_epiloc.evaluation.statistics import age_band, mixed_effect, paired_test

TRAITS = ("age", "sex", "outcome", "procedure")


def trait_values(traits: Mapping[str, Any]) -> dict[str, str]:
    return {name: age_band(traits.get(name)) if name == "age" else traits.get(name, "") for name in TRAITS}


def labelled_components(output: Path, verdicts: Sequence[Verdict], labels: pd.DataFrame) -> pd.DataFrame:
    """List each labelled component with its automatic class: a review must not be judged against itself."""
    tables = [pd.DataFrame(columns=["person", "run", "component", "class", "score"])]
    labelled = set(labels["run"])
    for verdict in verdicts:
        for run in (run for run in verdict.analysed_runs if run.name in labelled):
            metrics = read_metrics(output, run, verdict.method).reset_index()
            own = {"class": metrics.get("automatic_class", metrics["class"]), "score": metrics["raw_score"]}
            tables.append(metrics[["component"]].assign(person=verdict.participant, run=run.name, **own))
    return pd.concat(tables).merge(labels[["run", "component", "label"]]).astype({"score": float})


def summarise_objectives(table: pd.DataFrame, traits: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    people, runs = components.scores_by(table, ["person"]), components.scores_by(table, ["person", "run"])
    summary = {"ROC": components.roc(table), "Review": components.review_load(table)}
    for objective in OBJECTIVES:
        own, rows = people[people["objective"] == objective], runs[runs["objective"] == objective]
        groups = pd.DataFrame([trait_values(traits.get(person, {})) for person in own["person"]], index=own.index)
        known = pd.DataFrame([traits.get(person, {}) for person in rows["person"]], rows.index, ["age", "sex"])
        predictors = {"age": known["age"], "sex": known["sex"].map({"female": 1, "male": 0})}
        summary[objective] = {
            "Pooled": components.score_objective(table, objective),
            "People": components.summarise(own),
            "Breakdowns": {
                name: {value: components.summarise(part) for value, part in own.groupby(groups[name]) if value}
                for name in TRAITS
                if groups[name].any()
            },
            "Effects": {
                name: {metric: mixed_effect(rows[metric], predictor, rows["person"]) for metric in METRICS}
                for name, predictor in predictors.items()
                if predictor.notna().any()
            },
        }
    return summary


def compare_methods(people: Mapping[str, pd.DataFrame]) -> list[dict[str, Any]]:
    """`people` holds each method's scores by person and objective."""
    indexed = {method: table.set_index(["objective", "person"]).sort_index() for method, table in people.items()}
    return [
        {"Objective": objective, "Metric": metric, "First": first, "Second": second}
        | paired_test(indexed[first].loc[objective, metric], indexed[second].loc[objective, metric])
        for objective in OBJECTIVES
        for metric in METRICS
        for first, second in permutations(indexed, 2)
    ]
