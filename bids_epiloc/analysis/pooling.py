"""Finishing the searches that take all of a person's runs together."""

from collections.abc import Sequence
from dataclasses import replace

from bids_epiloc.analysis.run_measures import MeasuredRun, RunResult, with_lesion_share, with_measures
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.store import Measures, Store
from bids_epiloc.methods.base import Method, PooledSearch
from bids_epiloc.settings import Settings


def with_pooled_searches(
    results: Sequence[tuple[Run, RunResult]], methods: Sequence[Method], settings: Settings, store: Store
) -> list[MeasuredRun]:
    """Run each pooled search on what it took from the runs, and add what it finds to each."""
    measured = {run.name: result.measured for run, result in results}
    for method in methods:
        for search in (search for search in method.searches if isinstance(search, PooledSearch)):
            taking_part = [(run, result) for run, result in results if search.kind in result.for_pooling]
            kept = [result.for_pooling[search.kind] for _, result in taking_part]
            found = search.pool(kept, settings) if kept else []
            for (run, result), (components, table) in zip(taking_part, found, strict=False):
                own = measured[run.name]
                store.keep_components(run, own.check, components)
                measures = Measures({search.kind: with_lesion_share(table, components, result.lesion)}, [components])
                findings = with_measures(own.findings[method.name], measures)
                measured[run.name] = replace(own, findings={**own.findings, method.name: findings})
    return list(measured.values())
