"""Taking a table of labels into a participant's review, before anything is analysed."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from bids_epiloc.analysis.labels import Label
from bids_epiloc.derivatives.labels import by_decomposition, check_labels, signatures_in
from bids_epiloc.derivatives.outputs import verdict_paths
from bids_epiloc.derivatives.reviews import key_of, labels_of_release_1, read_review, write_review
from bids_epiloc.derivatives.verdicts import read_verdict
from bids_epiloc.errors import DataError, LabelError, MissingInputError
from bids_epiloc.ica.components import kind_of
from bids_epiloc.inputs.names import entities_of
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.findings import UNKNOWN
from bids_epiloc.workflow.job import Job

Key = tuple[str, str, str, str]


def in_session(run: str, participant: str, session: str | None) -> bool:
    """Say whether a run is one of a session's. None stands for all sessions."""
    entities = entities_of(run)
    return entities.get("sub") == participant and session in (None, entities.get("ses"))


def rows_for(labels: pd.DataFrame, method: Method) -> pd.Series:
    """Mark the rows that name a method, or that name none and label a kind of component that it has."""
    has_kind = labels["component"].map(kind_of).isin(list(method.measured_columns))
    return labels["method"].isin(["", method.name]) & has_kind


def _earlier_names(output: Path, participant: str, stored: dict[Key, Label]) -> dict[Key, Key]:
    """Map each present component that a stored label has followed to the key of that label."""
    earlier = {}
    for path in verdict_paths(output, participant):
        with suppress(DataError, MissingInputError):
            verdict = read_verdict(path)
            identities = {run.name: verdict.decompositions(run) for run in verdict.runs}
            for label in verdict.review:
                key = (verdict.method, label.run, label.decomposition, label.component)
                for name in label.matched if key in stored else ():
                    earlier[verdict.method, label.run, identities[label.run][kind_of(name)], name] = key
    return earlier


def _with_rows(stored: dict[Key, Label], rows: pd.DataFrame, job: Job, participant: str) -> dict[Key, Label]:
    """Let each row replace what was stored for its component. Rows that nobody touched change nothing."""
    check_labels(rows, job.output)
    labels, earlier = dict(stored), _earlier_names(job.output, participant, stored)
    for run, kind, identity, part in by_decomposition(rows):
        is_set = part["reviewed"] & (part["label"] != UNKNOWN)
        signatures = signatures_in(job.output, run, kind, identity) if is_set.any() else {}
        for method in job.methods:
            own = part[rows_for(part, method) & (is_set | part["withdrawn"])]
            for key in ((method.name, run, identity, name) for name in own["component"]):
                labels.pop(earlier.get(key, key), None)
            for name, label in own.loc[is_set[own.index], ["component", "label"]].itertuples(index=False):
                new = Label(method.name, run, name, identity, label, signatures[name])
                labels[key_of(new)] = new
    return labels


def _recovered(output: Path, participant: str) -> list[Label]:
    labels = []
    for path in verdict_paths(output, participant):
        try:
            verdict = read_verdict(path)
        except DataError, MissingInputError:
            continue  # it is about to be made again
        labels += labels_of_release_1(output, verdict)
    return labels


def update_review(job: Job, participant: str, session: str | None) -> list[Label]:
    """Bring a participant's review file up to date, and give the labels of one session.

    The file is written at once, so that no failure of the analysis can lose it.
    """
    try:
        before = {key_of(label): label for label in read_review(job.output, participant)}
        labels = {key_of(label): label for label in _recovered(job.output, participant)} | before
    except (DataError, MissingInputError) as error:
        raise LabelError(f"The stored review cannot be read, so nothing was changed. {error}") from error
    if job.drop_reviews:
        names = [method.name for method in job.methods]
        labels = {
            key: label
            for key, label in labels.items()
            if not (label.method in names and in_session(label.run, participant, session))
        }
    if job.labels is not None:
        own = [in_session(run, participant, session) for run in job.labels["run"]]
        labels = _with_rows(labels, job.labels.loc[own], job, participant)
    if labels != before:
        write_review(job.output, participant, labels.values())
    return [label for _, label in sorted(labels.items()) if in_session(label.run, participant, session)]
