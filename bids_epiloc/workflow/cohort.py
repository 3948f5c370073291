"""The written verdicts of a cohort, and whose each one is."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.decompositions import read_records
from bids_epiloc.derivatives.verdicts import read_verdicts
from bids_epiloc.errors import DataError, NoMatchError, UsageError
from bids_epiloc.inputs.ages import same_label
from bids_epiloc.inputs.reference import Entry
from bids_epiloc.inputs.selection import Filters, choose_participants
from bids_epiloc.inputs.tables import label_of
from bids_epiloc.methods.registry import report_order


def choose_verdicts(output: Path, verdicts: Sequence[Verdict], filters: Filters) -> dict[str, list[Verdict]]:
    """Sort by method the verdicts that the filters admit."""
    people = set(choose_participants(sorted({verdict.participant for verdict in verdicts}), filters.participants))
    cohort: dict[str, list[Verdict]] = {}
    for verdict in sorted(verdicts, key=lambda verdict: report_order(verdict.method)):
        if verdict.participant in people and (verdict.session is None or filters.has_session(verdict.session)):
            cohort.setdefault(verdict.method, []).append(verdict)
    if not cohort:
        raise NoMatchError(f"{output} holds no verdict of any method that matches the filters.")
    return cohort


def require_methods(output: Path, cohort: Mapping[str, Sequence[Verdict]], methods: Sequence[str]) -> None:
    """Refuse a method that was asked for, but has no verdict."""
    if missing := [name for name in methods if name not in cohort]:
        raise NoMatchError(f"{output} holds no verdict of {missing[0]} that matches the filters.")


def refuse_outdated(output: Path, verdicts: Sequence[Verdict]) -> None:
    """Refuse a verdict whose decomposition has since been replaced."""
    for verdict in verdicts:
        for run in verdict.runs:
            read_records(output, verdict, run)


def read_cohort(output: Path, filters: Filters, methods: Sequence[str]) -> dict[str, list[Verdict]]:
    """Read and check the chosen verdicts, by method."""
    cohort = choose_verdicts(output, read_verdicts(output), filters)
    require_methods(output, cohort, methods)
    chosen = {method: verdicts for method, verdicts in cohort.items() if not methods or method in methods}
    for verdicts in chosen.values():
        refuse_outdated(output, verdicts)
    return chosen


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


def refuse_other_norms(verdicts: Sequence[Verdict], asked: str | None) -> None:
    """Refuse verdicts that differ in their norms, or that lack the norms whose id was `asked` for."""
    ids = {verdict.norms.id if verdict.norms else "none": verdict for verdict in verdicts if verdict.analysed_runs}
    if len({*ids, *([asked] if asked else [])}) > 1:
        found = [f"{identity} for sub-{verdict.participant}" for identity, verdict in ids.items()]
        found += [f"{asked} in --norms"] if asked else []
        raise DataError(
            f"The {verdicts[0].method} verdicts cannot be pooled, as the norms differ: {', '.join(found)}. Run the "
            "participant level on everyone with the same --norms. That repeats no ICA, and leaves each control out."
        )


def person_meant(entry: Entry, known: set[str]) -> str:
    """Give the known label that a row means, though a spreadsheet changed it; or else the row's own."""
    label = entry.participant
    alike = [label] if label in known else [other for other in known if same_label(label, other)]
    if len(alike) > 1:
        raise DataError(f"{entry.where}: '{label}' could be any of {', '.join(sorted(alike))}. Write it in full.")
    return alike[0] if alike else label


def _is_of_other_session(entry: Entry, filters: Filters) -> bool:
    if not (entry.session and filters.sessions):
        return False
    return not any(same_label(entry.session, label_of(label, "ses")) for label in filters.sessions)


def pair_up(
    verdicts: Sequence[Verdict], entries: Sequence[Entry], filters: Filters, analysed: Collection[str] = ()
) -> dict[str, tuple[Verdict | None, Entry | None]]:
    """List each person once, with their verdict and their row of the reference, where they have them.

    `analysed` names further people whom a row may mean: those of other methods and sessions.
    """
    made: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        made[verdict.participant].append(verdict)
    rows: dict[str, Entry] = {}
    known = {*made, *analysed}
    wanted = {label_of(label, "sub") for label in filters.participants}
    for entry in entries:
        person = person_meant(entry, known)
        unwanted = (wanted and person not in wanted) or _is_of_other_session(entry, filters)
        if not unwanted and (first := rows.setdefault(person, entry)) is not entry:
            raise DataError(f"{entry.where} repeats the person of {first.where}. Keep one, or use --session-label.")
    pairs = {}
    for person in sorted({*made, *rows}):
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
