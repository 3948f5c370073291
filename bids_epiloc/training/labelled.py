"""Examples from a site's own derivatives and the labels of their components."""

from pathlib import Path

import pandas as pd

from bids_epiloc.analysis.checks import RunCheck
from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.analysis.verdict import RunRecord, Verdict
from bids_epiloc.derivatives.decompositions import read_components
from bids_epiloc.derivatives.metrics import features_in, read_metrics
from bids_epiloc.derivatives.verdicts import read_verdicts
from bids_epiloc.errors import DataError
from bids_epiloc.features.montage import montages
from bids_epiloc.ica.components import WHOLE_BRAIN, Decomposition, kind_of
from bids_epiloc.methods.findings import OTHER, SOZ, UNKNOWN, Findings, Outline
from bids_epiloc.methods.registry import methods
from bids_epiloc.training.examples import Example
from bids_epiloc.training.trainer import Trainer


def all_labels(given: pd.Series, metrics: pd.DataFrame) -> pd.Series:
    """Label every component of a run. If no source has a label, sources take those of their whole-brain copies.

    A source with no labelled copy stays unknown, since most foci have no copy. It is `other` only where every
    whole-brain component is labelled, and the labels either show which source is the focus or are all `other`.
    """
    labels = given.reindex(metrics.index).fillna(UNKNOWN)
    is_whole = labels.index.map(kind_of) == WHOLE_BRAIN
    if "copy_of" not in metrics or (labels[~is_whole] != UNKNOWN).any():
        return labels
    whole, source_of = labels[is_whole], metrics["copy_of"][is_whole]
    foci = source_of[whole == SOZ]
    if (whole != UNKNOWN).all() and ((len(foci) and foci.notna().all()) or (whole == OTHER).all()):
        labels[~is_whole] = OTHER
    copied = whole[source_of.notna() & (whole != UNKNOWN)]
    for copy, label in copied.sort_values(key=lambda label: label == SOZ).items():
        labels[source_of[copy]] = label
    return labels


def _example(
    output: Path, verdict: Verdict, runs: list[RunRecord], given: dict[str, pd.Series], trainer: Trainer
) -> Example:
    method, columns = trainer.method, trainer.stored_columns()
    measured, labels, pictures = [], {}, {}
    for run in runs:
        sets, metrics = read_components(output, verdict, run), read_metrics(output, run, verdict.method)
        tables = features_in(metrics, columns)
        found = Findings(run.name, tables, {kind: Outline.of(sets[kind]) for kind in tables})
        check = RunCheck(run.dropped_volumes, run.quality, run.preprocessing, faults=(), notes=(), trace=b"")
        measured.append(MeasuredRun(run.name, run.age_years, run.space, run.sources, check, {method.name: found}))
        used = [name for table in tables.values() for name in table.index]
        labels[run.name] = all_labels(given[run.name], metrics)[used]
        if trainer.needs_montages and isinstance(ica := sets[WHOLE_BRAIN], Decomposition):
            pictures[run.name] = montages(ica)
    return Example(verdict.participant, measured, labels, montages=pictures)


def labelled_examples(output: Path, labels: pd.DataFrame, trainer: Trainer) -> list[Example]:
    """Make an example of each verdict that has a labelled run. `labels` has one row for each present component."""
    given = {run: rows.set_index("component")["label"] for run, rows in labels.groupby("run")}
    fitting = [name for name, method in methods().items() if trainer.can_learn_from(method)]
    examples, waiting = [], set(given)
    for verdict in read_verdicts(output):
        runs = [run for run in verdict.analysed_runs if run.name in waiting]
        if runs and verdict.method in fitting:
            examples.append(_example(output, verdict, runs, given, trainer))
            waiting -= {run.name for run in runs}
    if waiting:
        raise DataError(
            f"{output} has no features of {min(waiting)} for this model. "
            f"Run the participant level with --method {' or '.join(fitting)} first."
        )
    return examples
