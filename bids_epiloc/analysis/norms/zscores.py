"""Local activity against a site's controls, as z-scores.

At each place, the controls' values are regressed on age and motion. A person's distance from the prediction follows
Student's t, however few the controls are, and is given as the z with the same tail. The regression needs only sums
over the controls, so no one's map is kept, and a member's own part can be taken out again.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtr

from bids_epiloc.analysis.norms.site import Control, LocalSums
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.local_activity import MEASURES, REVISION, LocalMaps
from bids_epiloc.features.local_asymmetry import REGIONS, asymmetries

FWHM_MM = 8.0  # all ours
MIN_CONTROLS = 5  # for any sums; with fewer, they would show too much of each person
MIN_TO_ADJUST = 20  # controls whose age, or motion, is known
MIN_SHARE = 0.8  # of the controls, who must cover a place
COVARIATES = ("age", "motion")
_TERMS = 1 + len(COVARIATES)
_STORED = np.dtype("<f4")


def relative_maps(maps: LocalMaps) -> np.ndarray:
    """Smooth each map, and divide it by its mean over the brain. NaN where nothing was measured."""
    brain, measured = template().brain, maps.measured
    smooth = grid.blur(maps.volumes, FWHM_MM)[:, brain]
    weight = grid.blur(grid.unmask(measured.astype(np.float32), brain), FWHM_MM)[brain]
    return smooth / np.where(measured, weight, np.nan) / maps.values[:, measured].mean(axis=1, keepdims=True)


def compared_values(maps: LocalMaps) -> np.ndarray:
    """Give what is compared, as (measures, places): each region's asymmetry, and then each voxel's log ratio."""
    return np.hstack([asymmetries(maps), np.log(relative_maps(maps))])


def maps_digest(maps: LocalMaps) -> str:
    return hashlib.sha256(maps.values.astype(_STORED).tobytes()).hexdigest()[:16]


def _covariates(age_years: float | None, motion_mm: float | None) -> np.ndarray:
    """Give age in decades and the log of motion, with NaN for one that is not known."""
    age, motion = np.array([age_years, motion_mm], float)
    return np.array([age / 10, np.log(motion + 0.01)])


class Design:
    """The regression's terms: a constant, and the covariates about the controls' mean."""

    def __init__(self, controls: Sequence[Control]) -> None:
        table = np.array([_covariates(control.age_years, control.motion_mm) for control in controls])
        known = [column[np.isfinite(column)] for column in table.T]
        self.centre = np.array([own.mean() if len(own) else np.nan for own in known])
        self.supported = np.array([len(own) >= MIN_TO_ADJUST and own.std() > 0.05 for own in known])

    def row(self, age_years: float | None, motion_mm: float | None) -> np.ndarray:
        """Give a person's terms. A covariate that is not known is taken to be average."""
        return np.array([1, *np.nan_to_num(_covariates(age_years, motion_mm) - self.centre)])

    def used_for(self, age_years: float | None, motion_mm: float | None) -> np.ndarray:
        """Mark the terms by which a person is adjusted."""
        return np.array([True, *(self.supported & np.isfinite(_covariates(age_years, motion_mm)))])


@dataclass(eq=False)
class Sums:
    """With x a person's terms and y their values: the sums of x x', of x y and of y y, over those who cover a place."""

    design: np.ndarray  # (terms, terms, places)
    products: np.ndarray  # (terms, measures, places)
    squares: np.ndarray  # (measures, places)

    @staticmethod
    def shapes() -> list[tuple[int, ...]]:
        places = len(REGIONS) + int(template().brain.sum())
        return [(_TERMS, _TERMS, places), (_TERMS, len(MEASURES), places), (len(MEASURES), places)]

    @classmethod
    def empty(cls) -> Sums:
        return cls(*map(np.zeros, cls.shapes()))

    @classmethod
    def unpacked(cls, stored: LocalSums) -> Sums:
        """Raise ValueError if the stored arrays have other sizes."""
        parts = zip((stored.design, stored.products, stored.squares), cls.shapes(), strict=True)
        return cls(*(np.frombuffer(part, _STORED).reshape(shape).astype(float) for part, shape in parts))

    def packed(self, controls: int) -> LocalSums:
        """Make the record, without the places that few of the controls cover."""
        covered = self.design[0, 0] >= max(MIN_CONTROLS, MIN_SHARE * controls)
        parts = (self.design, self.products, self.squares)
        return LocalSums(REVISION, *((part * covered).astype(_STORED).tobytes() for part in parts))

    def add(self, row: np.ndarray, values: np.ndarray, sign: int = 1) -> None:
        """Add a person, or with a `sign` of -1 take them out."""
        covered = np.isfinite(values).all(axis=0)
        values = np.where(covered, values, 0)
        self.design += sign * np.outer(row, row)[..., None] * covered
        self.products += sign * row[:, None, None] * values
        self.squares += sign * values**2

    def z_scores(self, row: np.ndarray, used: np.ndarray, values: np.ndarray, noisier: float = 1.0) -> np.ndarray:
        """Score a person's (measures, places) values by the `used` terms. Theirs vary `noisier` times as much."""
        count, terms = self.design[0, 0], int(used.sum())
        known = (count > terms + 2) & np.isfinite(values).all(axis=0)
        design = np.moveaxis(self.design[np.ix_(used, used, known)], -1, 0)
        inverse = np.linalg.inv(design + 1e-6 * np.eye(terms))
        products, row = self.products[used][..., known], row[used]
        slopes = np.einsum("pij,jmp->imp", inverse, products)
        freedom = count[known].round() - terms
        variance = (self.squares[:, known] - np.einsum("imp,imp->mp", slopes, products)) / freedom
        spread = np.sqrt(np.where(variance > 1e-9, variance, np.nan) * (noisier + inverse @ row @ row))
        t = (values[:, known] - np.einsum("i,imp->mp", row, slopes)) / spread
        scores = np.full(values.shape, np.nan)
        scores[:, known] = -np.sign(t) * ndtri(stdtr(freedom, -np.abs(t)).clip(1e-300))
        return scores
