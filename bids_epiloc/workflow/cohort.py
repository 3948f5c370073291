"""The written verdicts of a cohort, and whose each one is."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.decompositions import read_records
from bids_epiloc.derivatives.verdicts import read_verdicts
from bids_epiloc.errors import DataError, NoMatchError, UsageError
from bids_epiloc.inputs.ages import same_label
from bids_epiloc.inputs.reference import Entry
from bids_epiloc.inputs.selection import Filters, choose_participants
from bids_epiloc.methods.registry import report_order


def read_cohort(output: Path, filters: Filters, methods: Sequence[str]) -> dict[str, list[Verdict]]:
    """Read the chosen verdicts, by method. One whose decomposition has since been replaced is refused."""
    verdicts = read_verdicts(output)
    people = set(choose_participants(sorted({verdict.participant for verdict in verdicts}), filters.participants))
    cohort: dict[str, list[Verdict]] = {}
    for verdict in sorted(verdicts, key=lambda verdict: report_order(verdict.method)):
        in_session = verdict.session is None or filters.has_session(verdict.session)
        if verdict.participant in people and in_session and (not methods or verdict.method in methods):
            cohort.setdefault(verdict.method, []).append(verdict)
            for run in verdict.runs:
                read_records(output, verdict, run)
    missing = [name for name in methods if name not in cohort]
    if missing or not cohort:
        what = missing[0] if missing else "any method"
        raise NoMatchError(f"{output} holds no verdict of {what} that matches the filters.")
    return cohort


def _recipe(verdict: Verdict) -> dict[str, object]:
    """List what must be alike in verdicts that are pooled. A children's template may differ, as ages do."""
    models = {f"{kind} model": model.id for kind, model in verdict.models.items()}
    return asdict(verdict.settings) | {"template": None} | models


def refuse_mixtures(verdicts: Sequence[Verdict]) -> None:
    """Refuse verdicts that were made in different ways, since rates over them mean nothing."""
    analysed = [verdict for verdict in verdicts if verdict.runs]
    for other in analysed[1:]:
        first, second = _recipe(analysed[0]), _recipe(other)
        different = [f"{key} ({first[key]} and {second.get(key)})" for key in first if first[key] != second.get(key)]
        if different:
            raise DataError(
                f"The {other.method} verdicts of sub-{analysed[0].participant} and sub-{other.participant} "
                f"differ in {', '.join(different)}, so they cannot be pooled. Run one again with --overwrite."
            )


def _resolve(label: str, known: set[str], entry: Entry) -> str:
    alike = [label] if label in known else [other for other in known if same_label(label, other)]
    if len(alike) > 1:
        raise DataError(f"{entry.where}: '{label}' could be any of {', '.join(sorted(alike))}. Write it in full.")
    return alike[0] if alike else label


def pair_up(
    verdicts: Sequence[Verdict], entries: Sequence[Entry], filters: Filters
) -> dict[str, tuple[Verdict | None, Entry | None]]:
    """List each person once, with their verdict and their row of the reference, where they have them."""
    made: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        made[verdict.participant].append(verdict)
    rows: dict[str, Entry] = {}
    known = set(made)
    for entry in entries:
        person = _resolve(entry.participant, known, entry)
        unwanted = (filters.participants and person not in known) or (
            entry.session and not filters.has_session(entry.session)
        )
        if not unwanted and (first := rows.setdefault(person, entry)) is not entry:
            raise DataError(f"{entry.where} repeats the person of {first.where}. Keep one, or use --session-label.")
    pairs = {}
    for person in sorted(known | set(rows)):
        row, own = rows.get(person), made[person]
        if row and row.session:
            own = [verdict for verdict in own if not verdict.session or same_label(row.session, verdict.session)]
        if row and len(own) > 1:
            raise UsageError(
                f"sub-{person} has verdicts for the sessions {', '.join(str(v.session) for v in own)}, but each "
                "person counts once. Pick one with a session_id column in the reference, or with --session-label."
            )
        pairs[person] = (own[0] if own else None, row)
    return pairs
