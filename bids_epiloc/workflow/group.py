"""The group level: concordance, and outcomes against the reference. It reads only those and the outputs."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
from msgspec.structs import asdict, replace

from bids_epiloc import RESEARCH_NOTICE
from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.description import is_planted
from bids_epiloc.derivatives.labels import for_present_components
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.staging import replacing, writing
from bids_epiloc.evaluation.components import scores_by
from bids_epiloc.evaluation.outcomes import LEVELS, headline, judge, performance
from bids_epiloc.inputs.files import write_json
from bids_epiloc.inputs.labels import one_label_each
from bids_epiloc.inputs.names import entities_of
from bids_epiloc.inputs.reference import Entry
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.methods.concordance import Concordance
from bids_epiloc.report.group import write_group_report
from bids_epiloc.settings import FORMAT_VERSION
from bids_epiloc.workflow import objectives
from bids_epiloc.workflow.cohort import pair_up, read_cohort, refuse_mixtures
from bids_epiloc.workflow.reference_masks import truth_for

log = logging.getLogger(__name__)
Files = dict[Path, pd.DataFrame | dict[str, Any]]


@dataclass(frozen=True, eq=False)
class GroupJob:
    output: Path
    filters: Filters = field(default_factory=Filters)
    methods: Sequence[str] = ()  # none: every method that is found
    reference: list[Entry] | None = None
    labels: pd.DataFrame | None = None


def _ids(person: str, verdict: Verdict | None) -> dict[str, object]:
    return {"participant_id": f"sub-{person}", "session_id": verdict and verdict.session and f"ses-{verdict.session}"}


def _concordance(verdict: Verdict) -> dict[str, object]:
    focus, agreement = verdict.focus, verdict.concordance or Concordance(0, 0, (), None)
    used = agreement.runs_used
    return _ids(verdict.participant, verdict) | {
        "verdict": verdict.verdict,
        "runs_used": used,
        "runs_selected": agreement.runs_selected,
        "runs_agreeing": f"{len(agreement.runs_agreeing)} of {used}" if used > 1 else None,
        "dice": agreement.dice,
        **{key: getattr(focus, key) if focus else None for key in ("side", "lobe", "region")},
        **dict(zip("xyz", focus.peak_mni if focus else [None] * 3, strict=True)),
    }


def _outcomes(desc: str, verdicts: list[Verdict], job: GroupJob) -> Files:
    rows, judged = [], []
    for person, (verdict, entry) in pair_up(verdicts, job.reference or [], job.filters).items():
        shown_on = verdict.shown_on if verdict else None
        judgement = judge(verdict, truth_for(entry, job.output, shown_on) if entry else None)
        judged.append((judgement, objectives.trait_values(entry.traits if entry else {})))
        rows.append(
            _ids(person, verdict)
            | {"group": judgement.group, "verdict": verdict and verdict.verdict, "outcome": judgement.outcome}
            | {"reading": judgement.reading, "judged_by": next(iter(judgement.hits), None)}
            | {f"correct_{level}": judgement.hits.get(level) for level in LEVELS}
            | {"wrong_side": judgement.wrong_side, "reason": verdict and verdict.reason}
        )
    breakdowns = {
        name: {value: headline([j for j, own in judged if own[name] == value]) for value in values}
        for name in objectives.TRAITS
        if (values := sorted({traits[name] for _, traits in judged} - {""}))
    }
    summary = performance([judgement for judgement, _ in judged]) | {"Breakdowns": breakdowns}
    log.info("%s: %s", desc, ", ".join(f"{key} {summary[key]}" for key in ("TP", "FN", "TN", "FP")))
    return {
        name_of("group_table", desc=desc, what="outcomes"): pd.DataFrame(rows),
        name_of("group_summary", desc=desc, what="performance"): _about(verdicts, job) | summary,
    }


def _about(verdicts: list[Verdict], job: GroupJob) -> dict[str, Any]:
    first = next((verdict for verdict in verdicts if verdict.runs), verdicts[0])
    trained = {person for model in first.models.values() for person in model.card.participants}
    people = {verdict.participant for verdict in verdicts} | {entry.source_participant for entry in job.reference or []}
    return {
        "FormatVersion": FORMAT_VERSION,
        "Method": first.method,
        "Notice": RESEARCH_NOTICE,
        "Planted": is_planted(job.output),
        "TrainedOn": sorted(trained & people),
        "Settings": msgspec.to_builtins(first.settings),
        "Models": {kind: model.id for kind, model in first.models.items()},
    }


def _variants(method: str, verdicts: list[Verdict]) -> dict[str, list[Verdict]]:
    """Give the automatic verdicts; and apart from them, if any was overridden, the verdicts after review."""
    automatic = [
        replace(verdict, **asdict(verdict.automatic)) if verdict.automatic else verdict for verdict in verdicts
    ]
    reviewed = any(verdict.overridden for verdict in verdicts)
    return {method: automatic} | ({f"{method}Reviewed": verdicts} if reviewed else {})


def _judging_labels(labels: pd.DataFrame, output: Path) -> pd.DataFrame:
    """Keep the labels that somebody set. A saved review also holds a method's own classes, which cannot judge it."""
    labels = for_present_components(labels, output)
    if unset := int((~labels["reviewed"]).sum()):
        log.warning(
            "%d rows of --labels only repeat a method's own class, and are not counted. The %d that a reviewer "
            "set are; if those are mostly corrections, the figures are too low.",
            *(unset, len(labels) - unset),
        )
    return one_label_each(labels[labels["reviewed"]])


