"""The participant level: find the sessions, refuse what must be refused at once, and run them."""

import logging
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from bids_epiloc.analysis.norms.choosing import refuse_other_recipe
from bids_epiloc.derivatives.description import describe
from bids_epiloc.derivatives.labels import check_labels
from bids_epiloc.errors import DataError
from bids_epiloc.ica.components import kind_of
from bids_epiloc.inputs.dataset import Dataset, Session
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.names import entities_of
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.methods.registry import methods
from bids_epiloc.workflow.executor import Resources, execute
from bids_epiloc.workflow.job import Job, Outcome
from bids_epiloc.workflow.progress import progress
from bids_epiloc.workflow.reuse import refuse_losing_norms, refuse_other_settings
from bids_epiloc.workflow.reviewing import rows_for

log = logging.getLogger(__name__)


def point_to_fmriprep(dataset: Dataset, arguments: Sequence[str]) -> None:
    derivative = Path("derivatives", "fmriprep")
    if not dataset.is_derivative and (dataset.root / derivative).is_dir():
        at = next(index for index, word in enumerate(arguments) if Path(word).absolute() == dataset.root)
        command = [*arguments[:at], str(Path(arguments[at], derivative)), *arguments[at + 1 :]]
        log.info("This raw dataset holds %s. To use that: bids-epiloc %s", derivative, shlex.join(command))


def _extent(sessions: list[Session]) -> str:
    runs, people = sum(len(session.runs) for session in sessions), len({session.participant for session in sessions})
    return f"{runs} run{'s' * (runs != 1)} of {people} participant{'s' * (people != 1)}"


def dry_run(sessions: list[Session]) -> Iterable[str]:
    for session in sessions:
        if not session.runs:
            yield f"{session.name}\tno resting run"
        for run in session.runs:
            kind = "raw" if run.raw else run.space or "native"
            echoes = f", {len(run.bolds)} echoes" if len(run.bolds) > 1 else ""
            yield f"{session.name}\t{kind}{echoes}\t{run.bolds[0].relative_to(session.dataset.root)}"
    yield f"{_extent(sessions)} would be processed."


def _refuse_stray_labels(labels: pd.DataFrame, job: Job, sessions: list[Session]) -> None:
    """Check the labels of the chosen sessions. Others are left, so that a job array can share one file."""
    chosen = {(session.participant, session.label) for session in sessions}
    known = sessions[0].dataset.participants

    def is_ours(run: str) -> bool:
        participant, visit = entities_of(run).get("sub"), entities_of(run).get("ses")
        return (participant, visit) in chosen or (participant, None) in chosen or participant not in known

    own = labels[labels["run"].map(is_ours)]
    if own.empty:
        log.warning("--labels has no rows for the chosen participants, so it changes nothing.")
    check_labels(own, job.output)
    for method in job.methods:
        own = own[~rows_for(own, method)]
    for row in own.to_dict("records"):
        owners = [
            name for name, method in methods().items() if kind_of(row["component"]) in method({}).measured_columns
        ]
        needed = row["method"] or " or ".join(owners)
        raise DataError(f"{row['where']}: the label is for the method {needed}. Add --method {needed}.")


def report_outcomes(outcomes: Iterable[Outcome]) -> int:
    """Log each outcome. The exit code is 1 if some sessions failed; if all failed alike, it is their own."""
    codes = []
    for outcome in outcomes:
        for warning in outcome.warnings:
            log.warning("%s", warning)
        for line in outcome.lines:
            log.info("%s", line)
        if outcome.error:
            log.error("%s", outcome.error)
        codes.append(outcome.exit_code)
    if len(codes) > 1 and any(codes):
        log.info("%d of %d sessions failed.", sum(map(bool, codes)), len(codes))
    return 73 if 73 in codes else codes[0] if len(set(codes)) == 1 else 1


def run_participants(dataset: Dataset, filters: Filters, job: Job, resources: Resources) -> int:
    sessions = find_sessions(dataset, filters, job.settings.pool_sessions)
    chosen = [(session.participant, session.label) for session in sessions]
    if not job.overwrite:
        refuse_other_settings(job.output, job.settings, chosen)
    if job.norms:
        refuse_other_recipe(job.norms, job.methods, job.settings)
    elif not job.overwrite:
        refuse_losing_norms(job.output, [method.name for method in job.methods], chosen)
    if job.labels is not None:
        _refuse_stray_labels(job.labels, job, sessions)
    outcomes = execute(sessions, job, resources)
    describe(job.output, dataset)
    log.info("Analysing %s.", _extent(sessions))
    return report_outcomes(progress(outcomes, len(sessions), "sessions"))
