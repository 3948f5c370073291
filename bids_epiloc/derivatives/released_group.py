"""What the report needs, from a group folder of version 0.1."""

from collections.abc import Sequence

from msgspec.structs import asdict, replace

from bids_epiloc.evaluation.objectives import ComponentTest
from bids_epiloc.evaluation.rows import ConcordanceRow, OutcomeRow, Result
from bids_epiloc.evaluation.statistics import two_sided


def results_of_release_1(
    desc: str, concordance: Sequence[ConcordanceRow], outcomes: Sequence[OutcomeRow]
) -> list[Result]:
    """Make the tidy table's rows, as far as a method's own two tables hold their columns."""
    columns = {(row.participant_id, row.session_id): asdict(row) for row in concordance}
    for row in outcomes:
        why = None if row.outcome in ("TP", "TN") else row.reason
        columns.setdefault((row.participant_id, row.session_id), {}).update(asdict(row), why=why)
    return [
        Result(method=desc, **{name: value for name, value in own.items() if name in Result.__struct_fields__})
        for own in columns.values()
    ]


def tests_of_release_1(tests: Sequence[ComponentTest]) -> list[ComponentTest]:
    """Add the two-sided p to the tests that lack it."""
    return [
        replace(test, two_sided_p=two_sided(test.p)) if test.two_sided_p is None and test.p is not None else test
        for test in tests
    ]
