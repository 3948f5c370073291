"""Agreement between runs, and the published reading of selected maps (Hunyadi 2015, section 2.5)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.methods.conclusion import AMBIGUOUS, LOCALIZED, NONE, Candidate, Conclusion
from bids_epiloc.methods.findings import SOZ, Findings, Member
from bids_epiloc.records import Record

NOTHING_SELECTED = "No component was selected. This does not mean that there is no focus."


class Concordance(Record, frozen=True):
    runs_used: int
    runs_selected: int
    runs_agreeing: tuple[str, ...]  # the runs in the largest set whose selections are one place
    dice: float | None  # the mean over pairs of those runs


def concordance(runs: Sequence[Findings], selected: Sequence[Member]) -> Concordance:
    by_name = {found.run: found for found in runs}
    clusters = [(run, by_name[run].place(component).main) for run, component in selected]
    largest: dict[str, Cluster] = {}
    for _, centre in clusters:
        agreeing: dict[str, Cluster] = {}
        for run, cluster in clusters:
            if cluster.same_place(centre):
                agreeing.setdefault(run, cluster)
        largest = max(largest, agreeing, key=len)
    overlaps = [a.dice(b) for a, b in combinations(largest.values(), 2)]
    dice = round(float(np.mean(overlaps)), 3) if overlaps else None
    return Concordance(len(runs), len({member.run for member in selected}), tuple(sorted(largest)), dice)


def _best_first(runs: Sequence[Findings], names: Sequence[Sequence[str]]) -> list[tuple[Findings, str]]:
    """Order some components of each run: epileptic ones first, then by score, with those that have none last."""

    def rank(pair: tuple[Findings, str]) -> tuple[bool, float]:
        decisions, name = pair[0].decisions, pair[1]
        return decisions.at[name, "class"] == SOZ, np.nan_to_num(decisions.at[name, "score"], nan=-np.inf)

    pairs = [(found, name) for found, own in zip(runs, names, strict=True) for name in own]
    return sorted(pairs, key=rank, reverse=True)


def merge(runs: Sequence[Findings], eligible: Sequence[Sequence[str]]) -> list[Candidate]:
    """Group each run's eligible components into distinct places, best first, scored by their best member."""
    places: list[Candidate] = []
    for found, name in _best_first(runs, eligible):
        cluster, member, row = found.place(name).main, Member(found.run, name), found.decisions.loc[name]
        index = next((i for i, place in enumerate(places) if place.cluster.same_place(cluster)), None)
        if index is None:
            places.append(Candidate(cluster, float(row["score"]), (member,), (row["reason"],)))
        elif all(known.run != found.run for known in places[index].members):
            places[index] = replace(places[index], members=(*places[index].members, member))
    return places


def where(cluster: Cluster) -> str:
    side = "near the midline" if cluster.side == "midline" else f"on the {cluster.side}"
    return f"{cluster.region}, {side}"


def _why_uninformative(runs: Sequence[Findings], by_reviewer: bool) -> str | None:
    """Say why the selections name no one place, if they do not."""
    chosen = [(found, name, found.place(name)) for found in runs for name in found.named(SOZ)]
    for (_, _, a), (_, _, b) in combinations(chosen, 2):
        if not a.main.same_place(b.main):
            return f"The {len(chosen)} selected components disagree: they lie in more than one place."
    for found, name, place in chosen:
        if place.clusters > 1 or (place.clusters == 0 and not by_reviewer):
            count = f"{place.clusters} clusters" if place.clusters else "no cluster"
            return f"The selected component {name} of {found.run} has {count}, where one is needed."
        if not place.main.inside_brain:
            return f"The selected component {name} of {found.run} lies outside the brain."
        if found.row(name).get("cavity", 0) > 0.5 and not by_reviewer:
            return (
                f"The selected component {name} of {found.run} lies in or opposite a cavity, "
                "where fluid and normal activity look one-sided too."
            )
    return None


def read_selections(
    runs: Sequence[Findings], eligible: Sequence[Sequence[str]], limit: int, by_reviewer: bool = False
) -> Conclusion:
    """Name a place only if every selection is one cluster in the brain, and all are one place.

    A run that selects nothing does not count against the others. A reviewer, who has seen the maps, may choose
    a faint one, or one in a cavity.
    """
    candidates = tuple(merge(runs, eligible)[:limit])
    chosen = _best_first(runs, [found.named(SOZ) for found in runs])
    selected = tuple(Member(found.run, name) for found, name in chosen)
    if not selected:
        return Conclusion(NONE, NOTHING_SELECTED, candidates)
    if why := _why_uninformative(runs, by_reviewer):
        return Conclusion(AMBIGUOUS, why, candidates, selected)
    count = len({run for run, _ in selected})
    reason = f"{count} of {len(runs)} runs selected one place" if len(runs) > 1 else "The run selected one place"
    return Conclusion(LOCALIZED, f"{reason}: {where(candidates[0].cluster)}.", candidates, selected)
