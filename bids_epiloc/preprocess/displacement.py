"""How far a run lies from its T1w about one place, after registration: distortion, mostly."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from nibabel.affines import from_matvec
from scipy import optimize

from bids_epiloc.anatomy.warp import Volume, Warp, move

# All ours. benchmarks/displacement.py measures what they give.
RADIUS_MM = 27.0
REACH_MM = 12.0
SEARCH_STEP_MM = 2.0
BLUR_MM = 4.0  # brings the T1w to a run's sharpness
TREND_DEGREE = 4  # of the polynomial that takes up bias and dropout
MIN_VOXELS = 400
MIN_MATCH = 0.4
MAX_RIVAL = 0.85  # the match of any shift over RIVAL_MM from the best, as a share of the best's
RIVAL_MM = 6.0


@dataclass(frozen=True, eq=False)
class LocalShift:
    vector_mm: np.ndarray | None  # from where tissue is in the T1w to where the run shows it. None: no clear answer
    match: float  # the correlation at the best shift


def _trends(offsets: np.ndarray) -> np.ndarray:
    """Make an orthonormal basis of slow changes over some positions: (positions, terms)."""
    factors = np.column_stack([np.ones(len(offsets)), offsets / RADIUS_MM])
    terms = [factors[:, powers].prod(axis=1) for powers in combinations_with_replacement(range(4), TREND_DEGREE)]
    return np.linalg.qr(np.column_stack(terms))[0].astype(np.float32)


def _ranges(t1w: Volume, centre: np.ndarray, xyz: np.ndarray) -> list[Volume]:
    """Cut out the T1w about a place, as its dark and its bright range, since a run weighs the two differently."""
    half = int((np.abs(xyz - centre).max() + REACH_MM + 2 * BLUR_MM) / SEARCH_STEP_MM)
    affine, shape = from_matvec(SEARCH_STEP_MM * np.eye(3), centre - half * SEARCH_STEP_MM), (2 * half + 1,) * 3
    cube = t1w.at(move(affine, np.indices(shape).reshape(3, -1).T)).reshape(shape).astype(np.float32)
    fluid, grey, white = np.quantile(t1w.at(xyz), [0.02, 0.3, 0.9]).tolist()
    return [
        Volume(part, affine).blurred(BLUR_MM) for part in (cube.clip(fluid, grey) - grey, cube.clip(grey, white) - grey)
    ]


def _matches(seen: np.ndarray, dark: np.ndarray, bright: np.ndarray, trends: np.ndarray) -> np.ndarray:
    """Give the multiple correlation of the run with each row of both ranges, once the trends are taken out."""
    design = np.stack([dark, bright], axis=1)
    products, slow = design @ seen, (design.reshape(-1, len(seen)) @ trends).reshape(len(design), 2, -1)
    squares = np.einsum("sav,sbv->sab", design, design) - np.einsum("sat,sbt->sab", slow, slow)
    weights = np.linalg.solve(squares + 1e-3 * np.eye(2), products[..., None])[..., 0]
    return np.sqrt((weights * products).sum(axis=1).clip(0))


def local_shift(mean_bold: np.ndarray, t1w: Volume, to_t1w: Warp, place_mni: np.ndarray) -> LocalShift:
    """Find the shift at which the folds about a place match best. `mean_bold` is on the grid, and zero where unseen."""
    voxels = np.flatnonzero(mean_bold > 0)
    centre = to_t1w(place_mni[None])[0]
    voxels = voxels[np.linalg.norm(to_t1w.positions[voxels] - centre, axis=1) <= RADIUS_MM]
    if len(voxels) < MIN_VOXELS:
        return LocalShift(None, 0.0)
    xyz = to_t1w.positions[voxels]
    trends, ranges = _trends(xyz - centre), _ranges(t1w, centre, xyz)
    seen = mean_bold.flat[voxels] - mean_bold.flat[voxels] @ trends @ trends.T
    seen /= np.linalg.norm(seen) + 1e-9

    steps = int(REACH_MM / SEARCH_STEP_MM)
    lattice = np.indices((2 * steps + 1,) * 3).reshape(3, -1).T - steps
    lattice = lattice[np.linalg.norm(lattice, axis=1) <= steps]
    strides = np.array([len(ranges[0].data) ** 2, len(ranges[0].data), 1])
    nearest = np.rint(ranges[0].indices(xyz)).astype(int) @ strides - (lattice @ strides)[:, None]
    coarse = _matches(seen, ranges[0].data.ravel()[nearest], ranges[1].data.ravel()[nearest], trends)

    def cost(shift: np.ndarray) -> float:
        dark, bright = (part.at(xyz - shift)[None] for part in ranges)
        return -float(_matches(seen, dark, bright, trends)[0])

    shifts = lattice * SEARCH_STEP_MM
    start = shifts[coarse.argmax()]
    options = {"initial_simplex": start + np.vstack([np.zeros(3), np.eye(3)]), "xatol": 0.1, "fatol": 1e-3}
    best = optimize.minimize(cost, start, method="Nelder-Mead", options=options)
    rival = coarse[np.linalg.norm(shifts - best.x, axis=1) > RIVAL_MM].max()
    is_clear = -best.fun >= MIN_MATCH and rival <= MAX_RIVAL * coarse.max() and np.linalg.norm(best.x) < REACH_MM - 1
    return LocalShift(best.x if is_clear else None, -float(best.fun))
