"""Reading fMRIPrep's spatial transforms."""

import warnings
from pathlib import Path

import numpy as np
from nitransforms import manip

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import require


def through_transform(path: Path, xyz: np.ndarray) -> np.ndarray:
    """A file named from-T1w_to-X resamples images from T1w to X, so it takes points in X to the T1w."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(manip.load(require(path), fmt="h5").map(xyz))
    except (OSError, KeyError, ValueError, IndexError, NotImplementedError) as error:
        raise DataError(f"{path} is not a readable ITK transform. Copy or download it again.") from error
