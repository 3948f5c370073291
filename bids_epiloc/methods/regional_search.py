"""The two searches for regional sources. A model uses the one whose features it names."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from typing import ClassVar

import numpy as np
import pandas as pd

from bids_epiloc.features import focality, spatial
from bids_epiloc.features.patches import catalogue, partners
from bids_epiloc.features.patches.signals import Signals
from bids_epiloc.features.patches.table import patch_features
from bids_epiloc.features.patches.tissue import promise
from bids_epiloc.ica import patches, regional
from bids_epiloc.ica.components import RegionalSources
from bids_epiloc.methods import cascade, segments
from bids_epiloc.methods.base import CAVITY, Search
from bids_epiloc.methods.cascade import Cascade
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import NOISE, RSN
from bids_epiloc.methods.model import Model
from bids_epiloc.methods.segments import SegmentSources
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings

CLEANING = Settings(smoothing_fwhm_mm=6, high_pass_hz=0.01)  # the isolated search's, whatever the whole-brain ICA uses


def _columns(features: Mapping[str, focality.Feature]) -> dict[str, str]:
    return {name: feature.definition for name, feature in features.items()} | CAVITY | segments.COLUMNS


class RegionalSearch(Search):
    """What the two searches share. Only one runs at a time, so they share their kind too."""

    kind = "epiloc"
    decisions = cascade.DECISIONS
    cascade: ClassVar[Cascade]

    @abstractmethod
    def find_in_segment(self, scan: Scan, rng: np.random.Generator | None) -> SegmentSources:
        """Find and measure the sources of one part of a run. Without `rng`, skip their repeatability."""

    def find(self, evidence: Evidence) -> tuple[RegionalSources, pd.DataFrame]:
        def search(scan: Scan) -> SegmentSources:
            rng = None if evidence.brief else np.random.default_rng(evidence.settings.random_seed)
            return self.find_in_segment(scan, rng)

        return segments.search_segments(evidence.scan, self.kind, search)

    def classify(self, features: pd.DataFrame, models: Mapping[str, Model]) -> pd.DataFrame:
        return self.cascade.classify(features, models["epiloc"])


class PatchSearch(RegionalSearch):
    """Finds sources at several sizes, with or without a network that follows them."""

    features = _columns(catalogue.FEATURES) | {"partners": partners.MEANING}
    cascade = Cascade(
        catalogue.FEATURES,
        dict.fromkeys(("late_copy", "late_common", "lateness"), NOISE)
        | dict.fromkeys(("excess_brightness", "opposite_sign", "clenching"), NOISE)
        | dict.fromkeys(("fast_excess", "suddenness", "sluggishness", "motion_fit", "edge", "thickness"), NOISE)
        | dict.fromkeys(("symmetry", "hand_network", "sensory_network", "rhythm", "hindbrain"), RSN),
        excused=(*catalogue.MIMICRY, *catalogue.COUPLING, "midline", "hindbrain", "sinus"),
        never_for=(*catalogue.MIMICRY, "spottiness", "outwardness", "suddenness"),
        rejection_cost=3.0,
        ordinary={"symmetry": "amplitude"},
    )

    def find_in_segment(self, scan: Scan, rng: np.random.Generator | None) -> SegmentSources:
        band = patches.slow_band(scan)
        sources = patches.patch_sources(band, promise(scan))
        signals = Signals(band, sources)
        table = patch_features(signals)
        if rng is not None:
            table["repeatability"] = patches.repeatability(band, sources, rng)
        return SegmentSources(table, signals.clusters, sources.maps, band.cosines @ signals.courses.T)


class IsolatedSearch(RegionalSearch):
    """Finds patches that keep a time course to themselves. Models from version 0.1 name its features."""

    features = _columns(focality.FEATURES)
    revision = 2
    cascade = Cascade(
        focality.FEATURES,
        dict.fromkeys(("edge", "grey", "sinus", "thickness", "slowness", "sluggishness", "motion_fit", "jump"), NOISE)
        | dict.fromkeys(("mirror_height", "second_peak", "rhythm", "hindbrain", "midline"), RSN),
    )

    def find_in_segment(self, scan: Scan, rng: np.random.Generator | None) -> SegmentSources:
        run = clean(scan, CLEANING)
        band = regional.whitened_band(run)
        sources = regional.regional_sources(band)
        table, clusters = focality.focality_features(run, band, sources)
        table["cavity"] = [spatial.cavity_share(cluster, scan) for cluster in clusters]
        if rng is not None:
            table["repeatability"] = regional.repeatability(band, sources, rng)
        return SegmentSources(table, clusters, sources.maps, band.cosines @ sources.courses.T)


def search_for(features: Collection[str]) -> RegionalSearch:
    """Choose the search that a model's features, or a table's columns, come from."""
    only_patch = set(catalogue.FEATURES) - set(focality.FEATURES)
    return PatchSearch() if only_patch.intersection(features) else IsolatedSearch()
