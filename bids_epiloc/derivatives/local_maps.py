"""The files of ALFF, fALFF and ReHo: each run's maps, and a session's z-maps."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from bids_epiloc.analysis.verdict import RunRecord, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.images import as_image, stage_image, write_image
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.records import REDO
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.errors import DataError
from bids_epiloc.features.local_activity import MEASURES, LocalMaps
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.records import Record


class LocalRecord(Record, frozen=True):
    """The sidecar of a run's three maps."""

    format_version: int
    revision: int
    measures: dict[str, str]
    sources: tuple[str, ...]


def map_names(run: str, space: str) -> list[Path]:
    return [name_of("local_map", run, space=space, stat=measure) for measure in MEASURES]


def stage_maps(stage: Stage, run: str, space: str, maps: LocalMaps) -> list[Path]:
    for name, volume in zip(names := map_names(run, space), maps.volumes, strict=True):
        write_image(stage.new(name), as_image(volume, grid.AFFINE))
    return names


def read_maps(find: Callable[[Path], Path], run: str, space: str) -> LocalMaps:
    """Read a run's maps. `find` says where a file of that name lies."""
    volumes = {path: read_volume(path)[0] for path in map(find, map_names(run, space))}
    for path, volume in volumes.items():
        if volume.shape != grid.SHAPE:
            raise DataError(f"{path} is not on the analysis grid. {REDO}")
    return LocalMaps.of_volumes(np.array(list(volumes.values())))


def has_maps(verdict: Verdict, run: RunRecord) -> bool:
    return map_names(run.name, run.space)[0].as_posix() in verdict.needs


def stored_maps(output: Path, verdict: Verdict, run: RunRecord) -> LocalMaps | None:
    """Read the maps of one of a verdict's runs, if it has any."""
    return read_maps(output.joinpath, run.name, run.space) if has_maps(verdict, run) else None


def stage_z_maps(stage: Stage, stem: str, volumes: np.ndarray, **parts: str) -> list[Path]:
    """Write a session's z-maps. `parts` are the task, space and desc of their names."""
    files = []
    for (measure, meaning), volume in zip(MEASURES.items(), volumes, strict=True):
        about = {"Description": f"{meaning}, as a z-score against the site's controls; 0 where there is none."}
        files += stage_image(stage, name_of("z_map", stem, stat=measure, **parts), as_image(volume, grid.AFFINE), about)
    return files
