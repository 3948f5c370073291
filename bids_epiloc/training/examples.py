"""Labelled components to learn from. Planted foci and a site's patients both end up in this form."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.methods.findings import Findings
from bids_epiloc.simulation.focus import Dose

OTHER, UNKNOWN = "other", "unknown"  # not epileptic, but noise or network is not known; and no label at all


@dataclass(frozen=True, eq=False)
class Example:
    """The runs behind one verdict. Each table has a `label` column beside its features."""

    person: str
    runs: list[Findings]
    sets_threshold: bool = True  # false if the scan holds decoys, or foci that the labels may miss
    planted: bool = False
    montages: list[np.ndarray] = field(default_factory=list)  # for each run, if the CNN is to be trained
    series: tuple[np.ndarray, ...] = ()  # for each run of a test case, the components' time courses
    patch: Cluster | None = None  # of a test patient's one planted focus
    dose: Dose | None = None

    @property
    def is_patient(self) -> bool:
        return self.planted or any((run.table["label"] == "soz").any() for run in self.runs)


def stack(examples: Sequence[Example]) -> pd.DataFrame:
    """All labelled rows, with their `person` and whether they were `planted`."""
    tables = [run.table.assign(person=e.person, planted=e.planted) for e in examples for run in e.runs]
    table = pd.concat(tables, ignore_index=True)
    return table[table["label"] != UNKNOWN]


def people_in(examples: Sequence[Example]) -> list[str]:
    return sorted({example.person for example in examples})


def folds(examples: Sequence[Example], most: int = 10) -> list[tuple[list[Example], list[Example]]]:
    """Training and test sets that share no person: leave one out, or `most` groups if there are more people."""
    people = people_in(examples)
    groups = [people[start::most] for start in range(min(most, len(people)))]
    return [
        ([e for e in examples if e.person not in group], [e for e in examples if e.person in group]) for group in groups
    ]
