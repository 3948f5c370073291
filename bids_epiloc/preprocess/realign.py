"""Rigid realignment of volumes to a reference, by Gauss-Newton least squares (Friston et al. 1995)."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_epiloc.anatomy.warp import Volume, move

FWHM_MM = 5.0  # ours, like those below
POINTS = 7000
TOLERANCE_MM = 0.01
MAX_STEPS = 25
MIN_LIKENESS = 0.7  # the correlation of a realigned volume with the reference, at the points


def rigid_matrix(parameters: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Builds the matrix of three translations in mm and a rotation vector in radians about the centre."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(parameters[3:6]).as_matrix()
    matrix[:3, 3] = centre + parameters[:3] - matrix[:3, :3] @ centre
    return matrix


def rigid_parameters(matrix: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The inverse of `rigid_matrix`."""
    return np.concatenate([move(matrix, centre) - centre, Rotation.from_matrix(matrix[:3, :3]).as_rotvec()])


class Realigner:
    """Finds the motion of volumes from one reference, at the points of it that say most about motion."""

    def __init__(self, reference: Volume) -> None:
        self.affine, smooth = reference.affine, reference.blurred(FWHM_MM).data
        # The derivative of a cubic spline at its knots is the central difference of its coefficients.
        slopes = np.array([np.gradient(ndimage.spline_filter1d(smooth, axis=a), axis=a) for a in range(3)])
        slopes = slopes.reshape(3, -1).T @ np.linalg.inv(self.affine[:3, :3])
        inner = np.pad(np.ones(np.subtract(smooth.shape, 4), bool), 2).ravel()
        tissue = smooth.ravel() > 0.15 * np.quantile(smooth, 0.98)
        strength = np.linalg.norm(slopes, axis=1) * inner * tissue
        strong = np.flatnonzero(strength >= np.quantile(strength[inner & tissue], 0.4))
        chosen = strong[np.linspace(0, len(strong) - 1, min(POINTS, len(strong))).astype(int)]
        self.xyz = move(self.affine, np.column_stack(np.unravel_index(chosen, smooth.shape)))
        self.centre, self.values = self.xyz.mean(axis=0), smooth.ravel()[chosen].astype(np.float64)
        turning = np.cross(self.xyz - self.centre, slopes[chosen])
        self.design = np.column_stack([slopes[chosen], turning, self.values])  # the last is the brightness

    def __call__(self, data: np.ndarray, start: np.ndarray) -> np.ndarray | None:
        """Finds the matrix from positions in the reference to the same tissue in a volume; None if it shows no such."""
        volume = Volume(data, self.affine)
        spline = volume.spline(volume.sigmas(FWHM_MM), truncate=3)
        matrix, last = start, np.subtract(data.shape, 1)[:, None]
        for _ in range(MAX_STEPS):
            ijk = volume.indices_after(matrix, self.xyz)
            weights = (np.minimum(ijk, last - ijk).min(axis=0) - 0.5).clip(0, 1)
            values = ndimage.map_coordinates(spline, ijk, prefilter=False, mode="mirror")
            if weights @ values <= 0 or not np.ptp(values[weights > 0]):
                return None
            gain = (weights @ self.values) / (weights @ values)
            weighted = self.design.T * weights
            step = np.linalg.lstsq(weighted @ self.design, weighted @ (self.values - gain * values))[0]
            matrix = matrix @ rigid_matrix(step, self.centre)
            if np.linalg.norm(step[:3]) + 50 * np.linalg.norm(step[3:6]) < 5 * TOLERANCE_MM:
                break
        likeness = np.corrcoef(values[weights > 0], self.values[weights > 0])[0, 1]
        return matrix if likeness >= MIN_LIKENESS else None
