"""A decomposition as three files: its maps, its time courses and its record."""

from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec.structs import asdict, replace

from bids_epiloc.analysis.verdict import ComponentName, RunRecord, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.images import write_series
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.records import REDO, read_record
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.errors import DataError
from bids_epiloc.ica.components import Components, Decomposition, IcaFit, RegionalSources, index_of, kind_of
from bids_epiloc.inputs.images import stream_volumes
from bids_epiloc.inputs.tables import read_written_table, write_table
from bids_epiloc.preprocess.quality import Quality
from bids_epiloc.settings import Settings


class DecompositionRecord(IcaFit, frozen=True, kw_only=True):
    """Only regional sources have `peaks` and `segments`."""

    format_version: int
    id: str
    space: str
    sources: tuple[str, ...]
    dropped_volumes: int
    quality: Quality | None = None
    settings: Settings | None = None
    order: int
    peaks: list[list[float]] | None = None
    segments: tuple[tuple[int, int], ...] = ()
    thresholds: list[list[float]]


def decomposition_names(run: str, space: str, kind: str) -> list[Path]:
    """Name the maps, the time courses and the record."""
    return [name_of(part, run, space=space, desc=kind) for part in ("components", "mixing", "decomposition")]


def with_particulars(record: DecompositionRecord, components: Components) -> DecompositionRecord:
    """Add to a record what only this type of components has."""
    if isinstance(components, RegionalSources):
        return replace(record, peaks=grid.world(components.peaks).tolist(), segments=components.segments)
    return replace(record, **asdict(components.fit)) if isinstance(components, Decomposition) else record


def stage_arrays(stage: Stage, run: str, space: str, components: Components) -> list[Path]:
    """Write the maps and the time courses, and give their names."""
    maps, mixing, _ = decomposition_names(run, space, components.kind)
    write_series(stage.new(maps), components.maps, components.mask)
    write_table(stage.new(mixing), pd.DataFrame(components.mixing.astype(np.float32), columns=components.names))
    return [maps, mixing]


def read_arrays(find: Callable[[Path], Path], run: str, kind: str, record: DecompositionRecord) -> Components:
    """Read the components that a record describes. `find` says where a file of some name is."""
    maps_name, mixing_name, _ = decomposition_names(run, record.space, kind)
    volumes = np.array([volume.ravel(order="F") for volume in stream_volumes(find(maps_name))])
    mask = np.ascontiguousarray(volumes.any(axis=0).reshape(grid.SHAPE, order="F"))
    maps = volumes.take(grid.stored_positions(mask), axis=1)
    mixing, thresholds = read_written_table(find(mixing_name)).to_numpy(np.float32), np.array(record.thresholds)
    if record.peaks is not None:
        peaks = grid.nearest(np.array(record.peaks))
        return RegionalSources(maps, mixing, mask, thresholds, peaks, record.segments, kind=kind)
    fit = IcaFit(**{name: getattr(record, name) for name in IcaFit.__struct_fields__})
    return Decomposition(maps, mixing, mask, thresholds, fit, kind=kind)


def read_map(find: Callable[[Path], Path], verdict: Verdict, name: ComponentName) -> np.ndarray:
    """Read the z-map of one of a verdict's components, on the grid. `find` says where a file of some name is."""
    space = next(run.space for run in verdict.runs if run.name == name.run)
    maps = stream_volumes(find(name_of("components", name.run, space=space, desc=kind_of(name.component))))
    with closing(maps):
        return next(islice(maps, index_of(name.component), None))


def check_identity(found: str | None, expected: str | None, path: Path) -> None:
    if found != expected:
        raise DataError(f"{path} belongs to decomposition {found}, but {expected} was expected. {REDO}")


def read_records(output: Path, verdict: Verdict, run: RunRecord) -> dict[str, DecompositionRecord]:
    """Read the records of a run's decompositions, by kind, and check that the verdict rests on those."""
    records = {}
    for kind, identity in verdict.decompositions(run).items():
        path = output / name_of("decomposition", run.name, desc=kind)
        records[kind] = read_record(path, DecompositionRecord)
        check_identity(records[kind].id, identity, path)
    return records


def read_components(output: Path, verdict: Verdict, run: RunRecord) -> dict[str, Components]:
    """Read the decompositions that one run of a verdict rests on, by kind, the whole-brain one first."""
    records = read_records(output, verdict, run)
    return {kind: read_arrays(output.joinpath, run.name, kind, record) for kind, record in records.items()}
