"""Who was judged: the table that opens a paper."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from bids_epiloc.evaluation.rows import Result
from bids_epiloc.records import Record


class Distribution(Record, frozen=True):
    """Of the people in whom a measure is known."""

    known: int
    minimum: float
    lower_quartile: float
    median: float
    upper_quartile: float
    maximum: float


class Demographics(Record, frozen=True):
    """The patients, or the controls. Each count leaves out those in whom it is unknown."""

    people: int
    age_years: Distribution | None
    runs_used: Distribution | None
    sex: dict[str, int]
    side: dict[str, int]
    lobe: dict[str, int]
    procedure: dict[str, int]
    outcome: dict[str, int]


def _distribution(values: Iterable[float | None]) -> Distribution | None:
    known = [value for value in values if value is not None]
    return Distribution(len(known), *np.percentile(known, [0, 25, 50, 75, 100]).round(2).tolist()) if known else None


def _tally(values: Iterable[str | None]) -> dict[str, int]:
    return dict(sorted(Counter(value for value in values if value and value != "unknown").items()))


def demographics(results: Sequence[Result]) -> dict[str, Demographics]:
    """Describe the patients and the controls whom any method judged, each person once."""
    people = {result.participant_id: result for result in reversed(results) if result.is_judged}
    groups = {name: [own for own in people.values() if own.group == name] for name in ("patient", "control")}
    return {
        name: Demographics(
            people=len(rows),
            age_years=_distribution(row.age for row in rows),
            runs_used=_distribution(row.runs_used for row in rows),
            sex=_tally(row.sex for row in rows),
            side=_tally(row.reference_side for row in rows),
            lobe=_tally(row.reference_lobe for row in rows),
            procedure=_tally(row.procedure for row in rows),
            outcome=_tally(row.surgical_outcome for row in rows),
        )
        for name, rows in groups.items()
        if rows
    }
