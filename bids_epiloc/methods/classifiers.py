"""Trained classifiers as plain arrays, so that a model file holds data and applying it needs only NumPy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

CLIP_SD = 5.0  # ours: a value far outside the training data must not buy confidence


@dataclass(frozen=True, eq=False)
class Scaler:
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> Scaler:
        known = np.ma.masked_invalid(features)
        scale = known.std(axis=0).filled(1)
        return cls(known.mean(axis=0).filled(0), np.where(scale > 1e-9, scale, 1))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """Standardise features. One that could not be measured counts as average."""
        return np.nan_to_num((features - self.mean) / self.scale).clip(-CLIP_SD, CLIP_SD)


@dataclass(frozen=True, eq=False)
class Linear:
    scaler: Scaler
    weights: np.ndarray
    bias: float

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.scaler(features) @ self.weights + self.bias


def bend(sums: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pass (n, terms) sums through smooth hinges, and give the slopes too.

    A hinge with direction 1 keeps what is positive, and one with -1 keeps what is negative. Both only ever rise.
    """
    root = np.sqrt(sums**2 + 1)
    return (sums + directions * root) / 2, (1 + directions * sums / root) / 2


@dataclass(frozen=True, eq=False)
class Bent:
    """A linear term plus hinged ones: each is a way to be a focus, or a way not to be one."""

    scaler: Scaler
    weights: np.ndarray  # (1 + hinges, features), the linear term first
    biases: np.ndarray
    directions: np.ndarray  # of the hinges

    def __call__(self, features: np.ndarray) -> np.ndarray:
        sums = self.scaler(features) @ self.weights.T + self.biases
        return sums[:, 0] + bend(sums[:, 1:], self.directions)[0].sum(axis=1)


def rbf_kernel(a: np.ndarray, b: np.ndarray, width: float) -> np.ndarray:
    squared = np.sum(a**2, axis=1)[:, None] + np.sum(b**2, axis=1) - 2 * a @ b.T
    return np.exp(-squared / (2 * width**2))


@dataclass(frozen=True, eq=False)
class KernelMachine:
    scaler: Scaler
    support: np.ndarray
    alphas: np.ndarray
    bias: float
    width: float

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return rbf_kernel(self.scaler(features), self.support, self.width) @ self.alphas + self.bias


Classifier = Linear | Bent | KernelMachine
Weights = Mapping[str, Any]  # as a model file holds them. Each kind of classifier has its own keys


def _listed(array: np.ndarray) -> list[float]:
    return np.asarray(array, dtype=np.float64).round(6).tolist()


def to_json(classifier: Classifier) -> Weights:
    scaling = {"Mean": classifier.scaler.mean.tolist(), "Scale": classifier.scaler.scale.tolist()}
    if isinstance(classifier, Linear):
        return {"Kind": "linear", **scaling, "Weights": _listed(classifier.weights), "Bias": round(classifier.bias, 6)}
    if isinstance(classifier, Bent):
        terms = {"Weights": classifier.weights, "Biases": classifier.biases, "Directions": classifier.directions}
        return {"Kind": "bent", **scaling, **{key: _listed(array) for key, array in terms.items()}}
    dual = {"Support": _listed(classifier.support), "Alphas": classifier.alphas.tolist()}
    return {"Kind": "rbf", **scaling, **dual, "Bias": classifier.bias, "Width": classifier.width}


def _finite(values: object) -> np.ndarray:
    array = np.array(values, dtype=np.float64)
    if not (array.size and np.isfinite(array).all()):
        raise ValueError("a weight is missing or not finite")
    return array


def from_json(content: Weights) -> Classifier:
    scaler = Scaler(_finite(content["Mean"]), _finite(content["Scale"]))
    if not (scaler.scale > 0).all():
        raise ValueError("a scale is not positive")
    if content["Kind"] == "linear":
        return Linear(scaler, _finite(content["Weights"]).ravel(), float(_finite(content["Bias"])))
    if content["Kind"] == "bent":
        return Bent(scaler, *(_finite(content[key]) for key in ("Weights", "Biases", "Directions")))
    if content["Kind"] == "rbf":
        support, alphas, bias, width = (_finite(content[key]) for key in ("Support", "Alphas", "Bias", "Width"))
        return KernelMachine(scaler, support, alphas, float(bias), float(width))
    raise ValueError(f"it holds no classifier of a known kind ({content['Kind']})")
