"""The sidecar of a run that the app brought into the template's space."""

from bids_epiloc.analysis.verdict import Preprocessing
from bids_epiloc.records import Record


class PreprocessedRecord(Record, frozen=True):
    task_name: str
    repetition_time: float
    skull_stripped: bool
    sources: tuple[str, ...]
    preprocessing: Preprocessing
    notes: tuple[str, ...]
    faults: tuple[str, ...]  # a run with any is not used
    start_time: float = 0.0  # of the first volume, in seconds on the clock of the events
