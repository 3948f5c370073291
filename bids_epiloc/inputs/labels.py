"""Tables of component labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.tables import choice, column_name, read_table

COLUMNS = ["run", "component", "label", "decomposition"]
_SPELLINGS = {
    "noise": ("noise", "artefact", "artifact"),
    "rsn": ("rsn", "network", "signal", "normal"),
    "soz": ("soz", "epileptic", "focus"),
    "other": ("other", "not_epileptic", "non_epileptic"),
    "unknown": ("unknown", ""),
}
LABELS = {spelling: label for label, spellings in _SPELLINGS.items() for spelling in spellings}


def component_name(cell: str, where: str) -> str:
    """Spell a component's name in our way. A bare number means the whole-brain component of that number, from 1."""
    if not (match := re.fullmatch(r"(?:([a-z]+)[_ -]?)?(\d{1,4})(?:[.,]0+)?", cell.lower())):
        raise DataError(f"{where}: '{cell}' is not a component. Write its name, such as ica_007.")
    return f"{match[1] or 'ica'}_{int(match[2]):03}"


def _reviewed(table: pd.DataFrame) -> pd.Series:
    """Mark the rows that somebody set. A file saved from a report has the method's own classes in the others."""
    if "automatic" not in table:
        return pd.Series(True, table.index)
    differs = table["label"] != table["automatic"].map(column_name).map(LABELS)
    return differs | (table["reviewed"].str.lower().isin(["yes", "true", "1"]) if "reviewed" in table else False)


def _withdrawn(table: pd.DataFrame) -> pd.Series:
    """Mark the rows that take a stored label back. A row that a reviewer merely left alone does not.

    A report of version 0.1 did not tell the two apart, and its file replaced the whole review.
    """
    undone = table["reviewed"].str.lower() == "undone" if "reviewed" in table else True
    return (table["label"] == "unknown") | (undone & ~_reviewed(table))


def read_labels(paths: Sequence[Path], need: Sequence[str] = COLUMNS) -> pd.DataFrame:
    """Read label files. Each row gets `where` it came from, its `method` if any, `reviewed` and `withdrawn`."""
    tables = []
    for path in paths:
        table = read_table(path, ["component"])
        if missing := [name for name in need if name not in table]:
            fix = "Pass it through 'epiloc label --table'." if missing == ["decomposition"] else "Add it."
            raise DataError(f"{path} has no column '{missing[0]}'. {fix}")
        if table.empty:
            raise DataError(f"{path} has no rows below its header. Check the file.")
        table["where"] = [f"{path}, line {line}" for line in table.index]
        table["method"] = table["method"].str.lower() if "method" in table else ""
        table["component"] = [component_name(*cell) for cell in zip(table["component"], table["where"], strict=True)]
        table["label"] = [choice(c, LABELS, at) for c, at in zip(table["label"], table["where"], strict=True)]
        tables.append(table.assign(reviewed=_reviewed(table), withdrawn=_withdrawn(table)))
    labels = pd.concat(tables, ignore_index=True).sort_values(["reviewed", "withdrawn"], ascending=False, kind="stable")
    keys = [key for key in ("run", "component", "decomposition", "method") if key in labels]
    repeated = labels.duplicated([*keys, "label"]) | (labels.duplicated(keys) & ~labels["reviewed"])
    labels = labels[~repeated].sort_index()
    for row in labels[labels.duplicated(keys)].to_dict("records"):
        raise DataError(f"{row['where']}: {row['component']} of {row['run']} already has another label. Keep one.")
    return labels


def one_label_each(labels: pd.DataFrame) -> pd.DataFrame:
    """Keep one label for each component, for training and judging.

    A label that somebody set wins over a method's own class, and one that says more (noise, rsn) over `other`.
    """
    known, keys = labels[labels["label"] != "unknown"], ["run", "component"]
    known = known[known["reviewed"] | ~known.groupby(keys)["reviewed"].transform("any")]
    known = known.sort_values("label", key=lambda label: label == "other", kind="stable")
    first = known.groupby(keys)["label"].transform("first")
    clash = (known["label"] != first) & ((known["label"] != "other") | (first == "soz"))
    for row in known[clash & known["reviewed"]].to_dict("records"):
        raise DataError(f"{row['where']}: {row['component']} of {row['run']} has another label elsewhere. Keep one.")
    methods_disagree = clash.groupby([known["run"], known["component"]]).transform("any")
    return known[~methods_disagree].drop_duplicates(keys)
