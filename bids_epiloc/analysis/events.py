"""The discharges that were marked in a run, and where they fall among its analysed volumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bids_epiloc.features.discharges import Discharges
from bids_epiloc.records import Record

EARLY_S = 6.0  # ours: a discharge that ends this long before the first volume leaves too little of its response
LATE_S = 2.0  # and so does one that begins this soon before the last


@dataclass(frozen=True)
class Events:
    """The discharges in one events table. Onsets count from the first volume in the run's file."""

    onsets_s: tuple[float, ...] = ()
    durations_s: tuple[float, ...] = ()
    trial_types: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    fault: str | None = None  # why the table could not be read; it stops only a method that needs it
    digest: str = ""  # of the table's file


class Acquisition(Record, frozen=True):
    """One of the runs that were joined, or a run alone."""

    name: str
    dropped_volumes: int
    volumes: int


@dataclass(frozen=True)
class Marks:
    """A run's discharges on the clock of its analysed volumes."""

    stretches: tuple[Discharges, ...] = ()  # only those that have any
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    digest: str | None = None  # None: the run has no events table


def _stretch(events: Events, run: Acquisition, first: int, tr_s: float, is_cut: bool) -> tuple[Discharges, list[str]]:
    """Keep the discharges whose responses the analysed volumes hold, and say what became of the others."""
    onsets, durations = np.array(events.onsets_s) - run.dropped_volumes * tr_s, np.array(events.durations_s)
    kept = (onsets + durations > -EARLY_S) & (onsets < (run.volumes - 1) * tr_s - LATE_S)
    after = int(np.sum(onsets > run.volumes * tr_s + 60))
    notes = []
    if after > len(onsets) / 2 and not is_cut:
        kept[:] = False
        notes.append(
            f"{after} of the {len(onsets)} discharges of {run.name} lie long after its end, so none is used. "
            "Give onsets in seconds from that run's first volume."
        )
    elif not kept.all():
        notes.append(f"{np.sum(~kept)} of the {len(onsets)} discharges of {run.name} lie outside the analysed volumes.")
    times = (tuple(values[kept].round(3).tolist()) for values in (onsets, durations))
    types = tuple(name for name, is_kept in zip(events.trial_types, kept, strict=True) if is_kept)
    return Discharges(first, run.volumes, next(times), next(times), types), notes


def marks_of(events: Mapping[str, Events], acquisitions: Sequence[Acquisition], tr_s: float, is_cut: bool) -> Marks:
    """Place the events of each acquisition. `is_cut` says that the user kept only the first volumes."""
    stretches, notes, first = [], [note for own in events.values() for note in own.notes], 0
    for run in acquisitions:
        stretch, lost = _stretch(events.get(run.name, Events()), run, first, tr_s, is_cut)
        stretches += [stretch] if stretch.onsets_s else []
        notes += lost
        first += run.volumes
    faults = tuple(own.fault for own in events.values() if own.fault)
    return Marks(tuple(stretches), tuple(notes), faults, "".join(own.digest for own in events.values()) or None)
