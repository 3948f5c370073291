"""Stage 1 of the cascade, in place of FIX: each component's probability of being noise."""

import numpy as np
import pandas as pd
from scipy.special import expit

from bids_epiloc.features import artefact
from bids_epiloc.methods.findings import NOISE, RSN
from bids_epiloc.methods.model import SHIPPED, Model, ModelKind

KIND = ModelKind(
    "noise", tuple(artefact.DESCRIPTIONS), "bids_epiloc.training.noise:NoiseTrainer", SHIPPED / "noise.json"
)
GIVEN = {"given_noise": "1 if a FIX label file calls the component noise"}
FEATURES = artefact.DESCRIPTIONS | GIVEN
DECISIONS = {"noise_probability": "The noise stage's probability that the component is an artefact"}


def noise_probability(features: pd.DataFrame, model: Model) -> np.ndarray:
    return features["given_noise"].to_numpy() if "given_noise" in features else expit(model.score(features))


def noise_reasons(features: pd.DataFrame, probability: np.ndarray, threshold: float) -> list[str]:
    if "given_noise" in features:
        return ["The label file calls it noise"] * len(features)
    return [f"Noise stage: probability {p:.2f}, over the threshold of {threshold:.2f}" for p in probability]


def for_the_reader(features: pd.DataFrame, stage: Model) -> pd.DataFrame:
    """Class whole-brain components as noise or normal, where no verdict rests on them. They have no score."""
    probability = noise_probability(features, stage)
    noisy, reasons = probability > stage.threshold, noise_reasons(features, probability, stage.threshold)
    return features.assign(
        noise_probability=probability,
        score=np.nan,
        reason=np.where(noisy, reasons, "Not noise, and not a copy of an epileptic source"),
        **{"class": np.where(noisy, NOISE, RSN)},
    )
