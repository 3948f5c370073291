"""Registration with greedy (Yushkevich et al. 2016).

greedy always gets two images on the analysis grid: the target, and the head as it is aligned so far. It finds
the rest, and the steps are composed here, so the run itself is interpolated only once.
"""

import io
from dataclasses import dataclass
from functools import cache

import numpy as np
import SimpleITK as sitk
from picsl_greedy import Greedy3D
from scipy import ndimage
from wurlitzer import pipes

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.warp import Volume, Warp, grid_points, move
from bids_epiloc.preprocess.fit import MIN_FIT, MIN_MATCH, contrast_of, fit_of, match_of
from bids_epiloc.preprocess.head import BRAIN_CENTRE_MM, Head, prepare, rough_alignment

SCALES = (0.65, 0.75, 0.85, 0.95)  # of a head against the template, from an infant's to an adult's
ADULT_CONTRAST = 1.25  # ours: against fluid, white matter is at least this much brighter than grey once myelinated
BIAS_FWHM_MM = 75.0  # a narrower field would flatten a cavity out of sight
_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # greedy's matrices take the image's coordinates to be LPS


@dataclass(frozen=True, eq=False)
class Registration:
    warp: Warp
    fit: float  # `fit_of` for a registration to a template, and `match_of` for that of a run to its T1w
    needed: float = MIN_FIT

    @property
    def good(self) -> bool:
        return self.fit >= self.needed

    @property
    def shortfall(self) -> str:
        return f"at {self.fit:.3g}, and {self.needed} is needed"


@cache
def t1w_target() -> np.ndarray:
    return Warp(grid_points()).pull(Volume(*t1_image()))


def infant_target() -> np.ndarray:
    """The template as a T1w would show it before myelination, when white matter is darker than grey."""
    anatomy = template()
    return anatomy.grey + 0.8 * anatomy.white + 0.35 * anatomy.csf


def bold_target() -> np.ndarray:
    """The template as an echo-planar image would show it."""
    anatomy = template()
    return anatomy.grey + 0.78 * anatomy.white + 1.1 * anatomy.csf


def _around(brain: np.ndarray) -> np.ndarray:
    """The brain and the dark rim about it, which ends before the scalp begins."""
    return ndimage.binary_dilation(brain, iterations=2)


def _greedy(options: str, fixed: np.ndarray, mask: np.ndarray, head: Head, xyz: np.ndarray) -> object:
    """Runs greedy on the target and on the head as sampled at `xyz`, and returns its matrix or field."""

    def image(values: np.ndarray) -> sitk.Image:
        made = sitk.GetImageFromArray(np.ascontiguousarray(values.reshape(grid.SHAPE).T, dtype=np.float32))
        made.SetSpacing([grid.VOXEL_MM] * 3)
        made.SetOrigin(grid.ORIGIN_MM.tolist())
        return made

    images = {
        "fixed": image(100 * fixed / fixed.max()),
        "moving": image(50 * head.image.at(xyz)),
        "mask": image(mask.ravel() & head.shows(xyz, 3)),
    }
    greedy, quiet = Greedy3D(), io.StringIO()
    command = f"-threads 1 -seed 1 -V 0 -i fixed moving -gm mask {options} -o result"
    with pipes():  # its optimiser prints from C
        greedy.execute(command, out=quiet, err=quiet, result=None, **images)
    return greedy["result"]


def _refine(options: str, fixed: np.ndarray, mask: np.ndarray, head: Head, matrix: np.ndarray) -> np.ndarray:
    """Improves a matrix from the grid to the head."""
    found = _greedy(f"-a -ia-identity {options}", fixed, mask, head, move(matrix, grid_points()))
    return matrix @ _FLIP @ np.asarray(found) @ _FLIP


def to_template(head: Head, target: np.ndarray, stiffness_mm: float) -> Registration:
    """Registers a head affinely, then nonlinearly, to a skull-stripped image on the grid that has its contrast."""
    mask = _around(ndimage.binary_fill_holes(target > 0.1 * target.max()))
    matrix = rough_alignment(head, target, mask, SCALES)
    matrix = _refine("-dof 12 -m WNCC 3x3x3 -n 40x15", target, mask, head, matrix)
    options = f"-m WNCC 2x2x2 -n 40x25 -s {stiffness_mm}mm 2mm -e 0.5"
    field = _greedy(options, target, mask, head, move(matrix, grid_points()))
    shifts = sitk.GetArrayFromImage(field).transpose(2, 1, 0, 3).reshape(-1, 3)
    warp = Warp(move(matrix, grid_points() + shifts))
    return Registration(warp, fit_of(head, warp, target))


