"""Our own method: regional ICA, a cascade of limits and a monotone classifier, and evidence summed over runs."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.features import spatial, temporal
from bids_epiloc.features.focality import FEATURES, focality_features
from bids_epiloc.ica import regional
from bids_epiloc.ica.decomposition import Decomposition
from bids_epiloc.methods import noise, weighing
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.findings import NOISE, RSN, SOZ, Conclusion, Evidence, Findings, Place, places_of
from bids_epiloc.methods.model import Model
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings

CLEANING = Settings(smoothing_fwhm_mm=6, high_pass_hz=0.01)  # as in training, whatever the whole-brain ICA uses
SEGMENT_MINUTES = 10.0  # a longer run is cut into equal parts, which are weighed as runs are
SAME_COURSE = 0.6  # a whole-brain component at a source's place that correlates this well is its copy
# A source beyond the model's limit on one of these is rejected, however it scores on the rest.
LIMITS = dict.fromkeys(
    ("edge", "grey", "sinus", "thickness", "slowness", "sluggishness", "motion_fit", "jump"), NOISE
) | (dict.fromkeys(("mirror_height", "second_peak", "rhythm", "hindbrain", "midline"), RSN))


def segments(scan: Scan) -> list[slice]:
    parts = []
    for part in scan.parts:
        count = int(np.ceil((part.stop - part.start) * scan.tr_s / 60 / SEGMENT_MINUTES - 0.05))
        edges = np.linspace(part.start, part.stop, max(count, 1) + 1).astype(int)
        parts += [slice(start, stop) for start, stop in pairwise(edges.tolist())]
    return parts


def measure_sources(scan: Scan, seed: int | None) -> tuple[pd.DataFrame, Decomposition]:
    """The regional sources of a run. The seed affects only their repeatability, which None skips."""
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
        peaks += [grid.world(cluster.peak).tolist() for cluster in clusters]
    thresholds = np.tile([-spatial.ACTIVE_Z, spatial.ACTIVE_Z], (len(peaks), 1))
    record = {"Order": len(peaks), "Peaks": peaks, "Segments": [[p.start, p.stop] for p in segments(scan)]}
    components = Decomposition(np.vstack(maps), np.hstack(mixing), mask, thresholds, record, "epiloc")
    return pd.concat(tables).set_axis(components.names), components


def find_copies(
    whole: dict[str, Place], mixing: np.ndarray, sources: dict[str, Place], courses: np.ndarray
) -> list[str | None]:
    """For each whole-brain component, the source that has its place and time course, if there is one."""
    likeness, names = np.abs(temporal.correlations(mixing, courses)), list(sources)
    copies = []
    for place, row in zip(whole.values(), likeness, strict=True):
        alike = (names[index] for index in np.argsort(-row) if row[index] > SAME_COURSE)
        copies.append(next((name for name in alike if place.main.dice(sources[name].main) > 0), None))
    return copies


def classify_sources(features: pd.DataFrame, model: Model) -> pd.DataFrame:
    """The first rule that applies decides: a gap, then the limits, then the score."""
    rules = [features["cavity"].to_numpy() > 0.5]
    classes, reasons = (
        [NOISE],
        [["It lies in or opposite a lesion or a gap in the brain"] * len(features)],
    )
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


class Epiloc(Method):
    name = "epiloc"
    model_kinds = ("noise", "epiloc")
    descriptions = (
        noise.DESCRIPTIONS
        | {name: feature.definition for name, feature in FEATURES.items() if name not in noise.DESCRIPTIONS}
        | {
            "segment": "The part of a long run, from 1, in which the source was found",
            "repeatability": "Share of random starts near the peak that find the source again",
            "rejected": "1 if a rule rejected the source before its score was considered",
            "copy_of": "For a whole-brain component, the regional source with its place and time course",
        }
    )
    trainable = tuple(FEATURES)
    needs_voxels = True

    def measure(self, evidence: Evidence) -> tuple[pd.DataFrame, Decomposition]:
        table, sources = measure_sources(evidence.run.scan, evidence.seed)
        copies = find_copies(evidence.places, evidence.ica.mixing, places_of(sources), sources.mixing)
        return pd.concat([table, evidence.artefacts.assign(copy_of=copies)]), sources

    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        """Sources decide. A whole-brain component is noise or normal, unless it is a copy of an epileptic source."""
        own = features["segment"].notna()
        sources = classify_sources(features[own], self.models["epiloc"])
        if own.all():
            return sources
        whole, stage = features[~own], self.models["noise"]
        probability = noise.noise_probability(whole, stage)
        rules = [whole["copy_of"].map(sources["class"]) == SOZ, probability > stage.threshold]
        reasons = [
            [f"A copy of the source {name}" for name in whole["copy_of"]],
            noise.noise_reasons(whole, probability, stage.threshold),
        ]
        whole = whole.assign(
            noise_probability=probability,
            score=whole["copy_of"].map(sources["score"]).astype(float),
            reason=np.select(rules, reasons, "Not noise, and not a copy of an epileptic source"),
            **{"class": np.select(rules, [SOZ, NOISE], RSN)},
        )
        return pd.concat([sources, whole])

    def conclude(self, runs: Sequence[Findings]) -> Conclusion:
        return weighing.conclude(runs, self.models["epiloc"], self.max_candidates)

    def mark(self, table: pd.DataFrame, selected: Sequence[str]) -> pd.DataFrame:
        """The runs were weighed together, so the verdict has the last word on which sources look epileptic."""
        table = super().mark(table, selected)
        chosen = table["selected"] | table.get("copy_of", table["selected"]).isin(selected)
        joined, passed = chosen & (table["class"] != SOZ), ~chosen & (table["class"] == SOZ)
        table.loc[joined, ["class", "reason"]] = (
            SOZ,
            "Under the threshold alone, but it supports a place that is over it",
        )
        table.loc[passed, ["class", "reason"]] = RSN, "Over the threshold alone, but not once all places were weighed"
        return table

    @classmethod
    def check(cls, model: Model) -> None:
        super().check(model)
        classify_sources(pd.DataFrame(0.0, index=[0], columns=[*FEATURES, "cavity"]), model)
