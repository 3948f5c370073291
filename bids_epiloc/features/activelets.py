"""Activelets (Khalidov et al. 2011): exponential-spline wavelets shaped by the balloon model."""

from functools import lru_cache

import numpy as np

# The linearised balloon model, in 1/s.
POLES = np.array([-1.020408, -3.092146, -0.324675 + 0.548717j, -0.324675 - 0.548717j])
ZERO = -11.898107
ALIASES = 200


def _spline_energy(w: np.ndarray, scale_s: float) -> np.ndarray:
    """The spline's autocorrelation filter: its squared spectrum, summed over the aliases of each w."""
    w = (w + np.pi) % (2 * np.pi) - np.pi
    jw = 1j * (w[:, None] + 2 * np.pi * np.arange(-ALIASES, ALIASES + 1))
    rational = np.abs(jw - scale_s * ZERO) ** 2
    periodic = np.ones(len(w))
    for pole in scale_s * POLES:
        rational /= np.abs(jw - pole) ** 2
        periodic *= np.abs(1 - np.exp(pole - 1j * w)) ** 2
    return periodic * rational.sum(axis=1)


def low_pass(w: np.ndarray, scale_s: float) -> np.ndarray:
    refinement = np.prod(1 + np.exp(scale_s * POLES - 1j * w[:, None]), axis=1)
    return 2**-2.5 * refinement * np.sqrt(_spline_energy(w, scale_s) / _spline_energy(2 * w, 2 * scale_s))


def high_pass(w: np.ndarray, scale_s: float) -> np.ndarray:
    return -np.exp(-1j * w) * np.conj(low_pass(w + np.pi, scale_s))


@lru_cache(maxsize=16)
def band_spectra(n_volumes: int, tr_s: float, levels: int) -> np.ndarray:
    """The real FFT of one unit-norm atom for each level. The dictionary is their circular shifts."""
    w = 2 * np.pi * np.fft.rfftfreq(n_volumes)
    coarse, bands = np.ones(len(w), complex), []
    for level in range(levels):
        bands.append(coarse * high_pass(2**level * w, tr_s * 2**level))
        coarse = coarse * low_pass(2**level * w, tr_s * 2**level)
    atoms = np.fft.irfft(bands, n_volumes)
    return np.fft.rfft(atoms / np.linalg.norm(atoms, axis=1, keepdims=True))


def transform(series: np.ndarray, tr_s: float, levels: int) -> np.ndarray:
    """The undecimated transform of (volumes, n) series, as (n, levels, volumes)."""
    spectra = np.fft.rfft((series - series.mean(axis=0)).T)[:, None]
    return np.fft.irfft(spectra * band_spectra(len(series), tr_s, levels).conj(), len(series))


def lasso(series: np.ndarray, tr_s: float, levels: int, penalty: float, tolerance: float = 1e-6) -> np.ndarray:
    """Coefficients b, as (n, levels, volumes), that minimise |y - Db|^2 / 2 + penalty |b|_1.

    Solved for all series at once by accelerated proximal steps in the Fourier domain. This reaches the
    homotopy's solution without building the dictionary, whose size grows as the square of the run's length.
    """
    n_volumes = len(series)
    bands = band_spectra(n_volumes, tr_s, levels)
    step = 1 / np.sum(np.abs(bands) ** 2, axis=0).max()
    target = np.fft.rfft((series - series.mean(axis=0)).T.astype(np.float64))
    solution = np.zeros((series.shape[1], levels, n_volumes))
    todo = np.arange(len(solution))
    ahead, age = solution.copy(), np.zeros(len(solution))
    while len(todo):
        residual = target[todo] - np.sum(np.fft.rfft(ahead) * bands, axis=1)
        moved = ahead + step * np.fft.irfft(residual[:, None] * bands.conj(), n_volumes)
        shrunk = moved - moved.clip(-step * penalty, step * penalty)
        change = shrunk - solution[todo]
        age = np.where(np.sum((ahead - shrunk) * change, axis=(1, 2)) > 0, 0, age + 1)  # restart uphill
        solution[todo] = shrunk
        going = np.abs(ahead - shrunk).max(axis=(1, 2)) > tolerance
        ahead = shrunk + (age / (age + 3))[:, None, None] * change
        todo, ahead, age = todo[going], ahead[going], age[going]
    return solution
