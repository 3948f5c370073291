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
    def fit(cls, features: np.ndarray) -> "Scaler":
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


Classifier = Linear | KernelMachine
Weights = Mapping[str, Any]  # as a model file holds them. Each kind of classifier has its own keys


def _listed(array: np.ndarray) -> list[float]:
    return np.asarray(array, dtype=np.float64).round(6).tolist()


def to_json(classifier: Classifier) -> Weights:
    scaling = {"Mean": classifier.scaler.mean.tolist(), "Scale": classifier.scaler.scale.tolist()}
    if isinstance(classifier, Linear):
        return {"Kind": "linear", **scaling, "Weights": _listed(classifier.weights), "Bias": round(classifier.bias, 6)}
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
    if content["Kind"] == "rbf":
        support, alphas, bias, width = (_finite(content[key]) for key in ("Support", "Alphas", "Bias", "Width"))
        return KernelMachine(scaler, support, alphas, float(bias), float(width))
    raise ValueError(f"it holds no classifier of a known kind ({content['Kind']})")
