"""How `epiloc` weighs the runs' sources into places, and when it commits to one. Scores are log odds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.features.focality import FEATURES
from bids_epiloc.methods.concordance import where
from bids_epiloc.methods.findings import AMBIGUOUS, LOCALIZED, NONE, Candidate, Conclusion, Findings, shown_score
from bids_epiloc.methods.model import Model

SILENT = -1.0  # both ours. A run whose source scores under this adds nothing, and takes nothing away
DISCOUNT = 0.5  # a person's normal quirks recur too, so each further run counts half as much as the last


@dataclass(frozen=True, eq=False)
class Source:
    found: Findings
    name: str
    segment: int
    score: float

    @property
    def cluster(self) -> Cluster:
        return self.found.places[self.name].main


def _best_first(runs: Sequence[Findings]) -> list[Source]:
    sources = (
        Source(found, name, int(segment), score)
        for found in runs
        for name, segment, score in found.table[["segment", "score"]].dropna().itertuples()
    )
    return sorted(sources, key=lambda source: -source.score)


def weigh(runs: Sequence[Findings]) -> list[tuple[float, list[Source]]]:
    """Each distinct place's score, and its best source from each run or part of one; best first.

    More runs give a false source more chances, so the log of their number is taken off.
    """
    sources = _best_first(runs)
    chances = len({(source.found.run, source.segment) for source in sources})
    groups: list[dict[tuple[str, int], Source]] = []
    heads: list[Cluster] = []
    for source in sources[: 12 * chances]:
        index = next((i for i, head in enumerate(heads) if head.same_place(source.cluster)), len(heads))
        if index == len(heads):
            heads.append(source.cluster)
            groups.append({})
        groups[index].setdefault((source.found.run, source.segment), source)
    places = []
    for group in groups:
        best, *others = members = list(group.values())
        support = sum(DISCOUNT**rank * max(other.score - SILENT, 0) for rank, other in enumerate(others, 1))
        places.append((float(best.score + support - np.log(chances)), members))
    return sorted(places, key=lambda place: -place[0])


def _reasons(row: pd.Series, model: Model) -> tuple[str, ...]:
    """The measures that move the score most, against an average source: four for it, and two against."""
    names = list(model.features)
    averaged = pd.DataFrame(np.where(np.eye(len(names)), np.nan, row[names].to_numpy(float)), columns=names)
    effects = pd.Series(model.score(row[names].to_frame().T) - model.score(averaged), names)
    return (
        *([row["reason"]] if row["rejected"] else []),
        *(f"For: {FEATURES[name].describe(row[name])}" for name in effects[effects > 0.3].nlargest(4).index),
        *(f"Against: {FEATURES[name].describe(row[name])}" for name in effects[effects < -0.3].nsmallest(2).index),
    )


def _candidate(score: float, members: list[Source], model: Model) -> Candidate:
    best, row = members[0], members[0].found.table.loc[members[0].name]
    counted: dict[str, str] = {}
    for source in members:
        if source is best or source.score > SILENT:
            counted.setdefault(source.found.run, source.name)
    return Candidate(best.cluster, score, tuple(counted.items()), _reasons(row, model), row.get("repeatability"))


def _selected(runs: Sequence[Findings], places: Sequence[Candidate], threshold: float) -> tuple[tuple[str, str], ...]:
    """The places' members, and every other source there that is over the threshold, as in each part of a long run."""
    others = (
        (source.found.run, source.name)
        for source in _best_first(runs)
        if source.score > threshold and any(place.cluster.same_place(source.cluster) for place in places)
    )
    return tuple(dict.fromkeys([*(member for place in places for member in place.members), *others]))


def conclude(runs: Sequence[Findings], model: Model, limit: int) -> Conclusion:
    candidates = tuple(_candidate(score, members, model) for score, members in weigh(runs)[:limit])
    best, *others = candidates
    figures = f"{shown_score(best.score, model.threshold):.2f}, where over 0.50 is needed"
    if best.score <= model.threshold:
        reason = f"No place stands out enough: the best scores {figures}. This does not mean that there is no focus."
        return Conclusion(NONE, reason, candidates)
    rivals = [other for other in others if other.score > model.threshold]  # a weaker focus is still one
    selected = _selected(runs, [best, *rivals], model.threshold)
    if rivals:
        reason = f"More than one place stands out: {'; and '.join(where(c.cluster) for c in (best, *rivals))}."
        return Conclusion(AMBIGUOUS, reason, candidates, selected)
    reason = f"One place stands out: {where(best.cluster)}. It scores {figures}."
    return Conclusion(LOCALIZED, reason, candidates, selected)
