"""Measures of time courses. `series` is always (volumes, n), and each measure has length n."""

import numpy as np

from bids_epiloc.preprocess.scan import CleanRun


def standardise(series: np.ndarray) -> np.ndarray:
    centred = series - series.mean(axis=0, dtype=np.float64)
    return centred / np.maximum(centred.std(axis=0), 1e-12)


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Pearson's r between each column of `a` (rows of the result) and each column of `b`."""
    return standardise(a).T @ standardise(b) / len(a)


def spectrum(series: np.ndarray, tr_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in Hz, and the share of each series' power at each."""
    power = np.abs(np.fft.rfft(standardise(series), axis=0)) ** 2
    return np.fft.rfftfreq(len(series), tr_s), power / np.maximum(power.sum(axis=0), 1e-12)


def power_above(series: np.ndarray, tr_s: float, hz: float) -> np.ndarray:
    frequencies, power = spectrum(series, tr_s)
    return power[frequencies > hz].sum(axis=0)


def autocorrelation(series: np.ndarray, tr_s: float, lag_s: float) -> np.ndarray:
    """Measure circular autocorrelation from the spectrum, so that the lag need not be a whole number of volumes."""
    frequencies, power = spectrum(series, tr_s)
    return np.cos(2 * np.pi * frequencies * lag_s) @ power


def moment(series: np.ndarray, order: int) -> np.ndarray:
    """Skewness for order 3, and kurtosis (3 for a Gaussian) for order 4."""
    return np.mean(standardise(series) ** order, axis=0)


def largest_jump(series: np.ndarray) -> np.ndarray:
    """The largest step between volumes, in SDs of the series."""
    return np.abs(np.diff(standardise(series), axis=0)).max(axis=0)


def explained_by(series: np.ndarray, regressors: np.ndarray, run: CleanRun) -> np.ndarray:
    """R squared, adjusted for chance, once the regressors have been filtered as the run was."""
    regressors = standardise(regressors)
    axes, sizes, _ = np.linalg.svd(regressors - run.drifts @ (run.drifts.T @ regressors), full_matrices=False)
    axes = axes[:, sizes > 1e-3]
    fitted = np.sum((axes.T @ standardise(series)) ** 2, axis=0) / len(series)
    return 1 - (1 - fitted) * run.rank / max(run.rank - axes.shape[1], 1)


def motion_fit(series: np.ndarray, run: CleanRun) -> np.ndarray:
    """How well the six motion parameters and their changes explain each series; NaN if they are unknown."""
    motion = run.scan.motion
    if motion is None:
        return np.full(series.shape[1], np.nan)
    return explained_by(series, np.hstack([motion, np.diff(motion, axis=0, prepend=motion[:1])]), run)


def dvars_fit(series: np.ndarray, run: CleanRun) -> np.ndarray:
    """How far a series jumps when the whole image does: the correlation of its steps with DVARS."""
    return correlations(run.dvars[1:, None], np.abs(np.diff(series, axis=0)))[0]
