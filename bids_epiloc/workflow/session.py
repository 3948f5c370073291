"""One session, from its input files to its verdicts and report. This is the task that workers run."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bids_epiloc.anatomy.tissues import Tissues, template_tissues
from bids_epiloc.derivatives.outputs import name_of, verdict_paths
from bids_epiloc.derivatives.staging import Stage, read_own, staging
from bids_epiloc.errors import EpilocError, LabelError, WriteError
from bids_epiloc.export.melodic import export_melodic
from bids_epiloc.inputs.dataset import RunFiles, Session
from bids_epiloc.inputs.files import digest
from bids_epiloc.inputs.names import entities_of, session_stem
from bids_epiloc.inputs.templates import home
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.findings import FAILED
from bids_epiloc.report.participant import write_report
from bids_epiloc.workflow.job import Job, Outcome
from bids_epiloc.workflow.loading import Loader, visit_of
from bids_epiloc.workflow.run import RunResult, Source, analyse_run
from bids_epiloc.workflow.verdict import blank_verdict, models_of, stage_verdict

if TYPE_CHECKING:
    from bids_epiloc.workflow.anatomy import Anatomy

log = logging.getLogger(__name__)
AnatomyOf = Callable[[str], "Anatomy | None"]


def _joined_name(runs: list[RunFiles]) -> str:
    """The entities that all of the runs share, with the first one's task."""
    first, *others = (entities_of(run.name) for run in runs)
    shared = {k: v for k, v in first.items() if k == "task" or all(other.get(k) == v for other in others)}
    return "_".join(f"{key}-{value}" for key, value in shared.items())


def _sources(session: Session, job: Job, stage: Stage) -> tuple[list[Source], AnatomyOf]:
    loader = Loader(session, job.settings, stage)

    def tissues(run: str) -> Tissues:
        anatomy = loader.anatomy(visit_of(run))
        return anatomy.tissues if anatomy else template_tissues()

    groups: dict[str | None, list[RunFiles]] = {}
    for run in session.runs:
        groups.setdefault(visit_of(run.name) if job.settings.concatenate_runs else run.name, []).append(run)
    sources = [
        Source(
            name=_joined_name(runs),
            space=runs[0].output_space,
            fingerprint=digest([loader.fingerprints[run.name] for run in runs]),
            uris=[session.dataset.uri(path) for run in runs for path in run.bolds],
            read=partial(loader.read, tuple(runs)),
            age=loader.age(runs[0].name),
            tissues=partial(tissues, runs[0].name),
        )
        for runs in groups.values()
    ]
    return sources, lambda run: loader.anatomy(visit_of(run))


def _labels_for(job: Job, method: Method, sources: list[Source]) -> pd.DataFrame | None:
    if job.labels is None:
        return None
    own = job.labels["method"].isin(["", method.name]) & job.labels["run"].isin([s.name for s in sources])
    return job.labels[own] if own.any() else None


def _drop_outdated(stage: Stage, stem: str, job: Job, runs: list[RunResult]) -> list[str]:
    """Remove this participant's other verdicts that rest on what is being replaced."""
    notes, own = [], entities_of(stem)
    now = {run.source.name: (run.record["Decomposition"], run.source.age) for run in runs}
    for path in verdict_paths(stage.output, own["sub"]):
        old, name = read_own(path), path.relative_to(stage.output)
        session = old.get("Session")
        then = {run["Name"]: (run["Decomposition"], run["AgeYears"]) for run in old.get("Runs", [])}
        overlaps = session == own.get("ses") or None in (session, own.get("ses"))
        replaced = old.get("Settings") != job.settings.to_json() or (session != own.get("ses") and not then)
        changed = any(now.get(run, basis) != basis for run, basis in then.items())
        if name not in stage.written and (changed or (overlaps and replaced)):
            stage.drop(name)
            stage.obsolete.append(name_of("report", session_stem(own["sub"], session)))
            notes.append(f"{path.name} was removed: it rested on other settings or input. Run its method again.")
    return notes


