"""Thresholds from a Gaussian background and two gamma tails (Beckmann and Smith 2004)."""

import numpy as np
from scipy.special import gammaln

BINS = 200
ITERATIONS = 60
MIN_TAIL_MEAN = 2.6  # in background SDs: keeps a tail from taking over the background's flank


def _moments(x: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    total = weights.sum(axis=1, keepdims=True) + 1e-12
    mean = (weights * x).sum(axis=1, keepdims=True) / total
    return total, mean, (weights * (x - mean) ** 2).sum(axis=1, keepdims=True) / total


def _tail_density(z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total, mean, variance = _moments(z, weights)
    mean = np.maximum(mean, MIN_TAIL_MEAN)
    variance = variance.clip(0.5, mean**2 / 2)
    shape, rate = mean**2 / variance, mean / variance
    positive = np.maximum(z, 1e-9)
    log_density = shape * np.log(rate) + (shape - 1) * np.log(positive) - rate * positive - gammaln(shape)
    return np.where(z > 0, total * np.exp(log_density), 0)


def fit_mixture(maps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rescale each map so that its background is N(0, 1), and find where a tail becomes the likelier.

    Returns the z-maps and their (components, 2) negative and positive thresholds. A tail that never wins
    has its threshold just beyond the map's extreme. The fit is by EM on each map's histogram.
    """
    histograms = [np.histogram(row, BINS) for row in maps]
    counts = np.array([count for count, _ in histograms]) / maps.shape[1]
    x = np.array([(edges[1:] + edges[:-1]) / 2 for _, edges in histograms], dtype=np.float64)
    _, mean, variance = _moments(x, counts)
    z = (x - mean) / np.sqrt(variance)
    shares = np.array([np.abs(z) <= 2, z < -2, z > 2], dtype=np.float64)
    for _ in range(ITERATIONS):
        total, mean, variance = _moments(x, counts * shares[0])
        sd = np.maximum(np.sqrt(variance), (x[:, 1:2] - x[:, :1]) / 2)
        z = (x - mean) / sd
        background = total * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) + 1e-300
        densities = np.array([background, _tail_density(-z, counts * shares[1]), _tail_density(z, counts * shares[2])])
        shares = densities / densities.sum(axis=0)
    step = z[:, 1] - z[:, 0]
    negative = np.where(shares[1] > 0.5, z, z[:, :1] - step[:, None]).max(axis=1) + step / 2
    positive = np.where(shares[2] > 0.5, z, z[:, -1:] + step[:, None]).min(axis=1) - step / 2
    return (maps - mean.astype(np.float32)) / sd.astype(np.float32), np.column_stack([negative, positive])
