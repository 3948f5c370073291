"""Tissue classes on the analysis grid: the template's, or the participant's own."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template


@dataclass(frozen=True, eq=False)
class Tissues:
    """Fractions of each voxel. `csf` holds vessels too."""

    grey: np.ndarray
    white: np.ndarray
    csf: np.ndarray

    @property
    def brain(self) -> np.ndarray:
        return ndimage.binary_fill_holes(self.grey + self.white + self.csf > 0.5)


def template_tissues() -> Tissues:
    return Tissues(template().grey, template().white, template().csf)


def tissues_of_t1w(t1w: np.ndarray, shown: np.ndarray) -> Tissues:
    """Sorts a bias-corrected T1w on the grid into three classes by k-means. Where it is not `shown`, the template's.

    The darkest is CSF or vessel. White matter is the class that is brighter where the template has white
    matter, which in the first months of life is the middle one.
    """
    usual, brain = template(), template().brain & shown
    values = t1w[brain]
    centres = np.quantile(values, [0.05, 0.45, 0.85])
    for _ in range(20):
        nearest = np.digitize(values, (centres[:-1] + centres[1:]) / 2)
        centres = np.bincount(nearest, values, 3) / np.maximum(np.bincount(nearest, minlength=3), 1)
    csf, middle, bright = (grid.unmask(np.interp(values, centres, row), brain) for row in np.eye(3))
    deep = usual.white > 0.9
    grey, white = (middle, bright) if bright[deep].sum() >= middle[deep].sum() else (bright, middle)
    unseen = usual.brain & ~shown
    return Tissues(grey + unseen * usual.grey, white + unseen * usual.white, csf + unseen * usual.csf)
