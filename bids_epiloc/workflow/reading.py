"""From a run's files in an adult MNI space to a scan that is ready for analysis."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.analysis.runs import LoadedRun, steady_part
from bids_epiloc.inputs.confounds import read_confounds
from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.inputs.images import ImageSource, open_series
from bids_epiloc.inputs.on_grid import read_on_grid
from bids_epiloc.inputs.sidecars import metadata, repetition_time
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings


def timing(dataset: Dataset, run: RunFiles) -> tuple[float, list[str]]:
    """Give the sidecar's TR, and a note if the header disagrees."""
    header = open_series(run.bolds[0]).header
    tr_s = repetition_time(metadata(dataset.root, run.bolds[0]), run.bolds[0])
    header_tr_s = float(header.get_zooms()[3]) / (1000 if header.get_xyzt_units()[1] == "msec" else 1)
    if np.isclose(header_tr_s, tr_s, atol=2e-3):
        return tr_s, []
    note = f"The header gives a TR of {header_tr_s:.4g} s; the sidecar's {tr_s:g} s was used."
    return tr_s, [note]


def read_scan(
    bold: ImageSource, mask: ImageSource | None, confounds: Path | pd.DataFrame | None, tr_s: float, settings: Settings
) -> LoadedRun:
    """Read a run onto the grid, with its confounds, and without its non-steady volumes."""
    table = read_confounds(confounds, open_series(bold).shape[3])
    data, brain = read_on_grid(bold, mask)
    loaded = steady_part(Scan(data, brain, tr_s, table.motion, table.fd_mm), table.non_steady, settings)
    return loaded.noting(*table.notes, *([] if mask else ["No brain mask was found, so the template's was used."]))


def read_preprocessed(dataset: Dataset, run: RunFiles, settings: Settings) -> LoadedRun:
    tr_s, notes = timing(dataset, run)
    loaded = read_scan(run.bolds[0], run.mask, run.confounds, tr_s, settings)
    if len(run.bolds) > 1:
        notes.append("Only the first echo was used: the dataset has no combined run in this space.")
    return replace(loaded, notes=(*notes, *loaded.notes))