def t1w_to_template(head: Head, target: np.ndarray | None = None) -> Registration:
    """Registers a T1w to `target`, or else to the adult template in an adult's or an infant's contrast, as it needs."""
    if target is not None:
        return to_template(head, target, stiffness_mm=6)
    adult = to_template(head, t1w_target(), stiffness_mm=6)
    contrast = contrast_of(head, adult.warp)
    if adult.good and contrast.white > ADULT_CONTRAST * contrast.grey:
        return adult
    infant = to_template(head, infant_target(), stiffness_mm=6)
    return infant if infant.good and infant.fit > 0.9 * adult.fit else adult


def bold_to_template(head: Head) -> Registration:
    return to_template(head, bold_target(), stiffness_mm=10)


def _upright(warp: Warp) -> np.ndarray:
    """The rigid part of a warp: it sets the other image upright on the grid, at its true size."""
    left, _, right = np.linalg.svd(warp.affine[:3, :3])
    frame = np.eye(4)
    frame[:3, :3] = left @ right
    frame[:3, 3] = move(warp.affine, BRAIN_CENTRE_MM) - frame[:3, :3] @ BRAIN_CENTRE_MM
    return frame


def _expected_bold(to_t1w: Warp, points: np.ndarray) -> np.ndarray:
    """Gives the template's echo-planar contrast at a grid of points in the T1w. Far from the brain it is 0."""
    roughly = move(np.linalg.inv(to_t1w.affine), points)
    near = ndimage.binary_dilation(template().field, iterations=2).flat[grid.nearest(roughly)]
    return grid.unmask(grid.sample(bold_target(), to_t1w.inverse(points[near])), near.reshape(grid.SHAPE))


def bold_to_t1w(bold: Head, t1w: Head, to_t1w: Warp, aligned: bool) -> Registration:
    """Registers a run rigidly to its T1w, unless it is `aligned` already. The result leads from the grid to the run."""
    to_bold = to_t1w
    if not aligned:
        frame = _upright(to_t1w)
        points = move(frame, grid_points())
        expected = _expected_bold(to_t1w, points)
        mask = _around(ndimage.binary_fill_holes(expected > 0.3))
        matrix = rough_alignment(bold, expected, mask, (1.0,))
        matrix = _refine("-dof 6 -m WNCC 3x3x3 -n 30x10", expected, mask, bold, matrix)
        matrix = _refine("-dof 6 -m NMI -n 20", t1w.image.at(points), mask, bold, matrix)
        to_bold = to_t1w.then(matrix @ np.linalg.inv(frame))
    return Registration(to_bold, match_of(bold, to_bold, t1w, to_t1w), MIN_MATCH)


def t1w_to_t1w(other: Head, brain: Volume, to_t1w: Warp) -> Registration:
    """Registers another scan of a head rigidly to its T1w's brain. The result leads from the grid to that scan."""
    frame, head = _upright(to_t1w), prepare(brain)
    fixed = head.on_grid(Warp.of_affine(frame))
    mask = ndimage.binary_fill_holes(fixed > 0.3)
    matrix = rough_alignment(other, fixed, _around(mask), (1.0,))
    matrix = _refine("-dof 6 -m WNCC 2x2x2 -n 30x20", fixed, ndimage.binary_erosion(mask, iterations=2), other, matrix)
    to_other = to_t1w.then(matrix @ np.linalg.inv(frame))
    return Registration(to_other, match_of(other, to_other, head, to_t1w), MIN_MATCH)


def bias_field(image: np.ndarray, target: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """Finds the smooth factor by which an image on the grid is brighter than the template."""
    ratio = (grid.blur(image * brain, BIAS_FWHM_MM) + 1e-9) / (grid.blur(target * brain, BIAS_FWHM_MM) + 1e-9)
    return (ratio / np.median(ratio[brain])).clip(0.1, 10).astype(np.float32)
