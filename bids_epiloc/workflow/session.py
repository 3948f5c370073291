"""One session: read, analyse, write. This is the task that workers run."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bids_epiloc.analysis.hypotheses import Hypothesis
from bids_epiloc.analysis.pipeline import Context, analyse_runs
from bids_epiloc.analysis.recording import failed_verdict, unmatched_warning
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.retired import retire_replaced
from bids_epiloc.derivatives.staging import Stage, is_write_failure, staging
from bids_epiloc.derivatives.traces import stored_traces
from bids_epiloc.derivatives.verdicts import read_verdict
from bids_epiloc.errors import EpilocError, NormsError, UnreadableRunError, WriteError, as_user_error
from bids_epiloc.export.melodic import export_melodic
from bids_epiloc.inputs.dataset import Session
from bids_epiloc.inputs.electrodes import ElectrodeFiles, find_electrodes
from bids_epiloc.inputs.names import session_stem
from bids_epiloc.inputs.templates import home
from bids_epiloc.report.participant import write_report
from bids_epiloc.workflow.contacts import stage_contacts
from bids_epiloc.workflow.hypotheses import hypotheses_of
from bids_epiloc.workflow.job import Job, Outcome
from bids_epiloc.workflow.loading import Loader, visit_of
from bids_epiloc.workflow.parallel_runs import ParallelResults
from bids_epiloc.workflow.reuse import StoredResults, drop_outdated
from bids_epiloc.workflow.reviewing import update_review
from bids_epiloc.workflow.verdict_files import AnatomyOf, stage_analysis

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """One session to analyse, whether from a BIDS dataset or from MELODIC folders."""

    participant: str
    session: str | None
    find_runs: Callable[[ParallelResults], tuple[list[Run], AnatomyOf, Sequence[Hypothesis]]]
    private_folders: Sequence[Path]  # of this machine: no output may name them
    age_advice: str = "Give it with --age."
    passed_over: Sequence[str] = ()  # for the verdict's notes; the console was told when the runs were listed
    find_warnings: Callable[[], list[str]] = list  # of the input, for both the verdict and the console
    without_run: Callable[[UnreadableRunError], Task | None] = lambda _: None  # None: no other run is left
    electrodes: Sequence[ElectrodeFiles] = ()

    @property
    def stem(self) -> str:
        return session_stem(self.participant, self.session)


def _run_warnings(verdict: Verdict) -> list[str]:
    notes = [f"{run.name}: {note}" for run in verdict.runs for note in run.notes]
    return notes + [f"{run.name} is not used: {run.reason}." for run in verdict.runs if not run.decomposition]


def _analyse(task: Task, context: Context, job: Job, stage: Stage) -> list[str]:
    """Stage the verdicts that are not up to date, and give the warnings."""
    store = ParallelResults(stage, job)
    runs, anatomy_of, hypotheses = task.find_runs(store)
    context = replace(context, hypotheses=hypotheses)
    if job.norms:
        others = stored_traces(job.output, task.participant, but=[run.name for run in runs])
        context = replace(context, norms=job.norms, other_traces=others)
    prints = {method: store.verdict_fingerprint(runs, method, context) for method in job.methods}
    methods = [
        method
        for method in job.methods
        if not store.recall(name_of("verdict", task.stem, desc=method.name), Verdict, prints[method])
    ]
    if not methods:
        return []
    analyses = analyse_runs(runs, methods, context, store)
    for analysis in analyses:
        stage_analysis(store, analysis, prints[analysis.method], anatomy_of)
    warnings = list(dict.fromkeys(note for analysis in analyses for note in _run_warnings(analysis.verdict)))
    return warnings + drop_outdated(stage, analyses[0].verdict)


def _publishable(message: str, task: Task, job: Job) -> str:
    """Take this machine's folders out of a message, and escape the bytes of a file name that are not text."""
    folders = [*task.private_folders, job.output, job.output.absolute()]
    for folder in sorted(folders, key=lambda path: -len(str(path))):
        message = message.replace(f"{folder}/", "").replace(f" {folder}.", ".")
    return message.encode(errors="backslashreplace").decode()


def _analyse_readable(task: Task, context: Context, job: Job, stage: Stage) -> list[str]:
    """Analyse the runs that can be read, and give the warnings. If none can, raise the faults of them all.

    Damage may show only at the end of a file, so the session starts again without that run. What is staged is reused.
    """
    found = task.find_warnings()
    notes = [_publishable(note, task, job) for note in (*found, *task.passed_over)]
    try:
        warnings = _analyse(task, replace(context, notes=notes), job, stage)
    except UnreadableRunError as error:
        if (rest := task.without_run(error)) is None:
            raise
        try:
            return _analyse_readable(rest, context, job, stage)
        except UnreadableRunError as later:
            message = str(later) if str(error) in str(later) else f"{error} {later}"
            raise UnreadableRunError(message, error.run, error.exit_code) from error
    return [f"{task.stem}: {note}" for note in found] + warnings


