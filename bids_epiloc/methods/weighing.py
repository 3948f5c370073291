"""How `epiloc` weighs the runs' sources into places. Scores are log odds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.features.patches.partners import Partner, read_partners
from bids_epiloc.ica.components import kind_of
from bids_epiloc.methods.cascade import SILENT
from bids_epiloc.methods.findings import Findings, Member

DISCOUNT = 0.5  # both ours. A person's normal quirks recur too, so each further run counts half as much as the last
SOURCES_WEIGHED = 12  # for each search; the rest are far too weak to matter


@dataclass(frozen=True, eq=False)
class ScoredSource:
    found: Findings
    name: str
    score: float
    prominence: float

    @property
    def cluster(self) -> Cluster:
        return self.found.place(self.name).main

    @property
    def member(self) -> Member:
        return Member(self.found.run, self.name)

    @cached_property
    def row(self) -> pd.Series:
        return self.found.row(self.name)

    @cached_property
    def partners(self) -> dict[str, Partner]:
        """The run's other sources that share its time course, by name, unless a reviewer rejected them."""
        kind = kind_of(self.name)
        names = list(self.found.outlines[kind].places)
        own = names.index(self.name)
        named = {names[own + partner.offset]: partner for partner in read_partners(self.row.get("partners"))}
        return {name: partner for name, partner in named.items() if name in self.found.tables[kind].index}


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The sources that one search found in one run, or in one part of a long run."""

    sources: list[ScoredSource]


@dataclass(frozen=True, eq=False)
class WeighedPlace:
    score: float
    sources: list[ScoredSource]  # the best from each search, best first
    everything: list[ScoredSource]  # all the sources there, best first

    @property
    def best(self) -> ScoredSource:
        return self.sources[0]

    @property
    def cluster(self) -> Cluster:
        return self.best.cluster

    @property
    def most_prominent(self) -> ScoredSource:
        return max(self.everything, key=lambda source: source.prominence)


def searches_in(runs: Sequence[Findings]) -> list[SearchResult]:
    return [
        SearchResult([ScoredSource(found, *row) for row in part[["score", "prominence"]].itertuples()])
        for found in runs
        for table in found.searches.values()
        for _, part in table.groupby("segment")
    ]


def weigh(searches: Sequence[SearchResult], threshold: float = np.inf) -> list[WeighedPlace]:
    """Score each distinct place; the best comes first. A source more prominent than the threshold is never left out.

    More searches give a false source more chances, so the log of their number is taken off.
    """
    pairs = [(search, source) for search in searches for source in search.sources]
    pairs.sort(key=lambda pair: -pair[1].score)
    groups: list[list[tuple[SearchResult, ScoredSource]]] = []
    for rank, (search, source) in enumerate(pairs):
        if rank >= SOURCES_WEIGHED * len(searches) and source.prominence <= threshold:
            continue
        group = next((group for group in groups if group[0][1].cluster.same_place(source.cluster)), None)
        if group is None:
            groups.append([(search, source)])
        else:
            group.append((search, source))
    places = []
    for group in groups:
        firsts: dict[SearchResult, ScoredSource] = {}
        for search, source in group:
            firsts.setdefault(search, source)
        best, *others = firsts.values()
        support = sum(DISCOUNT**rank * max(other.score - SILENT, 0) for rank, other in enumerate(others, 1))
        score = float(best.score + support - np.log(len(searches)))
        places.append(WeighedPlace(score, [best, *others], [source for _, source in group]))
    return sorted(places, key=lambda place: -place.score)
