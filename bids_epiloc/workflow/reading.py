"""From a run's files in an adult MNI space to a scan that is ready for analysis."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bids_epiloc.inputs.confounds import read_confounds
from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.inputs.images import open_series, read_on_grid
from bids_epiloc.inputs.sidecars import metadata, repetition_time
from bids_epiloc.preprocess.clean import count_non_steady
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings


@dataclass(frozen=True, eq=False)
class Reading:
    scan: Scan
    dropped: int  # leading volumes
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # a run with any is not used
    preprocessing: dict[str, Any] | None = None  # what we did to it, if it was not in an adult MNI space


def timing(dataset: Dataset, run: RunFiles) -> tuple[float, list[str]]:
    """The sidecar's TR, and a note if the header disagrees."""
    header = open_series(run.bolds[0]).header
    tr_s = repetition_time(metadata(dataset.root, run.bolds[0]), run.bolds[0])
    header_tr_s = float(header.get_zooms()[3]) / (1000 if header.get_xyzt_units()[1] == "msec" else 1)
    if np.isclose(header_tr_s, tr_s, atol=2e-3):
        return tr_s, []
    note = f"The header gives a TR of {header_tr_s:.4g} s; the sidecar's {tr_s:g} s was used."
    return tr_s, [note]


def read_scan(bold: Path, mask: Path | None, confounds: Path | None, tr_s: float, settings: Settings) -> Reading:
    """Drops the non-steady volumes: as many as the user says, else as are flagged or found."""
    table = read_confounds(confounds, open_series(bold).shape[3])
    data, brain = read_on_grid(bold, mask)
    dropped = settings.dummy_scans
    if dropped is None:
        dropped = max(table.non_steady, count_non_steady(data) if data.size else 0)
    dropped = min(dropped, len(data) - 1)
    kept = slice(dropped, settings.max_volumes and dropped + settings.max_volumes)
    notes = table.notes + ([] if mask else ["No brain mask was found, so the template's was used."])
    return Reading(Scan(data, brain, tr_s, table.motion, table.fd_mm).volumes(kept), dropped, tuple(notes))


def read_preprocessed(dataset: Dataset, run: RunFiles, settings: Settings) -> Reading:
    tr_s, notes = timing(dataset, run)
    reading = read_scan(run.bolds[0], run.mask, run.confounds, tr_s, settings)
    if len(run.bolds) > 1:
        notes.append("Only the first echo was used: the dataset has no combined run in this space.")
    return replace(reading, notes=(*notes, *reading.notes))
