"""Discharge times from a run's events.tsv."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.names import BidsName
from bids_epiloc.inputs.tables import column_name, numbers, read_table

log = logging.getLogger(__name__)
DISCHARGE_TYPES = ("discharge", "ied", "spike")


def _find_events(roots: Sequence[Path], run: str) -> Path | None:
    """Find a run's events.tsv in the first dataset that has one."""
    name = BidsName.parse(f"{run}_events.tsv")
    assert name
    folders = [f"{key}-{name.entities[key]}" for key in ("sub", "ses") if key in name.entities]
    for root in roots:
        for path in sorted(root.joinpath(*folders, "func").glob("sub-*_events.tsv")):
            other = BidsName.parse(path.name)
            if other and other.recording == name.recording:
                return path
    return None


def read_discharges(
    roots: Sequence[Path], run: str, trial_types: Sequence[str]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Read a run's discharges as onsets and durations in seconds, or None if it has none.

    Without a trial_type column, all rows count.
    """
    if (path := _find_events(roots, run)) is None:
        return None
    table = read_table(path, ["onset"])
    if "trial_type" in table:
        wanted = table["trial_type"].map(column_name).isin(map(column_name, trial_types or DISCHARGE_TYPES))
        if others := sorted(set(table["trial_type"][~wanted])):
            log.warning("%s: the trial types %s do not count as discharges. See --trial-type.", path.name, others)
        table = table[wanted]
    onsets = np.array(numbers(table, "onset", path))
    durations = np.nan_to_num(numbers(table, "duration", path)) if "duration" in table else np.zeros(len(table))
    if not np.isfinite(onsets).all() or (durations < 0).any():
        raise DataError(f"{path} has a discharge with no onset, or with a negative duration. Mend the row.")
    return (onsets, durations) if len(onsets) else None