def _analyse(stem: str, sources: list[Source], anatomy_of: AnatomyOf, job: Job, stage: Stage) -> list[str]:
    """Stages the verdicts that are not up to date, and returns what the log should warn of."""
    inputs = [(source.name, source.fingerprint, source.age) for source in sources]
    prints = {method.name: digest(inputs, job.settings.to_json(), models_of(method)) for method in job.methods}
    methods = [
        method
        for method in job.methods
        if _labels_for(job, method, sources) is not None
        or not stage.current(name_of("verdict", stem, desc=method.name), prints[method.name])
    ]
    if not methods:
        return []
    runs = [analyse_run(source, methods, job.settings, stage) for source in sources]
    for method in methods:
        labels = _labels_for(job, method, sources)
        verdict, files = stage_verdict(stage, stem, method, runs, job.settings, labels, anatomy_of)
        shared = [Path(name) for run in runs for name in run.record["Files"]]
        stage.seal(name_of("verdict", stem, desc=method.name), verdict, prints[method.name], files, shared)
    notes = [f"{run.source.name}: {note}" for run in runs for note in run.record["Notes"]]
    notes += [f"{run.source.name} is not used: {fault}." for run in runs for fault in run.record["Faults"]]
    return notes + _drop_outdated(stage, stem, job, runs)


def _record_failure(stem: str, job: Job, stage: Stage, message: str, hidden: list[Path]) -> None:
    """The verdict says `failed`, so that no earlier answer outlives its input. Reports name no folder of the host."""
    for root in sorted([*hidden, job.output, job.output.absolute()], key=lambda path: -len(str(path))):
        message = message.replace(f"{root}/", "").replace(f" {root}.", ".")
    stage.discard()
    for method in job.methods:
        verdict = blank_verdict(stem, method, job.settings, FAILED, message)
        stage.seal(name_of("verdict", stem, desc=method.name), verdict, "", [])


def _publish(stem: str, job: Job, stage: Stage) -> list[dict[str, Any]]:
    report = name_of("report", stem)
    if stage.written:
        stage.obsolete.append(report)
        stage.commit()
    if not (job.output / report).exists():
        write_report(job.output, stem)
    verdicts = [read_own(job.output / name_of("verdict", stem, desc=method.name)) for method in job.methods]
    for verdict in verdicts if job.export_melodic else []:
        export_melodic(job.output, verdict)
    return verdicts


def run_session(
    stem: str, prepare: Callable[[Stage], tuple[list[Source], AnatomyOf]], job: Job, hidden: list[Path]
) -> Outcome:
    """Never raises: one participant's trouble must not stop the others."""
    notes: list[str] = []
    failure = None
    try:
        with staging(job.output, entities_of(stem)["sub"], reuse=not job.overwrite) as stage:
            try:
                notes = _analyse(stem, *prepare(stage), job, stage)
            except (OSError, WriteError, LabelError):
                raise
            except Exception as error:
                failure = _as_user_error(error)
                _record_failure(stem, job, stage, str(failure), hidden)
            verdicts = _publish(stem, job, stage)
    except Exception as error:
        failure = failure or _as_user_error(error)
    if failure:
        return Outcome(error=f"{stem}: {failure}", exit_code=failure.exit_code)
    lines = [f"{stem}, {verdict['Method']}: {verdict['Verdict']}. {verdict['Reason']}" for verdict in verdicts]
    return Outcome(tuple(lines), tuple(notes))


def _as_user_error(error: Exception) -> EpilocError:
    log.debug("The error arose here:", exc_info=error)
    if isinstance(error, EpilocError):
        return error
    if isinstance(error, MemoryError):
        return EpilocError("There was not enough memory. Ask for more, or use fewer processes (--nprocs).")
    return EpilocError(f"An unexpected {type(error).__name__} ({error}). Run again with -v, and report it.")


def analyse_session(session: Session, job: Job) -> Outcome:
    return run_session(session.name, partial(_sources, session, job), job, [*session.dataset.roots, home()])
