"""Whether an image is the very picture of a T1w, in the same place."""

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume, Warp

MIN_LIKENESS = 0.85  # ours: docs/navigation.md has the margins
STEP_MM = 1.0


def _slopes(image: Volume, xyz: np.ndarray) -> np.ndarray:
    """Measure an image's fine structure at some positions: (axes, positions)."""
    return np.array([image.at(xyz + step) - image.at(xyz - step) for step in STEP_MM * np.eye(3)])


def likeness_of(image: Volume, t1w: Volume, to_t1w: Warp) -> float:
    """Correlate two images' fine structure in each eighth of the brain, and give the lowest.

    Nothing is registered, so a scan of the same head that lies a little elsewhere scores low, as a part of it does.
    """
    voxels = np.flatnonzero(template().depth_mm > 6)
    xyz, in_template = to_t1w.positions[voxels], grid.world(voxels)
    shown = t1w.at(xyz) > 0
    eighths = (in_template > np.median(in_template, axis=0))[shown] @ [1, 2, 4]
    own, other = _slopes(t1w, xyz[shown]), _slopes(image, xyz[shown])
    scores = []
    for eighth in np.unique(eighths):
        first, second = own[:, eighths == eighth].ravel(), other[:, eighths == eighth].ravel()
        scores.append(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))
    return round(float(min(scores, default=0)), 3)
