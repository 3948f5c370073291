"""One run's components as a method sees them: where they lie, and a table of their features and classes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.clusters import Cluster, cluster_around
from bids_epiloc.features.spatial import suprathreshold_clusters
from bids_epiloc.ica.components import WHOLE_BRAIN, Components, RegionalSources, index_of, kind_of

NOISE, RSN, SOZ = "noise", "rsn", "soz"  # artefact; normal activity; looks epileptic
OTHER, UNKNOWN = "other", "unknown"  # labels only: not epileptic, but noise or network is not known; and no label


class Member(NamedTuple):
    """One component of one run."""

    run: str
    component: str


@dataclass(frozen=True, eq=False)
class Place:
    main: Cluster
    clusters: int  # how many the map has at z > 5; a regional source has one


def places_of(components: Components) -> dict[str, Place]:
    """Find where each component lies. One with no cluster is placed about its peak."""
    regional, places = isinstance(components, RegionalSources), {}
    for index, name in enumerate(components.names):
        clusters = [] if regional else suprathreshold_clusters(components.maps[index], components.mask)
        main = clusters[0] if clusters else cluster_around(components.volume(index), components.peak(index))
        places[name] = Place(main, 1 if regional else len(clusters))
    return places


@dataclass(frozen=True, eq=False)
class Outline:
    """A decomposition without its maps, which are large."""

    identity: str
    places: dict[str, Place]  # by component
    mixing: np.ndarray  # (volumes, components)

    @classmethod
    def of(cls, components: Components) -> Outline:
        return cls(components.identity, places_of(components), components.mixing)


@dataclass(frozen=True, eq=False)
class Findings:
    """One run, with a table and an outline for each decomposition, by its kind.

    A table has a row for each component: its features and, once classified, `score`, `class` and `reason`.
    """

    run: str
    tables: Mapping[str, pd.DataFrame]
    outlines: Mapping[str, Outline]

    @property
    def searches(self) -> dict[str, pd.DataFrame]:
        """The tables of the method's own decompositions."""
        return {kind: table for kind, table in self.tables.items() if kind != WHOLE_BRAIN}

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """The `score`, `class` and `reason` of every component."""
        return pd.concat([table[["score", "class", "reason"]] for table in self.tables.values()])

    def row(self, component: str) -> pd.Series:
        return self.tables[kind_of(component)].loc[component]

    def place(self, component: str) -> Place:
        return self.outlines[kind_of(component)].places[component]

    def course(self, component: str) -> np.ndarray:
        return self.outlines[kind_of(component)].mixing[:, index_of(component)]

    def named(self, *classes: str) -> list[str]:
        """List the components of some classes, best first."""
        chosen = self.decisions[self.decisions["class"].isin(classes)]
        return list(chosen.sort_values("score", ascending=False, kind="stable").index)

    def without(self, components: Collection[str]) -> Findings:
        return replace(self, tables={kind: t[~t.index.isin(components)] for kind, t in self.tables.items()})
