"""Several runs, end to end, as one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bids_epiloc.analysis.checks import RunCheck, barred_if_copy, bridge_spoilt, check_run
from bids_epiloc.analysis.events import Acquisition
from bids_epiloc.analysis.runs import LoadedRun, Run
from bids_epiloc.errors import DataError
from bids_epiloc.preprocess.scan import join
from bids_epiloc.settings import Settings


def _load_joined(runs: Sequence[Run], settings: Settings) -> LoadedRun:
    """Join the runs that pass the checks, whatever their length. If none does, give the first, with its faults."""
    lenient = replace(settings, min_minutes=0)
    checks: dict[str, RunCheck] = {}
    good, left_out, parts = [], [], []
    for run in runs:
        loaded = bridge_spoilt(run.load(), settings)
        checks[run.name] = check = barred_if_copy(check_run(loaded, lenient), checks)
        if check.faults:
            left_out.append(f"{run.name} was not joined: {check.faults[0]}.")
        else:
            good.append(loaded)
            parts.append(Acquisition(run.name, loaded.dropped, len(loaded.scan.data)))
    if not good:
        return runs[0].load()
    if len({round(loaded.scan.tr_s, 3) for loaded in good}) > 1:
        raise DataError(f"{runs[0].name} and the runs beside it differ in TR. Leave out --concatenate-runs.")
    notes = dict.fromkeys([*left_out, *(note for loaded in good for note in loaded.notes)])
    return replace(good[0], scan=join([loaded.scan for loaded in good]), notes=tuple(notes), joined=tuple(parts))


def joined(name: str, runs: Sequence[Run], settings: Settings) -> Run:
    if len(runs) == 1:
        return runs[0]
    sources = tuple(uri for run in runs for uri in run.sources)
    events = {own: table for run in runs for own, table in run.events.items()}
    return replace(runs[0], name=name, load=partial(_load_joined, runs, settings), sources=sources, events=events)
