"""A participant's electrodes.tsv files, with the coordsystem.json that says what their numbers mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from bids_epiloc.anatomy.warp import move
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import is_there, read_json
from bids_epiloc.inputs.names import BidsName, entities_of, is_adult_mni
from bids_epiloc.inputs.tables import numbers, read_table

Space = Literal["T1w", "ACPC", "MNI152", "MNI305"]

MAX_CONTACTS = 2000
MM_PER_UNIT = {"mm": 1, "cm": 10, "m": 1000}
# FreeSurfer's, from its page "CoordinateSystems"
MNI305_TO_MNI152 = np.array(
    [
        [0.9975, -0.0073, 0.0176, -0.0429],
        [0.0146, 1.0009, -0.0024, 1.5496],
        [-0.0130, -0.0093, 0.9971, 1.1840],
        [0, 0, 0, 1],
    ]
)
_SPACES: dict[str, Space] = {
    **{"t1w": "T1w", "scanras": "T1w", "acpc": "ACPC"},
    **{"mni": "MNI152", "ixi549space": "MNI152", "mni305": "MNI305", "fsaverage": "MNI305"},
}
_KNOWN = "ScanRAS (the T1w's own coordinates), ACPC, an MNI152 space, MNI305 or fsaverage"


@dataclass(frozen=True)
class ElectrodeFiles:
    table: Path
    system: Path  # the coordsystem.json, which may be missing
    root: Path  # of their dataset

    @property
    def is_scalp(self) -> bool:
        return self.table.parent.name == "eeg"

    @property
    def implantation(self) -> tuple[object, ...]:
        """What the files of the same contacts in different spaces share."""
        return self.is_scalp, BidsName(entities_of(self.table.name), "", "").acquisition


@dataclass(frozen=True, eq=False)
class Electrodes:
    files: ElectrodeFiles
    names: list[str]
    positions: np.ndarray  # (contacts, 3) in mm, in MNI152 space if `in_template`; NaN for a contact that has none
    space: Space
    image: Path | None  # whose coordinates they are, unless `in_template`. None: the dataset names no T1w
    names_its_image: bool  # with IntendedFor

    @property
    def in_template(self) -> bool:
        return self.space in ("MNI152", "MNI305")


def _system_of(table: Path) -> Path:
    """Find a table's coordsystem.json: that of the same name, or else the nearest with fewer entities."""
    own = entities_of(table.name)
    others = [(entities_of(path.name), path) for path in sorted(table.parent.glob("*coordsystem.json"))]
    applying = [(len(entities), path) for entities, path in others if entities.items() <= own.items()]
    return (
        max(applying)[1] if applying else table.with_name(f"{table.name.rpartition('electrodes')[0]}coordsystem.json")
    )


def find_electrodes(roots: Sequence[Path], participant: str) -> list[ElectrodeFiles]:
    """List a participant's tables of electrodes, from all sessions. One in an earlier dataset hides its namesake."""
    found: dict[tuple[str, str], ElectrodeFiles] = {}
    for root in roots:
        for pattern in ("*eeg", "ses-*/*eeg", "anat", "ses-*/anat", ".", "ses-*"):
            for table in sorted(root.glob(f"sub-{participant}/{pattern}/[!.]*electrodes.[tc]sv")):
                found.setdefault((table.parent.name, table.name), ElectrodeFiles(table, _system_of(table), root))
    return list(found.values())


def _space_named(name: str) -> Space | None:
    return "MNI152" if is_adult_mni(name.upper()) else _SPACES.get(name.lower())


def _space(files: ElectrodeFiles, stated: str, key: str) -> Space:
    """Settle the space from the sidecar's word for it and the table's name. BIDS has only "Other" for `T1w`."""
    label = entities_of(files.table.name).get("space", "")
    space, labelled = _space_named(stated), _space_named(label)
    space = labelled if stated.lower() == "other" else space
    if space is None:
        finding = f"the {key} '{stated}'" if stated else f"no {key}"
        raise DataError(f"{files.system} has {finding}, so the contacts' space is unknown. Give them in {_KNOWN}.")
    if labelled not in (None, space) and {labelled, space} != {"T1w", "ACPC"}:
        raise DataError(f"{files.table} is named space-{label}, but its {key} is '{stated}'. Make the two agree.")
    return space


