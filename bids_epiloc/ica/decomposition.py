"""Whole-brain probabilistic ICA of one run (Beckmann and Smith 2004)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.ica.fastica import unmix
from bids_epiloc.ica.mixture import fit_mixture
from bids_epiloc.ica.order import estimate_order, smoothness_mm
from bids_epiloc.ica.whitening import noise_sd, principal_axes, sum_of_squares, whiten
from bids_epiloc.preprocess.scan import CleanRun


@dataclass(frozen=True, eq=False)
class Decomposition:
    maps: np.ndarray  # (components, voxels in the mask), as z-scores
    mixing: np.ndarray  # (volumes, components), each with SD 1
    mask: np.ndarray
    thresholds: np.ndarray  # (components, 2): a map is active below the first and above the second
    record: dict[str, Any] = field(default_factory=dict)  # how the fit went, for the sidecar
    kind: str = "ica"  # or the method whose own components these are

    @property
    def names(self) -> list[str]:
        """The one id of each component, in every table, figure and report."""
        return [f"{self.kind}_{number:03}" for number in range(1, len(self.maps) + 1)]

    def peak(self, component: int) -> int:
        """The voxel at which the map is highest; for a regional source, highest in its region."""
        if "Peaks" in self.record:
            return int(grid.nearest(self.record["Peaks"][component]))
        return int(np.flatnonzero(self.mask)[self.maps[component].argmax()])

    def volume(self, component: int) -> np.ndarray:
        return grid.unmask(self.maps[component], self.mask)


def decompose(run: CleanRun, order: int | None, seed: int) -> Decomposition:
    """Components come in order of the variance that they explain. The order is bounded by the run's rank."""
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
    record = {
        "Order": order,
        "EstimatedOrder": estimated,
        "Converged": convergence.converged,
        "Iterations": convergence.iterations,
        "Attempts": convergence.attempts,
        "SmoothnessFWHM": fwhm_mm.round(2).tolist(),
        "VarianceExplained": explained[ranking].round(5).tolist(),
    }
    mixing = (mixing * signs / mixing.std(axis=0)).astype(np.float32)
    return Decomposition(maps, mixing, run.mask, thresholds.round(3), record)
