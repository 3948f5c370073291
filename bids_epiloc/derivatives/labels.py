"""Checking labels against the stored components."""

import re
from pathlib import Path

import pandas as pd

from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import read_json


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
