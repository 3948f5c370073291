"""When `epiloc` commits to a place or a side, and what pattern it reports."""

from collections.abc import Sequence

import numpy as np

from bids_epiloc.methods import grading
from bids_epiloc.methods.conclusion import (
    AMBIGUOUS,
    LOCALIZED,
    NONE,
    Candidate,
    Conclusion,
    Lateralisation,
    Pattern,
    shown_score,
)
from bids_epiloc.methods.concordance import NOTHING_SELECTED, where
from bids_epiloc.methods.findings import Member
from bids_epiloc.methods.leadership import Network, networks_among
from bids_epiloc.methods.model import Model
from bids_epiloc.methods.weighing import SearchResult, WeighedPlace, weigh

REGIONAL_MM3 = 11000.0  # both ours. A focus of 15 cm3 has a cluster of about this size
SIDE_MARGIN = 1.5  # in log odds, over the best place on the other side
NO_PROOF = "This does not mean that there is no focus."


def _why_withheld(place: WeighedPlace, score: float, network: Network, model: Model) -> str | None:
    """Say why a strong place is no finding. One that is not strong gives None."""
    reason = grading.why_withheld(place, score, model)
    if not reason or network.score <= model.threshold or place.best.row["rejected"]:
        return reason
    if not network.leaders:
        return "Withheld: its network may be led by a place that cannot be named"
    return f"Withheld: it follows a stronger or earlier place, {where(network.leaders[0].cluster)}"


def _candidates(
    networks: Sequence[Network], findings: Sequence[WeighedPlace], model: Model, limit: int
) -> tuple[Candidate, ...]:
    """List the findings, and then the best other places. A lead is kept before any background place.

    A place that leads a network has the network's score.
    """
    scores, withheld = {}, {}
    for network in networks:
        for place in network.places:
            scores[place] = network.score if place in network.leaders else place.score
            withheld[place] = _why_withheld(place, scores[place], network, model)
    others = sorted((place for place in scores if place not in findings), key=lambda place: -scores[place])
    kept = sorted(others, key=lambda place: withheld[place] is None)[: max(limit - len(findings), 0)]
    return (
        *(grading.candidate_of(place, scores[place], model, "finding") for place in findings[:limit]),
        *(
            grading.candidate_of(
                place, scores[place], model, "lead" if withheld[place] else "background", withheld[place]
            )
            for place in others
            if place in kept
        ),
    )


def _selected(findings: Sequence[WeighedPlace], candidates: Sequence[Candidate], model: Model) -> tuple[Member, ...]:
    """List the findings' members, and every other source there that is over the threshold."""
    members = [member for own in candidates if own.grade == "finding" for member in own.members]
    others = [source for place in findings for source in place.everything if source.score > model.threshold]
    return tuple(dict.fromkeys(members + [source.member for source in sorted(others, key=lambda own: -own.score)]))


def _lateralisation(networks: Sequence[Network], model: Model) -> Lateralisation:
    """Name the side of the findings. With none, name that of the best network if no other side comes near it.

    A withheld source on the other side that is more prominent than the best place leaves the side open.
    """
    best = networks[0]
    if best.score <= grading.side_threshold(model):
        return Lateralisation(None, "No place is strong enough to give a side.")
    if not best.leaders:
        return Lateralisation(None, "The strongest place may follow another, which cannot be named.")
    named = best.score > model.threshold
    lowest = grading.side_threshold(model) if named else best.score - SIDE_MARGIN
    rivals = [place for own in networks if own.score > lowest for place in own.leaders or own.places]
    rivals += [] if named else [place for place in best.places if place.score > best.places[0].score - SIDE_MARGIN]
    prominent = max(best.places[0].most_prominent.prominence, grading.lead_threshold(model))
    rivals += [place for own in networks[1:] for place in own.places if place.most_prominent.prominence > prominent]
    sides = {place.cluster.side for place in rivals}
    if sides == {"midline"}:
        return Lateralisation(None, "The strongest place is on the midline.")
    if len(sides) > 1:
        return Lateralisation(None, "The strongest places are not all on one side.")
    side, region = sides.pop(), best.leaders[0].cluster.region
    evidence = (
        f"Everything that stands out and leads is on the {side}."
        if named
        else f"The strongest place, {region}, is on the {side}, and the other side has nothing like it."
    )
    return Lateralisation("left" if side == "left" else "right", evidence)


def _pattern_of_one(focus: Candidate) -> Pattern:
    cluster = focus.cluster
    if cluster.lobe == "subcortical":
        return "deep"
    if any(follower.strength > 0 for follower in focus.spread):
        return "spreading"
    return "regional" if cluster.volume_mm3 >= REGIONAL_MM3 else "focal"


def _several(findings: Sequence[WeighedPlace], independent: bool) -> tuple[Pattern | None, str]:
    """Give the pattern and the reason for more than one finding."""
    clusters = [place.cluster for place in findings]
    named = "; and ".join(map(where, clusters))
    lobes, sides = {cluster.lobe for cluster in clusters}, {cluster.side for cluster in clusters}
    opposite = np.linalg.norm(clusters[0].peak_mm * [-1, 1, 1] - clusters[1].peak_mm) <= 25
    timing = "They discharge independently." if independent else "They share a time course, and none clearly leads."
    if sides == {"left", "right"} and (len(lobes) == 1 or (opposite and len(clusters) == 2)):
        return "bilateral", f"The activity is bilateral {clusters[0].lobe}: {named}. {timing}"
    return "multifocal" if independent else None, f"More than one place stands out: {named}. {timing}"


def _how_strong(candidate: Candidate, model: Model) -> str:
    if candidate.strength:
        return f"is {candidate.strength.words}"
    return f"scores {shown_score(candidate.score, model.threshold):.2f}, where over 0.50 is needed"


def _nothing_named(candidates: Sequence[Candidate], model: Model) -> str:
    lead = next((candidate for candidate in candidates if candidate.grade == "lead"), None)
    if lead:
        return f"No place can be named, but there is a lead: {where(lead.cluster)}. {lead.reasons[0]}."
    return f"No place stands out enough: the best {_how_strong(candidates[0], model)}. {NO_PROOF}"


def conclude(searches: Sequence[SearchResult], model: Model, limit: int) -> Conclusion:
    """Name the leader of each network that is over the threshold. A weaker focus is still one."""
    places = weigh(searches, grading.lead_threshold(model))
    if not places:
        return Conclusion(NONE, NOTHING_SELECTED)
    networks = networks_among(places)
    standing = [network for network in networks if network.score > model.threshold and network.leaders]
    findings = [place for network in standing for place in network.leaders]
    candidates, side = _candidates(networks, findings, model, limit), _lateralisation(networks, model)
    if not findings:
        return Conclusion(NONE, _nothing_named(candidates, model), candidates, lateralisation=side)
    selected = _selected(findings, candidates, model)
    if len(findings) > 1:
        pattern, reason = _several(findings[:limit], independent=len(standing) > 1)
        return Conclusion(AMBIGUOUS, reason, candidates, selected, pattern, side)
    reason = f"One place stands out: {where(candidates[0].cluster)}. It {_how_strong(candidates[0], model)}."
    return Conclusion(LOCALIZED, reason, candidates, selected, _pattern_of_one(candidates[0]), side)
