"""A participant's review file. It is the user's work, so no analysis replaces or removes it."""

from collections.abc import Iterable
from pathlib import Path

from bids_epiloc.analysis.labels import Label
from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.labels import signatures_in
from bids_epiloc.derivatives.metrics import read_metrics
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.records import read_record, write_record
from bids_epiloc.derivatives.staging import replacing
from bids_epiloc.ica.components import kind_of
from bids_epiloc.records import Record
from bids_epiloc.settings import FORMAT_VERSION


class Review(Record, frozen=True):
    format_version: int
    labels: tuple[Label, ...]


def key_of(label: Label) -> tuple[str, str, str, str]:
    """Give what makes two labels be of the same thing."""
    return label.method, label.run, label.decomposition, label.component


def read_review(output: Path, participant: str) -> list[Label]:
    path = output / name_of("review", f"sub-{participant}")
    fix = "Mend it, restore it from a backup, or remove it to do without the review."
    return list(read_record(path, Review, fix).labels) if path.exists() else []


def write_review(output: Path, participant: str, labels: Iterable[Label]) -> None:
    with replacing(output / name_of("review", f"sub-{participant}")) as path:
        write_record(path, Review(FORMAT_VERSION, tuple(sorted(labels, key=key_of))))


def labels_of_release_1(output: Path, verdict: Verdict) -> list[Label]:
    """Recover the labels behind a verdict of version 0.1, which had no review file."""
    labels = []
    for run in verdict.analysed_runs if verdict.overridden and not verdict.review else []:
        table = read_metrics(output, run, verdict.method).dropna(subset="reviewer_label")
        for kind, identity in verdict.decompositions(run).items():
            own = table["reviewer_label"][table.index.map(kind_of) == kind]
            signatures = signatures_in(output, run.name, kind, identity) if len(own) else {}
            labels += [
                Label(verdict.method, run.name, name, identity, label, signatures[name]) for name, label in own.items()
            ]
    return labels
