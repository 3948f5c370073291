"""A run's metrics: the table of its components for one method, and the sidecar that defines the columns."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from bids_epiloc.analysis.verdict import RunRecord
from bids_epiloc.derivatives.decompositions import check_identity
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.records import read_record
from bids_epiloc.ica.components import kind_of
from bids_epiloc.inputs.files import read_json
from bids_epiloc.inputs.tables import read_written_table
from bids_epiloc.records import Record


class MetricsRecord(Record, frozen=True):
    """In the file, an entry for each column follows."""

    format_version: int
    decomposition: str | None
    own_decomposition: str | None


def _labels_of_release_1(table: pd.DataFrame) -> pd.Series:
    """Recover a review from version 0.1, which kept only the classes. A copy that followed its source is no label."""
    changed = table["class"].where(table["class"] != table["automatic_class"])
    if "copy_of" not in table:
        return changed
    followed = (table["automatic_class"] == "soz") & (table["copy_of"].map(changed) == changed)
    return changed.mask(followed)


def read_metrics(output: Path, run: RunRecord, method: str) -> pd.DataFrame:
    """Read a run's table, indexed by component, and check that it is the verdict's."""
    path = output / name_of("metrics", run.name, desc=method)
    check_identity(read_record(sidecar_of(path), MetricsRecord).decomposition, run.decomposition, sidecar_of(path))
    table = read_written_table(path).set_index("component")
    if "automatic_class" in table and "reviewer_label" not in table:
        table["reviewer_label"] = _labels_of_release_1(table)
    return table


def read_column_meanings(output: Path, run: RunRecord, method: str) -> dict[str, str]:
    sidecar = read_json(output / sidecar_of(name_of("metrics", run.name, desc=method)))
    return {column: entry["Description"] for column, entry in sidecar.items() if isinstance(entry, dict)}


def features_in(table: pd.DataFrame, columns: Mapping[str, Iterable[str]]) -> dict[str, pd.DataFrame]:
    """Take the features of each kind of component out of a run's metrics. `columns` names them, by kind."""
    table, kinds = table.rename_axis(None), table.index.map(kind_of)
    return {
        kind: table.loc[kinds == kind, [name for name in names if name in table]]
        for kind, names in columns.items()
        if kind in kinds
    }
