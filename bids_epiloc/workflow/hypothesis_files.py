"""Writing what was searched for a session's hypotheses."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from bids_epiloc.analysis.pipeline import Analysis
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.images import as_image, stage_image
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.derivatives.verdicts import hypothesis_names
from bids_epiloc.features.prominence import STEP


def _filled(prominence: np.ndarray) -> np.ndarray:
    """Interpolate between the points that were measured. Where there are none, it is zero."""
    known, ramp = np.isfinite(prominence), 1 - np.abs(np.arange(1 - STEP, STEP)) / STEP
    kernel = np.einsum("i,j,k->ijk", ramp, ramp, ramp)
    weight = ndimage.convolve(known.astype(np.float32), kernel, mode="constant")
    return ndimage.convolve(np.nan_to_num(prominence), kernel, mode="constant") / np.maximum(weight, 1e-6)


def stage_hypotheses(stage: Stage, analysis: Analysis) -> list[Path]:
    """Write the regions that were searched, and the map that they were searched in."""
    searched, brain = analysis.answers.searched, analysis.answers.brain
    if brain is None:
        return []
    regions, heights = hypothesis_names(analysis.verdict)
    volumes = np.stack([own.region for own in searched], axis=-1).astype(np.uint8)
    about = {"Description": "A volume for each hypothesis, as it was searched", "Names": [own.name for own in searched]}
    files = stage_image(stage, regions, as_image(volumes, grid.AFFINE), about)
    about = {"Description": "How far each place stands out from the rest of this brain, in SDs. It is not a finding"}
    return files + stage_image(stage, heights, as_image(_filled(brain.prominence), grid.AFFINE), about)
