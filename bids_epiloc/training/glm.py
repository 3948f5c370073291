"""The EEG-informed GLM of Hunyadi 2015 (section 2.1), and the labels that follow from it (section 2.4)."""

import warnings

import numpy as np
from nilearn.glm import compute_contrast
from nilearn.glm.first_level import compute_regressor, run_glm
from scipy import stats

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster, find_clusters
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.spatial import CLUSTER_Z, z_scored
from bids_epiloc.features.temporal import autocorrelation, correlations, standardise
from bids_epiloc.ica.components import Components
from bids_epiloc.methods.findings import OTHER, SOZ
from bids_epiloc.preprocess.scan import CleanRun

ALPHA = 0.05
MIN_OVERLAP = 0.1


def discharge_regressor(run: CleanRun, onsets_s: np.ndarray, durations_s: np.ndarray) -> np.ndarray:
    """The canonical response to the discharges, filtered as the run was. A spike counts as one second of a burst."""
    events = np.array([onsets_s, np.maximum(durations_s, 1), np.ones(len(onsets_s))])
    with warnings.catch_warnings(action="ignore"):  # events long before the run are left out
        regressor = compute_regressor(events, "spm", np.arange(len(run.data)) * run.tr_s)[0]
    return (regressor - run.drifts @ (run.drifts.T @ regressor))[:, 0]


def z_map(run: CleanRun, regressor: np.ndarray) -> np.ndarray:
    """On the grid. The confounds are motion, and the mean signals of the ventricles and of white matter."""
    anatomy = template()
    regions = [((anatomy.csf > 0.7) & (anatomy.depth_mm > 20))[run.mask], (anatomy.white > 0.95)[run.mask]]
    confounds = [run.data[:, region].mean(axis=1) for region in regions if region.any()]
    nuisance = np.column_stack([*confounds, *([] if run.scan.motion is None else [run.scan.motion])])
    axes, sizes, _ = np.linalg.svd(np.column_stack([standardise(nuisance), run.drifts]), full_matrices=False)
    design = np.column_stack([standardise(regressor), axes[:, sizes > 1e-4]])
    labels, fits = run_glm(run.data, design, noise_model="ar1", bins=20)
    return grid.unmask(compute_contrast(labels, fits, np.eye(design.shape[1])[0], "t").z_score(), run.mask)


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
