"""The general linear model of Hunyadi 2015 (section 2.1), with AR(1) noise as nilearn estimates it.

It tests hundreds of regressors in one pass, which is what lets a threshold be taken from the person's own noise.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.temporal import standardise
from bids_epiloc.preprocess.scan import CleanRun

NOISE_COMPONENTS = 6  # ours: confounds beyond the two mean signals of the paper
OFF_MIDLINE_MM = 9.0
AR_BINS = 20  # voxels whose noise is this alike are whitened together
_VOXELS_AT_ONCE = 512  # small enough to stay in the processor's cache


def _axes(columns: np.ndarray) -> np.ndarray:
    """Give orthonormal columns that span the given ones. Those that add nothing are dropped."""
    axes, sizes, _ = np.linalg.svd(_unit(columns.T).T, full_matrices=False)
    return axes[:, sizes > 1e-4].astype(np.float32)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(np.einsum("nt,nt->n", rows, rows)), 1e-6)[:, None]


def _without(rows: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return rows - (rows @ axes) @ axes.T


def _whitened(rows: np.ndarray, rho: float) -> np.ndarray:
    white = rows.astype(np.float32)
    white[:, 1:] -= np.float32(rho) * rows[:, :-1]
    return white


def _t_values(series: np.ndarray, regressors: np.ndarray, freedom: int) -> np.ndarray:
    """Test each row of `regressors` alone. They have length 1, and both they and `series` are free of the confounds."""
    r = _unit(series) @ regressors.T
    left = np.square(r)  # in place from here on: this is where the time goes
    np.subtract(np.float32(1.00001), left, out=left)
    r /= np.sqrt(left, out=left)
    r *= np.float32(np.sqrt(freedom))
    return r


def _noise_groups(left: np.ndarray) -> dict[float, np.ndarray]:
    """Group voxels by the lag-one autocorrelation of what a model leaves of them."""
    volumes = left.shape[1]
    lagged = np.einsum("vt,vt->v", left[:, 1:], left[:, :-1]) / (volumes - 1)
    rho = lagged / np.maximum(np.einsum("vt,vt->v", left, left) / volumes, 1e-20)
    bins = (rho * AR_BINS).astype(int)
    return {number / AR_BINS: np.flatnonzero(bins == number) for number in np.unique(bins)}


def _shared_noise(run: CleanRun, part: slice, known: np.ndarray) -> np.ndarray:
    """Find the time courses that white matter and fluid share with their mirror image, beyond the known confounds.

    Plain principal components of those tissues would take in a strong focus that lies deep. These cannot.
    """
    opposite = grid.mirror_columns(run.mask)
    is_left = grid.world(np.flatnonzero(run.mask))[:, 0] <= -OFF_MIDLINE_MM
    left = np.flatnonzero(is_left & (opposite >= 0) & (template().grey[run.mask] < 0.1))
    a, b = (_unit(_without(run.data[part].T[columns], known)) for columns in (left, opposite[left]))
    shared = a.T @ b
    count = min(NOISE_COMPONENTS, len(shared) // 15)
    return np.linalg.eigh(shared + shared.T)[1][:, ::-1][:, : count if len(left) else 0]


def confounds_of(run: CleanRun, part: slice) -> np.ndarray:
    """Give the (volumes, n) confounds: drifts, motion, the ventricles, white matter, and one for each spoilt volume."""
    anatomy, data = template(), run.data[part]
    regions = [((anatomy.csf > 0.7) & (anatomy.depth_mm > 20))[run.mask], (anatomy.white > 0.95)[run.mask]]
    signals = [standardise(data @ region.astype(np.float32)) for region in regions]
    motion = [] if run.scan.motion is None else [standardise(run.scan.motion[part])]
    spoilt = np.arange(len(data))[:, None] == np.flatnonzero(~run.scan.sound[part])
    known = _axes(np.column_stack([run.drifts[part], *signals, *motion, spoilt]))
    return _axes(np.column_stack([known, _shared_noise(run, part, known)]))


@dataclass(frozen=True, eq=False)
class Glm:
    """One stretch of a run, ready for any regressor. Regressors are (volumes, n), and need no filtering."""

    series: np.ndarray  # (voxels, volumes), without the confounds
    confounds: np.ndarray  # (volumes, n), orthonormal

    @classmethod
    def of(cls, run: CleanRun, part: slice = slice(None), mask: np.ndarray | None = None) -> Glm:
        """Set up the model for some volumes of a run, in the voxels of `mask` or in all."""
        confounds = confounds_of(run, part)
        series = run.data[part].T[slice(None) if mask is None else mask[run.mask]]
        return cls(np.ascontiguousarray(_without(series, confounds)), confounds)

    @property
    def freedom(self) -> int:
        """The degrees of freedom of a t-value."""
        return max(self.confounds.shape[0] - self.confounds.shape[1] - 1, 0)

    def sizes(self, regressors: np.ndarray) -> np.ndarray:
        """Measure how much of each regressor the confounds leave. Runs are weighted by it."""
        return np.linalg.norm(_without(regressors.T, self.confounds), axis=1)

    def t_maps(self, regressors: np.ndarray) -> np.ndarray:
        """Give the (voxels, regressors) t-values, each from a model of its own, as nilearn would."""
        left = _without(self.series, _axes(_without(regressors.T, self.confounds).T))
        return self._tested(regressors, regressors[:, :0], _noise_groups(left))

    def beside_shams(self, regressors: np.ndarray, shams: np.ndarray) -> np.ndarray:
        """Give (voxels, regressors + shams) t-values that can be compared with each other.

        Noise that is estimated with a regressor in the model flatters that regressor, so here none is in it.
        The shams are tested on what the regressors leave, so that a true response does not raise their values.
        """
        return self._tested(regressors, shams, _noise_groups(self.series))

    def _tested(self, regressors: np.ndarray, shams: np.ndarray, groups: Mapping[float, np.ndarray]) -> np.ndarray:
        count, freedom = regressors.shape[1], self.freedom
        t = np.empty((len(self.series), count + shams.shape[1]), np.float32)
        for rho, group in groups.items():
            axes = _axes(_whitened(self.confounds.T, rho).T)
            real = _unit(_without(_whitened(regressors.T, rho), axes))
            fitted = _axes(real.T)
            false = _unit(_without(_whitened(shams.T, rho), np.hstack([axes, fitted])))
            for voxels in np.array_split(group, -(-len(group) // _VOXELS_AT_ONCE)):
                series = _without(_whitened(self.series[voxels], rho), axes)
                t[voxels, :count] = _t_values(series, real, freedom)
                if len(false):
                    t[voxels, count:] = _t_values(_without(series, fitted), false, max(freedom - fitted.shape[1], 0))
        return t
