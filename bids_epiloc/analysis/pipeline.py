"""The one path from scans to verdicts. The app, the API, `epiloc classify`, training and the benchmarks all take it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from bids_epiloc.analysis.deciding import Decision, decide
from bids_epiloc.analysis.hypotheses import Answers, Hypothesis, search_hypotheses
from bids_epiloc.analysis.labels import Label, match_labels
from bids_epiloc.analysis.local import LocalResult, local_activity
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.norms.choosing import takes_norms
from bids_epiloc.analysis.norms.comparing import Comparison, refuse_unfit_runs, with_lifted_ages
from bids_epiloc.analysis.norms.judging import unadjusted
from bids_epiloc.analysis.norms.site import Norms
from bids_epiloc.analysis.recording import answer_of, verdict_of
from bids_epiloc.analysis.review import review
from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.store import Store
from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.conclusion import Lateralisation
from bids_epiloc.settings import Settings


@dataclass(frozen=True)
class Context:
    """What an analysis needs to know beside the runs and the methods."""

    participant: str
    session: str | None = None
    settings: Settings = field(default_factory=Settings)
    labels: Sequence[Label] = ()  # a reviewer's
    notes: Sequence[str] = ()  # of the input: what was passed over, and how the age was found
    norms: Norms | None = None
    other_traces: Sequence[bytes] = ()  # of the person's other sessions, by which norms may know them
    hypotheses: Sequence[Hypothesis] = ()


@dataclass(frozen=True, eq=False)
class Analysis:
    """One method's verdict, with the clusters and tables behind it."""

    method: Method
    verdict: Verdict
    decision: Decision
    local: LocalResult | None = None
    answers: Answers = field(default_factory=Answers)  # to the hypotheses


def conclude(method: Method, runs: Sequence[MeasuredRun], context: Context) -> Analysis:
    """Reach one method's verdict from measured runs. Training measures once, and concludes with many models."""
    comparison = (
        Comparison.of(context.norms, runs, context.participant, context.other_traces) if context.norms else None
    )
    peers = comparison.peers(method) if comparison and takes_norms(method) else None
    runs = with_lifted_ages(runs, peers) if peers else runs
    automatic = decide(method, runs, peers=peers)
    applied = match_labels(context.labels, method.name, runs)
    decision, overridden = review(method, runs, automatic, applied)
    verdict = verdict_of(decision, method, runs, applied, context.settings, context.participant, context.session)
    verdict = replace(verdict, notes=(*context.notes, *verdict.notes))
    verdict = replace(verdict, unadjusted=unadjusted(method, automatic.sources))
    if verdict.side_in_doubt:
        verdict = replace(verdict, lateralisation=Lateralisation(None, "The run's header may swap left and right."))
    if overridden:
        verdict = replace(verdict, overridden=True, automatic=answer_of(automatic, method))
    local = local_activity(runs, comparison)
    return Analysis(method, local.shown_in(verdict) if local else verdict, decision, local)


def with_answers(analysis: Analysis, answers: Answers) -> Analysis:
    """Set the hypotheses beside a finished verdict, which they do not change."""
    records = tuple(own.beside(analysis.verdict, analysis.decision.yardstick) for own in answers.searched)
    return dataclasses.replace(analysis, verdict=replace(analysis.verdict, hypotheses=records), answers=answers)


def analyse_runs(
    runs: Sequence[Run], methods: Sequence[Method], context: Context, store: Store | None = None
) -> list[Analysis]:
    """Check, decompose and measure one person's runs, and reach each method's verdict."""
    if context.norms:
        refuse_unfit_runs(context.norms, runs)
    measured = measure_runs(runs, methods, context.settings, store, is_asked=bool(context.hypotheses))
    answers = search_hypotheses(context.hypotheses, measured)
    return [with_answers(conclude(method, measured, context), answers) for method in methods]
