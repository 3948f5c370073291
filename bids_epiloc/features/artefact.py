"""The noise stage's view of a component, after the feature families of FIX (Salimi-Khorshidi et al. 2014)."""

import numpy as np
import pandas as pd

from bids_epiloc.anatomy.clusters import find_clusters
from bids_epiloc.features import spatial, temporal
from bids_epiloc.ica.components import Decomposition
from bids_epiloc.preprocess.scan import CleanRun

DESCRIPTIONS = {
    "grey": "Grey matter under the active voxels, as a fraction",
    "white": "White matter under the active voxels, as a fraction",
    "csf": "Cerebrospinal fluid under the active voxels, as a fraction",
    "edge": "Share of the activity at or beyond the brain's edge",
    "depth": "Mean log depth of the activity below the brain's surface",
    "sinus": "Share of the activity along the venous sinuses",
    "brain_stem": "Share of the activity in or beside the brain stem",
    "low": "Share of the activity more than 25 mm below the commissures",
    "brightness": "Log brightness of the mean image under the activity, against its surroundings",
    "negative_share": "Share of the activity that is negative",
    "peak_z": "Log of the highest z",
    "active_volume": "Log of the active volume in mm3",
    "main_cluster_share": "Share of the active volume that is in the cluster with the peak",
    "thinness": "Log of the smallest extent of the cluster with the peak, at half its height",
    "roughness": "Log roughness of the map, against the run's median",
    "stripes": "How much rougher the map is along one axis than on average",
    "autocorrelation_2s": "Autocorrelation of the time course at 2 s",
    "autocorrelation_4s": "Autocorrelation of the time course at 4 s",
    "fast_share": "Share of the power above 0.1 Hz",
    "fast_share_in_run": "Share of the power above 0.1 Hz, minus the run's median",
    "jump": "Log of the largest step between volumes, in SDs",
    "motion_fit": "Adjusted R squared of the motion parameters and their changes",
    "dvars_fit": "Correlation of the time course's steps with DVARS",
}


def _cluster_measures(ica: Decomposition, component: int) -> dict[str, float]:
    volume = ica.volume(component)
    peak_z = float(volume.max())
    active = find_clusters(volume, min(max(ica.thresholds[component, 1], spatial.ACTIVE_Z), peak_z / 2))
    active_mm3 = sum(cluster.volume_mm3 for cluster in active)
    return {
        "peak_z": np.log(peak_z),
        "active_volume": np.log(active_mm3),
        "main_cluster_share": active[0].volume_mm3 / active_mm3,
        "thinness": np.log(spatial.extents_mm(find_clusters(volume, peak_z / 2)[0])[0]),
    }


def artefact_features(run: CleanRun, ica: Decomposition) -> pd.DataFrame:
    """Measure each component's features: a row for each, with the columns of DESCRIPTIONS."""
    maps, series, tr_s = ica.maps, ica.mixing, run.tr_s
    weights = spatial.activity(ica)
    roughness = spatial.roughness(maps, ica.mask)
    fast = temporal.power_above(series, tr_s, 0.1)
    table = pd.DataFrame([_cluster_measures(ica, component) for component in range(len(maps))]).assign(
        **spatial.average_under(weights, spatial.surroundings(run.scan)),
        negative_share=np.sum(weights * (maps < 0), axis=1) / weights.sum(axis=1),
        roughness=roughness.mean(axis=0) - np.median(roughness.mean(axis=0)),
        stripes=roughness.max(axis=0) - roughness.mean(axis=0),
        autocorrelation_2s=temporal.autocorrelation(series, tr_s, 2),
        autocorrelation_4s=temporal.autocorrelation(series, tr_s, 4),
        fast_share=fast,
        fast_share_in_run=fast - np.median(fast),
        jump=np.log(temporal.largest_jump(series)),
        motion_fit=temporal.motion_fit(series, run),
        dvars_fit=temporal.dvars_fit(series, run),
    )
    return table[list(DESCRIPTIONS)].astype(float)
