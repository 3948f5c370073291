"""Agreement between runs, and the published reading of selected maps (Hunyadi 2015, section 2.5)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.methods.findings import AMBIGUOUS, LOCALIZED, NONE, SOZ, Candidate, Conclusion, Findings

NOTHING_SELECTED = "No component was selected. This does not mean that there is no focus."


@dataclass(frozen=True)
class Concordance:
    used: int
    selecting: int
    agreeing: tuple[str, ...]  # the runs in the largest set whose selections are one place
    dice: float | None  # the mean over pairs of those runs


def concordance(runs: Sequence[Findings], selected: Sequence[tuple[str, str]]) -> Concordance:
    places = {found.run: found.places for found in runs}
    clusters = [(run, places[run][component].main) for run, component in selected]
    groups = [{run: c for run, c in reversed(clusters) if c.same_place(centre)} for _, centre in clusters]
    largest = max(groups, key=len, default={})
    overlaps = [a.dice(b) for a, b in combinations(largest.values(), 2)]
    dice = round(float(np.mean(overlaps)), 3) if overlaps else None
    return Concordance(len(runs), len({run for run, _ in selected}), tuple(sorted(largest)), dice)


def merge(runs: Sequence[Findings], eligible: Sequence[Sequence[str]]) -> list[Candidate]:
    """Distinct places among each run's eligible components, best first, scored by their best member."""
    rows = [
        (
            found.table.at[name, "class"] == SOZ,
            float(np.nan_to_num(found.table.at[name, "score"])),
            found,
            name,
        )
        for found, names in zip(runs, eligible, strict=True)
        for name in names
    ]
    groups: list[tuple[Cluster, float, str, dict[str, str]]] = []
    for _, score, found, name in sorted(rows, key=lambda row: row[:2], reverse=True):
        cluster = found.places[name].main
        if known := next((group for group in groups if group[0].same_place(cluster)), None):
            known[3].setdefault(found.run, name)
        else:
            groups.append((cluster, score, found.table.at[name, "reason"], {found.run: name}))
    return [Candidate(cluster, score, tuple(members.items()), (why,)) for cluster, score, why, members in groups]


def where(cluster: Cluster) -> str:
    side = "near the midline" if cluster.side == "midline" else f"on the {cluster.side}"
    return f"{cluster.region}, {side}"


def _doubt(runs: Sequence[Findings]) -> str | None:
    """Why the selections are not informative."""
    chosen = [(found, name, found.places[name]) for found in runs for name in found.named(SOZ)]
    for (_, _, a), (_, _, b) in combinations(chosen, 2):
        if not a.main.same_place(b.main):
            return f"The {len(chosen)} selected components disagree: they lie in more than one place."
    for found, name, place in chosen:
        if place.clusters != 1:
            count = f"{place.clusters} clusters" if place.clusters else "no cluster"
            return f"The selected component {name} of {found.run} has {count}, where one is needed."
        if not place.main.inside_brain:
            return f"The selected component {name} of {found.run} lies outside the brain."
        if found.table.loc[name].get("cavity", 0) > 0.5:
            return (
                f"The selected component {name} of {found.run} lies in or opposite a lesion or a gap in the "
                "brain, where fluid and normal activity look one-sided too."
            )
    return None


def read_selections(runs: Sequence[Findings], eligible: Sequence[Sequence[str]], limit: int) -> Conclusion:
    """Informative only if every selection is one cluster in the brain, and all are one place.

    A run that selects nothing does not count against the others.
    """
    candidates = tuple(merge(runs, eligible)[:limit])
    scored = [(found.table.at[name, "score"], found.run, name) for found in runs for name in found.named(SOZ)]
    selected = tuple((run, name) for _, run, name in sorted(scored, key=lambda row: -np.nan_to_num(row[0])))
    if not selected:
        return Conclusion(NONE, NOTHING_SELECTED, candidates)
    if doubt := _doubt(runs):
        return Conclusion(AMBIGUOUS, doubt, candidates, selected)
    count = len({run for run, _ in selected})
    reason = f"{count} of {len(runs)} runs selected one place" if len(runs) > 1 else "The run selected one place"
    return Conclusion(LOCALIZED, f"{reason}: {where(candidates[0].cluster)}.", candidates, selected)
