"""The costly half of an analysis: each run is checked, decomposed and measured."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from bids_epiloc.analysis.checks import RunCheck, barred_if_copy, check_run, prepare
from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.runs import LoadedRun, Run
from bids_epiloc.analysis.store import Measures, Store
from bids_epiloc.anatomy.tissues import template_tissues
from bids_epiloc.features.local_activity import LocalMaps, local_maps
from bids_epiloc.ica.components import WHOLE_BRAIN, Decomposition
from bids_epiloc.methods.base import Method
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


def _search(method: Method, evidence: Evidence, with_whole_brain: bool) -> Measures:
    found = [search.find(evidence) for search in method.searches]
    tables = {components.kind: table for components, table in found}
    if with_whole_brain:
        tables[WHOLE_BRAIN] = method.measure(evidence)
    own = [components for components, _ in found]
    if (lesion := evidence.scan.lesion) is not None:
        for components in [*own, *([evidence.ica] if with_whole_brain else [])]:
            shares = [lesion.flat[place.main.voxels].mean() for place in places_of(components).values()]
            tables[components.kind] = tables[components.kind].assign(in_lesion=shares)
    return Measures(tables, own)


def _findings(run: str, measures: Measures, whole: Outline | None) -> Findings:
    tables = {kind: table.round(DECIMALS) for kind, table in measures.tables.items()}
    outlines = {components.kind: Outline.of(components) for components in measures.own}
    if whole and outlines:
        tables[WHOLE_BRAIN] = tables[WHOLE_BRAIN].assign(copy_of=find_copies(whole, list(outlines.values())))
    return Findings(run, tables, outlines | ({WHOLE_BRAIN: whole} if whole else {}))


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


def _measure_run(
    run: Run, earlier: Mapping[str, RunCheck], methods: Sequence[Method], settings: Settings, store: Store, brief: bool
) -> MeasuredRun:
    """Take one run through each step that the store cannot recall. The scan is loaded only if there is one."""

    @cache
    def prepared() -> LoadedRun:
        return prepare(run.load(), settings)

    if (check := store.recall_check(run)) is None:
        check = check_run(prepared(), settings)
        store.keep_check(run, check, prepared().scan)
    check = barred_if_copy(check, earlier)
    if check.faults:
        return MeasuredRun(run.name, run.age_years, run.space, run.sources, check, {})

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
        findings[method.name] = _findings(run.name, measures, whole)
    notes = _ica_notes(ica, settings) if ica else ()
    local = None if brief else _local(run, prepared, store)
    return MeasuredRun(run.name, run.age_years, run.space, run.sources, check, findings, notes, run.protocol, local)


def measure_runs(
    runs: Sequence[Run], methods: Sequence[Method], settings: Settings, store: Store | None = None, brief: bool = False
) -> list[MeasuredRun]:
    """Measure one person's runs for some methods. With `brief`, skip what no verdict depends on, as training does."""
    measured: list[MeasuredRun] = []
    for run in runs:
        earlier = {other.name: other.check for other in measured}
        measured.append(_measure_run(run, earlier, methods, settings, store or Store(), brief))
    return measured
