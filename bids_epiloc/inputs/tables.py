"""Tables as people save them, and tables as BIDS wants them."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from itertools import zip_longest
from pathlib import Path

import pandas as pd

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import read_text

MAX_TABLE_BYTES = 100_000_000
MISSING = ("", "n/a", "na", "nan", "#n/a", "null", "-")
_FORMULA = r"^(?=[=+@\t\r]|-[^\d.])"
_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|totaal|totale|gesamt|summe|sum|mean|average|median)(\s*[:(=].*|\.| n ?=.*)?",
    re.IGNORECASE,
)
_FURTHER_SUMMARY = re.compile(r"(sd|std|stdev|min|max|range|count|n)[.:]?", re.IGNORECASE)


def column_name(header: str) -> str:
    """Spell a header or a category in one way: "Participant ID" is participant_id."""
    return re.sub(r"[\s-]+", "_", header.strip().lower().removesuffix("."))


def _records(text: str, separator: str) -> dict[int, list[str]]:
    """Split text into the cells of each row that has any, by its line number."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = {}
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            rows[reader.line_num] = cells
    return rows


def _find_header(path: Path, text: str, keys: Collection[str]) -> tuple[list[str], dict[int, list[str]]]:
    """Find the header and the rows below it. It is the first row that names a key; rows above it are titles.

    The separator is the one that splits that row into the most columns.
    """
    found = []
    for separator in "\t;,|":
        for line, row in _records(text[:100_000], separator).items():
            if any(column_name(cell) in keys for cell in row):
                found.append((-len(row), line, separator))
                break
    if not found:
        raise DataError(f"{path} has no header row with a column '{next(iter(keys))}'. Add or rename it.")
    _, line, separator = min(found, key=lambda option: option[:2])
    rows = _records(text, separator)
    return [column_name(cell) for cell in rows[line]], {n: row for n, row in rows.items() if n > line}


def _without_summaries(rows: dict[int, list[str]]) -> dict[int, list[str]]:
    """Drop the rows in which a spreadsheet sums up the others. SD may be initials, unless it follows such a row."""
    kept, after_summary = {}, False
    for line, row in rows.items():
        first = next(filter(None, row))
        after_summary = bool(_SUMMARY.fullmatch(first) or (after_summary and _FURTHER_SUMMARY.fullmatch(first)))
        if not after_summary:
            kept[line] = row
    return kept


def read_table(path: Path, keys: Collection[str]) -> pd.DataFrame:
    """Read a table that has one of the columns `keys`, however a spreadsheet saved it.

    Cells are text, with '' where a value is missing. Columns are lower case, and the index is the line.
    """
    try:
        header, rows = _find_header(path, read_text(path, MAX_TABLE_BYTES), keys)
    except csv.Error as error:
        raise DataError(f"{path} is not a readable table ({error}). Save it again as TSV.") from error
    cells = {}
    for line, row in _without_summaries(rows).items():
        if any(row[len(header) :]):
            raise DataError(f"{path}, line {line}, has more cells than the header. Check its separators.")
        if [column_name(cell) for cell in row] == header:
            continue  # the header again, where two tables were pasted together
        values: dict[str, str] = {}
        for name, cell in zip_longest(header, row, fillvalue=""):
            value = "" if cell.lower() in MISSING else cell
            if name and values.setdefault(name, value) != value:
                raise DataError(f"{path} has the column '{name}' twice, and they differ in line {line}. Keep one.")
        cells[line] = list(values.values())
    named = list(dict.fromkeys(filter(None, header)))
    return pd.DataFrame.from_dict(cells, orient="index", columns=named, dtype=object)


def number(cell: str, where: str) -> float:
    """Read a finite number, with a decimal point or comma. An empty cell is NaN."""
    plain = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if cell and not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", plain):
        raise DataError(f"{where}: '{cell}' is not a number. Write a number, or n/a.")
    return float(plain or "nan")


def numbers(table: pd.DataFrame, column: str, path: Path | str) -> list[float]:
    """Read a column as numbers."""
    return [number(cell, f"{path}, line {line}, column {column}") for line, cell in table[column].items()]


def choice(cell: str, spellings: Mapping[str, str], where: str) -> str:
    """Look up the value that a cell stands for, in any letter case."""
    if (value := spellings.get(column_name(cell))) is None:
        allowed = ", ".join(sorted(set(spellings.values()) - {""}))
        raise DataError(f"{where}: '{cell}' is not a known value. Use one of: {allowed}.")
    return value


def label_of(cell: str, prefix: str) -> str:
    """Remove the prefix from a participant's or session's label, and nothing else."""
    return re.sub(f"^{prefix}-", "", cell, flags=re.IGNORECASE)


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a TSV file. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    safe = table.replace("", None).replace(_FORMULA, "'", regex=True)
    safe.to_csv(path, sep="\t", index=False, na_rep="n/a", lineterminator="\n")


def read_written_table(path: Path) -> pd.DataFrame:
    """Read a table that `write_table` made, with its numbers as numbers."""
    text = io.StringIO(read_text(path, MAX_TABLE_BYTES))
    try:
        return pd.read_csv(text, sep="\t", na_values="n/a", keep_default_na=False)
    except ValueError as error:
        raise DataError(f"{path} is damaged ({error}). Run the participant level with --overwrite.") from error