def _write(output: Path, files: Files, methods: Sequence[str]) -> None:
    for name, content in files.items():
        with replacing(output / name) as path:
            if isinstance(content, pd.DataFrame):
                write_table(path, content)
            else:
                write_json(path, json.loads(json.dumps(content), parse_constant=lambda _: None))
    with writing(output):
        for path in (output / "group").glob("desc-*"):  # they would describe another cohort or reference
            method = entities_of(path.name)["desc"].removesuffix("Reviewed")
            if path.relative_to(output) not in files and (not methods or method in (*methods, "methods")):
                path.unlink()


def run_group(job: GroupJob) -> Path:
    files: Files = {}
    people = {}
    cohort = read_cohort(job.output, job.filters, job.methods)
    labels = None if job.labels is None else _judging_labels(job.labels, job.output)
    for method, verdicts in cohort.items():
        refuse_mixtures(verdicts)
        about = _about(verdicts, job)
        if about["TrainedOn"]:
            log.warning(
                "%s was trained on people labelled %s: its figures may flatter it.",
                method,
                ", ".join(about["TrainedOn"]),
            )
        for desc, variant in _variants(method, verdicts).items():
            files[name_of("group_table", desc=desc, what="concordance")] = pd.DataFrame(map(_concordance, variant))
            files[name_of("group_summary", desc=desc, what="concordance")] = dict(about)
            files |= {} if job.reference is None else _outcomes(desc, variant, job)
        if labels is not None and len(table := objectives.labelled_components(job.output, verdicts, labels)):
            pairs = pair_up(verdicts, job.reference or [], job.filters)
            traits = {person: entry.traits for person, (_, entry) in pairs.items() if entry}
            people[method] = scores_by(table, ["person"])
            rows = people[method].rename(columns={"person": "participant_id"})
            files[name_of("group_table", desc=method, what="components")] = rows.assign(
                participant_id="sub-" + rows["participant_id"]
            )
            summary = about | {"Components": objectives.summarise_objectives(table, traits)}
            files[name_of("group_summary", desc=method, what="components")] = summary
    if len(people) > 1:
        files[name_of("group_summary", desc="methods", what="tests")] = {"Tests": objectives.compare_methods(people)}
    _write(job.output, files, job.methods)
    return write_group_report(job.output)
