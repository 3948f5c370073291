"""The group level's labelled components: the labels that can judge, beside each method's own classes."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.labels import for_present_components
from bids_epiloc.derivatives.metrics import read_metrics
from bids_epiloc.inputs.labels import one_label_each, read_labels

log = logging.getLogger(__name__)


def judging_labels(output: Path, paths: Sequence[Path]) -> pd.DataFrame:
    """Read the labels that somebody set. A saved review also holds a method's own classes, which cannot judge it."""
    labels = for_present_components(read_labels(paths), output)
    if unset := int((~labels["reviewed"]).sum()):
        log.warning(
            "%d rows of --labels only repeat a method's own class, and are not counted. The %d that a reviewer "
            "set are; if those are mostly corrections, the figures are too low.",
            *(unset, len(labels) - unset),
        )
    return one_label_each(labels[labels["reviewed"]])


def labelled_components(output: Path, verdicts: Sequence[Verdict], labels: pd.DataFrame) -> pd.DataFrame:
    """List each labelled component with its automatic class: a review must not be judged against itself."""
    tables = [pd.DataFrame(columns=["person", "run", "component", "copy_of", "class", "score"])]
    labelled = set(labels["run"])
    for verdict in verdicts:
        for run in (run for run in verdict.analysed_runs if run.name in labelled):
            metrics = read_metrics(output, run, verdict.method).reset_index()
            own = {"class": metrics.get("automatic_class", metrics["class"]), "score": metrics["raw_score"]}
            names = metrics.reindex(columns=["component", "copy_of"]).astype(object)
            tables.append(names.assign(person=verdict.participant, run=run.name, **own))
    return pd.concat(tables).merge(labels[["run", "component", "label"]]).astype({"score": float})
