"""Holding a method's conclusion to a site's yardstick. What that withholds becomes a lead, and is never hidden."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bids_epiloc.analysis.norms.records import Source, Unadjusted
from bids_epiloc.analysis.norms.yardstick import FAINTEST, Yardstick, same_place
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.conclusion import Candidate, Conclusion, Lateralisation, shown_score
from bids_epiloc.methods.concordance import where
from bids_epiloc.methods.findings import Findings, Member


def source_of(candidate: Candidate, method: Method) -> Source:
    """Give a candidate's place and margin. One that has no score lies at the threshold."""
    x, y, z = candidate.cluster.peak_mm.astype(int).tolist()
    margin = np.nan_to_num((candidate.score - method.threshold) / method.log_odds, posinf=99, neginf=-99)
    return Source((x, y, z), candidate.cluster.side, round(float(margin), 3))


def sources_of(conclusion: Conclusion, method: Method) -> tuple[Source, ...]:
    """List the places that are findings, or that only a threshold keeps from being one."""
    graded = [(source_of(own, method), conclusion.grade_of(own)) for own in conclusion.candidates]
    return tuple(source for source, grade in graded if grade == "finding" or source.margin <= 0)


def unadjusted(method: Method, sources: tuple[Source, ...]) -> Unadjusted:
    """Make the record from which norms may later be made."""
    lowest = max((method.lowest_threshold - method.threshold) / method.log_odds, FAINTEST)
    return Unadjusted(method.revisions, math.ceil(1000 * lowest) / 1000, sources)


def _findings(conclusion: Conclusion) -> list[Candidate]:
    return [candidate for candidate in conclusion.candidates if conclusion.grade_of(candidate) == "finding"]


def _without_places(found: Findings, places: Sequence[Candidate], spared: Sequence[Candidate]) -> Findings:
    """Take every component at some places out of a run, but for those that other places rest on."""
    gone, kept = ({member for place in own for member in place.members} for own in (places, spared))

    def lies_there(name: str) -> bool:
        member = Member(found.run, name)
        return member in gone or (member not in kept and _among(found, name, places))

    return found.without([name for name in found.decisions.index if lies_there(name)])


def _among(found: Findings, name: str, places: Sequence[Candidate]) -> bool:
    return any(place.cluster.same_place(found.place(name).main) for place in places)


def _why_withheld(candidate: Candidate, method: Method, yardstick: Yardstick) -> str:
    source, count = source_of(candidate, method), len(yardstick.controls)
    why = "it does not pass the threshold that your controls set"
    if yardstick.discount(source):
        why = f"{yardstick.controls_at(source)} of your {count} controls have a source here too"
    score = shown_score(candidate.score, method.threshold)
    return f"Withheld by the norms: {why}. It would score {score:.2f} without them"


def _rescored(candidate: Candidate, method: Method, yardstick: Yardstick) -> Candidate:
    """Move a candidate's score, so that the method's threshold stands where the norms put it for this place."""
    needed = yardstick.needed(yardstick.discount(source_of(candidate, method)))
    return replace(candidate, score=candidate.score - needed * method.log_odds)


def _distinct(candidates: Sequence[Candidate], taken: Sequence[Candidate]) -> list[Candidate]:
    """Keep the first candidate at each place that is not taken."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if not any(candidate.cluster.same_place(other.cluster) for other in (*taken, *kept)):
            kept.append(candidate)
    return kept


def _side(
    conclusion: Conclusion, withheld: Sequence[Candidate], method: Method, yardstick: Yardstick
) -> Lateralisation:
    """Take back a side that rests on no finding, if the norms cast doubt on it."""
    side = conclusion.lateralisation.side
    if side is None or conclusion.selected:
        return conclusion.lateralisation
    if against := [lead for lead in withheld if lead.cluster.side != side]:
        return Lateralisation(None, f"The norms withheld a strong source: {where(against[0].cluster)}.")
    best = max(conclusion.candidates, key=lambda candidate: candidate.score, default=None)
    if best and yardstick.discount(source_of(best, method)):
        return Lateralisation(None, "The strongest place is one where your controls have a source too.")
    return conclusion.lateralisation


def _is_rival(candidate: Candidate, good: Sequence[Candidate], moved: Method, yardstick: Yardstick) -> bool:
    """Say whether a finding that falls short must stay beside the good ones, since to drop it would fake certainty.

    Only the controls' own sources explain one away, and not if it is a finding for its tie to a good one.
    """
    follows = any(candidate.cluster.same_place(other.cluster) for own in good for other in own.spread)
    tied = follows or candidate.score <= moved.threshold
    return bool(good) and (tied or not yardstick.discount(source_of(candidate, moved)))


def _conclude_within(
    method: Method, moved: Method, runs: Sequence[Findings], passing: Sequence[Source], yardstick: Yardstick
) -> tuple[Conclusion, list[Candidate]]:
    """Conclude again without each finding that falls short, until none does. Also give those that fell short.

    A finding must be at one of the `passing` places, so that nothing is promoted by what was taken away.
    """
    short: list[Candidate] = []
    while True:
        conclusion = moved.conclude(runs)
        sources = {own: source_of(own, method) for own in _findings(conclusion)}
        good = [own for own, at in sources.items() if yardstick.passes(at) and same_place([at], passing).any()]
        kept = [own for own in sources if own in good or _is_rival(own, good, moved, yardstick)]
        if not (failing := [own for own in sources if own not in kept]):
            return conclusion, short
        short += failing
        runs = [_without_places(found, failing, kept) for found in runs]


def _reason(conclusion: Conclusion, withheld: Sequence[Candidate]) -> str:
    if not withheld:
        return conclusion.reason
    more = f"; and {len(withheld) - 1} more" if len(withheld) > 1 else ""
    lead = f"The norms withheld a strong source, which is now a lead: {where(withheld[0].cluster)}{more}."
    return f"{conclusion.reason if conclusion.selected else 'No place can be named.'} {lead}"


def held_to(
    yardstick: Yardstick, method: Method, plain: Conclusion, moved: Method, runs: Sequence[Findings]
) -> Conclusion:
    """Reach a method's conclusion under norms.

    `plain` is its conclusion without them. `moved` classified the `runs`: it is the method, with the site's threshold
    if that is lower.
    """
    passing = [source for source in sources_of(plain, method) if yardstick.passes(source)]
    conclusion, short = _conclude_within(method, moved, runs, passing, yardstick)
    findings = _findings(conclusion)
    own_leads = _distinct([own for own in plain.candidates if plain.grade_of(own) == "lead"], findings)
    promoted = _distinct([own for own in short if own.score > method.threshold], own_leads)
    withheld = [
        replace(own, grade="lead", reasons=(_why_withheld(own, method, yardstick), *own.reasons))
        for own in _distinct([*_findings(plain), *promoted], findings)
    ]
    listed = [*findings, *withheld, *own_leads]
    faint = [replace(own, grade="background") for own in short]
    rest = _distinct([*conclusion.candidates, *faint], listed)[: max(method.max_candidates - len(listed), 0)]
    return replace(
        conclusion,
        reason=_reason(conclusion, withheld),
        candidates=tuple(_rescored(own, method, yardstick) for own in (*listed, *rest)),
        lateralisation=_side(conclusion, withheld, method, yardstick),
    )