def _record_failure(task: Task, job: Job, stage: Stage, message: str) -> None:
    """Stage verdicts that say `failed`, so that no earlier answer outlives its input."""
    message = _publishable(message, task, job)
    stage.discard()
    for method in job.methods:
        verdict = failed_verdict(message, method, job.settings, task.participant, task.session)
        stage.seal(name_of("verdict", task.stem, desc=method.name), verdict, "", [])


def _commit(task: Task, job: Job, stage: Stage) -> list[str]:
    """Move the staged files in, and then the contacts, which are measured from them. Give the contacts' warnings."""
    if stage.written:
        stage.obsolete.append(name_of("report", task.stem))
        retire_replaced(stage)
        stage.commit()
    store = StoredResults(stage, job.settings, job.overwrite)
    warnings = stage_contacts(store, task.stem, task.electrodes, partial(_publishable, task=task, job=job))
    stage.commit()
    return warnings


def _publish(stem: str, job: Job) -> list[Verdict]:
    """Write the report if it is missing, and give the verdicts."""
    if not (job.output / name_of("report", stem)).exists():
        write_report(job.output, stem)
    verdicts = [read_verdict(job.output / name_of("verdict", stem, desc=method.name)) for method in job.methods]
    for verdict in verdicts if job.export_melodic else []:
        export_melodic(job.output, verdict)
    return verdicts


def run_task(task: Task, job: Job) -> Outcome:
    """Analyse one session. This never raises: one participant's trouble must not stop the others."""
    warnings: list[str] = []
    failure: EpilocError | None = None
    try:
        with staging(job.output, task.participant) as stage:
            labels = update_review(job, task.participant, task.session)
            context = Context(task.participant, task.session, job.settings, labels)
            try:
                warnings = _analyse_readable(task, context, job, stage)
            except Exception as error:
                if isinstance(error, WriteError | NormsError) or is_write_failure(error, job.output):
                    raise
                log.debug("The error arose here:", exc_info=error)
                failure = as_user_error(error)
                _record_failure(task, job, stage, str(failure))
            warnings += _commit(task, job, stage)
            verdicts = _publish(task.stem, job)
    except Exception as error:
        log.debug("The error arose here:", exc_info=error)
        failure = failure or as_user_error(error)
    if failure:
        return Outcome(error=f"{task.stem}: {failure}", exit_code=failure.exit_code)
    if any(run.age_years is None for run in verdicts[0].runs):
        warnings.append(f"{task.stem}: No age was found, so the participant is taken to be an adult. {task.age_advice}")
    warnings += [unmatched_warning(label) for verdict in verdicts for label in verdict.review if not label.matched]
    lines = [f"{task.stem}, {verdict.method}: {verdict.verdict}. {verdict.reason}" for verdict in verdicts]
    lines += [f"{task.stem}, {own.name}: {own.support}. {own.evidence}" for own in verdicts[0].hypotheses]
    return Outcome(tuple(lines), tuple(warnings))


def _runs_of(session: Session, job: Job, store: ParallelResults) -> tuple[list[Run], AnatomyOf, Sequence[Hypothesis]]:
    loader = store.loader = Loader(session, store.settings, store)
    return loader.runs(job.trial_types), loader.anatomy_of, hypotheses_of(job.questions, loader)


def _task_of(session: Session, job: Job, left_out: Sequence[str] = ()) -> Task:
    """Make a BIDS session's task. `left_out` says why each run that was taken from it is missing."""

    def without_run(error: UnreadableRunError) -> Task | None:
        runs = tuple(run for run in session.runs if run.name != error.run)
        anatomy = {visit: session.anatomy[visit] for visit in dict.fromkeys(visit_of(run.name) for run in runs)}
        note = f"{error.run} is not used: {error}"
        return _task_of(replace(session, runs=runs, anatomy=anatomy), job, [*left_out, note]) if runs else None

    return Task(
        session.participant,
        session.label,
        partial(_runs_of, session, job),
        private_folders=[*session.dataset.roots, home()],
        age_advice="Give it in participants.tsv, and for derivatives name the raw dataset with --raw-dir.",
        passed_over=[*session.notes, *session.dataset.notes],
        find_warnings=lambda: [*left_out, *Loader(session, job.settings).age_notes()],
        without_run=without_run,
        electrodes=find_electrodes(session.dataset.roots, session.participant),
    )


def analyse_session(session: Session, job: Job) -> Outcome:
    """Analyse one session of a BIDS dataset."""
    return run_task(_task_of(session, job), job)
