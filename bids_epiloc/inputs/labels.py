"""Tables of component labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.tables import choice, read_table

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
    """A bare number means the whole-brain component of that number, from 1."""
    if not (match := re.fullmatch(r"(?:([a-z]+)[_ -]?)?(\d{1,4})(?:[.,]0+)?", cell.lower())):
        raise DataError(f"{where}: '{cell}' is not a component. Write its name, such as ica_007.")
    return f"{match[1] or 'ica'}_{int(match[2]):03}"


def read_labels(paths: Sequence[Path], need: Sequence[str] = COLUMNS) -> pd.DataFrame:
    """The files' rows, with `where` each came from, and `method` where a report saved them."""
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
        tables.append(table)
    labels = pd.concat(tables, ignore_index=True).drop_duplicates(["run", "component", "method", "label"])
    for row in labels[labels.duplicated(["run", "component", "method"])].to_dict("records"):
        raise DataError(f"{row['where']}: {row['component']} of {row['run']} already has another label. Keep one.")
    return labels


def one_label_each(labels: pd.DataFrame) -> pd.DataFrame:
    """For training and judging. A label that says more (noise, rsn) wins over one that says less (other)."""
    known = labels[labels["label"] != "unknown"].sort_values("label", key=lambda label: label == "other", kind="stable")
    first = known.groupby(["run", "component"])["label"].transform("first")
    clash = (known["label"] != first) & ((known["label"] != "other") | (first == "soz"))
    for row in known[clash].to_dict("records"):
        raise DataError(f"{row['where']}: {row['component']} of {row['run']} has another label elsewhere. Keep one.")
    return known.drop_duplicates(["run", "component"])
