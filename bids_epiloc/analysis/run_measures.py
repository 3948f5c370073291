"""Checking, decomposing and measuring one run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd

from bids_epiloc.analysis.checks import RunCheck, barred_if_copy, check_run, prepare
from bids_epiloc.analysis.events import Acquisition, Marks, marks_of
from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.runs import LoadedRun, Run
from bids_epiloc.analysis.store import Measures, Store
from bids_epiloc.anatomy.tissues import template_tissues
from bids_epiloc.features.local_activity import LocalMaps, local_maps
from bids_epiloc.features.prominence import prominence
from bids_epiloc.ica.components import WHOLE_BRAIN, Components, Decomposition
from bids_epiloc.methods.base import Method, PooledSearch
from bids_epiloc.methods.copies import find_copies
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import Findings, Outline, places_of
from bids_epiloc.settings import Settings

DECIMALS = 6  # features are rounded as their file holds them, so that stored ones give the same verdict as fresh ones


@dataclass(frozen=True, eq=False)
class MeasuredRun:
    """All that deciding needs of a run. It holds no scan and no component's map, so it is small."""

    name: str
    age_years: float | None
    space: str
    sources: tuple[str, ...]
    check: RunCheck
    findings: Mapping[str, Findings]  # features, by method; empty if the run has a fault
    ica_notes: tuple[str, ...] = ()
    protocol: Protocol | None = None
    local: LocalMaps | None = None
    age_in_norms: bool = False  # a site's norms stand in for the models' age range
    marks: Marks = field(default_factory=Marks)
    prominence: Sequence[np.ndarray] = ()  # the maps in which hypotheses are searched, if there are any
    lesion: np.ndarray | None = None  # with those


@dataclass(frozen=True, eq=False)
class Wanted:
    """What is to be measured."""

    methods: Sequence[Method]
    settings: Settings
    brief: bool  # only what a verdict depends on
    is_asked: bool  # there are hypotheses to search, beside any lesion mask


@dataclass(frozen=True, eq=False)
class RunResult:
    """A run's measures before the searches that take all runs together."""

    measured: MeasuredRun
    for_pooling: Mapping[str, object] = field(default_factory=dict)  # what each of those took from it, by its kind
    lesion: np.ndarray | None = None


def with_lesion_share(table: pd.DataFrame, components: Components, lesion: np.ndarray | None) -> pd.DataFrame:
    if lesion is None:
        return table
    return table.assign(in_lesion=[lesion.flat[place.main.voxels].mean() for place in places_of(components).values()])


def _search(method: Method, evidence: Evidence, with_whole_brain: bool) -> Measures:
    found = [search.find(evidence) for search in method.searches if not isinstance(search, PooledSearch)]
    tables = {components.kind: table for components, table in found}
    if with_whole_brain:
        tables[WHOLE_BRAIN] = method.measure(evidence)
    own = [components for components, _ in found]
    for components in [*own, *([evidence.ica] if with_whole_brain else [])]:
        tables[components.kind] = with_lesion_share(tables[components.kind], components, evidence.scan.lesion)
    return Measures(tables, own)


def with_measures(found: Findings, measures: Measures) -> Findings:
    """Add what a method measured to a run's findings, and find the whole-brain copies of its sources."""
    tables = {kind: table.round(DECIMALS) for kind, table in measures.tables.items()} | dict(found.tables)
    outlines = {**found.outlines, **{components.kind: Outline.of(components) for components in measures.own}}
    whole = outlines.pop(WHOLE_BRAIN, None)
    if whole and outlines:
        tables[WHOLE_BRAIN] = tables[WHOLE_BRAIN].assign(copy_of=find_copies(whole, list(outlines.values())))
    return Findings(found.run, tables, outlines | ({WHOLE_BRAIN: whole} if whole else {}))


def _ica_notes(ica: Decomposition, settings: Settings) -> tuple[str, ...]:
    notes = []
    if ica.fit.converged is False:
        notes.append("The whole-brain ICA did not converge, so its weaker components may be unstable.")
    if len(ica.maps) < (settings.n_components or 0):
        notes.append(f"The run can hold only {len(ica.maps)} components.")
    return tuple(notes)


def _local(run: Run, prepared: Callable[[], LoadedRun], store: Store) -> LocalMaps | None:
    """Recall or measure a run's local activity. A scan that was rebuilt from MELODIC's components has none."""
    if (maps := store.recall_local(run)) is None and not prepared().ica and (maps := local_maps(prepared().scan)):
        store.keep_local(run, maps)
    return maps


def _marks(run: Run, check: RunCheck, settings: Settings) -> Marks:
    acquisitions = check.joined or [Acquisition(run.name, check.dropped_volumes, check.quality.volumes)]
    return marks_of(run.events, acquisitions, check.quality.tr_s, settings.max_volumes is not None)


def measure_run(wanted: Wanted, earlier: Mapping[str, RunCheck], run: Run, store: Store) -> RunResult:
    """Take one run through each step that the store cannot recall. The scan is loaded only if there is one."""
    methods, settings, brief = wanted.methods, wanted.settings, wanted.brief

    @cache
    def prepared() -> LoadedRun:
        return prepare(run.load(), settings)

    if (check := store.recall_check(run)) is None:
        check = check_run(prepared(), settings)
        store.keep_check(run, check, prepared().scan)
    check, marks = barred_if_copy(check, earlier), _marks(run, check, settings)
    bare = MeasuredRun(run.name, run.age_years, run.space, run.sources, check, {}, marks=marks)
    if check.faults:
        return RunResult(bare)

    ica = store.recall_ica(run)

    @cache
    def evidence() -> Evidence:
        own = prepared()
        return Evidence(own.scan, settings, own.tissues or template_tissues(), own.ica or ica, own.given_noise, brief)

    if ica is None and (not brief or any(method.decides_from_whole_brain for method in methods)):
        ica = evidence().ica
        store.keep_components(run, check, ica)
    whole = Outline.of(ica) if ica else None

    findings = {}
    for method in methods:
        if (measures := store.recall_measures(run, method, ica) if ica else None) is None:
            measures = _search(method, evidence(), with_whole_brain=ica is not None)
            for components in measures.own:
                store.keep_components(run, check, components)
        findings[method.name] = with_measures(Findings(run.name, {}, {WHOLE_BRAIN: whole} if whole else {}), measures)
    for_pooling = {
        search.kind: search.prepare(evidence(), marks.stretches if method.needs_discharges else ())
        for method in methods
        for search in method.searches
        if isinstance(search, PooledSearch) and (marks.stretches or not method.needs_discharges)
    }
    notes = _ica_notes(ica, settings) if ica else ()
    local = None if brief else _local(run, prepared, store)
    if wanted.is_asked or (check.has_lesion and not brief):
        scan = prepared().scan
        bare = replace(bare, prominence=prominence(scan), lesion=scan.lesion if check.has_lesion else None)
    measured = replace(bare, findings=findings, ica_notes=notes, protocol=run.protocol, local=local)
    return RunResult(measured, for_pooling, evidence().scan.lesion if for_pooling else None)
