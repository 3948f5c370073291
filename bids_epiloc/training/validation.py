"""How a method does on examples that it was not trained on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.evaluation.components import score_objective
from bids_epiloc.evaluation.outcomes import NEAR_MM, distance_mm
from bids_epiloc.evaluation.rates import exact_interval
from bids_epiloc.methods import noise
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.cnn import apply_networks
from bids_epiloc.methods.findings import LOCALIZED, NOISE, NONE, SOZ, Candidate, Findings
from bids_epiloc.methods.model import Model
from bids_epiloc.training.examples import Example, stack


def classified(method: Method, example: Example) -> list[Findings]:
    tables = [run.table for run in example.runs]
    if method.name == "cnn":
        logits = [apply_networks(method.models["cnn"], pictures) for pictures in example.montages]
        tables = [table.assign(**scores) for table, scores in zip(tables, logits, strict=True)]
    if method.name == "epik":
        tables = [t.filter(regex=r"^epik\.|^label$").rename(columns=lambda c: c.removeprefix("epik.")) for t in tables]
    return [replace(run, table=method.classify(table)) for run, table in zip(example.runs, tables, strict=True)]


def try_on(method: Method, example: Example) -> tuple[dict[str, Any], pd.DataFrame]:
    """One case's outcome, and its components with their `label` and `class`."""
    runs = classified(method, example)
    conclusion, tables = method.conclude(runs), {run.run: run.table for run in runs}

    def right(candidate: Candidate) -> bool:
        if example.patch is None:
            return any(tables[run].at[name, "label"] == SOZ for run, name in candidate.members)
        return distance_mm(candidate.cluster.peak_mm, grid.world(example.patch.voxels)) <= NEAR_MM

    hits, localized = [right(candidate) for candidate in conclusion.candidates], conclusion.verdict == LOCALIZED
    sides = {conclusion.candidates[0].cluster.side, example.patch.side} if localized and example.patch else set()
    outcome = {
        "person": example.person,
        "patient": example.is_patient,
        "runs": len(runs),
        "verdict": conclusion.verdict,
        "correct": localized and hits[0],
        "misleading": localized and example.is_patient and not hits[0],
        "wrong_side": sides == {"left", "right"},
        "false_alarm": not example.is_patient and conclusion.verdict != NONE,
        "first": any(hits[:1]),
        "first_five": any(hits[:5]),
        "listed": any(hits),
        "found": any((table["label"] == SOZ).any() for table in tables.values()),
        "best_score": conclusion.candidates[0].score - method.threshold if conclusion.candidates else np.nan,
    }
    marked = [method.mark(run.table, [name for own, name in conclusion.selected if own == run.run]) for run in runs]
    return outcome, pd.concat(marked)[["label", "class", "score"]].assign(person=example.person)


def _plain(rates: dict[str, Any]) -> dict[str, Any]:
    return {key: None if np.isnan(value) else round(value, 4) for key, value in rates.items()}


def method_figures(results: Sequence[tuple[dict[str, Any], pd.DataFrame]]) -> dict[str, Any]:
    """For a model's card."""
    cases = pd.DataFrame([outcome for outcome, _ in results])
    patients, controls = cases[cases["patient"]], cases[~cases["patient"]]
    alarms = int(controls["false_alarm"].sum())
    return {
        "Patients": len(patients),
        "Correct": int(patients["correct"].sum()),
        "Misleading": int(patients["misleading"].sum()),
        "AmongFirstFive": int(patients["first_five"].sum()),
        "Controls": len(controls),
        "FalseAlarms": alarms,
        "FalseAlarmInterval": exact_interval(alarms, len(controls)),
        "Components": _plain(score_objective(pd.concat([table for _, table in results]), "SOZ")),
    }


def noise_calls(model: Model, examples: Sequence[Example]) -> pd.DataFrame:
    rows = stack(examples)
    return rows[["label", "planted", "person"]].assign(noisy=noise.noise_probability(rows, model) > model.threshold)


def noise_figures(calls: pd.DataFrame) -> dict[str, Any]:
    """Agreement is counted on the real components alone: planted artefacts are easier."""
    real, foci = calls[~calls["planted"] & (calls["label"] != "other")], calls[calls["label"] == SOZ]
    return {
        "Labelled": len(real),
        "Agreeing": int((real["noisy"] == (real["label"] == NOISE)).sum()),
        "Epileptic": len(foci),
        "EpilepticKept": int((~foci["noisy"]).sum()),
    }
