"""The cheap half of an analysis: from measured runs to one method's conclusion, within its model's range."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from bids_epiloc.analysis.norms.choosing import Peers
from bids_epiloc.analysis.norms.judging import held_to, sources_of
from bids_epiloc.analysis.norms.records import Source, Standing
from bids_epiloc.analysis.norms.standing import rank_in_words, standing_of
from bids_epiloc.analysis.norms.yardstick import Yardstick
from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.ica.components import kind_of
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.conclusion import LOCALIZED, UNASSESSABLE, Candidate, Conclusion, Lateralisation
from bids_epiloc.methods.findings import RSN, SOZ, Findings, Member

NO_DISCHARGES = "it has no discharges"
NOT_JUDGED = Lateralisation(None, "The scan was not judged.")


@dataclass(frozen=True, eq=False)
class Decision:
    conclusion: Conclusion
    findings: Mapping[str, Findings]  # classified, by run
    voters: tuple[str, ...]  # the runs that the conclusion was drawn from
    sources: tuple[Source, ...] = ()  # the method's places, before any norms or range
    peers: Peers | None = None  # the controls of any norms
    standing: Standing | None = None
    yardstick: Yardstick | None = None

    def lesion_share(self, candidate: Candidate) -> float | None:
        """Give the share of a candidate that lies in the lesion mask, or None if there is no mask."""
        run, component = candidate.members[0]
        share = self.findings[run].row(component).get("in_lesion")
        return None if share is None else float(share)


def outside_range(method: Method, run: MeasuredRun) -> list[str]:
    """Say why the method's models do not cover a run. The list is empty if they do."""
    for model in method.deciding_models:
        quality, age_years = run.check.quality, None if run.age_in_norms else run.age_years
        if reasons := model.card.covers.excludes(model.kind, age_years, quality.tr_s, quality.minutes):
            return reasons
    return []


def lacks_discharges(method: Method, run: MeasuredRun) -> bool:
    return method.needs_discharges and not run.marks.stretches


def range_warning(method: Method, runs: Sequence[MeasuredRun]) -> str:
    """Say in one sentence why some runs are outside the models' range."""
    reasons = dict.fromkeys(reason for run in runs for reason in outside_range(method, run))
    return f"The scan is outside what the model covers: {'; '.join(reasons)}."


def _withheld(conclusion: Conclusion, warning: str) -> Conclusion:
    """Take back a conclusion that the model may not draw. What it would have rested on becomes a lead."""
    why = "Withheld: it would be a finding, but the scan is outside what the model covers"
    candidates = tuple(
        replace(candidate, grade="lead", reasons=(why, *candidate.reasons))
        if conclusion.grade_of(candidate) == "finding"
        else candidate
        for candidate in conclusion.candidates
    )
    reason = f"{warning} Candidates are listed, but none is named."
    return Conclusion(UNASSESSABLE, reason, candidates, lateralisation=NOT_JUDGED)


def _with_leads(found: Findings, conclusion: Conclusion) -> Findings:
    """Never call a lead's component normal: it looks epileptic, though the verdict does not rest on it."""
    tables = {kind: table.copy() for kind, table in found.tables.items()}
    for lead in (candidate for candidate in conclusion.candidates if conclusion.grade_of(candidate) == "lead"):
        for name in (member.component for member in lead.members if member.run == found.run):
            if found.row(name)["class"] == RSN:
                tables[kind_of(name)].loc[name, ["class", "reason"]] = SOZ, lead.reasons[0]
    return replace(found, tables=tables)


def _nothing_usable(runs: Sequence[MeasuredRun]) -> Conclusion:
    faults = "; ".join(f"{run.name}: {', and '.join(run.check.faults)}" for run in runs)
    reason = f"No run is usable. {faults}." if runs else "No resting run was found."
    return Conclusion(UNASSESSABLE, reason, lateralisation=NOT_JUDGED)


def decide(
    method: Method, runs: Sequence[MeasuredRun], rejected: Collection[Member] = (), peers: Peers | None = None
) -> Decision:
    """Classify the runs' components, and conclude from all but the `rejected`, under the norms of any `peers`.

    Runs outside the model's range vote only if there are no others, and then only on the candidates.
    """
    usable = [run for run in runs if run.findings]
    if not usable:
        return Decision(_nothing_usable(runs), {}, ())
    able = [run for run in usable if not lacks_discharges(method, run)]
    if not able:
        findings = {run.name: method.classify_run(run.findings[method.name]) for run in usable}
        reason = "No usable run has discharges marked in an events.tsv, and this method needs them."
        return Decision(Conclusion(UNASSESSABLE, reason, lateralisation=NOT_JUDGED), findings, ())
    covered = [run for run in able if not outside_range(method, run)]
    voters = tuple(run.name for run in covered or able)

    def classified(by: Method) -> tuple[dict[str, Findings], list[Findings]]:
        found = {run.name: by.classify_run(run.findings[method.name]) for run in usable}
        return found, [found[run].without([own.component for own in rejected if own.run == run]) for run in voters]

    findings, votes = classified(method)
    conclusion = method.conclude(votes)
    sources = sources_of(conclusion, method)
    yardstick = peers.yardstick([run.check.quality for run in covered]) if peers and covered else None
    if yardstick:
        moved = method
        if yardstick.needed() < 0:
            moved = method.with_threshold(method.threshold + yardstick.needed() * method.log_odds)
            findings, votes = classified(moved)
        conclusion = held_to(yardstick, method, conclusion, moved, votes)
    standing = standing_of(peers, yardstick, sources, covered) if peers else None
    if standing and yardstick:
        conclusion = replace(conclusion, reason=f"{conclusion.reason} {rank_in_words(standing)}")
    findings |= {name: method.settle(findings[name], conclusion.selected_in(name)) for name in voters}
    findings |= {name: _with_leads(findings[name], conclusion) for name in voters}
    if not covered:
        conclusion = _withheld(conclusion, range_warning(method, usable))
    elif conclusion.verdict == LOCALIZED and method.model and method.model.card.figures.misleads:
        caution = "In its own tests, this model named a wrong place more often than the right one."
        conclusion = replace(conclusion, reason=f"{conclusion.reason} {caution}")
    return Decision(conclusion, findings, voters, sources, peers, standing, yardstick)
