"""The search for patches that keep a time course to themselves, and the cascade that classifies them."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.template import template
from bids_epiloc.features import spatial, temporal
from bids_epiloc.features.focality import FEATURES, focality_features
from bids_epiloc.ica import regional
from bids_epiloc.ica.components import RegionalSources
from bids_epiloc.methods import weighing
from bids_epiloc.methods.base import CAVITY, Search
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import NOISE, RSN, SOZ
from bids_epiloc.methods.model import Model
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings

CLEANING = Settings(smoothing_fwhm_mm=6, high_pass_hz=0.01)  # as in training, whatever the whole-brain ICA uses
SEGMENT_MINUTES = 10.0  # a longer run is cut into equal parts, which are weighed as runs are
# A source beyond the model's limit on one of these is rejected, however it scores on the rest.
NOISE_LIMITS = ("edge", "grey", "sinus", "thickness", "slowness", "sluggishness", "motion_fit", "jump")
NETWORK_LIMITS = ("mirror_height", "second_peak", "rhythm", "hindbrain", "midline")
LIMITS = dict.fromkeys(NOISE_LIMITS, NOISE) | dict.fromkeys(NETWORK_LIMITS, RSN)


def segments(scan: Scan) -> list[slice]:
    """Cut a run into the parts that are searched apart."""
    parts = []
    for part in scan.parts:
        count = int(np.ceil((part.stop - part.start) * scan.tr_s / 60 / SEGMENT_MINUTES - 0.05))
        edges = np.linspace(part.start, part.stop, max(count, 1) + 1).astype(int)
        parts += [slice(start, stop) for start, stop in pairwise(edges.tolist())]
    return parts


def find_sources(scan: Scan, seed: int | None) -> tuple[RegionalSources, pd.DataFrame]:
    """Find and measure the regional sources of a run. The seed affects only their repeatability, which None skips."""
    tables, maps, mixing, peaks = [], [], [], []
    mask = scan.mask & template().brain
    for number, part in enumerate(segments(scan), 1):
        run = clean(scan.volumes(part).within(mask), CLEANING)
        band = regional.whitened_band(run)
        sources = regional.regional_sources(band)
        table, clusters = focality_features(run, band, sources)
        table = table.assign(segment=number, cavity=[spatial.cavity_share(c, scan) for c in clusters])
        if seed is not None:
            table["repeatability"] = regional.repeatability(band, sources, np.random.default_rng(seed))
        series = np.zeros((len(scan.data), len(table)), np.float32)
        series[part] = temporal.standardise(band.cosines @ sources.courses.T)
        tables.append(table)
        maps.append(sources.maps)
        mixing.append(series)
        peaks += [cluster.peak for cluster in clusters]
    thresholds = np.tile([-spatial.ACTIVE_Z, spatial.ACTIVE_Z], (len(peaks), 1))
    parts = tuple((part.start, part.stop) for part in segments(scan))
    found = RegionalSources(
        np.vstack(maps), np.hstack(mixing), mask, thresholds, np.array(peaks), parts, kind=RegionalSearch.kind
    )
    return found, pd.concat(tables).set_axis(found.names)


def classify_sources(features: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Classify sources by the first rule that applies: a gap, then the limits, then the score."""
    rules = [features["cavity"].to_numpy() > 0.5]
    classes = [NOISE]
    reasons = [["It lies in or opposite a resection or other cavity"] * len(features)]
    for name, label in LIMITS.items():
        feature, values = FEATURES[name], features[name].to_numpy()
        rules.append(feature.sign * values < feature.sign * model.parameters[name])
        classes.append(label)
        reasons.append([f"Rejected: {_lower(feature.describe(value))}" for value in values])
    rejected, score = np.any(rules, axis=0), model.score(features)
    sure = score > model.threshold
    otherwise = np.where(sure, "Its score is over the threshold", "Its score is under the threshold")
    return features.assign(
        score=np.where(rejected, np.minimum(score, weighing.SILENT), score),
        rejected=rejected * 1.0,
        reason=np.select(rules, reasons, otherwise),
        **{"class": np.select(rules, classes, np.where(sure, SOZ, RSN))},
    )


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


class RegionalSearch(Search):
    kind = "epiloc"
    features = {
        **{name: feature.definition for name, feature in FEATURES.items()},
        **CAVITY,
        "segment": "The part of a long run, from 1, in which the source was found",
        "repeatability": "Share of random starts near the peak that find the source again",
    }
    decisions = {"rejected": "1 if a rule rejected the source before its score was considered"}

    def find(self, evidence: Evidence) -> tuple[RegionalSources, pd.DataFrame]:
        return find_sources(evidence.scan, None if evidence.brief else evidence.settings.random_seed)

    def classify(self, features: pd.DataFrame, models: Mapping[str, Model]) -> pd.DataFrame:
        return classify_sources(features, models["epiloc"])
