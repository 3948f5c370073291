"""Tables as people save them, and tables as BIDS wants them."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import read_text

MAX_TABLE_BYTES = 100_000_000
MISSING = ("", "n/a", "na", "nan", "#n/a", "null", "-")
_FORMULA = r"^(?=[=+@\t\r]|-[^\d.])"


def column_name(header: str) -> str:
    return re.sub(r"[\s-]+", "_", header.strip().lower().removesuffix("."))


def _records(text: str, separator: str) -> dict[int, list[str]]:
    """The cells of each row that has any, by its line number."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = (([cell.strip() for cell in row], reader.line_num) for row in reader)
    return {line: row for row, line in rows if any(row)}


def _find_header(path: Path, text: str, keys: Collection[str]) -> tuple[list[str], dict[int, list[str]]]:
    """The first row that names a key column is the header. Rows above it are titles."""
    found = []
    for separator in "\t;,|":
        top = _records(text[:100_000], separator)
        lines = [line for line, row in top.items() if set(map(column_name, row)) & set(keys)]
        found += [(len(top[line]), -line, separator) for line in lines[:1]]
    if not found:
        raise DataError(f"{path} has no header row with a column '{next(iter(keys))}'. Add or rename it.")
    _, line, separator = max(found, key=lambda option: option[:2])
    rows = _records(text, separator)
    return [column_name(cell) for cell in rows[-line]], {n: row for n, row in rows.items() if n > -line}


def read_table(path: Path, keys: Collection[str]) -> pd.DataFrame:
    """Cells as text, with '' where a value is missing. Columns are lower case, and the index is the line."""
    try:
        header, rows = _find_header(path, read_text(path, MAX_TABLE_BYTES), keys)
    except csv.Error as error:
        raise DataError(f"{path} is not a readable table ({error}). Save it again as TSV.") from error
    named = [name for name in header if name]
    if repeated := {name for name in named if named.count(name) > 1}:
        raise DataError(f"{path} has the column '{min(repeated)}' twice. Keep one.")
    cells = {}
    for line, row in rows.items():
        if any(row[len(header) :]):
            raise DataError(f"{path}, line {line}, has more cells than the header. Check its separators.")
        if [column_name(cell) for cell in row] != header:
            padded = zip(header, row + [""] * len(header), strict=False)
            cells[line] = ["" if cell.lower() in MISSING else cell for name, cell in padded if name]
    return pd.DataFrame.from_dict(cells, orient="index", columns=named, dtype=object)


def number(cell: str, where: str) -> float:
    """A finite number, with a decimal point or comma; NaN for an empty cell."""
    plain = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if cell and not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", plain):
        raise DataError(f"{where}: '{cell}' is not a number. Write a number, or n/a.")
    return float(plain or "nan")


def numbers(table: pd.DataFrame, column: str, path: Path) -> list[float]:
    return [number(cell, f"{path}, line {line}, column {column}") for line, cell in table[column].items()]


def choice(cell: str, spellings: Mapping[str, str], where: str) -> str:
    """The value that a cell stands for, in any letter case."""
    if (value := spellings.get(column_name(cell))) is None:
        allowed = ", ".join(sorted(set(spellings.values()) - {""}))
        raise DataError(f"{where}: '{cell}' is not a known value. Use one of: {allowed}.")
    return value


def label_of(cell: str, prefix: str) -> str:
    """A participant's or session's label without its prefix. Nothing else is removed."""
    return re.sub(f"^{prefix}-", "", cell, flags=re.IGNORECASE)


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    safe = table.replace("", None).replace(_FORMULA, "'", regex=True)
    safe.to_csv(path, sep="\t", index=False, na_rep="n/a", lineterminator="\n")


def read_written_table(path: Path) -> pd.DataFrame:
    """A table that `write_table` made, with its numbers as numbers."""
    text = io.StringIO(read_text(path, MAX_TABLE_BYTES))
    try:
        return pd.read_csv(text, sep="\t", na_values="n/a", keep_default_na=False)
    except ValueError as error:
        raise DataError(f"{path} is damaged ({error}). Run the participant level with --overwrite.") from error