def _intended_image(files: ElectrodeFiles, intended: object) -> Path | None:
    """Find the volume that IntendedFor names, which may also name photographs and recordings."""
    entries = [str(entry).strip() for entry in (intended if isinstance(intended, list) else [intended])]
    volumes = [entry for entry in entries if entry.lower().endswith((".nii", ".nii.gz", ".mgz"))]
    if not volumes:
        return None
    entry = max(volumes, key=lambda volume: "_T1w." in volume)
    relative = Path(entry.replace("\\", "/").rpartition(":")[2].lstrip("/"))
    subject = files.root / files.table.relative_to(files.root).parts[0]
    places = [files.root / relative, subject / relative, *sorted(subject.glob("**/anat/*"))]
    return next((path for path in places if path.name == relative.name and is_there(path)), places[0])


def _only_t1w(files: ElectrodeFiles) -> Path | None:
    """Find the T1w that the contacts must have been placed on: their session's, or else the participant's."""
    subject = files.root / files.table.relative_to(files.root).parts[0]
    t1ws = [path for path in sorted(subject.glob("**/anat/sub-*_T1w.nii*")) if "_space-MNI" not in path.name]
    session = entities_of(files.table.name).get("ses")
    t1ws = [path for path in t1ws if entities_of(path.name).get("ses") == session] or t1ws
    if len(t1ws) > 1:
        raise DataError(
            f"{files.system} does not say which of {len(t1ws)} T1ws the contacts were placed on. "
            "Name it in IntendedFor."
        )
    return next(iter(t1ws), None)


def _read_contacts(path: Path) -> tuple[list[str], np.ndarray]:
    table = read_table(path, ["name"])
    if missing := [axis for axis in "xyz" if axis not in table]:
        raise DataError(f"{path} has no column '{missing[0]}'. It needs name, x, y and z.")
    if len(table) > MAX_CONTACTS:
        raise DataError(f"{path} has {len(table)} contacts, and the limit is {MAX_CONTACTS}. Check the file.")
    positions = np.array([numbers(table, axis, path) for axis in "xyz"]).T
    positions[np.isnan(positions).any(axis=1) | ~positions.any(axis=1)] = np.nan  # programs write zeros for "unknown"
    if np.isnan(positions).all():
        raise DataError(f"{path} has no contact with all of x, y and z. Give positions in three dimensions.")
    for line, name in table["name"][(table["name"] == "") | table["name"].duplicated()].items():
        finding = f"repeats the name '{name}'" if name else "has no name"
        raise DataError(f"{path}, line {line}, {finding}. Give each contact a name of its own.")
    return list(table["name"]), positions


def _check_scale(files: ElectrodeFiles, positions_mm: np.ndarray, unit: str) -> None:
    """Refuse metres or centimetres that are called millimetres: they huddle about the origin."""
    known = positions_mm[np.isfinite(positions_mm[:, 0])]
    spacing_mm = np.median(KDTree(known).query(known, k=2)[0][:, 1])
    reach_mm = np.abs(known).max()
    if reach_mm < 0.5 or (reach_mm < 15 and spacing_mm < 2):
        raise DataError(
            f"{files.table} has all contacts within {reach_mm:.2g} mm of the origin, so its unit is hardly '{unit}'. "
            f"Mend the units in {files.system.name}."
        )


def read_electrodes(files: ElectrodeFiles) -> Electrodes:
    """Read one table in mm. Neither its space nor its unit is ever guessed."""
    if not is_there(files.system):
        raise DataError(f"{files.table} has no {files.system.name} beside it, so its space is unknown. Add that file.")
    system, prefix = read_json(files.system), "EEG" if files.is_scalp else "iEEG"
    space_key, unit_key = f"{prefix}CoordinateSystem", f"{prefix}CoordinateUnits"
    space = _space(files, str(system.get(space_key) or "").strip(), space_key)
    if (unit := str(system.get(unit_key)).strip().lower()) not in MM_PER_UNIT:
        raise DataError(f"{files.system} has no {unit_key} of mm, cm or m. Give the unit of x, y and z.")
    names, positions = _read_contacts(files.table)
    positions *= MM_PER_UNIT[unit]
    _check_scale(files, positions, unit)
    if space in ("MNI152", "MNI305"):
        in_mni152 = move(MNI305_TO_MNI152, positions) if space == "MNI305" else positions
        return Electrodes(files, names, in_mni152, space, None, False)
    intended = _intended_image(files, system.get("IntendedFor"))
    return Electrodes(files, names, positions, space, intended or _only_t1w(files), intended is not None)
