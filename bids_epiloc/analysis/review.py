"""A verdict after review.

The method concludes again without the components that the reviewer rejected. Components that the reviewer called
epileptic are then added to what it selected. So a label that touches neither leaves the answer as it was.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from bids_epiloc.analysis.deciding import Decision, decide, outside_range, range_warning
from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.analysis.verdict import AppliedLabel
from bids_epiloc.ica.components import kind_of
from bids_epiloc.methods import copies
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.conclusion import LOCALIZED, Candidate, Conclusion, Lateralisation
from bids_epiloc.methods.concordance import read_selections
from bids_epiloc.methods.findings import OTHER, RSN, SOZ, Findings, Member

BY_REVIEWER = "By a reviewer's labels."
SET_BY_REVIEWER = "Set by the reviewer"


def _new_classes(method: Method, found: Findings, labels: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Give the class and reason of each component of a run whose class the labels change."""
    before = found.decisions["class"]
    changes = {}
    for name, label in labels.items():
        after = label if label != OTHER else RSN if before[name] == SOZ else before[name]
        if after != before[name]:
            changes[name] = (after, SET_BY_REVIEWER)
    following = [search.kind for search in method.searches if search.goes_with_copy]
    for copy, source in copies.originals(found).items():
        if source not in labels and kind_of(source) in following and copy in changes and before[source] == SOZ:
            changes[source] = (changes[copy][0], f"The reviewer rejected its copy, {copy}")
    for copy, source in copies.originals(found).items():
        if copy not in labels and source in changes and before[copy] == SOZ != changes[source][0]:
            changes[copy] = (changes[source][0], f"A copy of the source {source}, which the reviewer rejected")
    return changes


def _relabelled(
    found: Findings, automatic: Findings, labels: Mapping[str, str], changes: Mapping[str, tuple[str, str]]
) -> Findings:
    """Put the reviewer's classes into a run's tables, and keep the automatic ones beside them."""
    tables = {}
    for kind, table in found.tables.items():
        given = pd.Series(labels, dtype=object)
        table = table.assign(automatic_class=automatic.tables[kind]["class"], reviewer_label=given)
        confirmed = (table["reviewer_label"] == SOZ) & (table["class"] != SOZ)
        table.loc[confirmed, ["class", "reason"]] = SOZ, SET_BY_REVIEWER
        for name in table.index.intersection(list(changes)):
            table.loc[name, ["class", "reason"]] = changes[name]
        tables[kind] = table
    return replace(found, tables=tables)


def _added(found: Findings, labels: Mapping[str, str], selected: Sequence[str]) -> list[str]:
    """List what the reviewer called epileptic and the method did not select. A copy counts only without its source."""
    chosen = [name for name, label in labels.items() if label == SOZ]
    source_of = copies.originals(found)
    return [name for name in chosen if name not in selected and source_of.get(name) not in (*chosen, *selected)]


def _explained(place: Candidate, method: Method, machine: Decision, added: Sequence[Member]) -> Candidate:
    """Give one of the reviewer's places what the method knows of it."""
    first = place.members[0]
    known = next((own for own in machine.conclusion.candidates if own.members[0] == first), None)
    reasons = method.reasons(machine.findings[first.run], first.component)
    if any(member in added for member in place.members):
        reasons = ("The reviewer labelled it epileptic", *reasons)
    return replace(known or place, members=place.members, reasons=reasons)


def _reviewers_side(conclusion: Conclusion) -> Lateralisation:
    side = conclusion.candidates[0].cluster.side
    if conclusion.verdict == LOCALIZED and side in ("left", "right"):
        return Lateralisation("left" if side == "left" else "right", "It is the side of the reviewer's focus.")
    return Lateralisation(None, "The reviewer's labels name no one side.")


def _with_added(method: Method, machine: Decision, added: Sequence[Member]) -> Decision:
    """Read the method's selections and the reviewer's together, and list the method's other places after them."""
    chosen = {*machine.conclusion.selected, *added}
    voters = [run for run in machine.findings if run in machine.voters or any(run == own.run for own in added)]
    runs = [
        found.without([name for name in found.decisions.index if Member(found.run, name) not in chosen])
        for found in (machine.findings[run] for run in voters)
    ]
    read = read_selections(runs, [found.named(SOZ) for found in runs], method.max_candidates, by_reviewer=True)
    places = [_explained(place, method, machine, added) for place in read.candidates]
    others = [
        other
        for other in machine.conclusion.candidates
        if not any(other.cluster.same_place(place.cluster) for place in places)
    ]
    candidates = (*places, *others)[: method.max_candidates]
    conclusion = replace(read, candidates=candidates, lateralisation=_reviewers_side(read))
    return replace(machine, conclusion=conclusion, voters=tuple(voters))


def review(
    method: Method, runs: Sequence[MeasuredRun], automatic: Decision, applied: Sequence[AppliedLabel]
) -> tuple[Decision, bool]:
    """Apply a reviewer's labels to a decision. Also say whether they changed anything."""
    labels: dict[str, dict[str, str]] = {run: {} for run in automatic.findings}
    for label in applied:
        for name in label.matched:
            labels[label.run][name] = label.label
    if not any(labels.values()):
        return automatic, False

    changes = {run: _new_classes(method, found, labels[run]) for run, found in automatic.findings.items()}
    rejected = [Member(run, name) for run, own in changes.items() for name, (after, _) in own.items() if after != SOZ]
    machine = decide(method, runs, rejected, automatic.peers)
    findings = {
        run: _relabelled(found, automatic.findings[run], labels[run], changes[run])
        for run, found in machine.findings.items()
    }
    decision = replace(machine, findings=findings)
    added = [
        Member(run, name)
        for run, found in findings.items()
        for name in _added(found, labels[run], machine.conclusion.selected_in(run))
    ]
    if added:
        decision = _with_added(method, decision, added)
    if added or decision.conclusion.selected != automatic.conclusion.selected:
        words = [BY_REVIEWER, decision.conclusion.reason]
        if outside := [run for run in runs if run.name in decision.voters and outside_range(method, run)]:
            words.append(range_warning(method, outside))
        decision = replace(decision, conclusion=replace(decision.conclusion, reason=" ".join(words)))
    return decision, bool(added) or any(changes.values())
