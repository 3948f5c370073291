"""The cascade of Hunyadi et al. (2015), as published. It is the baseline: do not improve it."""

import numpy as np
import pandas as pd

from bids_epiloc.features import sparsity, spatial
from bids_epiloc.methods import noise
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.findings import NOISE, RSN, SOZ, Evidence
from bids_epiloc.methods.model import Model

FEATURES = {
    "clusters": "Clusters of at least 800 mm3 at z > 5 (section 5.1)",
    "asymmetry": "The absolute sum of left minus right, on a 2 mm grid (section 5.2)",
    "activelet_sparsity": "Gini index of the lasso's activelet coefficients (section 5.3)",
    "sine_sparsity": "Gini index of the coefficients of sines from 0.01 to 0.1 Hz (section 5.4)",
}


class Hunyadi(Method):
    name = "hunyadi"
    model_kinds = ("noise", "hunyadi")
    descriptions = FEATURES | noise.DESCRIPTIONS
    trainable = tuple(FEATURES)

    def measure(self, evidence: Evidence) -> tuple[pd.DataFrame, None]:
        ica, scan = evidence.ica, evidence.run.scan
        features = {
            "clusters": [place.clusters for place in evidence.places.values()],
            "asymmetry": spatial.asymmetry(ica.maps, ica.mask, scan.damaged),
            "activelet_sparsity": sparsity.activelet_sparsity(ica.mixing, scan.tr_s),
            "sine_sparsity": sparsity.sine_sparsity(ica.mixing, scan.tr_s),
            "cavity": [spatial.cavity_share(place.main, scan) for place in evidence.places.values()],
        }
        return pd.DataFrame(features, index=ica.names).join(evidence.artefacts), None

    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        """Equation 2: the best component that is not noise, if its score is positive."""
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

    @classmethod
    def check(cls, model: Model) -> None:
        super().check(model)
        if not 0 < model.parameters["NoiseThreshold"] < 1:
            raise ValueError("its noise threshold is not a probability")
