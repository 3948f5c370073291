"""Where a brain responds to one type of discharge, over all runs, and how high chance reaches in the same runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bids_epiloc.features.discharges import PEAKS_S, Discharges, far_shifts
from bids_epiloc.features.glm import Glm

SHAMS = 64  # ours: copies of the discharges, shifted in time


@dataclass(frozen=True, eq=False)
class MarkedStretch:
    """A stretch of a run that has discharges, ready for the GLM."""

    glm: Glm
    mask: np.ndarray
    tr_s: float
    discharges: Discharges


@dataclass(frozen=True)
class Chance:
    """The Gumbel distribution of the highest |t| over all voxels and delays, where nothing responds."""

    mode: float
    scale: float

    @classmethod
    def of(cls, maxima: np.ndarray) -> Chance:
        scale = max(float(maxima.std(ddof=1)) * np.sqrt(6) / np.pi, 1e-6)
        return cls(float(maxima.mean()) - np.euler_gamma * scale, scale)

    def p(self, t: float) -> float:
        return float(-np.expm1(-np.exp(min((self.mode - t) / self.scale, 50))))

    def threshold(self, alpha: float) -> float:
        return float(self.mode - self.scale * np.log(-np.log1p(-alpha)))


@dataclass(frozen=True, eq=False)
class Response:
    """The t-maps of one type of discharge, as (voxels in the mask, delays)."""

    t: np.ndarray  # over all stretches
    t_by_stretch: list[np.ndarray]  # zero where a stretch lacks the voxel, or this type
    compared: np.ndarray  # `t` as it is held against chance: with the noise estimated as it is for the shams
    chance: Chance


def _shams(regressors: np.ndarray, tr_s: float, rng: np.random.Generator) -> np.ndarray:
    """Shift the responses round the run, which keeps the discharges' number and rhythm."""
    shifts = far_shifts(len(regressors), tr_s)
    spread = shifts[np.linspace(0, len(shifts) - 1, SHAMS).round().astype(int)]
    return np.hstack([np.roll(regressors, shift, axis=0) for shift in rng.permutation(spread)])


def pooled_response(
    stretches: Sequence[MarkedStretch], trial_type: str, mask: np.ndarray, rng: np.random.Generator
) -> Response:
    """Pool the stretches as fixed effects, each weighted by the size of its regressor. `mask` holds all of theirs."""
    delays = len(PEAKS_S)
    pooled = np.zeros((mask.sum(), delays * (1 + SHAMS)), np.float32)
    total = np.zeros((len(pooled), delays), np.float32)
    by_stretch, weights, covered = [], [], []
    for stretch in stretches:
        by_stretch.append(own := np.zeros((len(pooled), delays), np.float32))
        if trial_type in stretch.discharges.trial_types:
            real = stretch.discharges.responses(stretch.tr_s, trial_type)
            shams, inside = _shams(real, stretch.tr_s, rng), stretch.mask[mask]
            own[inside], t = stretch.glm.t_maps(real), stretch.glm.beside_shams(real, shams)
            weights.append(stretch.glm.sizes(np.hstack([real, shams])).astype(np.float32))
            covered.append(inside)
            total += own * weights[-1][:delays]
            t *= weights[-1]
            pooled[slice(None) if inside.all() else inside] += t
    scale = np.array(covered, np.float32).T @ np.square(weights)
    pooled /= np.sqrt(np.maximum(scale, 1e-12, out=scale), out=scale)
    highest = np.maximum(pooled.max(axis=0), -pooled.min(axis=0))[delays:].reshape(SHAMS, delays).max(axis=1)
    return Response(total / scale[:, :delays], by_stretch, pooled[:, :delays].copy(), Chance.of(highest))
