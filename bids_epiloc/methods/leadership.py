"""Places that share a time course are one network. Which of them leads, and which follow? All constants are ours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bids_epiloc.features.patches.partners import Partner
from bids_epiloc.methods.cascade import SILENT
from bids_epiloc.methods.conclusion import Follower
from bids_epiloc.methods.weighing import DISCOUNT, WeighedPlace

LINK_R = 0.55  # two places that correlate this well, at their best lag, are one network
PLAUSIBLE = -3.0  # a place that scores under this cannot be a leader
# A claim to lead is the log of a place's amplitude. These are worth as much: being a second earlier, and a log odds.
SECOND_WORTH, SCORE_WORTH = 0.1, 0.1
CLEAR_LEAD = 0.2  # a leader's claim exceeds every other by this much
# A place cannot be named if a partner this alike is nearly as large and this much earlier, or is larger and not later.
RIVAL_R, NEARLY, EARLIER_S, LARGER, LATER_S = 0.7, 0.9, 2.0, 1.0, 1.0
MIN_STRENGTH, MIN_Z = 0.2, 2.0  # a partner that is weaker than this is the brain's ordinary coupling
MOST_FOLLOWERS = 5


@dataclass(frozen=True, eq=False)
class Network:
    """Places that share a time course. Most have only one."""

    score: float
    places: list[WeighedPlace]  # best first
    leaders: list[WeighedPlace]  # the one that clearly leads, or else all that may; none, if the leader cannot be named


def link(place: WeighedPlace, other: WeighedPlace) -> Partner | None:
    """Say how the other place follows this one, in the best run that shows a link."""
    for source in place.sources:
        for there in other.everything:
            partner = source.partners.get(there.name) if there.found is source.found else None
            if partner and abs(partner.r) >= LINK_R:
                return partner
    return None


def _is_behind(place: WeighedPlace) -> bool:
    """Say whether a place may follow another, even one that could not be named itself."""
    alike = [partner for partner in place.best.partners.values() if abs(partner.r) >= RIVAL_R]
    earlier = any(own.size >= NEARLY and own.lag_s <= -EARLIER_S for own in alike)
    return earlier or any(own.r > 0 and own.z >= MIN_Z and own.size >= LARGER and own.lag_s < LATER_S for own in alike)


def _network(best: WeighedPlace, links: dict[WeighedPlace, Partner]) -> Network:
    """Weigh a place with those that follow it. The best of them adds to its score as a second run would.

    A place whose signal falls when the best one's rises claims by its score alone, as the default mode may fall far.
    """
    claims = {best: 0.0}
    for other, partner in links.items():
        if other.score > PLAUSIBLE:
            timing = np.log(max(partner.size, 0.01)) - SECOND_WORTH * partner.lag_s if partner.r > 0 else 0
            claims[other] = timing + SCORE_WORTH * (other.score - best.score)
    ranked = sorted(claims, key=lambda place: -claims[place])
    leaders = [place for place in ranked if claims[place] > claims[ranked[0]] - CLEAR_LEAD]
    behind = len(leaders) == 1 and _is_behind(leaders[0])
    if behind or (len(claims) > 1 and any(place.best.row["rejected"] for place in leaders)):
        leaders = []
    support = DISCOUNT * max([0, *(other.score - SILENT for other in links)])
    return Network(best.score + support, [best, *links], leaders)


def networks_among(places: Sequence[WeighedPlace]) -> list[Network]:
    """Group places, which come best first, by their time courses. The best network comes first."""
    networks, waiting = [], list(places)
    while waiting:
        best, *others = waiting
        links = {other: partner for other in others if (partner := link(best, other))}
        networks.append(_network(best, links))
        waiting = [other for other in others if other not in links]
    return sorted(networks, key=lambda network: -network.score)


def followers_of(place: WeighedPlace) -> tuple[Follower, ...]:
    """List the other places that show a place's time course in its best run, strongest first."""
    source = place.best
    followers: list[Follower] = []
    for name, partner in sorted(source.partners.items(), key=lambda item: -abs(item[1].strength)):
        cluster = source.found.place(name).main
        clear = (
            abs(partner.r) >= LINK_R
            and abs(partner.strength) >= MIN_STRENGTH
            and partner.z * np.sign(partner.r) >= MIN_Z
        )
        if clear and not any(cluster.same_place(known.cluster) for known in followers):
            followers.append(Follower(cluster, partner.strength, partner.lag_s))
    return tuple(followers[:MOST_FOLLOWERS])
