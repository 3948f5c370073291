"""The search for the places that respond to the discharges, in all of a person's runs together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster, cluster_around
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.discharges import PEAKS_S, Discharges, trial_types_in
from bids_epiloc.features.glm import Glm
from bids_epiloc.features.responses import MarkedStretch, Response, pooled_response
from bids_epiloc.features.spatial import ACTIVE_Z
from bids_epiloc.features.temporal import standardise
from bids_epiloc.ica.components import RegionalSources
from bids_epiloc.methods.base import PooledSearch
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import RSN, SOZ
from bids_epiloc.methods.model import Model
from bids_epiloc.settings import Settings

ALPHA = 0.05  # Hunyadi 2015, section 2.1; here over all voxels, delays, signs and trial types
PLACES = 4  # ours: the highest rises that are kept for each trial type, and as many falls
PEAKS_TRIED = 100


@dataclass(frozen=True, eq=False)
class MarkedRun:
    """What is kept of a run until all have been read."""

    stretches: list[MarkedStretch]
    volumes: int


@dataclass(frozen=True, eq=False)
class _Peak:
    trial_type: str
    response: Response
    delay: int  # an index into PEAKS_S
    sign: int
    cluster: Cluster

    @property
    def map(self) -> np.ndarray:
        return self.sign * self.response.t[:, self.delay]


def _peaks(trial_type: str, response: Response, mask: np.ndarray, sign: int) -> Iterator[_Peak]:
    """Find the highest distinct places of one sign, each at its own best delay."""
    maps = grid.unmask(sign * response.t.T, mask)
    best = maps.max(axis=0)
    maxima = np.flatnonzero((best == ndimage.maximum_filter(best, 3)) & (best > 0))
    found: list[Cluster] = []
    for voxel in maxima[np.argsort(-best.flat[maxima], kind="stable")][:PEAKS_TRIED].tolist():
        delay = int(maps.reshape(len(maps), -1)[:, voxel].argmax())
        cluster = cluster_around(maps[delay], voxel)
        if not any(_is_shoulder(cluster, higher) for higher in found):
            found.append(cluster)
            yield _Peak(trial_type, response, delay, sign, cluster)
        if len(found) == PLACES:
            return


def _is_shoulder(cluster: Cluster, higher: Cluster) -> bool:
    """Tell whether a peak belongs to a higher one. A peak well into the other hemisphere never does."""
    x, other_x = cluster.peak_mm[0], higher.peak_mm[0]
    return not (x * other_x < 0 and abs(x - other_x) > 20) and (cluster.same_place(higher) or cluster.dice(higher) > 0)


def _features(peak: _Peak, mask: np.ndarray, types: int, counts: Mapping[str, int]) -> dict[str, float | str]:
    volume, chance = grid.unmask(peak.map, mask), peak.response.chance
    t = float(volume.flat[peak.cluster.peak])
    compared = max(peak.sign * float(peak.response.compared[grid.columns(mask)[peak.cluster.peak], peak.delay]), t / 10)
    return {
        "t": t,
        "t_needed": chance.threshold(ALPHA / types) * t / compared,
        "p_fwe": min(chance.p(compared) * types, 1),
        "response_sign": peak.sign,
        "response_peak_s": PEAKS_S[peak.delay],
        "trial_type": peak.trial_type,
        "discharges": counts[peak.trial_type],
        "opposite_t": float(volume.flat[grid.mirror()[peak.cluster.voxels]].max()),
    }


def _courses(run: MarkedRun, peaks: Sequence[_Peak]) -> np.ndarray:
    """Give each cluster's mean signal without the confounds, inverted for a fall, as its map is."""
    series = np.zeros((run.volumes, len(peaks)))
    for stretch in run.stretches:
        columns = grid.columns(stretch.mask)
        for course, peak in zip(series.T, peaks, strict=True):
            inside = columns[peak.cluster.voxels]
            course[stretch.discharges.part] = peak.sign * stretch.glm.series[inside[inside >= 0]].sum(axis=0)
    return standardise(series).astype(np.float32)


class EegSearch(PooledSearch[MarkedRun]):
    kind = "eeg"
    statistic = "t"
    features = {
        "t": "The size of t at the cluster's peak, over all runs",
        "t_needed": "The t that is significant in this voxel, for this trial type, at a family-wise error of 0.05",
        "p_fwe": "The chance of so high a t in any voxel, at any delay, of either sign and for any trial type",
        "response_sign": "1 if the signal rises after a discharge; -1 if it falls, and map and course are inverted",
        "response_peak_s": "When the response that fits best is highest, in seconds after a discharge",
        "trial_type": "The type of discharge",
        "discharges": "How many of that type all runs have",
        "opposite_t": "The highest t of the same sign at the opposite place",
        "t_in_run": "The t at that peak in this run alone; in a joined run, the highest of its parts",
    }

    def prepare(self, evidence: Evidence, discharges: Sequence[Discharges]) -> MarkedRun:
        scan = evidence.scan
        mask = scan.mask & template().brain & ~scan.closed
        stretches = [MarkedStretch(Glm.of(evidence.run, own.part, mask), mask, scan.tr_s, own) for own in discharges]
        return MarkedRun(stretches, len(scan.data))

    def pool(self, runs: Sequence[MarkedRun], settings: Settings) -> list[tuple[RegionalSources, pd.DataFrame]]:
        """Give every run the same clusters and maps, with its own time courses."""
        stretches = [stretch for run in runs for stretch in run.stretches]
        marks, rng = [stretch.discharges for stretch in stretches], np.random.default_rng(settings.random_seed)
        mask, types = np.logical_or.reduce([stretch.mask for stretch in stretches]), trial_types_in(marks)
        responses = {name: pooled_response(stretches, name, mask, rng) for name in types}
        peaks = [peak for name in types for sign in (1, -1) for peak in _peaks(name, responses[name], mask, sign)]
        if not peaks:
            return []
        peaks.sort(key=lambda peak: -peak.map[grid.columns(mask)[peak.cluster.peak]])
        counts = {name: sum(own.trial_types.count(name) for own in marks) for name in types}
        table = pd.DataFrame([_features(peak, mask, len(types), counts) for peak in peaks])
        maps, voxels = np.array([peak.map for peak in peaks]), np.array([peak.cluster.peak for peak in peaks])
        thresholds, columns = np.tile([-ACTIVE_Z, ACTIVE_Z], (len(peaks), 1)), grid.columns(mask)[voxels]
        found = []
        for run in runs:
            own = [stretches.index(stretch) for stretch in run.stretches]
            t_in_run = [
                max(float(peak.sign * peak.response.t_by_stretch[index][column, peak.delay]) for index in own)
                for peak, column in zip(peaks, columns, strict=True)
            ]
            parts = tuple((marks[index].part.start, marks[index].part.stop) for index in own)
            sources = RegionalSources(maps, _courses(run, peaks), mask, thresholds, voxels, parts, kind=self.kind)
            found.append((sources, table.assign(t_in_run=t_in_run).set_axis(sources.names)))
        return found

    def classify(self, features: pd.DataFrame, models: Mapping[str, Model]) -> pd.DataFrame:
        score = features["t"] - features["t_needed"]
        return features.assign(
            score=score,
            reason=np.where(score > 0, "It responds to the discharges", "Its response is not significant"),
            **{"class": np.where(score > 0, SOZ, RSN)},
        )
