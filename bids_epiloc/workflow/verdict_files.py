"""Writing one method's analysis of one session: its metrics, its masks, and last its verdict."""

import os
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from bids_epiloc.analysis.metrics import column_meanings, metrics_table
from bids_epiloc.analysis.pipeline import Analysis
from bids_epiloc.analysis.verdict import RunRecord
from bids_epiloc.derivatives.decompositions import decomposition_names
from bids_epiloc.derivatives.local_maps import map_names, stage_z_maps
from bids_epiloc.derivatives.metrics import MetricsRecord
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.inputs.names import entities_of, session_stem
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.settings import FORMAT_VERSION
from bids_epiloc.workflow.hypothesis_files import stage_hypotheses
from bids_epiloc.workflow.masks import stage_chosen, stage_lead_masks, stage_masks
from bids_epiloc.workflow.navigation import measured_in_t1w, ranks_in_t1w, stage_places
from bids_epiloc.workflow.reuse import StoredResults

if TYPE_CHECKING:
    from bids_epiloc.workflow.anatomy import Anatomy

AnatomyOf = Callable[[str], "Anatomy | None"]  # from a run's name


def today() -> str:
    """Give the date. SOURCE_DATE_EPOCH fixes it, for those who compare outputs byte by byte."""
    return date.fromtimestamp(float(os.environ.get("SOURCE_DATE_EPOCH", time.time()))).isoformat()


def _stage_metrics(store: StoredResults, analysis: Analysis, run: RunRecord) -> list[Path]:
    """Write a run's metrics. They are one set with the method's own decompositions, whose names are given too."""
    method, table = analysis.method, metrics_table(analysis, run.name)
    write_table(store.stage.new(name := name_of("metrics", run.name, desc=method.name)), table)
    kinds = analysis.decision.findings[run.name].searches
    own = [file for kind in kinds for file in decomposition_names(run.name, run.space, kind)]
    meanings = column_meanings(method)
    record = msgspec.to_builtins(MetricsRecord(FORMAT_VERSION, run.decomposition, run.own_decomposition))
    record |= {column: {"Description": meanings[column]} for column in table}
    fingerprint = store.features_fingerprint(run.name, method, run.decomposition)
    store.stage.seal(sidecar_of(name), record, fingerprint, [name, *own])
    return [name, *own, sidecar_of(name)]


def _shared_files(run: RunRecord) -> list[Path]:
    """Name a run's files that the verdict needs, but that belong to all methods."""
    quality = [name_of(kind, run.name, space=run.space) for kind in ("quality", "boldref", "carpet")]
    return quality + (decomposition_names(run.name, run.space, WHOLE_BRAIN) if run.decomposition else [])


def _stage_local(store: StoredResults, analysis: Analysis) -> tuple[list[Path], list[Path]]:
    """Write any z-maps of local activity. Give their names, and those of the runs' maps behind them."""
    verdict, local = analysis.verdict, analysis.local
    runs = [run for run in verdict.runs if local and run.name in local.runs]
    maps = [name for run in runs for name in map_names(run.name, run.space)]
    if local is None or (volumes := local.z_volumes) is None:
        return [], maps
    stem, task = session_stem(verdict.participant, verdict.session), entities_of(runs[0].name)["task"]
    return stage_z_maps(store.stage, stem, volumes, task=task, space=runs[0].space, desc=verdict.method), maps


def stage_analysis(store: StoredResults, analysis: Analysis, fingerprint: str, anatomy_of: AnatomyOf) -> None:
    stage, verdict = store.stage, replace(analysis.verdict, date=today())
    files, needs = _stage_local(store, analysis)
    for run in verdict.analysed_runs:
        files += _stage_metrics(store, analysis, run)
        files += stage_chosen(stage, analysis, run) if verdict.review else []
    files += stage_hypotheses(stage, analysis)
    if verdict.shown_on:
        anatomy = anatomy_of(verdict.shown_on)
        in_t1w = ranks_in_t1w(analysis, anatomy.to_t1w) if anatomy and anatomy.to_t1w else None
        masks, focus = stage_masks(stage, analysis, anatomy, in_t1w)
        files += masks
        masks, candidates = stage_lead_masks(stage, analysis)
        files += masks
        verdict = replace(verdict, focus=focus, candidates=candidates)
        if anatomy and in_t1w is not None:
            verdict = measured_in_t1w(stage, verdict, anatomy, in_t1w)
            files += stage_places(stage, verdict, anatomy, in_t1w)
    name = name_of("verdict", session_stem(verdict.participant, verdict.session), desc=verdict.method)
    needs += [file for run in verdict.runs for file in _shared_files(run)]
    stage.seal(name, verdict, fingerprint, files, needs)
