"""The written verdicts of a cohort, and whose each one is."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bids_epiloc.derivatives.outputs import name_of, verdict_paths
from bids_epiloc.derivatives.results import check_identity, identities, read_verdict
from bids_epiloc.errors import DataError, MissingInputError, NoMatchError, UsageError
from bids_epiloc.inputs.ages import same_label
from bids_epiloc.inputs.files import read_json
from bids_epiloc.inputs.reference import Entry
from bids_epiloc.inputs.selection import Filters, choose_participants
from bids_epiloc.methods.registry import METHODS

Verdict = dict[str, Any]


def read_cohort(output: Path, filters: Filters, methods: Sequence[str]) -> dict[str, list[Verdict]]:
    """By method. A verdict whose decomposition has since been replaced is refused."""
    verdicts = [read_verdict(path) for path in verdict_paths(output)]
    if not verdicts:
        raise MissingInputError(f"{output} holds no verdicts. Run the participant level first.")
    people = set(choose_participants(sorted({verdict["Participant"] for verdict in verdicts}), filters.participants))
    chosen = [
        v for v in verdicts if v["Participant"] in people and (filters.has_session(v["Session"]) or not v["Session"])
    ]
    cohort = {name: [v for v in chosen if v["Method"] == name] for name in METHODS if name in (methods or METHODS)}
    if missing := [name for name in methods if not cohort[name]] or ([] if any(cohort.values()) else ["any method"]):
        raise NoMatchError(f"{output} holds no verdict of {missing[0]} that matches the filters.")
    for verdict in (verdict for group in cohort.values() for verdict in group):
        for run in verdict["Runs"]:
            for kind, identity in identities(run, verdict["Method"]).items():
                path = output / name_of("decomposition", run["Name"], desc=kind)
                check_identity(read_json(path), identity, path)
    return {name: group for name, group in cohort.items() if group}


def refuse_mixtures(verdicts: Sequence[Verdict]) -> None:
    """Rates mean nothing over verdicts made in different ways. A children's template may differ, as ages do."""

    def recipe(verdict: Verdict) -> dict[str, Any]:
        models = {f"{kind} model": model["Id"] for kind, model in verdict["Models"].items()}
        return verdict["Settings"] | {"template": None} | models

    analysed = [verdict for verdict in verdicts if verdict["Runs"]]
    for other in analysed[1:]:
        first, second = recipe(analysed[0]), recipe(other)
        if different := [
            f"{key} ({first[key]} and {second.get(key)})" for key in first if first[key] != second.get(key)
        ]:
            raise DataError(
                f"The {other['Method']} verdicts of sub-{analysed[0]['Participant']} and sub-{other['Participant']} "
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
    """Each person once, with their verdict and their row of the reference, where they have them."""
    made: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        made[verdict["Participant"]].append(verdict)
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
            own = [verdict for verdict in own if not verdict["Session"] or same_label(row.session, verdict["Session"])]
        if row and len(own) > 1:
            raise UsageError(
                f"sub-{person} has verdicts for the sessions {', '.join(str(v['Session']) for v in own)}, but each "
                "person counts once. Pick one with a session_id column in the reference, or with --session-label."
            )
        pairs[person] = (own[0] if own else None, row)
    return pairs
