"""Tables of labels, held against the stored components. Each row names the decomposition that it was made for."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from bids_epiloc.analysis.signatures import Signature, successors
from bids_epiloc.derivatives.decompositions import DecompositionRecord
from bids_epiloc.derivatives.retired import present_record, present_signatures, retired_signatures
from bids_epiloc.errors import LabelError
from bids_epiloc.ica.components import index_of, kind_of

log = logging.getLogger(__name__)


def _missing(output: Path, run: str, where: str) -> LabelError:
    return LabelError(f"{where}: {output} has no such components for '{run}'. Check the run's name.")


def _is_run_name(run: str) -> bool:
    return re.fullmatch(r"[\w+-]+", run) is not None


def decomposition_of(output: Path, run: str, kind: str, where: str) -> DecompositionRecord:
    if not (_is_run_name(run) and (record := present_record(output, run, kind))):
        raise _missing(output, run, where)
    return record


def by_decomposition(labels: pd.DataFrame) -> Iterator[tuple[str, str, str, pd.DataFrame]]:
    """Split labels by their run, kind of component and decomposition id."""
    keys = [labels["run"], labels["component"].map(kind_of), labels["decomposition"].str.lower()]
    for (run, kind, identity), rows in labels.groupby(keys):
        yield run, kind, identity, rows


def _count_in(output: Path, run: str, kind: str, identity: str, where: str) -> int:
    """Count the components of a present or retired decomposition."""
    if not _is_run_name(run):
        raise _missing(output, run, where)
    record = present_record(output, run, kind)
    if record and record.id == identity:
        return record.order
    if retired := retired_signatures(output, run, identity):
        return sum(kind_of(name) == kind for name in retired)
    if record is None:
        raise _missing(output, run, where)
    raise LabelError(
        f"{where}: the label is for decomposition '{identity}', but {run} now has {record.id}. "
        "Label the present components."
    )


def check_labels(labels: pd.DataFrame, output: Path) -> None:
    """Refuse labels of components that this output folder never held."""
    for run, kind, identity, rows in by_decomposition(labels):
        count = _count_in(output, run, kind, identity, rows["where"].iloc[0])
        for component, where in zip(rows["component"], rows["where"], strict=True):
            if not 0 <= index_of(component) < count:
                raise LabelError(f"{where}: {run} has no {component}; it has {count}.")


def signatures_in(output: Path, run: str, kind: str, identity: str) -> dict[str, Signature]:
    """Give the signatures of a present or retired decomposition, whose labels have been checked."""
    record = present_record(output, run, kind)
    if record and record.id == identity:
        return present_signatures(output, run, kind, record)
    return retired_signatures(output, run, identity) or {}


def _followed(rows: pd.DataFrame, old: dict[str, Signature], present: dict[str, Signature]) -> pd.DataFrame:
    """Give each present component the row of the old one that is most like it."""
    fits = [
        (r, name, line)
        for line, component in rows["component"].items()
        for name, r in successors(component, old[component], present).items()
    ]
    best = {name: line for _, name, line in sorted(fits)}
    return rows.loc[list(best.values())].assign(component=list(best))


def for_present_components(labels: pd.DataFrame, output: Path) -> pd.DataFrame:
    """Check labels, and move those of replaced decompositions to the components that theirs have become."""
    check_labels(labels, output)
    parts = [labels[:0]]
    for run, kind, identity, rows in by_decomposition(labels):
        record = present_record(output, run, kind)
        if record and record.id == identity:
            parts.append(rows)
            continue
        present = present_signatures(output, run, kind, record) if record else {}
        moved = _followed(rows, signatures_in(output, run, kind, identity), present)
        parts.append(moved.assign(decomposition=record.id if record else ""))
        lost = rows.drop(moved.index)
        log.warning(
            "%s was decomposed again. %d of its %d %s labels followed their components; of the rest, %d were soz.",
            *(run, len(rows) - len(lost), len(rows), kind, (lost["label"] == "soz").sum()),
        )
    return pd.concat(parts, ignore_index=True)
