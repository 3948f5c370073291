"""The reference table: who is a patient or a control, and where the focus was."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.warp import move
from bids_epiloc.errors import DataError, UsageError
from bids_epiloc.evaluation.outcomes import Truth
from bids_epiloc.evaluation.traits import Traits
from bids_epiloc.inputs.ages import AgeColumn, age_columns, describe_age_column
from bids_epiloc.inputs.diagnoses import is_seizure_free, read_diagnosis
from bids_epiloc.inputs.files import is_there
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.tables import column_name, label_of, read_table

COLUMNS = (
    *("participant_id", "group", "session_id", "side", "lobe", "mask", "mask_space"),
    *("age", "sex", "outcome", "procedure", "source_participant"),
)
_SEXES = {"f": "female", "woman": "female", "w": "female", "m": "male", "man": "male", "o": "other"}


@dataclass(frozen=True, eq=False)
class Entry:
    """One row of the reference table."""

    participant: str
    session: str | None
    where: str
    group: str
    side: str
    lobe: str  # several are joined by +
    mask: Path | None
    mask_space: str
    traits: Traits
    source_participant: str  # whose scan a simulated participant was made from
    table: Path

    def truth(self) -> Truth:
        """Give what the row says of the focus, reading its mask if it has one."""
        if self.mask is None or self.group != "patient":
            return Truth(self.group, self.side, self.lobe)
        data, affine = read_volume(self.mask)
        if not (data > 0).any():
            raise DataError(f"{self.mask} ({self.where}) marks no voxel. Mend it, or write n/a.")
        xyz = move(affine, np.argwhere(data > min(0.5, data.max() / 2))).astype(np.float32)
        return Truth(self.group, self.side, self.lobe, xyz, self.mask_space, affine)


def parse_renames(pairs: list[str]) -> dict[str, str]:
    """Read the OURS=YOURS pairs of --reference-columns."""
    renames = dict(pair.partition("=")[::2] for pair in pairs)
    for ours, theirs in renames.items():
        if ours not in COLUMNS or not theirs:
            raise UsageError(f"--reference-columns takes pairs such as side=TLEside, for: {', '.join(COLUMNS)}.")
    return {ours: column_name(theirs) for ours, theirs in renames.items()}


def _entry(row: dict[str, str], where: str, path: Path, age: AgeColumn, outcome_column: str) -> Entry:
    """Read one row."""
    diagnosis = read_diagnosis(row["group"], row["side"], row["lobe"], where)
    space = row["mask_space"].lower()
    if space not in ("", "t1w") and not re.fullmatch(r"mni(152\w*)?", space):
        raise DataError(f"{where}: the mask_space '{row['mask_space']}' is not known. Use MNI or T1w.")
    if not (participant := label_of(row["participant_id"], "sub")):
        raise DataError(f"{where} has no participant_id. Add it, or remove the row.")
    traits = Traits(
        age=age.years(row["age"], where),
        sex=_SEXES.get(row["sex"].lower(), row["sex"].lower()),
        outcome=" ".join(row["outcome"].lower().split()),
        procedure=" ".join(row["procedure"].lower().split()),
        seizure_free=is_seizure_free(row["outcome"], outcome_column),
    )
    return Entry(
        participant,
        label_of(row["session_id"], "ses") or None,
        where,
        diagnosis.group,
        diagnosis.side,
        diagnosis.lobe,
        path.parent / row["mask"].replace("\\", "/") if row["mask"] else None,
        "T1w" if space == "t1w" else "MNI",
        traits,
        label_of(row["source_participant"], "sub"),
        path,
    )


def _key(renames: Mapping[str, str]) -> list[str]:
    return [renames.get("participant_id", "participant_id")]


def read_reference(path: Path, renames: Mapping[str, str], required: bool) -> list[Entry] | None:
    """Read a reference table. None if it does not say who is a patient, and need not."""
    table = read_table(path, _key(renames))
    if missing := [theirs for theirs in renames.values() if theirs not in table]:
        raise DataError(f"{path} has no column '{missing[0]}'. It has: {', '.join(table.columns)}.")
    sidecars = [path.with_suffix(".json")]
    ages = [describe_age_column(renames["age"], sidecars)] if "age" in renames else age_columns(table.columns, sidecars)
    age = ages[0] if ages else AgeColumn("age")
    sources = {name: name for name in COLUMNS} | {"age": age.name, "sex": "sex" if "sex" in table else "gender"}
    sources["outcome"] = next((name for name in ("outcome", "engel", "ilae") if name in table), "outcome")
    sources |= renames
    if sources["group"] not in table:
        if required or renames:
            raise DataError(f"{path} has no column 'group'. Add one, or name it: --reference-columns group=NAME.")
        return None
    rows = pd.DataFrame({ours: table.get(theirs, "") for ours, theirs in sources.items()})
    entries: dict[tuple[str, str | None], Entry] = {}
    for line, row in rows.to_dict("index").items():
        entry = _entry(row, f"{path}, line {line}", path, age, sources["outcome"])
        if (first := entries.setdefault((entry.participant, entry.session), entry)) is not entry:
            raise DataError(f"{entry.where} repeats {row['participant_id']} from {first.where}. Keep one row.")
    return list(entries.values())


def find_reference(roots: Sequence[Path], given: Path | None, pairs: list[str]) -> list[Entry] | None:
    """Read the table that was given, or else the first participants.tsv that says who is a patient."""
    renames = parse_renames(pairs)
    if given:
        return read_reference(given, renames, required=True)
    tables = [root / "participants.tsv" for root in roots if is_there(root / "participants.tsv")]
    if renames and not tables:
        raise UsageError("There is no participants.tsv for --reference-columns. Give a table with --reference.")
    needed = {renames.get("group", "group"), *renames.values()}
    for path in tables:
        if path == tables[-1] or needed <= set(read_table(path, _key(renames)).columns):
            return read_reference(path, renames, required=False)
    return None
