"""Examples from a site's own derivatives and the labels of their components."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_epiloc.derivatives.labels import check_labels
from bids_epiloc.derivatives.outputs import verdict_paths
from bids_epiloc.derivatives.results import read_components, read_metrics, read_verdict
from bids_epiloc.errors import DataError
from bids_epiloc.features.montage import montages
from bids_epiloc.inputs.labels import one_label_each
from bids_epiloc.methods.findings import SOZ, Findings, places_of
from bids_epiloc.training.examples import OTHER, UNKNOWN, Example

# Whose metrics hold each model's features.
_MEASURED_BY = {"noise": ("hunyadi", "epiloc"), "cnn": ("hunyadi", "epiloc", "epik", "cnn")}


def _findings(
    output: Path, run: dict[str, Any], measurer: str, method: str, labels: pd.Series
) -> tuple[Findings, np.ndarray]:
    kind = "epiloc" if method == "epiloc" else "ica"
    components, metrics = read_components(output, run, measurer)[kind], read_metrics(output, run, measurer)
    table = metrics.loc[components.names].drop(columns=["class", "score", "reason", "given_noise"], errors="ignore")
    table["label"] = labels.reindex(table.index).fillna(UNKNOWN)
    if kind == "epiloc" and (table["label"] == UNKNOWN).all():  # only whole-brain components were labelled
        epileptic = metrics["copy_of"].reindex(labels.index[labels == SOZ])
        table["label"] = np.where(table.index.isin(epileptic), SOZ, UNKNOWN if epileptic.isna().any() else OTHER)
    return Findings(run["Name"], table, places_of(components)), montages(components) if method == "cnn" else np.zeros(0)


def labelled_examples(output: Path, labels: pd.DataFrame, method: str) -> tuple[list[Example], list[dict[str, Any]]]:
    """An example for each verdict with a labelled run, and those runs' entries in the verdicts."""
    check_labels(labels, output)
    by_run = {run: rows.set_index("component")["label"] for run, rows in one_label_each(labels).groupby("run")}
    measurers = _MEASURED_BY.get(method, (method,))
    examples, entries = [], []
    for verdict in map(read_verdict, verdict_paths(output)):
        runs = [run for run in verdict["Runs"] if run["Name"] in by_run and verdict["Method"] in measurers]
        if runs:
            read = [_findings(output, run, verdict["Method"], method, by_run.pop(run["Name"])) for run in runs]
            examples.append(
                Example(verdict["Participant"], [found for found, _ in read], montages=[m for _, m in read])
            )
            entries += runs
    if by_run:
        raise DataError(
            f"{output} has no features of {min(by_run)} for this model. "
            f"Run the participant level with --method {measurers[0]} first."
        )
    return examples, entries
