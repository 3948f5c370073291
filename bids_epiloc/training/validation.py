"""How a method does on examples that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_epiloc.analysis.pipeline import Context, conclude
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.evaluation.components import score_objective
from bids_epiloc.evaluation.outcomes import NEAR_MM, distance_mm
from bids_epiloc.evaluation.rates import exact_interval
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.card import Figures, FormFigures
from bids_epiloc.methods.conclusion import AMBIGUOUS, LOCALIZED, Candidate, Conclusion
from bids_epiloc.methods.findings import SOZ
from bids_epiloc.training.examples import Example


@dataclass(frozen=True)
class CaseOutcome:
    person: str
    patient: bool
    form: str
    runs: int
    verdict: str
    pattern: str | None
    correct: bool  # localized at the focus; with two foci, ambiguous with just those two
    misleading: bool
    wrong_side: bool
    false_alarm: bool
    first: bool  # whether the first candidate is right
    first_five: bool
    listed: bool
    found: bool  # whether any component is the focus
    lead: bool  # whether any candidate is one
    side_named: bool
    side_wrong: bool
    best_score: float  # over the threshold


@dataclass(frozen=True, eq=False)
class Trial:
    outcome: CaseOutcome
    components: pd.DataFrame  # with `label`, `class`, `score` and `person`


def _is_at(candidate: Candidate, patch: Cluster) -> bool:
    return distance_mm(candidate.cluster.peak_mm, grid.world(patch.voxels)) <= NEAR_MM


def _is_right(candidate: Candidate, example: Example) -> bool:
    if not example.patches:
        return any(example.label_of(member) == SOZ for member in candidate.members)
    return any(_is_at(candidate, patch) for patch in example.patches)


def _is_correct(conclusion: Conclusion, example: Example) -> bool:
    if len(example.patches) < 2:
        return conclusion.verdict == LOCALIZED and _is_right(conclusion.candidates[0], example)
    findings = [own for own in conclusion.candidates if conclusion.grade_of(own) == "finding"]
    all_found = all(any(_is_at(own, patch) for own in findings) for patch in example.patches)
    return conclusion.verdict == AMBIGUOUS and all_found and all(_is_right(own, example) for own in findings)


def _is_opposite(side: str | None, example: Example) -> bool:
    """Say whether a side is the other one from that of all the planted foci."""
    return bool(example.patches) and all({side, patch.side} == {"left", "right"} for patch in example.patches)


def try_on(method: Method, example: Example) -> Trial:
    """Reach a verdict as the app would, and hold it against the truth."""
    decision = conclude(method, example.runs, Context(example.person)).decision
    conclusion = decision.conclusion
    candidates, verdict = conclusion.candidates, conclusion.verdict
    hits, localized = [_is_right(candidate, example) for candidate in candidates], verdict == LOCALIZED
    tables = [found.decisions.assign(label=example.labels[run]) for run, found in decision.findings.items()]
    components = pd.concat(tables) if tables else pd.DataFrame(columns=["label", "class", "score"])
    outcome = CaseOutcome(
        person=example.person,
        patient=example.is_patient,
        form=example.form,
        runs=len(decision.voters),
        verdict=verdict,
        pattern=conclusion.pattern,
        correct=_is_correct(conclusion, example),
        misleading=localized and example.is_patient and not hits[0],
        wrong_side=localized and _is_opposite(candidates[0].cluster.side, example),
        false_alarm=not example.is_patient and verdict in (LOCALIZED, AMBIGUOUS),
        first=any(hits[:1]),
        first_five=any(hits[:5]),
        listed=any(hits),
        found=bool((components["label"] == SOZ).any()),
        lead=any(conclusion.grade_of(candidate) == "lead" for candidate in candidates),
        side_named=conclusion.lateralisation.side is not None,
        side_wrong=_is_opposite(conclusion.lateralisation.side, example),
        best_score=candidates[0].score - method.threshold if candidates else np.nan,
    )
    return Trial(outcome, components[["label", "class", "score"]].assign(person=example.person))


def form_figures(trials: Sequence[Trial]) -> FormFigures:
    outcomes = [trial.outcome for trial in trials]
    return FormFigures(len(outcomes), sum(own.correct for own in outcomes), sum(own.misleading for own in outcomes))


def method_figures(trials: Sequence[Trial]) -> Figures:
    """Sum up trials for a model's card. A control who could not be assessed is not counted as left alone."""
    patients = [trial.outcome for trial in trials if trial.outcome.patient]
    controls = [trial.outcome for trial in trials if not trial.outcome.patient and trial.outcome.runs]
    alarms = sum(control.false_alarm for control in controls)
    interval = exact_interval(alarms, len(controls))
    rates = score_objective(pd.concat([trial.components for trial in trials]), "SOZ")
    return Figures(
        patients=len(patients),
        correct=sum(patient.correct for patient in patients),
        misleading=sum(patient.misleading for patient in patients),
        among_first_five=sum(patient.first_five for patient in patients),
        controls=len(controls),
        false_alarms=alarms,
        false_alarm_interval=(interval[0], interval[1]) if interval else None,
        components={name: None if np.isnan(value) else round(value, 4) for name, value in rates.items()},
    )
