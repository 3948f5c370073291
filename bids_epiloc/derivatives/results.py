"""Images, decompositions and verdicts in the derivatives: writing them, and reading them back."""

import hashlib
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip

from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.errors import DataError
from bids_epiloc.ica.decomposition import Decomposition
from bids_epiloc.inputs.files import read_json, write_json
from bids_epiloc.inputs.images import stream_volumes
from bids_epiloc.inputs.tables import read_written_table, write_table
from bids_epiloc.settings import FORMAT_VERSION

_VERDICT_KEYS = ("Participant", "Session", "Method", "Verdict", "Reason", "Focus", "Candidates", "Runs", "Settings")


def as_image(data: np.ndarray, affine: np.ndarray, template: bool = True) -> nib.Nifti1Image:
    image = nib.Nifti1Image(data, affine, dtype=data.dtype)
    image.set_sform(affine, "mni" if template else "aligned")
    image.set_qform(affine, "mni" if template else "aligned")
    image.header.set_xyzt_units("mm", "sec")
    return image


def write_image(path: Path, image: nib.Nifti1Image) -> None:
    with path.open("wb") as file, igzip.IGzipFile("", "wb", 1, file, mtime=0) as stream:
        image.to_stream(stream)


def write_series(path: Path, data: np.ndarray, mask: np.ndarray, step: float = 1) -> None:
    """(n, voxels in the mask) as a 4D image on the grid, one volume in memory at a time. `step` is the TR."""
    header = as_image(np.broadcast_to(np.float32(0), (*grid.SHAPE, len(data))), grid.AFFINE).header
    header.set_zooms((*[grid.VOXEL_MM] * 3, step))
    header.set_slope_inter(1, 0)
    with path.open("wb") as file, igzip.IGzipFile("", "wb", 1, file, mtime=0) as stream:
        header.write_to(stream)
        for row in data:
            stream.write(grid.unmask(row.astype(np.float32), mask).tobytes(order="F"))


def stage_image(stage: Stage, name: Path, image: nib.Nifti1Image, sidecar: dict[str, Any]) -> list[Path]:
    write_image(stage.new(name), image)
    write_json(stage.new(sidecar_of(name)), sidecar)
    return [name, sidecar_of(name)]


def decomposition_names(run: str, space: str, kind: str) -> list[Path]:
    return [name_of(part, run, space=space, desc=kind) for part in ("components", "mixing", "decomposition")]


def stage_decomposition(stage: Stage, run: str, space: str, components: Decomposition, extra: dict[str, Any]) -> str:
    """Returns its id, which follows from the time courses: equal ids mean that components match by number."""
    maps, mixing, sidecar = decomposition_names(run, space, components.kind)
    write_series(stage.new(maps), components.maps, components.mask)
    write_table(stage.new(mixing), pd.DataFrame(components.mixing, columns=components.names))
    identity = hashlib.sha256(components.mixing.round(4).tobytes()).hexdigest()[:16]
    head = {"FormatVersion": FORMAT_VERSION, "Id": identity, "Space": space}
    write_json(stage.new(sidecar), head | extra | components.record | {"Thresholds": components.thresholds.tolist()})
    return identity


def read_decomposition(paths: list[Path], kind: str, identity: str) -> Decomposition:
    """`paths` are as from `decomposition_names`."""
    record = read_json(paths[2])
    check_identity(record, identity, paths[2])
    volumes = np.array([volume.ravel() for volume in stream_volumes(paths[0])])
    mask, mixing = np.asarray(volumes.any(axis=0)), read_written_table(paths[1]).to_numpy(np.float32)
    maps = volumes.compress(mask, axis=1)
    return Decomposition(maps, mixing, mask.reshape(grid.SHAPE), np.array(record["Thresholds"]), record, kind)


def identities(run: dict[str, Any], method: str) -> dict[str, str]:
    """The ids of the decompositions that an entry of a verdict's `Runs` rests on, by their `desc`."""
    named = {"ica": run.get("Decomposition"), method: run.get("OwnDecomposition")}
    return {kind: identity for kind, identity in named.items() if identity}


def read_components(output: Path, run: dict[str, Any], method: str) -> dict[str, Decomposition]:
    """Those decompositions themselves."""
    return {
        kind: read_decomposition(
            [output / name for name in decomposition_names(run["Name"], run["Space"], kind)], kind, identity
        )
        for kind, identity in identities(run, method).items()
    }


def check_identity(record: dict[str, Any], identity: str, path: Path, key: str = "Id") -> None:
    if record.get(key) != identity:
        raise DataError(
            f"{path} belongs to decomposition {record.get(key)}, but {identity} was expected. "
            "Run the participant level again with --overwrite."
        )


def read_metrics(output: Path, run: dict[str, Any], method: str) -> pd.DataFrame:
    path = output / name_of("metrics", run["Name"], desc=method)
    check_identity(read_json(sidecar_of(path)), run["Decomposition"], sidecar_of(path), "Decomposition")
    return read_written_table(path).set_index("component")


def check_version(content: dict[str, Any], path: Path) -> None:
    if content.get("FormatVersion") != FORMAT_VERSION:
        raise DataError(
            f"{path} has the FormatVersion {content.get('FormatVersion')!r}, and this release reads "
            f"{FORMAT_VERSION}. Check that it is the right file, or upgrade bids_epiloc."
        )


def read_verdict(path: Path) -> dict[str, Any]:
    verdict = read_json(path)
    check_version(verdict, path)
    if missing := [key for key in _VERDICT_KEYS if key not in verdict]:
        raise DataError(f"{path} has no {missing[0]}. Run the participant level again with --overwrite.")
    return verdict
