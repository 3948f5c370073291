"""Sparsity of time courses in the activelet and sine dictionaries (Hunyadi 2015, sections 5.3 and 5.4)."""

import numpy as np
from scipy.fft import next_fast_len

from bids_epiloc.features import activelets
from bids_epiloc.features.temporal import standardise

ACTIVELET_LEVELS = 3
LASSO_PENALTY = 2.5
LASSO_SD = 8.0  # ours: of a time course. The paper gives no scale, and at SD 1 the penalty leaves next to nothing
LASSO_TOLERANCE = 0.003  # of the solver, at that scale
HUNYADI_TR_S, EPIK_TR_S = 2.5, 2.0
SINE_BAND_HZ = (0.01, 0.1)
WINDOW, WINDOW_LEVELS = 256, 4  # Banerjee 2022, step f


def gini(coefficients: np.ndarray) -> np.ndarray:
    """The Gini index (Hurley and Rickard 2009) of the magnitudes in each row.

    It is 0 when all are equal, all zeros included, and nears 1 when one holds everything.
    """
    magnitudes = np.sort(np.abs(coefficients), axis=-1)
    n, total = magnitudes.shape[-1], magnitudes.sum(axis=-1)
    weighted = magnitudes @ ((n - np.arange(n) - 0.5) / n)
    return np.where(total > 0, 1 - 2 * weighted / np.where(total > 0, total, 1), 0)


def slowed_to(series: np.ndarray, tr_s: float, paper_tr_s: float) -> tuple[np.ndarray, float]:
    """Resample series that are faster than a paper's to about its TR, and give the new TR.

    A wavelet's levels are counted in volumes. At a short TR the finest hold no response, and anything looks sparse.
    """
    volumes = min(next_fast_len(round(len(series) * tr_s / paper_tr_s)), len(series))
    return np.fft.irfft(np.fft.rfft(standardise(series), axis=0), volumes, axis=0), tr_s * len(series) / volumes


def activelet_sparsity(series: np.ndarray, tr_s: float) -> np.ndarray:
    """Measure sparsity as version 0.1 did, for its models. At SD 1, white noise scores above a spike train."""
    coefficients = activelets.lasso(standardise(series), tr_s, ACTIVELET_LEVELS, LASSO_PENALTY)
    return gini(coefficients.reshape(len(coefficients), ACTIVELET_LEVELS * len(series)))


def transient_sparsity(series: np.ndarray, tr_s: float) -> np.ndarray:
    """Measure the sparsity of the lasso's activelets, at a scale at which a spike train scores highest."""
    slowed, tr_s = slowed_to(series, tr_s, HUNYADI_TR_S)
    scaled = LASSO_SD * standardise(slowed)
    coefficients = activelets.lasso(scaled, tr_s, ACTIVELET_LEVELS, LASSO_PENALTY, LASSO_TOLERANCE)
    return gini(coefficients.reshape(len(coefficients), ACTIVELET_LEVELS * len(slowed)))


def windowed_activelet_sparsity(series: np.ndarray, tr_s: float) -> np.ndarray:
    """Measure sparsity as EPIK does, in the plain transform's sparsest window. The last ends at the last volume.

    The index is of the coefficients' energies. White noise gives 2 / pi, under the paper's threshold of 0.75.
    """
    series, tr_s = slowed_to(series, tr_s, EPIK_TR_S)
    starts = {min(start, max(len(series) - WINDOW, 0)) for start in range(0, len(series), WINDOW)}
    windows = [activelets.transform(series[start : start + WINDOW], tr_s, WINDOW_LEVELS) for start in starts]
    return np.max([gini(window.reshape(len(window), -1) ** 2) for window in windows], axis=0)


def sine_cycles(n_volumes: int, tr_s: float) -> np.ndarray:
    """The atoms' cycles per run: 6 to 68 for the paper's 270 volumes at 2.5 s."""
    low, high = np.multiply(SINE_BAND_HZ, n_volumes * tr_s).round(6)
    highest = min(int(np.ceil(high)), (n_volumes - 1) // 2)
    return np.arange(min(max(int(low), 1), highest), highest + 1)


def sine_sparsity(series: np.ndarray, tr_s: float) -> np.ndarray:
    """Measure sparsity in sines. Whole cycles are orthogonal, so matching pursuit ends at their inner products."""
    return gini(np.fft.rfft(standardise(series).T).imag[:, sine_cycles(len(series), tr_s)])
