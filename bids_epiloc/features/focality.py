"""How a regional source differs from normal activity: is it alone, one-sided, and slow like blood flow?"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, atlas, networks
from bids_epiloc.anatomy.clusters import Cluster, cluster_around
from bids_epiloc.features import spatial, temporal
from bids_epiloc.ica.regional import Band, Sources
from bids_epiloc.ica.whitening import sum_of_squares
from bids_epiloc.preprocess.clean import drift_basis
from bids_epiloc.preprocess.scan import CleanRun

NEAR_MM, RING_MM, FAST_HZ = 30.0, 18.0, 0.25  # ours


@dataclass(frozen=True)
class Feature:
    sign: int  # 1 if a higher value speaks for a focus
    wording: str  # a sentence with the value in it
    log: bool = False  # the table holds the value's natural logarithm

    @property
    def definition(self) -> str:
        return re.sub(r"\{.*\}", "exp(X)" if self.log else "X", self.wording) + ", where X is the value"

    def describe(self, value: float) -> str:
        return self.wording.format(np.exp(value) if self.log else value)


FEATURES = {
    "concentration": Feature(1, "{:.0%} of its activity lies within 30 mm of its peak"),
    "energy_over_ring": Feature(1, "It has {:.1f} times as much activity of its own as nearby tissue", log=True),
    "thickness": Feature(1, "It is about {:.0f} mm across at its thinnest", log=True),
    "energy_over_mirror": Feature(1, "It has {:.1f} times as much activity of its own as the opposite place", log=True),
    "over_mirror": Feature(1, "It fluctuates {:.1f} times as much as the opposite place", log=True),
    "mirror_height": Feature(-1, "The opposite place follows it at {:.0%} of its strength"),
    "second_peak": Feature(-1, "Its highest distant peak has {:.0%} of its height"),
    "stronger_elsewhere": Feature(-1, "Distant places show its signal at {:.0%} of its amplitude"),
    "far_r": Feature(-1, "No distant voxel correlates with it by more than {:.2f}"),
    "far_coupling": Feature(-1, "Its patch is coupled to the rest of the brain at {:.1f} times chance", log=True),
    "network": Feature(-1, "The resting network that follows it best has a summed r of {:.1f}"),
    "grey": Feature(1, "It is {:.0%} grey matter"),
    "edge": Feature(-1, "{:.0%} of it is at the brain's edge"),
    "sinus": Feature(-1, "{:.0%} of it lies along a venous sinus"),
    "midline": Feature(-1, "{:.0%} of it is on the midline"),
    "hindbrain": Feature(-1, "{:.0%} of it is in the cerebellum or brain stem"),
    "sensorimotor": Feature(-1, "{:.0%} of it is in sensorimotor cortex, where one-sided activity is normal"),
    "occipital": Feature(-1, "{:.0%} of it is in or near visual cortex, where one-sided activity is normal"),
    "temporal": Feature(1, "{:.0%} of it is in the temporal lobe, where most foci lie"),
    "brightness": Feature(1, "The scan there has {:.0%} of the brightness around it", log=True),
    "slowness": Feature(1, "Its slow-to-fast power is {:.1f} times the brain's median", log=True),
    "sluggishness": Feature(
        1, "Its mean signal is {:.1f} times as strong below 0.1 Hz as above; white noise has 1", log=True
    ),
    "fast_over_mirror": Feature(-1, "Its fast noise is {:.1f} times that of the opposite place", log=True),
    "band_high": Feature(-1, "{:.0%} of its slow power is above 0.07 Hz"),
    "rhythm": Feature(-1, "Its spectrum is {:.1f} times as peaked as a flat one", log=True),
    "kurtosis": Feature(1, "Its time course has a kurtosis of {:.1f}, where 3 means no spikes", log=True),
    "jump": Feature(-1, "Its largest step between volumes is {:.1f} SDs", log=True),
    "motion_fit": Feature(-1, "Head motion explains {:.0%} of its time course"),
}


def _log(value: np.ndarray | float) -> np.ndarray:
    return np.log(np.maximum(value, 1e-6))


class _Brain:
    """What the measures of every source share. Arrays have one value for each voxel in the mask."""

    def __init__(self, run: CleanRun, band: Band) -> None:
        mask, scan = run.mask, run.scan
        voxels, slow_count = np.flatnonzero(mask), band.cosines.shape[1]
        self.band, self.baseline = band, scan.baseline
        self.xyz = grid.world(voxels).astype(np.float32)
        self.column = grid.columns(mask)
        self.opposite = np.where(scan.damaged.flat[grid.mirror()[voxels]], -1, grid.mirror_columns(mask))
        self.fast_cosines = drift_basis(len(run.data), run.tr_s, FAST_HZ)[:, run.drifts.shape[1] + slow_count :]
        self.fast = self.fast_cosines.T @ run.data
        self.norm = np.sqrt(sum_of_squares(band.amplitudes)) + 1e-12
        self.slow_level = _log(self.norm / scan.baseline)
        self.fast_level = _log(np.sqrt(sum_of_squares(self.fast)) / scan.baseline)
        nodes = [self.column[grid.nearest(points)] for points in networks().values()]
        self.networks = [columns[columns >= 0] for columns in nodes]
        self.sparse = np.ascontiguousarray(band.amplitudes[:, ::3] / self.norm[::3])

    def against_mirror(self, y: np.ndarray, inside: np.ndarray, distance: np.ndarray) -> dict[str, float]:
        """NaN where most of the opposite place is missing or damaged."""
        twin, peak = self.opposite[inside], distance.argmin()
        weights = y[inside] * (twin >= 0)
        if weights.sum() < 0.3 * y[inside].sum():
            return {}
        weights /= weights.sum()
        around = np.concatenate([self.opposite[distance <= 12], twin[twin >= 0][:1]])
        return {
            "energy_over_mirror": float(_log(self.band.energy[peak] / self.band.energy[around[around >= 0]].max())),
            "over_mirror": (self.slow_level[inside] - self.slow_level[twin]) @ weights,
            "fast_over_mirror": (self.fast_level[inside] - self.fast_level[twin]) @ weights,
            "mirror_height": y[twin] @ weights / y[inside].max(),
        }

    def against_the_rest(
        self, y: np.ndarray, inside: np.ndarray, distance: np.ndarray, course: np.ndarray, patch: np.ndarray
    ) -> dict[str, float]:
        far, height, energy = distance > NEAR_MM, y[inside].max(), self.band.energy
        beta = course @ self.band.amplitudes
        r, fraction = beta / self.norm, beta / self.baseline
        activity = np.square(np.square(np.maximum(y, 0)))
        coupling = (patch / np.linalg.norm(patch) @ self.sparse)[far[::3]]
        elsewhere = fraction[far & (y > max(0.3 * height, 3.5))].max(initial=0)
        ring = energy[~far & (distance > RING_MM)]
        return {
            "concentration": activity[~far].sum() / activity.sum(),
            "energy_over_ring": float(_log(energy[distance.argmin()] / ring.mean())) if len(ring) else 0,
            "second_peak": y[far].max() / height,
            "stronger_elsewhere": min(elsewhere / max(fraction[inside].max(), 1e-9), 5),
            "far_r": r[far].max(),
            "far_coupling": float(_log(np.sqrt(np.mean(coupling**2) * len(patch)))),
            "network": max(r[nodes[far[nodes]]].sum() / np.sqrt(far[nodes].sum() + 1) for nodes in self.networks),
        }


def _site_measures(run: CleanRun, brain: _Brain) -> dict[str, np.ndarray]:
    images = spatial.surroundings(run.scan)
    region, lobe = (labels[run.mask.ravel()] for labels in (atlas().region, atlas().lobe))
    slowness = 2 * (brain.slow_level - brain.fast_level)
    return {name: images[name] for name in ("grey", "edge", "sinus", "brightness")} | {
        "midline": np.abs(brain.xyz[:, 0]) <= 4,
        "hindbrain": (lobe == LOBES.index("cerebellum")) | images["brain_stem"],
        "sensorimotor": np.isin(region, [atlas().names.index(f"{part}central Gyrus") for part in ("Pre", "Post")]),
        "occipital": atlas().visual[run.mask.ravel()],
        "temporal": lobe == LOBES.index("temporal"),
        "slowness": slowness - np.median(slowness),
    }


def _timing(run: CleanRun, courses: np.ndarray, slow: np.ndarray, whole: np.ndarray) -> dict[str, np.ndarray]:
    """`courses` are in cosines, `slow` is the same in volumes, and `whole` has the fast band too."""
    power = courses**2
    hz = (np.arange(power.shape[1]) + run.drifts.shape[1]) / (2 * len(run.data) * run.tr_s)
    return {
        "band_high": power[:, hz > 0.07].sum(axis=1),
        "rhythm": _log(len(hz) * np.sum(((power[:, 1:] + power[:, :-1]) / 2) ** 2, axis=1)),
        "kurtosis": _log(temporal.moment(slow, 4)),
        "jump": _log(temporal.largest_jump(whole)),
        "motion_fit": temporal.motion_fit(slow, run).clip(0),
    }


def focality_features(run: CleanRun, band: Band, sources: Sources) -> tuple[pd.DataFrame, list[Cluster]]:
    """One row for each source, with the columns of FEATURES, and each source's cluster."""
    brain, voxels = _Brain(run, band), np.flatnonzero(run.mask)
    weights, rows, clusters, whole = np.zeros_like(sources.maps), [], [], []
    for y, peak, course, weight in zip(sources.maps, sources.peaks, sources.courses, weights, strict=True):
        cluster = cluster_around(grid.unmask(y, run.mask), int(voxels[peak]))
        inside = brain.column[cluster.voxels]
        weight[inside] = y[inside] / y[inside].sum()
        distance = np.sqrt(sum_of_squares((brain.xyz - brain.xyz[peak]).T))
        patch = band.amplitudes[:, inside] @ weight[inside]
        fast = brain.fast[:, inside] @ weight[inside]
        whole.append(band.cosines @ course * (patch @ course) + brain.fast_cosines @ fast)
        clusters.append(cluster)
        rows.append(
            {"thickness": np.log(4.5 * spatial.extents_mm(cluster)[0])}  # a ball is 4.5 SDs across
            | {"sluggishness": _log(np.mean(patch**2) / max(np.mean(fast**2), 1e-20))}
            | brain.against_mirror(y, inside, distance)
            | brain.against_the_rest(y, inside, distance, course, patch)
        )
    table = pd.DataFrame(rows).assign(
        **spatial.average_under(weights, _site_measures(run, brain)),
        **_timing(run, sources.courses, band.cosines @ sources.courses.T, np.array(whole).T),
    )
    return table.reindex(columns=list(FEATURES)).astype(float), clusters
