"""How far each place of a brain stands out as a focus would. Every place is measured, with no seeds and no model.

A focus is a patch of grey matter with slow, spiky activity of its own, which neither its mirror image nor any distant
place shares. Each of those is measured against the rest of the same brain, and they are added with fixed weights.
"""

from collections.abc import Sequence

import numpy as np
import scipy  # which loads its slow `stats` only when that is used
from scipy import ndimage, special

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.temporal import moment
from bids_epiloc.ica.regional import Band, whitened_band
from bids_epiloc.ica.whitening import sum_of_squares
from bids_epiloc.preprocess.clean import clean, smooth
from bids_epiloc.preprocess.scan import CleanRun, Scan
from bids_epiloc.settings import Settings

CLEANING = Settings(smoothing_fwhm_mm=6, high_pass_hz=0.01)  # all of these are ours
STEP = 2  # every second voxel along each axis is measured
WIDE_MM, AROUND_MM, FAR_MM, MIDLINE_MM = 12.0, 35.0, 30.0, 15.0
LEAST_GREY, LESION_GREY = 0.2, 0.7
WEIGHTS = {
    "own_activity": 1,
    "own_activity_fine": 0.5,
    "own_activity_wide": 0.5,
    "over_mirror": 0.75,
    "far_r": -1,
    "slowness": 0.5,
    "skewness": 0.25,
    "grey": 1,
    "off_midline": 0.5,
}
_POINTS_AT_ONCE = 512


def points() -> np.ndarray:
    """Mark the voxels at which prominence may be measured."""
    return (np.indices(grid.SHAPE) % STEP == 0).all(axis=0)


def grey_matter(lesion: np.ndarray | None) -> np.ndarray:
    """Give the template's grey matter. A lesion counts as cortex, wherever it lies."""
    grey = template().grey.astype(np.float32)
    return grey if lesion is None else np.maximum(grey, np.float32(LESION_GREY) * lesion)


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, 1e-12))


def _over_surroundings(energy: np.ndarray, mask: np.ndarray, around_mm: float) -> np.ndarray:
    level = _log(energy).astype(np.float32)
    return level - smooth(level[None].copy(), mask, around_mm)[0]


def _over_mirror(band: Band, damaged: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """Compare with the highest energy about the opposite place; NaN where that is missing or damaged."""
    energy, opposite = grid.unmask(band.energy, band.mask), grid.mirror()[voxels]
    ratio = _log(energy.flat[voxels]) - _log(ndimage.maximum_filter(energy, 5).flat[opposite])
    return np.where((band.mask & ~damaged).flat[opposite], ratio, np.nan)


def _far_r(patches: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Find each patch's highest correlation with a distant one."""
    unit, squares = patches / np.sqrt(sum_of_squares(patches) + 1e-20), np.sum(xyz**2, axis=1)
    highest = []
    for start in range(0, len(xyz), _POINTS_AT_ONCE):
        some = slice(start, start + _POINTS_AT_ONCE)
        is_far = squares[some, None] + squares - 2 * xyz[some] @ xyz.T > FAR_MM**2
        highest.append(np.max((unit[:, some].T @ unit) * is_far, axis=1))
    return np.concatenate(highest)


def _activity(run: CleanRun, voxels: np.ndarray) -> dict[str, np.ndarray]:
    band, mask = whitened_band(run), run.mask
    columns = grid.columns(mask)[voxels]
    patches, slow = band.patches[:, columns], sum_of_squares(band.amplitudes)
    wide = sum_of_squares(smooth(band.white.copy(), mask, WIDE_MM))
    in_time = band.cosines @ (band.colouring / np.linalg.norm(band.colouring, axis=0)) @ patches  # still whitened
    return {
        "own_activity": _over_surroundings(band.energy, mask, AROUND_MM)[columns],
        "own_activity_fine": _over_surroundings(sum_of_squares(band.white), mask, AROUND_MM)[columns],
        "own_activity_wide": _over_surroundings(wide, mask, 50)[columns],
        "over_mirror": _over_mirror(band, run.scan.damaged, voxels),
        "far_r": _far_r(patches, grid.world(voxels).astype(np.float32)),
        "slowness": (_log(slow) - _log(sum_of_squares(run.data) - slow))[columns],
        "skewness": moment(in_time, 3),
    }


def _robust_z(values: np.ndarray) -> np.ndarray:
    """Count SDs from the median, by the quartiles. What is not known is average."""
    known = values[np.isfinite(values)]
    spread = scipy.stats.iqr(known, scale="normal") if len(known) else 0
    return np.nan_to_num((values - np.median(known)) / spread) if spread else np.zeros(len(values))


def _of_part(scan: Scan) -> np.ndarray:
    grey = grey_matter(scan.lesion)
    voxels = np.flatnonzero(points() & scan.mask & ~scan.closed & (grey > LEAST_GREY))
    z = {name: _robust_z(values) for name, values in _activity(clean(scan, CLEANING), voxels).items()}
    z["grey"] = scipy.stats.zscore(grid.blur(grey, 6).flat[voxels])
    z["off_midline"] = scipy.stats.zscore(np.minimum(np.abs(grid.world(voxels)[:, 0]), MIDLINE_MM))
    volume = np.full(grid.SHAPE, np.nan, np.float32)
    volume.flat[voxels] = scipy.stats.zscore(sum(weight * z[name] for name, weight in WEIGHTS.items()))
    return volume


def prominence(scan: Scan) -> list[np.ndarray]:
    """Map a run, or each run that was joined: on the grid, with SD 1, and NaN where nothing was measured."""
    return [_of_part(scan.volumes(part).within(template().brain)) for part in scan.parts]


def pooled(maps: Sequence[np.ndarray]) -> np.ndarray:
    """Pool runs by the log of the mean of their exponentials, so that a silent run takes little from a loud one."""
    known = np.isfinite(maps)
    seen, volume = known.any(axis=0), np.full(grid.SHAPE, np.nan, np.float32)
    values = np.where(known, maps, -np.inf)[:, seen]
    volume[seen] = scipy.stats.zscore(special.logsumexp(values, axis=0) - np.log(known.sum(axis=0)[seen]))
    return volume
