"""Labelled components to learn from. Planted foci and a site's patients both end up in this form."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.errors import DataError
from bids_epiloc.methods.findings import SOZ, UNKNOWN, Member
from bids_epiloc.simulation.focus import Dose


@dataclass(frozen=True, eq=False)
class Example:
    """The measured runs behind one verdict, and the truth about their components."""

    person: str
    runs: list[MeasuredRun]
    labels: dict[str, pd.Series]  # by run, then by component; a run that could not be used has none
    sets_threshold: bool = True  # false if the scan holds decoys, or foci that the labels may miss
    planted: bool = False
    montages: dict[str, np.ndarray] = field(default_factory=dict)  # by run: its whole-brain components, for the CNN
    patches: tuple[Cluster, ...] = ()  # of a test patient's planted foci
    form: str = ""  # of those foci
    dose: Dose | None = None

    @property
    def is_patient(self) -> bool:
        return self.planted or any((labels == SOZ).any() for labels in self.labels.values())

    @property
    def usable_runs(self) -> list[MeasuredRun]:
        return [run for run in self.runs if run.findings]

    def label_of(self, member: Member) -> str:
        return self.labels[member.run][member.component]


def stack(examples: Sequence[Example], method: str, kind: str) -> pd.DataFrame:
    """Gather one method's features of one kind of component, with their `label`, `person` and whether `planted`."""
    tables = [
        run.findings[method].tables[kind].assign(label=own.labels[run.name], person=own.person, planted=own.planted)
        for own in examples
        for run in own.usable_runs
    ]
    table = pd.concat(tables, ignore_index=True)
    return table[table["label"] != UNKNOWN]


def require_both(positive: pd.Series | np.ndarray, what: str, rest: str) -> None:
    if np.all(positive) or not np.any(positive):
        raise DataError(
            f"The labels are of one class only, in all people or once one is left out: training needs both {what} "
            f"and {rest} components in at least three people. Label more."
        )


def people_in(examples: Sequence[Example]) -> list[str]:
    return sorted({example.person for example in examples})


def folds(examples: Sequence[Example], most: int = 10) -> list[tuple[list[Example], list[Example]]]:
    """Split into training and test sets that share no person: leave one out, or `most` groups if there are more."""
    people = people_in(examples)
    groups = [people[start::most] for start in range(min(most, len(people)))]
    return [
        ([e for e in examples if e.person not in group], [e for e in examples if e.person in group]) for group in groups
    ]
