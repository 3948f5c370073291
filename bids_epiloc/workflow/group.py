"""The group level: concordance, and outcomes against the reference. It reads only those and the outputs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from msgspec import structs

from bids_epiloc import RESEARCH_NOTICE, __version__
from bids_epiloc.analysis.norms.choosing import takes_norms
from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.description import is_planted
from bids_epiloc.derivatives.group import (
    REVIEWED,
    About,
    CohortRecord,
    GroupTables,
    MethodTables,
    SourceFile,
    tabled,
    write_group,
)
from bids_epiloc.derivatives.verdicts import read_verdicts
from bids_epiloc.errors import DataError
from bids_epiloc.evaluation.agreement import concordance_row
from bids_epiloc.evaluation.components import scores_by, without_copies
from bids_epiloc.evaluation.demographics import demographics
from bids_epiloc.evaluation.objectives import compare_methods, objectives
from bids_epiloc.evaluation.performance import performance
from bids_epiloc.evaluation.results import Judged
from bids_epiloc.evaluation.roc import patient_roc
from bids_epiloc.evaluation.sides import side_accuracy
from bids_epiloc.evaluation.statistics import mcnemar_tests
from bids_epiloc.evaluation.surgery import outcome_by_concordance
from bids_epiloc.evaluation.traits import Traits
from bids_epiloc.inputs.files import digest_file
from bids_epiloc.inputs.reference import Entry, find_reference
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.methods import registry
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.conclusion import FAILED, UNASSESSABLE
from bids_epiloc.report.group import write_group_report
from bids_epiloc.report.group_wording import cohort_paragraph
from bids_epiloc.settings import FORMAT_VERSION
from bids_epiloc.workflow.cohort import (
    choose_verdicts,
    refuse_mixtures,
    refuse_other_norms,
    refuse_outdated,
    require_methods,
)
from bids_epiloc.workflow.judging import judge_cohort, tidy_rows
from bids_epiloc.workflow.objectives import judging_labels, labelled_components
from bids_epiloc.workflow.verdict_files import today

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class GroupJob:
    """What the group level is asked to do."""

    output: Path
    filters: Filters = field(default_factory=Filters)
    methods: Sequence[str] = ()  # none: every method that is found
    reference: list[Entry] | None = None
    labels: Sequence[Path] = ()
    reference_fault: DataError | None = None  # why the reference could not be read
    norms_id: str | None = None  # of the norms that the verdicts must have been made with


def with_reference(job: GroupJob, roots: Sequence[Path], given: Path | None, renames: list[str]) -> GroupJob:
    """Add the reference to a job. A fault in it is kept for later, since the concordance does not need it."""
    try:
        return replace(job, reference=find_reference(roots, given, renames))
    except DataError as error:
        return replace(job, reference_fault=error)


def _cohort(job: GroupJob, verdicts: Sequence[Verdict]) -> dict[str, list[Verdict]]:
    """Choose the methods that were asked for, and those already in the report, whose figures must not go stale."""
    found = choose_verdicts(job.output, verdicts, job.filters)
    require_methods(job.output, found, job.methods)
    asked, earlier = job.methods or list(found), [name for name in tabled(job.output) if not name.endswith(REVIEWED)]
    cohort = {}
    for method in (method for method in found if method in (*asked, *earlier)):
        try:
            refuse_outdated(job.output, found[method])
            refuse_mixtures(found[method])
            if takes_norms(registry.methods().get(method, Method)):
                refuse_other_norms(found[method], job.norms_id)
            cohort[method] = found[method]
        except DataError as error:
            if method in asked:
                raise
            log.warning("%s", error)
    if dropped := [method for method in earlier if method not in cohort]:
        log.warning("The earlier figures of %s cannot be brought up to date, and are removed.", ", ".join(dropped))
    return cohort


def _sets(method: str, verdicts: list[Verdict]) -> dict[str, list[Verdict]]:
    """Give the automatic verdicts; and apart from them, if any was overridden, the verdicts after review."""
    automatic = [_automatic(verdict) for verdict in verdicts]
    return {method: automatic} | ({method + REVIEWED: verdicts} if any(own.overridden for own in verdicts) else {})


def _automatic(verdict: Verdict) -> Verdict:
    """Undo a review. If it left the focus as it was, the focus keeps its mask files."""
    if verdict.automatic is None:
        return verdict
    automatic, focus = structs.replace(verdict, **structs.asdict(verdict.automatic)), verdict.automatic.focus
    if (
        focus
        and verdict.focus
        and (focus.peak_mni, focus.volume_mm3) == (verdict.focus.peak_mni, verdict.focus.volume_mm3)
    ):
        return structs.replace(automatic, focus=verdict.focus)
    return automatic


def _about(verdicts: Sequence[Verdict], job: GroupJob) -> About:
    first = next((verdict for verdict in verdicts if verdict.runs), verdicts[0])
    trained = {person for model in first.models.values() for person in model.card.participants}
    people = {verdict.participant for verdict in verdicts} | {entry.source_participant for entry in job.reference or []}
    models = {kind: model.id for kind, model in first.models.items()}
    seen = tuple(sorted(trained & people))
    about = About(FORMAT_VERSION, first.method, RESEARCH_NOTICE, is_planted(job.output), seen, first.settings, models)
    normed = [(verdict.participant, verdict.norms) for verdict in verdicts if verdict.norms]
    members = {person for person, standing in normed if standing.left_out}
    return structs.replace(about, norms=normed[0][1].id, in_norms=len(members)) if normed else about


def _method_tables(job: GroupJob, desc: str, verdicts: Sequence[Verdict], judged: Sequence[Judged]) -> MethodTables:
    results = tidy_rows(desc, verdicts, judged)
    tables = MethodTables(desc, _about(verdicts, job), [concordance_row(verdict) for verdict in verdicts], results)
    if tables.about.trained_on and not tables.is_reviewed:
        people = ", ".join(tables.about.trained_on)
        log.warning("%s was trained on people labelled %s: its figures may flatter it.", desc, people)
    if not judged:
        return tables
    summary = structs.replace(
        performance([own.judgement for own in judged], [own.categories for own in judged]),
        sides=side_accuracy(results),
        roc=None if tables.is_reviewed else patient_roc(results),  # a reviewer's choice has no score
        surgery=outcome_by_concordance(results),
    )
    log.info("%s: TP %d, FN %d, TN %d, FP %d", desc, summary.tp, summary.fn, summary.tn, summary.fp)
    return replace(tables, outcomes=[own.row for own in judged], performance=summary)


def _with_objectives(tables: MethodTables, labelled: pd.DataFrame) -> MethodTables:
    counted = without_copies(labelled)
    traits = {
        row.participant_id.removeprefix("sub-"): Traits(
            row.age, row.sex or "", row.surgical_outcome or "", row.procedure or ""
        )
        for row in sorted(
            tables.results, key=lambda row: row.outcome is not None
        )  # the judged session has the last word
    }
    scores = scores_by(counted, ["person"]).rename(columns={"person": "participant_id"})
    scores["participant_id"] = "sub-" + scores["participant_id"]
    return replace(tables, objectives=objectives(counted, traits), component_scores=scores)


def _source(path: Path) -> SourceFile:
    return SourceFile(path.name, digest_file(path))


def _record(job: GroupJob, cohort: dict[str, list[Verdict]], methods: Sequence[MethodTables]) -> CohortRecord:
    automatic = {own.desc: own.results for own in methods if not own.is_reviewed}
    paragraph, references = cohort_paragraph(cohort, methods)
    return CohortRecord(
        format_version=FORMAT_VERSION,
        date=today(),
        version=__version__,
        reference=_source(job.reference[0].table) if job.reference else None,
        reference_unreadable=job.reference_fault is not None,
        labels=tuple(map(_source, job.labels)),
        participant_filter=job.filters.participants,
        session_filter=job.filters.sessions,
        demographics=demographics([result for results in automatic.values() for result in results]),
        mcnemar=tuple(mcnemar_tests(automatic)),
        methods_paragraph=paragraph,
        references=tuple(references),
    )


def _group_tables(job: GroupJob) -> GroupTables:
    verdicts = read_verdicts(job.output)
    cohort = _cohort(job, verdicts)
    sets = {desc: own for method in cohort for desc, own in _sets(method, cohort[method]).items()}
    judged = {} if job.reference is None else judge_cohort(job.output, sets, job.reference, job.filters, verdicts)
    methods = [_method_tables(job, desc, own, judged.get(desc, [])) for desc, own in sets.items()]
    labelled = {}
    if job.labels:
        labels = judging_labels(job.output, job.labels)
        labelled = {
            name: table for name in cohort if len(table := labelled_components(job.output, cohort[name], labels))
        }
        methods = [_with_objectives(own, labelled[own.desc]) if own.desc in labelled else own for own in methods]
    return GroupTables(_record(job, cohort, methods), methods, compare_methods(labelled))


def _require_somebody_judged(job: GroupJob, methods: Sequence[MethodTables], report: Path) -> None:
    """Refuse a reference that fits nobody. Scans that could not be assessed are not its fault."""
    summaries = [own.performance for own in methods if own.performance]
    if not summaries or any(own.tp + own.fn + own.tn + own.fp for own in summaries):
        return
    grounds = "; ".join(f"{count} {ground}" for ground, count in summaries[0].excluded.items())
    finding = f"{job.reference[0].table if job.reference else 'The reference'} judges nobody ({grounds})."
    if any({UNASSESSABLE, FAILED} & own.excluded.keys() for own in summaries):
        log.warning("%s", finding)
        return
    raise DataError(
        f"{finding} Check its participant_id and session_id, and give each patient a side or a mask; "
        f"--reference-columns maps other column names. {report} says why for each person."
    )


def run_group(job: GroupJob) -> Path:
    """Write the tables and the report, and give the report's path. A fault in the reference is raised after that."""
    if job.reference_fault and tabled(job.output, "outcomes"):
        raise DataError(f"{job.reference_fault} The earlier group report is left as it is.")
    group = _group_tables(job)
    write_group(job.output, group)
    report = write_group_report(job.output)
    if job.reference_fault:
        raise DataError(f"{job.reference_fault} The concordance, which needs no reference, is in {report}.")
    _require_somebody_judged(job, group.methods, report)
    return report
