"""How many components a run holds: Laplace evidence (Minka 2000) on a corrected eigenspectrum."""

import numpy as np
from scipy.special import gammaln

from bids_epiloc.anatomy import grid

MIN_ORDER = 10  # ours, like the bounds in `estimate_order`
MAX_ORDER = 150
VOXELS_PER_SAMPLE_AND_RESEL = 2.5
EVIDENCE_SAMPLE_FACTOR = 8  # ours: set so that the order follows MELODIC's on five real runs
SPECTRUM_SHARE = 0.98  # the tail beyond this share of the variance is rounding and interpolation


def smoothness_mm(data: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """FWHM along each axis of the Gaussian that would give neighbours their correlation."""
    rows = data[:: max(len(data) // 40, 1)]
    rows = rows / np.maximum(np.linalg.norm(rows, axis=0), 1e-20)
    pairs = [grid.neighbour_columns(mask, axis) for axis in range(3)]
    r = np.array([np.einsum("tv,tv->v", rows[:, a[::5]], rows[:, b[::5]]).mean() for a, b in pairs])
    return grid.VOXEL_MM * np.sqrt(-2 * np.log(2) / np.log(r.clip(0.25, 0.999)))


def marchenko_pastur_quantiles(dimensions: int, samples: float) -> np.ndarray:
    """The eigenvalues, largest first, that pure noise of variance 1 is expected to show."""
    root = np.sqrt(min(dimensions / samples, 0.95))
    low, high = (1 - root) ** 2, (1 + root) ** 2
    x = np.linspace(low, high, 4000)
    cumulative = np.cumsum(np.sqrt((high - x) * (x - low)) / x)
    return np.interp((np.arange(dimensions)[::-1] + 0.5) / dimensions, cumulative / cumulative[-1], x)


def laplace_evidence(values: np.ndarray, order: int, samples: float) -> float:
    """Compute the log evidence for an order (Minka's equation 30), from eigenvalues sorted largest first."""
    d, kept = len(values), values[:order]
    noise = values[order:].mean()
    halves = (d - np.arange(order)) / 2
    prior = np.sum(gammaln(halves) - halves * np.log(np.pi)) - order * np.log(2)
    likelihood = -samples / 2 * (np.log(kept).sum() + (d - order) * np.log(noise))
    fitted = np.concatenate([kept, np.full(d - order, noise)])
    i, j = np.triu_indices(order, 1, d)
    curvature = np.log(np.maximum((1 / fitted[j] - 1 / fitted[i]) * (values[i] - values[j]) * samples, 1e-300))
    volume = (len(i) + order) / 2 * np.log(2 * np.pi) - curvature.sum() / 2 - order / 2 * np.log(samples)
    return float(prior + likelihood + volume)


def estimate_order(values: np.ndarray, n_voxels: int, fwhm_mm: np.ndarray) -> int:
    """Choose the order at the evidence's first maximum. Smooth scans have far fewer samples than voxels."""
    samples = n_voxels / (VOXELS_PER_SAMPLE_AND_RESEL * np.prod(fwhm_mm / grid.VOXEL_MM))
    adjusted = np.sort(values / marchenko_pastur_quantiles(len(values), samples))[::-1]
    body = int(np.searchsorted(np.cumsum(values) / values.sum(), SPECTRUM_SHARE))
    adjusted = adjusted[: max(body, len(values) // 2)]
    highest = min(MAX_ORDER, len(values) // 2, len(adjusted) - 1)
    order, samples = min(MIN_ORDER, highest), samples * EVIDENCE_SAMPLE_FACTOR
    evidence = laplace_evidence(adjusted, order, samples)
    while order < highest and (following := laplace_evidence(adjusted, order + 1, samples)) > evidence:
        order, evidence = order + 1, following
    return order
