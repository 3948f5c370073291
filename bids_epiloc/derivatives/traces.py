"""The traces by which a participant's runs are known again, from their stored checks."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from bids_epiloc.derivatives.records import read_record
from bids_epiloc.errors import EpilocError
from bids_epiloc.records import Record

_ENDING = "_desc-quality_timeseries.json"


class _Traced(Record, frozen=True):
    trace: bytes = b""


def stored_traces(output: Path, participant: str, but: Collection[str] = ()) -> list[bytes]:
    """Read the trace of each of a participant's runs, in all sessions, `but` those of some names."""
    traces = []
    for path in sorted(output.glob(f"sub-{participant}/**/*{_ENDING}")):
        if path.name.removesuffix(_ENDING) not in but:
            with suppress(EpilocError):  # that run is about to be checked again
                traces.append(read_record(path, _Traced).trace)
    return [trace for trace in traces if trace]
