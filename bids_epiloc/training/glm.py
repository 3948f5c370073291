"""The labels that follow from the EEG-informed GLM (Hunyadi 2015, section 2.4)."""

import numpy as np
from scipy import stats

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster, find_clusters
from bids_epiloc.features.discharges import CANONICAL_PEAK_S, Discharges
from bids_epiloc.features.glm import Glm
from bids_epiloc.features.spatial import CLUSTER_Z, z_scored
from bids_epiloc.features.temporal import autocorrelation, correlations
from bids_epiloc.ica.components import Components
from bids_epiloc.methods.findings import OTHER, SOZ
from bids_epiloc.preprocess.scan import CleanRun

ALPHA = 0.05
MIN_OVERLAP = 0.1


def discharge_regressor(run: CleanRun, onsets_s: np.ndarray, durations_s: np.ndarray) -> np.ndarray:
    """Give the canonical response to the discharges, filtered as the run was."""
    discharges = Discharges(0, len(run.data), tuple(onsets_s), tuple(durations_s), ("",) * len(onsets_s))
    regressor = discharges.responses(run.tr_s, peaks_s=[CANONICAL_PEAK_S])[:, 0]
    return regressor - run.drifts @ (run.drifts.T @ regressor)


def z_map(run: CleanRun, regressor: np.ndarray) -> np.ndarray:
    """Fit the GLM, and give its z-values on the grid."""
    glm = Glm.of(run)
    t = glm.t_maps(regressor[:, None])[:, 0].astype(float)
    return grid.unmask(np.sign(t) * stats.norm.isf(stats.t.sf(np.abs(t), glm.freedom).clip(1e-300)), run.mask)


def strongest_cluster(z: np.ndarray, mask: np.ndarray) -> Cluster | None:
    """The cluster with the maximum, at a family-wise error of 0.05 by Bonferroni's bound."""
    return next(iter(find_clusters(z, stats.norm.isf(ALPHA / mask.sum()))), None)


def _correlates(series: np.ndarray, regressor: np.ndarray, tr_s: float) -> np.ndarray:
    """A positive correlation at p < 0.05, with Bartlett's allowance for autocorrelation."""
    both = autocorrelation(series, tr_s, tr_s) * autocorrelation(regressor[:, None], tr_s, tr_s)
    samples = np.maximum(len(series) * (1 - both.clip(0)) / (1 + both.clip(0)), 4)
    r = correlations(regressor[:, None], series)[0].clip(-0.9999, 0.9999)
    return np.arctanh(r) * np.sqrt(samples - 3) > stats.norm.isf(ALPHA / 2)


def labels_by_overlap(components: Components, cluster: Cluster, regressor: np.ndarray, tr_s: float) -> np.ndarray:
    """Epileptic: the component that covers most of the cluster, and those that cover 10% and follow the discharges."""
    columns = grid.columns(components.mask)[cluster.voxels]
    overlap = np.sum(z_scored(components.maps)[:, columns[columns >= 0]] > CLUSTER_Z, axis=1) / len(columns)
    epileptic = (overlap >= MIN_OVERLAP) & _correlates(components.mixing, regressor, tr_s)
    epileptic[overlap.argmax()] = overlap.max() > 0
    return np.where(epileptic, SOZ, OTHER)
