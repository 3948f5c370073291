"""A participant's age, from the tables of a dataset and of the raw dataset behind it."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import is_there, read_json, read_text
from bids_epiloc.inputs.names import session_stem
from bids_epiloc.inputs.tables import MAX_TABLE_BYTES, choice, column_name, label_of, read_table

MAX_YEARS = 125
_YEARS_IN = {"years": 1.0, "months": 1 / 12, "weeks": 7 / 365.25, "days": 1 / 365.25}
_ABBREVIATIONS = {"years": ("yr", "yrs"), "months": ("mo", "mos", "mon", "mths"), "weeks": ("wk", "wks"), "days": ()}
_UNITS = {
    spelling: unit
    for unit, short in _ABBREVIATIONS.items()
    for spelling in (unit, unit.removesuffix("s"), unit[0], f"{unit}_old", *short)
}
_AGE = re.compile(
    r"""
    >?=?\s*
    (?P<number> \d+ (?:[.,]\d+)? (?:[eE][-+]\d\d)? ) \s*
    (?: \+ | (?:[-\N{EN DASH}]|to) \s* [\d.,]+ )? \s*  # 89+, or the top of a range
    (?P<unit> [a-zA-Z ]* )
    """,
    re.VERBOSE,
)
_UNITS_IN_NAMES = [spelling for spelling in _UNITS if spelling not in ("m", "w", "d")]  # age_m may be the mother's
# These two are matched against a column's name without its punctuation: "Age (in months)" is "ageinmonths".
_AGE_COLUMN = re.compile(rf"age(?P<at_scan>at(?:scan|mri))?(?:(?:in)?(?P<unit>{'|'.join(_UNITS_IN_NAMES)}))?")
_AGE_LIKE = re.compile(
    r"^age(?!n)|(scan|mri|interview|patient|subject|participant|visit)age|birth|^(dob|alter|edad|leeftijd|idade|âge|età)"
)


@dataclass(frozen=True)
class Age:
    """An age in years, if one is known, with what the user should hear of how it was found."""

    years: float | None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class AgeColumn:
    """A column of ages, and how its name and its sidecars say to read it."""

    name: str
    unit: str = "years"
    levels: Mapping[str, str] = field(default_factory=dict)  # what each code stands for, if the column is coded

    def years(self, cell: str, where: str) -> float | None:
        """Read a cell. A code counts as the age that it stands for, and as unknown if that is not an age."""
        if not (cell in self.levels and cell.isalnum()):
            return parse_age(cell, self.unit, where)
        try:
            return parse_age(self.levels[cell].strip(), self.unit, where)
        except DataError:
            return None


@dataclass(frozen=True)
class _Stated:
    """An age that one row of a table gives."""

    years: float
    session: str | None  # None: the row is about the participant
    table: str


def parse_age(cell: str, unit: str, where: str) -> float | None:
    """Convert a cell to years. A range such as 18-38, or 89+, counts as its lowest age."""
    if not cell:
        return None
    if not (match := _AGE.fullmatch(cell)):
        raise DataError(f"{where}: '{cell}' is not an age. Write a number, a range such as 18-25, or n/a.")
    unit = choice(match["unit"] or unit, _UNITS, f"{where}, age unit")
    years = float(match["number"].replace(",", ".")) * _YEARS_IN[unit]
    if years > MAX_YEARS:
        raise DataError(f"{where}: an age of {years:g} years is not possible. Give its Units in the JSON file.")
    return years


def _letters(column: str) -> str:
    return re.sub(r"[\W_]", "", column)


def describe_age_column(column: str, sidecars: Sequence[Path]) -> AgeColumn:
    """Find a column's unit and codes. The sidecars come most general first, and the last to give a field wins."""
    fields: dict[str, object] = {}
    for sidecar in filter(is_there, sidecars):
        for key, entry in read_json(sidecar).items():
            if column_name(key) == column and isinstance(entry, dict):
                fields |= {name.lower(): value for name, value in entry.items()}
    match = _AGE_COLUMN.fullmatch(_letters(column))
    in_name = match and match["unit"]
    in_prose = re.search(r"(?:\bin |\()(year|month|week|day)s?\b", str(fields.get("description")).lower())
    unit = in_name or fields.get("units") or (in_prose[1] if in_prose else "years")
    levels = fields.get("levels")
    codes = {code: str(meaning) for code, meaning in levels.items()} if isinstance(levels, dict) else {}
    return AgeColumn(column, str(unit), codes)


def age_columns(columns: Iterable[str], sidecars: Sequence[Path]) -> list[AgeColumn]:
    """Pick the columns that surely hold the age: one at the scan first, then the coarsest unit first."""
    ranked = []
    for column in columns:
        if match := _AGE_COLUMN.fullmatch(_letters(column)):
            ranked.append((not match["at_scan"], -_YEARS_IN[_UNITS[match["unit"] or "years"]], column))
    return [describe_age_column(column, sidecars) for *_, column in sorted(ranked)]


def _looks_like_age(column: str) -> bool:
    return "age" in re.split(r"[\W_\d]+", column) or bool(_AGE_LIKE.search(_letters(column)))


def same_label(cell: str, label: str) -> bool:
    """Compare labels, of which a spreadsheet may have changed the letter case, or turned 007 into 7."""
    return cell.lower() == label.lower() or (cell.isdecimal() and label.isdecimal() and int(cell) == int(label))


