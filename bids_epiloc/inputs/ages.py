"""A participant's age: the one thing that the participant level reads from a dataset's tables."""

import re
from collections.abc import Iterable
from pathlib import Path

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import read_json
from bids_epiloc.inputs.tables import choice, column_name, label_of, read_table

_YEARS = {"years": 1.0, "months": 1 / 12, "weeks": 7 / 365.25, "days": 1 / 365.25}
_UNITS = {spelling: unit for unit in _YEARS for spelling in (unit, unit[:-1], unit[0], f"{unit}_old")} | {
    "yr": "years",
    "yrs": "years",
    "mo": "months",
    "wk": "weeks",
}
_AGE = re.compile(r">?=?\s*(\d+(?:[.,]\d+)?(?:[eE][-+]\d\d)?)\s*(?:\+|(?:[-\N{EN DASH}]|to)\s*[\d.,]+)?\s*([a-zA-Z ]*)")
MAX_YEARS = 125


def parse_age(cell: str, unit: str, where: str) -> float | None:
    """In years. A range such as 18-38, or 89+, counts as its lowest age."""
    if not cell:
        return None
    if not (match := _AGE.fullmatch(cell)):
        raise DataError(f"{where}: '{cell}' is not an age. Write a number, a range such as 18-25, or n/a.")
    years = float(match[1].replace(",", ".")) * _YEARS[choice(match[2] or unit, _UNITS, f"{where}, age unit")]
    if years > MAX_YEARS:
        raise DataError(f"{where}: an age of {years:g} years is not possible. Give its Units in the JSON file.")
    return years


def age_column(columns: Iterable[str], table: Path) -> tuple[str, str] | None:
    """The column that holds the age, and its unit: from its name (age_months), the sidecar, or years."""
    for column in sorted(columns, key=len):
        if match := re.fullmatch(r"age(?:_at_scan)?(?:_(?:in_)?\(?(years|months|weeks|days)\)?)?", column):
            sidecar = table.with_suffix(".json")
            described = read_json(sidecar) if sidecar.exists() or sidecar.is_symlink() else {}
            entry = {column_name(key): value for key, value in described.items()}.get(column)
            keys = {key.lower(): value for key, value in entry.items()} if isinstance(entry, dict) else {}
            return column, match[1] or str(keys.get("units", "years"))
    return None


def _ages_in(path: Path, prefix: str, key: str, label: str | None) -> list[float]:
    if not (path.exists() or path.is_symlink()):
        return []
    table = read_table(path, [key])
    if not (found := age_column(table.columns, path)):
        return []
    rows = [
        (line, age)
        for line, own, age in zip(table.index, table[key], table[found[0]], strict=True)
        if label is None or same_label(label_of(own, prefix), label)
    ]
    ages = [parse_age(age, found[1], f"{path}, line {line}") for line, age in rows]
    return [age for age in ages if age is not None]


def same_label(cell: str, label: str) -> bool:
    """A spreadsheet may have changed the letter case, or turned 007 into 7."""
    return cell.lower() == label.lower() or (cell.isdigit() and label.isdigit() and int(cell) == int(label))


def read_age(roots: Iterable[Path], participant: str, session: str | None) -> float | None:
    """The session's age if it has one, else the participant's. Of several, the lowest is the safe one."""
    for root in roots:
        sessions = root / f"sub-{participant}" / f"sub-{participant}_sessions.tsv"
        ages = _ages_in(sessions, "ses", "session_id", session)
        ages = ages or _ages_in(root / "participants.tsv", "sub", "participant_id", participant)
        if ages:
            return round(min(ages), 3)
    return None
