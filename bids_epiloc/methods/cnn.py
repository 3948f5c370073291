"""The CNN baseline of Banerjee et al. (2022): one network for noise, and one for the seizure onset zone."""

import numpy as np
import pandas as pd

from bids_epiloc.errors import optional_module
from bids_epiloc.features import spatial
from bids_epiloc.features.montage import montages
from bids_epiloc.methods import noise
from bids_epiloc.methods.base import CAVITY, Method
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import NOISE, RSN, SOZ
from bids_epiloc.methods.model import Model, ModelKind


def apply_networks(model: Model, pictures: np.ndarray) -> dict[str, np.ndarray]:
    """Give each network's log odds for each picture. A model trained without noise labels has no noise network."""
    convnet = optional_module("bids_epiloc.methods.convnet", "cnn")
    tasks = [SOZ, NOISE] if NOISE in model.weights else [SOZ]
    return {f"{task}_logit": convnet.logits(convnet.from_json(model.weights[task]), pictures) for task in tasks}


def _check(model: Model) -> None:
    if not np.isfinite(list(apply_networks(model, np.zeros((1, 108, 192), np.int8)).values())).all():
        raise ValueError("a weight is not finite")


KIND = ModelKind("cnn", ("montage",), "bids_epiloc.training.cnn:CnnTrainer", check=_check)


class Cnn(Method):
    name = "cnn"
    wording = "Following Banerjee et al. (2022), a convolutional network classified a montage of each component."
    model_kinds = (KIND,)
    features = {
        **CAVITY,
        "noise_logit": "The noise network's log odds",
        "soz_logit": "The SOZ network's log odds",
        **noise.GIVEN,
    }
    measures_with_model = True
    max_candidates = 22

    def measure(self, evidence: Evidence) -> pd.DataFrame:
        logits = apply_networks(self.model, montages(evidence.ica)) if self.model else {}  # none yet in training
        table = pd.DataFrame(logits, index=evidence.ica.names)
        table["cavity"] = [spatial.cavity_share(p.main, evidence.scan) for p in evidence.places.values()]
        return table if evidence.given_noise is None else table.assign(given_noise=evidence.given_noise * 1.0)

    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        score = features["soz_logit"]
        rules = [features.get("given_noise", features.get("noise_logit", 0 * score)) > 0]
        rules.append(score > self.models["cnn"].threshold)
        why_noise = "The label file calls it noise" if "given_noise" in features else "The noise network calls it noise"
        reason = np.select(rules, [why_noise, "The SOZ network calls it epileptic"], "The SOZ network calls it normal")
        return features.assign(score=score, reason=reason, **{"class": np.select(rules, [NOISE, SOZ], RSN)})