def _tables_about(root: Path, participant: str) -> list[tuple[Path, str]]:
    """List the tables in which BIDS keeps ages, each with the column that it must have."""
    folder = root / f"sub-{participant}"
    tables = [
        (root / "participants.tsv", "participant_id"),
        (root / "sessions.tsv", "participant_id"),
        (folder / f"sub-{participant}_sessions.tsv", "session_id"),
        *((path, "filename") for path in sorted(folder.glob("sub-*_scans.tsv"))),
        *((path, "filename") for path in sorted(folder.glob("ses-*/sub-*_scans.tsv"))),
    ]
    return [(path, key) for path, key in tables if is_there(path)]


def _sidecars_of(table: Path, root: Path) -> list[Path]:
    """List the JSON files that a table inherits from, the most general first."""
    *entities, suffix = table.stem.split("_")
    names = ["_".join([*entities[:count], f"{suffix}.json"]) for count in range(len(entities) + 1)]
    return [root / folder / name for folder in reversed(table.relative_to(root).parents) for name in names]


def _own_rows(path: Path, key: str, participant: str) -> pd.DataFrame:
    """Read a participant's rows. A table of scans is only parsed if it speaks of an age."""
    if key == "filename" and not _may_hold_age(path):
        return pd.DataFrame()
    table = read_table(path, [key])
    if key != "participant_id":
        return table
    return table.loc[[same_label(label_of(cell, "sub"), participant) for cell in table[key]]]


def _may_hold_age(path: Path) -> bool:
    """Glance at the header of a file that is otherwise of no concern, and that may be broken."""
    if not (os.access(path, os.R_OK) and path.is_file() and path.stat().st_size):
        return False
    header = read_text(path, MAX_TABLE_BYTES).lstrip().partition("\n")[0]
    return any(_looks_like_age(column_name(cell)) for cell in re.split(r"[\t,;]", header))


def _read_tables(root: Path, participant: str) -> tuple[list[_Stated], list[tuple[str, str]]]:
    """Gather the ages that a dataset states, and the (column, table) pairs that look like one but gave none."""
    stated, unread = [], []
    for path, key in _tables_about(root, participant):
        rows = _own_rows(path, key, participant)
        columns = age_columns(rows.columns, _sidecars_of(path, root))
        folder_session = path.parent.name if key == "filename" and path.parent.name.startswith("ses-") else ""
        for line, row in rows.iterrows():
            ages = {column.name: column.years(row[column.name], f"{path}, line {line}") for column in columns}
            known = [years for years in ages.values() if years is not None]
            session = label_of(row.get("session_id", folder_session), "ses") or None
            stated += [_Stated(years, session, path.name) for years in known[:1]]
            filled = [name for name in rows.columns if row[name] and _looks_like_age(name)]
            unread += [(name, path.name) for name in filled if ages.get(name) is None]
    return stated, unread


def _other_sources(root: Path, participant: str) -> list[str]:
    """Name the files that may hold an age, though ages are not read from them."""
    found = [
        path for path in root.glob("[pP]articipant*") if path.name != "participants.tsv" and path.suffix != ".json"
    ]
    found += filter(_may_hold_age, root.glob("phenotype/*.[tc]sv"))
    for sidecar in (root / f"sub-{participant}").glob("**/sub-*_bold.json"):
        if os.access(sidecar, os.R_OK) and re.search(rb'"Patient(Age|BirthDate)"', sidecar.read_bytes()):
            found.append(sidecar)
            break
    return sorted(path.relative_to(root).as_posix() for path in found)


def _nearest(stated: list[_Stated], session: str | None) -> tuple[list[_Stated], list[str]]:
    """Keep the ages of the session, else those of the participant, else those of other sessions, with a note."""
    at_sessions = [age for age in stated if age.session]
    own = [age for age in at_sessions if session is None or same_label(str(age.session), session)]
    general = [age for age in stated if not age.session]
    if own or general or not at_sessions:
        return own or general, []
    return at_sessions, ["This session has no age, so the lowest of the other sessions was used."]


def find_age(roots: Sequence[Path], participant: str, session: str | None) -> Age:
    """Find the age at a session, and name what looks like one but was not read. Of several, the lowest is safe."""
    tables = [_read_tables(root, participant) for root in roots]
    stated, notes = _nearest([age for ages, _ in tables for age in ages], session)
    unread = dict.fromkeys(pair for _, pairs in tables for pair in pairs)
    notes += [
        f"The column '{column}' of {table} was not read as the age. "
        "If it is the age at the scan, give it as numbers in a column 'age', with its Units."
        for column, table in unread
        if not stated or re.search("scan|mri", column)  # beside a known age, the age at onset needs no word
    ]
    if not stated:
        others = [name for root in roots for name in _other_sources(root, participant)]
        notes += [f"{name} may hold the age, but is not read. Put the age in participants.tsv." for name in others]
        return Age(None, tuple(notes))
    lowest, highest = (pick(stated, key=lambda age: age.years) for pick in (min, max))
    if highest.session == lowest.session and highest.years - lowest.years > 1:
        notes.append(
            f"{session_stem(participant, lowest.session)} is {lowest.years:g} years old in {lowest.table}, "
            f"and {highest.years:g} in {highest.table}. The lower age was used."
        )
    return Age(round(lowest.years, 3), tuple(notes))
