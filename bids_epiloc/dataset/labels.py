"""Component labels: our own tables, and the label files of FIX and FSLeyes."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_epiloc.dataset.files import read_json, read_text
from bids_epiloc.dataset.outputs import name_of
from bids_epiloc.dataset.tables import MAX_TABLE_BYTES, choice, read_table
from bids_epiloc.errors import DataError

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


def decomposition_of(output: Path, run: str, component: str, where: str) -> dict[str, object]:
    path = output / name_of("decomposition", run, desc=component.partition("_")[0])
    if not (re.fullmatch(r"[\w+-]+", run) and path.exists()):
        raise DataError(f"{where}: {output} has no such components for '{run}'. Check the run's name.")
    return read_json(path)


def check_labels(labels: pd.DataFrame, output: Path) -> None:
    """Numbers mean nothing in another decomposition, so labels made for one are refused."""
    kinds = labels["component"].str.partition("_")[0]
    for _, rows in labels.groupby([labels["run"], kinds]):
        record = decomposition_of(output, *rows.iloc[0][["run", "component", "where"]])
        for row in rows.to_dict("records"):
            if row["decomposition"].lower() != record["Id"]:
                raise DataError(
                    f"{row['where']}: the label is for decomposition '{row['decomposition']}', but {row['run']} "
                    f"now has {record['Id']}. Label the present components."
                )
            if not 1 <= int(row["component"].partition("_")[2]) <= int(str(record["Order"])):
                raise DataError(f"{row['where']}: {row['run']} has no {row['component']}; it has {record['Order']}.")


def read_fix_labels(path: Path, count: int) -> list[str]:
    """One of our labels for each component. The file may hold only the list of noise components."""
    lines = [line.strip() for line in read_text(path, MAX_TABLE_BYTES).splitlines() if line.strip()]
    listed = [line for line in lines[-1:] if re.fullmatch(r"\[[\d\s,]*\]|[\d\s,]+", line)]
    rows = [
        [cell.strip().lower() for cell in line.split(",")] for line in lines if re.match(r"\d+\s*,\s*[^\d\s]", line)
    ]
    noisy = {int(number) for line in listed for number in re.findall(r"\d+", line)}
    if not (rows or (listed and len(lines) <= 2)):
        raise DataError(f"{path} is not a FIX or FSLeyes label file. It must end with a list such as [1, 4, 5].")
    numbers = [int(row[0]) for row in rows]
    if (rows and sorted(numbers) != list(range(1, count + 1))) or not noisy <= set(range(1, count + 1)):
        raise DataError(f"{path} does not label components 1 to {count}, so it is for another decomposition.")
    labels = ["noise" if number in noisy else "rsn" for number in range(1, count + 1)]
    for number, row in zip(numbers, rows, strict=True):
        noise = "true" in row or ("false" not in row and not {"signal", "unknown"} & set(row))
        if listed and noise != (number in noisy):
            raise DataError(f"{path}: component {number} and the list on the last line disagree. Mend one.")
        kept = "soz" if "epileptic" in row else "unknown" if "unknown" in row else "rsn"
        labels[number - 1] = "noise" if noise else kept
    return labels


def fix_label_text(folder: str, classes: Sequence[str]) -> str:
    words = {"noise": "Unclassified noise, True", "rsn": "Signal, False", "soz": "Signal, Epileptic, False"}
    rows = [f"{number}, {words[label]}" for number, label in enumerate(classes, 1)]
    noisy = [number for number, label in enumerate(classes, 1) if label == "noise"]
    return "\n".join([folder, *rows, str(noisy)]) + "\n"
