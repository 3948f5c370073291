"""The one path from scans to verdicts. The app, the API, `epiloc classify`, training and the benchmarks all take it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from bids_epiloc.analysis.deciding import Decision, decide
from bids_epiloc.analysis.labels import Label, match_labels
from bids_epiloc.analysis.measuring import MeasuredRun, measure_runs
from bids_epiloc.analysis.recording import answer_of, verdict_of
from bids_epiloc.analysis.review import review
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


@dataclass(frozen=True, eq=False)
class Analysis:
    """One method's verdict, with the clusters and tables behind it."""

    method: Method
    verdict: Verdict
    decision: Decision


def conclude(method: Method, runs: Sequence[MeasuredRun], context: Context) -> Analysis:
    """Reach one method's verdict from measured runs. Training measures once, and concludes with many models."""
    automatic = decide(method, runs)
    applied = match_labels(context.labels, method.name, runs)
    decision, overridden = review(method, runs, automatic, applied)
    verdict = verdict_of(decision, method, runs, applied, context.settings, context.participant, context.session)
    verdict = replace(verdict, notes=(*context.notes, *verdict.notes))
    if verdict.side_in_doubt:
        verdict = replace(verdict, lateralisation=Lateralisation(None, "The run's header may swap left and right."))
    if overridden:
        verdict = replace(verdict, overridden=True, automatic=answer_of(automatic, method))
    return Analysis(method, verdict, decision)


def analyse_runs(
    runs: Sequence[Run], methods: Sequence[Method], context: Context, store: Store | None = None
) -> list[Analysis]:
    """Check, decompose and measure one person's runs, and reach each method's verdict."""
    measured = measure_runs(runs, methods, context.settings, store)
    return [conclude(method, measured, context) for method in methods]
