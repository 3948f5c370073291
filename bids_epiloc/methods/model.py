"""A trained model: its classifier, its decision threshold, and a card that says where it holds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bids_epiloc.methods import classifiers
from bids_epiloc.settings import FORMAT_VERSION

SLACK = 0.02  # a 30-minute run with one volume to spare is still a 30-minute run


@dataclass(frozen=True, eq=False)
class Model:
    method: str
    features: tuple[str, ...]
    weights: dict[str, Any]
    threshold: float
    parameters: dict[str, Any]
    card: dict[str, Any]

    @cached_property
    def classifier(self) -> classifiers.Classifier:
        return classifiers.from_json(self.weights)

    def score(self, table: pd.DataFrame) -> np.ndarray:
        return self.classifier(table[list(self.features)].to_numpy(dtype=np.float64))

    def outside(self, age_years: float | None, tr_s: float, minutes: float) -> list[str]:
        """Why the card does not cover this scan. An unknown age is taken to be covered."""
        measures = [
            ("AgeYears", "the age", age_years, "years", 0),
            ("RepetitionTime", "the TR", tr_s, "s", SLACK),
            ("Minutes", "the run's length", minutes, "minutes", SLACK),
        ]
        return [
            f"{name} is {value:.3g} {unit}, and the {self.method} model covers {low:g} to {high:g}"
            for key, name, value, unit, slack in measures
            for low, high in [self.card["Covers"][key]]
            if value is not None and not low * (1 - slack) <= value <= high * (1 + slack)
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "FormatVersion": FORMAT_VERSION,
            "Method": self.method,
            "Card": self.card,
            "Threshold": self.threshold,
            "Parameters": self.parameters,
            "Features": list(self.features),
            "Classifier": self.weights,
        }

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Model":
        """Raises KeyError, TypeError or ValueError if a part is missing or malformed."""
        model = cls(
            str(content["Method"]),
            tuple(map(str, content["Features"])),
            dict(content["Classifier"]),
            float(content["Threshold"]),
            {key: float(value) for key, value in dict(content["Parameters"]).items()},
            dict(content["Card"]),
        )
        model.outside(1, 1, 1)
        if not np.isfinite([model.threshold, *model.parameters.values()]).all():
            raise ValueError("its threshold or a parameter is not finite")
        if not (isinstance(model.card["TrainingData"], str) and isinstance(model.card["Participants"], list)):
            raise ValueError("its card does not name its training data")
        return model
