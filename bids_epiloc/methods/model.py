"""A trained model, and the description of a kind of model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.methods import classifiers
from bids_epiloc.methods.card import BLANK_CARD, Card

SHIPPED = Path(__file__).with_name("models")


@dataclass(frozen=True, eq=False)
class Model:
    kind: str
    features: tuple[str, ...]
    weights: classifiers.Weights
    threshold: float
    parameters: Mapping[str, float] = field(default_factory=dict)
    card: Card = BLANK_CARD  # until training has written one
    identity: str = ""  # a digest of its file

    @cached_property
    def classifier(self) -> classifiers.Classifier:
        return classifiers.from_json(self.weights)

    def score(self, table: pd.DataFrame) -> np.ndarray:
        return self.classifier(table[list(self.features)].to_numpy(dtype=np.float64))


def check_classifier(model: Model) -> None:
    """Raise KeyError, TypeError or ValueError if the model's weights cannot score its features."""
    if model.classifier.scaler.mean.shape != (len(model.features),):
        raise ValueError("its weights are not for the features that it names")
    model.score(pd.DataFrame(0.0, index=[0], columns=list(model.features)))


@dataclass(frozen=True)
class ModelKind:
    """What a method declares of each model that it needs."""

    name: str
    features: tuple[str, ...]  # those that a model file may name
    trainer: str  # where its `training.trainer.Trainer` is, as "module:Class"; imported only to train
    shipped: Path | None = None
    check: Callable[[Model], None] = check_classifier
