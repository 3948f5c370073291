"""Numbers that say whether a registration worked, and whether a T1w and a run show the same head.

benchmarks/registration.py measures their margins.
"""

from dataclasses import dataclass

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Warp
from bids_epiloc.preprocess.head import Head

# All ours. The first two lie between the sound and the failed fits of the benchmark's development heads.
MIN_FIT = 0.25
MIN_MATCH = 0.1
SAME_PICTURE = 0.75  # two different heads correlate far less, so above this their asymmetry need not be asked
MIN_SHOWN_SHARE = 0.2  # of the voxels that are compared
LOCAL_FWHM_MM = 30.0


@dataclass(frozen=True)
class Contrast:
    """How much brighter than fluid each tissue is, in arbitrary units."""

    grey: float
    white: float


def _local_mean(values: np.ndarray, mask: np.ndarray, fwhm_mm: float) -> np.ndarray:
    weight = grid.blur(mask.astype(np.float32), fwhm_mm)[mask]
    return grid.blur(grid.unmask(values.astype(np.float32), mask), fwhm_mm)[mask] / weight


def _detail(image: np.ndarray, mask: np.ndarray, fine_mm: float, coarse_mm: float) -> np.ndarray:
    """The structure between two sizes, in the voxels of the mask."""
    return _local_mean(image[mask], mask, fine_mm) - _local_mean(image[mask], mask, coarse_mm)


def _evened(detail: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Scales detail to the same strength everywhere, so that no cavity or artefact outweighs the rest."""
    return detail / np.sqrt(_local_mean(detail**2, mask, LOCAL_FWHM_MM) + 1e-9)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def _explain(head: Head, warp: Warp, maps: list[np.ndarray]) -> tuple[float, np.ndarray]:
    """Regresses the head's deep structure on that of the maps. Returns the correlation and the weights."""
    linear, deep = Warp.of_affine(warp.affine), template().depth_mm > 12
    mask = deep & head.shown_on_grid(linear)
    if mask.sum() < MIN_SHOWN_SHARE * deep.sum():
        return 0.0, np.zeros(len(maps))
    seen = _evened(_detail(head.on_grid(linear), mask, 6, 14), mask)
    design = np.column_stack([_detail(values, mask, 6, 14) for values in maps])
    weights = np.linalg.lstsq(design, seen)[0]
    return _correlation(design @ weights, seen), weights


def fit_of(head: Head, warp: Warp, target: np.ndarray | None = None) -> float:
    """How well the template's tissues explain a registered head's deep structure, from 0 to 1.

    Only the affine part of the warp counts: bends make any head resemble the template, and any blob fits the
    outline. Each tissue may have any brightness. A `target` on the grid, such as a child's template, may help explain.
    """
    maps = [template().grey, template().white, *([] if target is None else [target])]
    return round(_explain(head, warp, maps)[0], 3)


def contrast_of(head: Head, warp: Warp) -> Contrast:
    return Contrast(*_explain(head, warp, [template().grey, template().white])[1])


def match_of(bold: Head, to_bold: Warp, t1w: Head, to_t1w: Warp) -> float:
    """How well a run and a T1w agree in the folds that differ between left and right, from -1 to 1.

    All heads share what is symmetric. The rest is one person's own, so another head or a mirror image gives about 0.
    """
    inside = template().depth_mm > 9
    mask = inside & bold.shown_on_grid(to_bold) & t1w.shown_on_grid(to_t1w)
    mask &= grid.mirrored(mask)
    if mask.sum() < MIN_SHOWN_SHARE * inside.sum():
        return 0.0
    seen, anatomy = _detail(bold.on_grid(to_bold), mask, 4, 10), t1w.on_grid(to_t1w)
    # Fluid may be bright or dark in the run, so the T1w's dark and bright ranges each get a weight of their own.
    grey = np.quantile(anatomy[mask], 0.3)
    design = np.column_stack([_detail(part, mask, 4, 10) for part in (anatomy.clip(max=grey), anatomy.clip(min=grey))])
    expected = design @ np.linalg.lstsq(design, _evened(seen, mask))[0]
    whole = _correlation(_evened(seen, mask), _evened(expected, mask))
    if whole >= SAME_PICTURE:
        return round(whole, 3)
    opposite = grid.mirror_columns(mask)
    return round(_correlation(_evened(seen - seen[opposite], mask), _evened(expected - expected[opposite], mask)), 3)
