"""The cascade of Hunyadi et al. (2015), as published. It is the baseline: do not improve it."""

import numpy as np
import pandas as pd

from bids_epiloc.features import sparsity, spatial
from bids_epiloc.methods import noise
from bids_epiloc.methods.base import CAVITY, Method
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import NOISE, RSN, SOZ
from bids_epiloc.methods.model import SHIPPED, Model, ModelKind, check_classifier

FEATURES = {
    "clusters": "Clusters of at least 800 mm3 at z > 5 (section 5.1)",
    "asymmetry": "The absolute sum of left minus right, on a 2 mm grid (section 5.2)",
    "activelet_sparsity": "Gini index of the lasso's activelet coefficients (section 5.3)",
    "sine_sparsity": "Gini index of the coefficients of sines from 0.01 to 0.1 Hz (section 5.4)",
}


def _check(model: Model) -> None:
    check_classifier(model)
    if not 0 < model.parameters["NoiseThreshold"] < 1:
        raise ValueError("its noise threshold is not a probability")


KIND = ModelKind(
    "hunyadi", tuple(FEATURES), "bids_epiloc.training.hunyadi:HunyadiTrainer", SHIPPED / "hunyadi.json", _check
)


class Hunyadi(Method):
    name = "hunyadi"
    wording = (
        "Following Hunyadi et al. (2015), noise components were removed, and an LS-SVM on cluster count, "
        "asymmetry, and activelet and sine sparsity selected at most one component in each run."
    )
    model_kinds = (noise.KIND, KIND)
    features = CAVITY | FEATURES | noise.FEATURES
    decisions = noise.DECISIONS
    log_odds = 0.25  # ours: an LS-SVM aims at -1 and 1

    def measure(self, evidence: Evidence) -> pd.DataFrame:
        ica, scan = evidence.ica, evidence.scan
        features = {
            "clusters": [place.clusters for place in evidence.places.values()],
            "asymmetry": spatial.one_sidedness(spatial.asymmetry, ica.maps, scan),
            "activelet_sparsity": sparsity.activelet_sparsity(ica.mixing, scan.tr_s),
            "sine_sparsity": sparsity.sine_sparsity(ica.mixing, scan.tr_s),
            "cavity": [spatial.cavity_share(place.main, scan) for place in evidence.places.values()],
        }
        return pd.DataFrame(features, index=ica.names).join(evidence.artefacts)

    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        """Select, by equation 2, the best component that is not noise, if its score is positive."""
        model = self.models["hunyadi"]
        threshold = model.parameters["NoiseThreshold"]
        probability, score = noise.noise_probability(features, self.models["noise"]), model.score(features)
        noisy = probability > threshold
        best = np.arange(len(score)) == np.where(noisy, -np.inf, score).argmax()
        rules = [noisy, best & (score > model.threshold), best]
        reasons = [
            noise.noise_reasons(features, probability, threshold),
            "LS-SVM: the run's highest score, and it is positive",
            "LS-SVM: the run's highest score, but it is not positive",
        ]
        return features.assign(
            noise_probability=probability,
            score=score,
            reason=np.select(rules, reasons, "LS-SVM: another component of the run scores higher"),
            **{"class": np.select(rules, [NOISE, SOZ, RSN], RSN)},
        )
