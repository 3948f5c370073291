"""What every method is given, and what it gives back."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bids_epiloc.anatomy.clusters import Cluster, cluster_around
from bids_epiloc.anatomy.tissues import Tissues, template_tissues
from bids_epiloc.features.artefact import artefact_features
from bids_epiloc.features.spatial import suprathreshold_clusters
from bids_epiloc.ica.decomposition import Decomposition
from bids_epiloc.preprocess.scan import CleanRun

NOISE, RSN, SOZ = "noise", "rsn", "soz"  # artefact; normal activity; looks epileptic
LOCALIZED, AMBIGUOUS, NONE, UNASSESSABLE, FAILED = "localized", "ambiguous", "none", "unassessable", "failed"


def shown_score(score: Any, threshold: float) -> Any:
    """Every method's scores are shown from 0 to 1, with its threshold at 0.5."""
    return expit(score - threshold)


@dataclass(frozen=True, eq=False)
class Place:
    main: Cluster
    clusters: int  # how many the map has at z > 5; a regional source has one


def places_of(components: Decomposition) -> dict[str, Place]:
    """Where each component lies. One with no cluster is placed about its peak."""
    places = {}
    for index, name in enumerate(components.names):
        if "Peaks" in components.record:
            places[name] = Place(cluster_around(components.volume(index), components.peak(index)), 1)
        elif clusters := suprathreshold_clusters(components.maps[index], components.mask):
            places[name] = Place(clusters[0], len(clusters))
        else:
            places[name] = Place(cluster_around(components.volume(index), components.peak(index)), 0)
    return places


@dataclass(frozen=True, eq=False)
class Evidence:
    """One run. Measures that several methods need are made once."""

    run: CleanRun
    ica: Decomposition
    seed: int = 0
    tissues: Tissues = field(default_factory=template_tissues)
    given_noise: np.ndarray | None = None  # FIX's labels, in place of our noise stage

    @cached_property
    def places(self) -> dict[str, Place]:
        return places_of(self.ica)

    @cached_property
    def artefacts(self) -> pd.DataFrame:
        table = artefact_features(self.run, self.ica).set_axis(self.ica.names)
        return table if self.given_noise is None else table.assign(given_noise=self.given_noise * 1.0)


@dataclass(frozen=True, eq=False)
class Findings:
    """One run's components by name: features, and once classified, `score`, `class` and `reason` too."""

    run: str
    table: pd.DataFrame
    places: dict[str, Place]

    def named(self, label: str) -> list[str]:
        """The components of a class, best first."""
        chosen = self.table[self.table["class"] == label]
        return list(chosen.sort_values("score", ascending=False, kind="stable").index)


@dataclass(frozen=True, eq=False)
class Candidate:
    cluster: Cluster
    score: float
    members: tuple[tuple[str, str], ...]  # (run, component), the best of each run, strongest first
    reasons: tuple[str, ...]
    repeatability: float | None = None


@dataclass(frozen=True, eq=False)
class Conclusion:
    verdict: str
    reason: str
    candidates: tuple[Candidate, ...] = ()  # if localized, the first is the focus
    selected: tuple[tuple[str, str], ...] = ()  # (run, component), best first
