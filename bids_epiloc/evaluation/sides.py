"""How often a method names the right side, with a place or without one."""

from collections.abc import Sequence

from bids_epiloc.evaluation.outcomes import SIDES
from bids_epiloc.evaluation.rates import Rate
from bids_epiloc.evaluation.rows import Result
from bids_epiloc.records import Record


class SidesNamed(Record, frozen=True):
    """The sides that were named in one kind of people."""

    left: int
    right: int
    unsure: int


class Sides(Record, frozen=True):
    """The first three count the judged patients whose reference is left or right. `accuracy` is correct over named."""

    patients: int
    named: int
    correct: int
    accuracy: float | None
    accuracy_interval: list[float] | None
    by_reference: dict[str, SidesNamed]  # left, right, bilateral and control


def side_accuracy(results: Sequence[Result]) -> Sides | None:
    """Hold the named sides against the reference's. None if no judged patient has one side."""
    named: dict[str, list[str | None]] = {truth: [] for truth in (*SIDES, "bilateral", "control")}
    for result in results:
        truth = "control" if result.group == "control" else result.reference_side
        if result.is_judged and truth in named:
            named[truth].append(result.named_side)
    pairs = [(truth, side) for truth in SIDES for side in named[truth]]
    if not pairs:
        return None
    rate = Rate(sum(truth == side for truth, side in pairs), sum(side is not None for _, side in pairs))
    table = {
        truth: SidesNamed(sides.count("left"), sides.count("right"), sides.count(None))
        for truth, sides in named.items()
        if sides
    }
    return Sides(len(pairs), rate.cases, rate.hits, rate.value, rate.interval, table)
