"""How `epiloc` weighs the runs' sources into places, and when it commits to one. Scores are log odds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.features.focality import FEATURES
from bids_epiloc.methods.conclusion import AMBIGUOUS, LOCALIZED, NONE, Candidate, Conclusion, shown_score
from bids_epiloc.methods.concordance import NOTHING_SELECTED, where
from bids_epiloc.methods.findings import Findings, Member
from bids_epiloc.methods.model import Model

SILENT = -1.0  # all ours. A run whose source scores under this adds nothing, and takes nothing away
DISCOUNT = 0.5  # a person's normal quirks recur too, so each further run counts half as much as the last
SOURCES_WEIGHED = 12  # for each search; the rest are far too weak to matter


@dataclass(frozen=True, eq=False)
class ScoredSource:
    found: Findings
    name: str
    score: float

    @property
    def cluster(self) -> Cluster:
        return self.found.place(self.name).main

    @property
    def member(self) -> Member:
        return Member(self.found.run, self.name)


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The sources that one search found in one run, or in one part of a long run."""

    sources: list[ScoredSource]


def searches_in(runs: Sequence[Findings]) -> list[SearchResult]:
    return [
        SearchResult([ScoredSource(found, name, score) for name, score in part["score"].items()])
        for found in runs
        for table in found.searches.values()
        for _, part in table.groupby("segment")
    ]


def _best_first(searches: Sequence[SearchResult]) -> list[tuple[SearchResult, ScoredSource]]:
    pairs = [(search, source) for search in searches for source in search.sources]
    return sorted(pairs, key=lambda pair: -pair[1].score)


def weigh(searches: Sequence[SearchResult]) -> list[tuple[float, list[ScoredSource]]]:
    """Score each distinct place, and give its best source from each search; the best place first.

    More searches give a false source more chances, so the log of their number is taken off.
    """
    groups: list[dict[SearchResult, ScoredSource]] = []
    heads: list[Cluster] = []
    for search, source in _best_first(searches)[: SOURCES_WEIGHED * len(searches)]:
        index = next((i for i, head in enumerate(heads) if head.same_place(source.cluster)), len(heads))
        if index == len(heads):
            heads.append(source.cluster)
            groups.append({})
        groups[index].setdefault(search, source)
    places = []
    for group in groups:
        best, *others = members = list(group.values())
        support = sum(DISCOUNT**rank * max(other.score - SILENT, 0) for rank, other in enumerate(others, 1))
        places.append((float(best.score + support - np.log(len(searches))), members))
    return sorted(places, key=lambda place: -place[0])


def reasons_of(row: pd.Series, model: Model) -> tuple[str, ...]:
    """Name the measures that move the score most, against an average source: four for it, and two against."""
    names = list(model.features)
    averaged = pd.DataFrame(np.where(np.eye(len(names)), np.nan, row[names].to_numpy(float)), columns=names)
    effects = pd.Series(model.score(row[names].to_frame().T) - model.score(averaged), names)
    return (
        *([row["reason"]] if row["rejected"] else []),
        *(f"For: {FEATURES[name].describe(row[name])}" for name in effects[effects > 0.3].nlargest(4).index),
        *(f"Against: {FEATURES[name].describe(row[name])}" for name in effects[effects < -0.3].nsmallest(2).index),
    )


def _candidate(score: float, sources: list[ScoredSource], model: Model) -> Candidate:
    best, row = sources[0], sources[0].found.row(sources[0].name)
    counted: dict[str, Member] = {}
    for source in sources:
        if source is best or source.score > SILENT:
            counted.setdefault(source.found.run, source.member)
    return Candidate(best.cluster, score, tuple(counted.values()), reasons_of(row, model), row.get("repeatability"))


def _selected(searches: Sequence[SearchResult], places: Sequence[Candidate], threshold: float) -> tuple[Member, ...]:
    """List the places' members, and every other source there that is over the threshold."""
    members = [member for place in places for member in place.members]
    others = [
        source.member
        for _, source in _best_first(searches)
        if source.score > threshold and any(place.cluster.same_place(source.cluster) for place in places)
    ]
    return tuple(dict.fromkeys(members + others))


def conclude(searches: Sequence[SearchResult], model: Model, limit: int) -> Conclusion:
    candidates = tuple(_candidate(score, sources, model) for score, sources in weigh(searches)[:limit])
    if not candidates:
        return Conclusion(NONE, NOTHING_SELECTED)
    best, *others = candidates
    figures = f"{shown_score(best.score, model.threshold):.2f}, where over 0.50 is needed"
    if best.score <= model.threshold:
        reason = f"No place stands out enough: the best scores {figures}. This does not mean that there is no focus."
        return Conclusion(NONE, reason, candidates)
    rivals = [other for other in others if other.score > model.threshold]  # a weaker focus is still one
    selected = _selected(searches, [best, *rivals], model.threshold)
    if rivals:
        reason = f"More than one place stands out: {'; and '.join(where(c.cluster) for c in (best, *rivals))}."
        return Conclusion(AMBIGUOUS, reason, candidates, selected)
    reason = f"One place stands out: {where(best.cluster)}. It scores {figures}."
    return Conclusion(LOCALIZED, reason, candidates, selected)
