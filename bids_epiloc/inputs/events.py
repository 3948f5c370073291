"""Discharge times from a run's events.tsv."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.analysis.events import Events
from bids_epiloc.errors import DataError, EpilocError
from bids_epiloc.inputs.files import digest_file
from bids_epiloc.inputs.names import BidsName
from bids_epiloc.inputs.tables import column_name, numbers, read_table

MOST_TYPES = 12  # each costs a GLM, and takes a share of the error rate
_DISCHARGE = re.compile(r"discharge|spike|sharp|(?<![a-z])ieds?(?![a-z])")
_DENIED = re.compile(r"art[ie]fact|(?<![a-z])(no|non|not|without)(?![a-z])")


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


def _is_discharge(trial_type: str, asked: Sequence[str]) -> bool:
    if asked:
        return trial_type in map(column_name, asked)
    return bool(_DISCHARGE.search(trial_type)) and not _DENIED.search(trial_type)


def discharges_in(table: pd.DataFrame, name: str, trial_types: Sequence[str] = ()) -> Events:
    """Take the discharges from a table of text."""
    notes = []
    if "trial_type" in table:
        types = table["trial_type"].map(column_name)
        wanted = types.map(lambda own: _is_discharge(own, trial_types)).astype(bool)
        if others := sorted({own or "n/a" for own in types[~wanted]}):
            listed = ", ".join(others[:5]) + (" and more" if others[5:] else "")
            notes.append(f"In {name}, these trial types do not count as discharges: {listed}. See --trial-type.")
        table, types = table[wanted], types[wanted]
    else:
        types = pd.Series("discharge", table.index)
        notes += [f"{name} has no column trial_type, so every row counts as a discharge."] if len(table) else []
    onsets = np.array(numbers(table, "onset", name))
    durations = np.nan_to_num(numbers(table, "duration", name)) if "duration" in table else np.zeros(len(table))
    if len(bad := table.index[np.isnan(onsets) | (durations < 0)]):
        raise DataError(f"{name}, line {bad[0]}, has a discharge with no onset, or a negative duration. Mend the row.")
    if types.nunique() > MOST_TYPES:
        raise DataError(
            f"{name} has {types.nunique()} types of discharge, and {MOST_TYPES} is the limit. "
            "Give like discharges one trial_type, or choose some with --trial-type."
        )
    return Events(tuple(onsets.tolist()), tuple(durations.tolist()), tuple(types), tuple(notes))


def read_events(path: Path, trial_types: Sequence[str] = ()) -> Events:
    events = discharges_in(read_table(path, ["onset"]), path.name, trial_types)
    return replace(events, digest=digest_file(path))


def find_discharges(roots: Sequence[Path], run: str, trial_types: Sequence[str] = ()) -> Events | None:
    """Read a run's discharges, or None if it has no events.tsv. A table that cannot be read gives its `fault`."""
    if (path := _find_events(roots, run)) is None:
        return None
    try:
        return read_events(path, trial_types)
    except EpilocError as error:
        return Events(fault=str(error).replace(str(path), path.name), digest="unreadable")
