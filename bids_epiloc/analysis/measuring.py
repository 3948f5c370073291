"""The costly half of an analysis: a person's runs are checked, decomposed and measured."""

from collections.abc import Sequence
from functools import partial

from bids_epiloc.analysis.checks import RunCheck, barred_if_copy
from bids_epiloc.analysis.pooling import with_pooled_searches
from bids_epiloc.analysis.run_measures import MeasuredRun, Wanted, measure_run
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.store import Store
from bids_epiloc.errors import DataError
from bids_epiloc.methods.base import Method
from bids_epiloc.settings import Settings


def measure_runs(
    runs: Sequence[Run],
    methods: Sequence[Method],
    settings: Settings,
    store: Store | None = None,
    brief: bool = False,
    is_asked: bool = False,
) -> list[MeasuredRun]:
    """Measure one person's runs for some methods. With `brief`, skip what no verdict depends on, as training does.

    `is_asked` says that there are hypotheses to search, beside any lesion mask.
    """
    faults = [events.fault for run in runs for events in run.events.values() if events.fault]
    if faults and any(method.needs_discharges for method in methods):
        raise DataError(" ".join(faults))
    store, wanted = store or Store(), Wanted(methods, settings, brief, is_asked)
    done_ahead = store.work_ahead(runs, partial(measure_run, wanted, {}))
    earlier: dict[str, RunCheck] = {}
    results = []
    for run in runs:
        result = done_ahead.get(run.name)  # it was measured without knowing the others, so it may prove a copy
        if result and barred_if_copy(result.measured.check, earlier) == result.measured.check:
            store.adopt(run)
        else:
            result = measure_run(wanted, earlier, run, store)
        earlier[run.name] = result.measured.check
        results.append((run, result))
    return with_pooled_searches(results, methods, settings, store)
