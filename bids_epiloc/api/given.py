"""The arguments of `analyse` as runs: images and tables, in memory or in files."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from bids_epiloc.analysis.events import Events
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume, Warp, grid_points
from bids_epiloc.errors import DataError, UsageError
from bids_epiloc.inputs.events import discharges_in, read_events
from bids_epiloc.inputs.images import ImageSource, InMemory, open_series
from bids_epiloc.inputs.names import entities_of, is_adult_mni
from bids_epiloc.inputs.tables import column_name
from bids_epiloc.preprocess.fit import fit_of
from bids_epiloc.preprocess.head import prepare
from bids_epiloc.preprocess.scan import Scan

FileName = str | PathLike[str]
type ImageOrFile = FileName | nib.Nifti1Image
type TableOrFile = FileName | pd.DataFrame
SCANNER_CODE = 1  # NIfTI's. ITK writes it for any image, so it proves nothing
WHOLE_BRAIN_SHARE, MIN_FIT = 0.9, 0.17  # ours; the second is the best fit that a failed registration has reached


def one_for_each[Value](value: Value | Sequence[Value], count: int, name: str) -> list[Value]:
    """Repeat a single value for each run, or check that a list has one for each."""
    if not isinstance(value, list | tuple):
        return [value] * count  # type: ignore[list-item]  # mypy does not narrow a Sequence to a Value
    if len(value) != count:
        raise UsageError(f"`{name}` has {len(value)} entries, but there are {count} runs. Give one for each.")
    return list(value)


def image_source(image: ImageOrFile, name: str) -> ImageSource:
    """Take an image or its path, and refuse one whose file name puts it outside the adult MNI spaces."""
    source: ImageSource
    if isinstance(image, str | PathLike):
        source, file = Path(image), Path(image)
    elif isinstance(image, nib.Nifti1Image):
        source, file = InMemory(name, image), Path(image.get_filename() or "")
    else:
        raise UsageError(f"{name} is a {type(image).__name__}. Give a NIfTI image, or its path.")
    entities = entities_of(file.name)
    is_raw_bold = {"sub", "task"} <= entities.keys() and "space" not in entities and "_bold." in file.name
    if is_raw_bold or ("space" in entities and not is_adult_mni(entities["space"])):
        raise DataError(f"By its name, {file} is not in an adult MNI space. Use bids-epiloc, which registers it.")
    return source


def refuse_unregistered(scan: Scan, source: ImageSource) -> None:
    """Refuse a scan that may be in the scanner's space, by its header or its outline, and is unlike the template."""
    covered = scan.mask[template().brain].mean()
    if not covered or (covered > WHOLE_BRAIN_SHARE and open_series(source).header["sform_code"] != SCANNER_CODE):
        return
    middle = np.median(scan.data[:: len(scan.data) // 9 + 1], axis=0)
    if fit_of(prepare(Volume(grid.unmask(middle, scan.mask), grid.AFFINE)), Warp(grid_points())) < MIN_FIT:
        raise DataError(f"{source} does not lie on the MNI template. Use bids-epiloc, which registers it.")


def table_source(table: TableOrFile | None) -> Path | pd.DataFrame | None:
    return Path(table) if isinstance(table, str | PathLike) else table


def events_of(table: TableOrFile | None, run: str, trial_types: str | Sequence[str]) -> dict[str, Events]:
    """Read one run's discharges, if it has a table of events."""
    types = [trial_types] if isinstance(trial_types, str) else trial_types
    if isinstance(table, str | PathLike):
        return {run: read_events(Path(table), types)}
    if table is None:
        return {}
    text = table.rename(columns=lambda name: column_name(str(name))) if isinstance(table, pd.DataFrame) else None
    if text is None or "onset" not in text:
        raise UsageError(f"The events of {run} must be a path, or a DataFrame with a column 'onset'.")
    return {run: discharges_in(text.map(str).mask(text.isna(), ""), f"the events of {run}", types)}
