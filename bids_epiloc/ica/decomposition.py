"""Whole-brain probabilistic ICA of one run (Beckmann and Smith 2004)."""

import numpy as np

from bids_epiloc.ica.components import Decomposition, IcaFit
from bids_epiloc.ica.fastica import unmix
from bids_epiloc.ica.mixture import fit_mixture
from bids_epiloc.ica.order import estimate_order, smoothness_mm
from bids_epiloc.ica.whitening import noise_sd, principal_axes, sum_of_squares, whiten
from bids_epiloc.preprocess.scan import CleanRun


def decompose(run: CleanRun, order: int | None, seed: int) -> Decomposition:
    """Decompose a run, with the component that explains most first. Their number is bounded by the run's rank."""
    data = run.data / noise_sd(run.data, run.rank)
    values, vectors = principal_axes(data)
    fwhm_mm = smoothness_mm(data, run.mask)
    estimated = estimate_order(values[: run.rank - 1], data.shape[1], fwhm_mm)
    order = min(order or estimated, run.rank - 2)
    values, vectors = values[:order], vectors[:, :order]
    white = whiten(data, values, vectors)
    total = sum_of_squares(data)
    residual = np.maximum(total - values.astype(np.float32) @ white**2, total * 1e-4) / (run.rank - order)

    rotation, convergence = unmix(white - white.mean(axis=1, keepdims=True), np.random.default_rng(seed))

    mixing = (vectors * np.sqrt(values)) @ rotation.T
    explained = np.sum(mixing**2, axis=0) / total.mean()
    ranking = np.argsort(-explained)
    maps, mixing = rotation[ranking] @ white / np.sqrt(residual), mixing[:, ranking]
    signs = np.where(maps.max(axis=1) >= -maps.min(axis=1), 1, -1).astype(np.float32)
    maps, thresholds = fit_mixture(maps * signs[:, None])
    fit = IcaFit(
        estimated_order=estimated,
        converged=convergence.converged,
        iterations=convergence.iterations,
        attempts=convergence.attempts,
        smoothness_mm=tuple(fwhm_mm.round(2).tolist()),
        variance_explained=tuple(explained[ranking].round(5).tolist()),
    )
    mixing = (mixing * signs / mixing.std(axis=0)).astype(np.float32)
    return Decomposition(maps, mixing, run.mask, thresholds.round(3), fit)
