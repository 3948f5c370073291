"""The cascade of Hunyadi et al. (2015): its four features, and its LS-SVM.

docs/methods.md lists what the paper leaves open, and each departure from it.
"""

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.features import sparsity, spatial
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.methods import noise
from bids_epiloc.methods.base import CAVITY, Columns, Method
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import NOISE, RSN, SOZ
from bids_epiloc.methods.model import SHIPPED, Model, ModelKind, check_classifier

DESCRIPTIONS = {
    "clusters": "Clusters of at least 800 mm3 at z > 5 (section 5.1)",
    "cluster_dominance": "The main cluster's share of the map's energy at z > 3: near 1 for one cluster (section 5.1)",
    "asymmetry": "The absolute sum of left minus right, on a 2 mm grid (section 5.2)",
    "active_asymmetry": "The absolute sum of left minus right at z > 3, over left plus right (section 5.2)",
    "transient_sparsity": "Gini index of the lasso's activelet coefficients, at SD 8 and TR 2.5 s (section 5.3)",
    "sine_sparsity": "Gini index of the coefficients of sines from 0.01 to 0.1 Hz (section 5.4)",
}
# Measured only for a model that names it.
RELEASED_ACTIVELETS = {"activelet_sparsity": "Gini index of the lasso's activelet coefficients (section 5.3)"}
FEATURES = ("cluster_dominance", "active_asymmetry", "transient_sparsity", "sine_sparsity")  # what training uses
MIN_CLUSTERS = "MinClusters"  # a model's parameter. One of version 0.1 lacks it, and may select a map with no cluster
NO_CLUSTER_SCORE = -2.0  # ours: the most that such a map scores otherwise, so that it is listed last


def cluster_dominance(active: np.ndarray, mask: np.ndarray, mains: list[Cluster]) -> np.ndarray:
    """Count clusters by their weight: 1 / n for n equal ones, and less for whatever else is active in the map."""
    energies = active**2
    in_main = [grid.unmask(energy, mask).flat[main.voxels].sum() for energy, main in zip(energies, mains, strict=True)]
    return np.array(in_main) / np.maximum(energies.sum(axis=1), 1e-12)


def _check(model: Model) -> None:
    check_classifier(model)
    if not 0 < model.parameters["NoiseThreshold"] < 1:
        raise ValueError("its noise threshold is not a probability")


KIND = ModelKind(
    "hunyadi",
    (*DESCRIPTIONS, *RELEASED_ACTIVELETS),
    "bids_epiloc.training.hunyadi:HunyadiTrainer",
    SHIPPED / "hunyadi.json",
    _check,
)


class Hunyadi(Method):
    name = "hunyadi"
    wording = (
        "Following Hunyadi et al. (2015), noise components were removed, and an LS-SVM on cluster count, "
        "asymmetry, and activelet and sine sparsity selected at most one component in each run."
    )
    model_kinds = (noise.KIND, KIND)
    features = CAVITY | DESCRIPTIONS | noise.FEATURES
    decisions = noise.DECISIONS
    log_odds = 0.25  # ours: an LS-SVM aims at -1 and 1

    @property
    def _released_columns(self) -> Columns:
        return RELEASED_ACTIVELETS if self.model and "activelet_sparsity" in self.model.features else {}

    @property
    def measured_columns(self) -> dict[str, Columns]:
        return {WHOLE_BRAIN: {**super().measured_columns[WHOLE_BRAIN], **self._released_columns}}

    def measure(self, evidence: Evidence) -> pd.DataFrame:
        ica, scan = evidence.ica, evidence.scan
        z, mains = spatial.z_scored(ica.maps), [place.main for place in evidence.places.values()]
        active = (z * (z > spatial.ACTIVE_Z)).astype(float)
        features = {
            "clusters": [place.clusters for place in evidence.places.values()],
            "cluster_dominance": cluster_dominance(active, ica.mask, mains),
            "asymmetry": spatial.one_sidedness(spatial.asymmetry, ica.maps, scan),
            "active_asymmetry": spatial.one_sidedness(spatial.laterality, active, scan),
            "transient_sparsity": sparsity.transient_sparsity(ica.mixing, scan.tr_s),
            "sine_sparsity": sparsity.sine_sparsity(ica.mixing, scan.tr_s),
            "cavity": [spatial.cavity_share(main, scan) for main in mains],
        }
        if self._released_columns:
            features["activelet_sparsity"] = sparsity.activelet_sparsity(ica.mixing, scan.tr_s)
        return pd.DataFrame(features, index=ica.names).join(evidence.artefacts)

    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        """Select, by equation 2, the best component that is not noise and has a cluster, if its score is positive."""
        model = self.models["hunyadi"]
        threshold = model.parameters["NoiseThreshold"]
        probability = noise.noise_probability(features, self.models["noise"])
        noisy, score = probability > threshold, model.score(features)
        shapeless = features["clusters"].to_numpy() < model.parameters.get(MIN_CLUSTERS, 0)
        score = np.where(shapeless, np.minimum(score, NO_CLUSTER_SCORE), score)
        best = np.arange(len(score)) == np.where(noisy | shapeless, -np.inf, score).argmax()
        rules = [noisy, shapeless, best & (score > model.threshold), best]
        reasons = [
            noise.noise_reasons(features, probability, threshold),
            "Its map has no cluster at z > 5, so it names no place",
            "LS-SVM: the run's highest score, and it is positive",
            "LS-SVM: the run's highest score, but it is not positive",
        ]
        return features.assign(
            noise_probability=probability,
            score=score,
            reason=np.select(rules, reasons, "LS-SVM: another component of the run scores higher"),
            **{"class": np.select(rules, [NOISE, RSN, SOZ, RSN], RSN)},
        )
