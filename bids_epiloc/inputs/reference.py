"""The reference table: who is a patient or a control, and where the focus was."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.atlas import LOBES
from bids_epiloc.anatomy.warp import move
from bids_epiloc.errors import DataError, UsageError
from bids_epiloc.evaluation.outcomes import Truth
from bids_epiloc.inputs.ages import AgeColumn, age_columns, describe_age_column
from bids_epiloc.inputs.files import is_there
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.tables import choice, column_name, label_of, read_table

COLUMNS = (
    *("participant_id", "group", "session_id", "side", "lobe", "mask", "mask_space"),
    *("age", "sex", "outcome", "procedure", "source_participant"),
)


def _spellings(**values: str) -> dict[str, str]:
    """Map each value, and the other spellings that are listed for it, to the value. An empty cell stays empty."""
    spellings = {"": ""}
    for value, others in values.items():
        spellings |= dict.fromkeys([value, *others.split()], value)
    return spellings


_GROUPS = _spellings(patient="patients epilepsy", control="controls healthy healthy_control hc")
_SIDES = _spellings(left="l lh", right="r rh", bilateral="b bi both bilat", unknown="? healthy control none")
_LOBES = _spellings(**dict.fromkeys(LOBES, "")) | {
    "insular": "insula",
    "mesial_temporal": "temporal",
    "unknown": "",
    "none": "",
}
_SYNDROMES = {"tle": "temporal", "mtle": "temporal", "fle": "frontal", "ple": "parietal", "ole": "occipital"}
_SEXES = _spellings(female="f woman w", male="m man", other="o")


@dataclass(frozen=True, eq=False)
class Entry:
    """One row of the reference table."""

    participant: str
    session: str | None
    where: str
    group: str
    side: str
    lobe: str
    mask: Path | None
    mask_space: str
    traits: dict[str, object]
    source_participant: str  # whose scan a simulated participant was made from

    def truth(self) -> Truth:
        """Give what the row says of the focus, reading its mask if it has one."""
        if self.mask is None or self.group != "patient":
            return Truth(self.group, self.side, self.lobe)
        data, affine = read_volume(self.mask)
        if not (data > 0).any():
            raise DataError(f"{self.mask} ({self.where}) marks no voxel. Mend it, or write n/a.")
        xyz = move(affine, np.argwhere(data > min(0.5, data.max() / 2))).astype(np.float32)
        return Truth(self.group, self.side, self.lobe, xyz, self.mask_space)


def parse_renames(pairs: list[str]) -> dict[str, str]:
    """Read the OURS=YOURS pairs of --reference-columns."""
    renames = dict(pair.partition("=")[::2] for pair in pairs)
    for ours, theirs in renames.items():
        if ours not in COLUMNS or not theirs:
            raise UsageError(f"--reference-columns takes pairs such as side=TLEside, for: {', '.join(COLUMNS)}.")
    return {ours: column_name(theirs) for ours, theirs in renames.items()}


def _entry(row: dict[str, str], where: str, path: Path, age: AgeColumn) -> Entry:
    """Read one row. A side such as Left-TLE gives the lobe too."""
    side, _, syndrome = re.sub(r"_(sided?|hemisphere)$", "", column_name(row["side"])).partition("_")
    if syndrome not in ("", *_SYNDROMES):
        side, syndrome = row["side"], ""
    space = row["mask_space"].lower()
    if space not in ("", "t1w") and not re.fullmatch(r"mni(152\w*)?", space):
        raise DataError(f"{where}: the mask_space '{row['mask_space']}' is not known. Use MNI or T1w.")
    if not (participant := label_of(row["participant_id"], "sub")):
        raise DataError(f"{where} has no participant_id. Add it, or remove the row.")
    traits: dict[str, object] = {
        "age": age.years(row["age"], where),
        "sex": _SEXES.get(row["sex"].lower(), row["sex"].lower()),
        "outcome": " ".join(row["outcome"].lower().split()),
        "procedure": " ".join(row["procedure"].lower().split()),
    }
    return Entry(
        participant,
        label_of(row["session_id"], "ses") or None,
        where,
        choice(row["group"], _GROUPS, f"{where}, group"),
        choice(side, _SIDES, f"{where}, side"),
        choice(column_name(row["lobe"]).removesuffix("_lobe"), _LOBES, f"{where}, lobe")
        or _SYNDROMES.get(syndrome, ""),
        path.parent / row["mask"].replace("\\", "/") if row["mask"] else None,
        "T1w" if space == "t1w" else "MNI",
        traits,
        label_of(row["source_participant"], "sub"),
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
    sources |= renames
    if sources["group"] not in table:
        if required or renames:
            raise DataError(f"{path} has no column 'group'. Add one, or name it: --reference-columns group=NAME.")
        return None
    rows = pd.DataFrame({ours: table.get(theirs, "") for ours, theirs in sources.items()})
    entries: dict[tuple[str, str | None], Entry] = {}
    for line, row in rows.to_dict("index").items():
        entry = _entry(row, f"{path}, line {line}", path, age)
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
