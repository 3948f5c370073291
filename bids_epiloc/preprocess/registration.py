"""Registration with greedy (Yushkevich et al. 2016), and a number that says whether it worked.

greedy always gets two images on the analysis grid: the target, and the head as it is aligned so far. It finds
the rest, and the steps are composed here, so the run itself is interpolated only once.
"""

import io
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from picsl_greedy import Greedy3D
from scipy import ndimage
from wurlitzer import pipes

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.warp import Volume, Warp, grid_points, move
from bids_epiloc.preprocess.head import BRAIN_CENTRE_MM, Head, rough_alignment

SCALES = (0.65, 0.75, 0.85, 0.95)  # of a head against the template, from an infant's to an adult's
# Ours: between the fits of real heads and of the same heads turned about. A nonlinear fit flatters, so needs more.
MIN_T1W_FIT, MIN_BOLD_FIT, MIN_RIGID_FIT = 0.72, 0.58, 0.3
INTERIOR_MM = 9.0
BIAS_FWHM_MM = 75.0  # a narrower field would flatten a cavity out of sight
_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # greedy's matrices take the image's coordinates to be LPS


@dataclass(frozen=True, eq=False)
class Registration:
    warp: Warp
    fit: float  # the correlation of the registered image's detail with the target's
    needed: float

    @property
    def good(self) -> bool:
        return self.fit >= self.needed


def t1w_target() -> np.ndarray:
    return Warp(grid_points()).pull(Volume(*t1_image()))


def bold_target() -> np.ndarray:
    """The template as an echo-planar image would show it."""
    anatomy = template()
    return anatomy.grey + 0.78 * anatomy.white + 1.1 * anatomy.csf


def _around(brain: np.ndarray) -> np.ndarray:
    """The brain and the dark rim about it, which ends before the scalp begins."""
    return ndimage.binary_dilation(brain, iterations=2)


def _greedy(options: str, fixed: np.ndarray, mask: np.ndarray, head: Head, xyz: np.ndarray) -> object:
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
    found = _greedy(f"-a -ia-identity {options}", fixed, mask, head, move(matrix, grid_points()))
    return matrix @ _FLIP @ np.asarray(found) @ _FLIP


def fit_of(head: Head, warp: Warp, target: np.ndarray) -> float:
    """The lower of two correlations of structure from 6 to 25 mm in size: with the outline, and deep inside.

    Any blob can be made to fit the outline. Inside, the sign is ignored, since infants' contrast is reversed.
    """
    brain = ndimage.binary_fill_holes(target > 0.1 * target.max())
    shown = head.shows(warp.positions, 3).reshape(grid.SHAPE)
    image = head.image.at(warp.positions).reshape(grid.SHAPE)

    def correlation(mask: np.ndarray) -> float:
        sizes = [(mm, grid.blur(mask.astype(np.float32), mm)[mask]) for mm in (6, 25)]
        a, b = (np.subtract(*[grid.blur(v * mask, mm)[mask] / w for mm, w in sizes]) for v in (image, target))
        return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9))

    if np.sum(shown & brain) < 0.2 * brain.sum():
        return 0.0
    interior = abs(correlation(shown & (grid.depth_mm(brain) > INTERIOR_MM)))
    return round(min(correlation(shown & _around(brain)), interior), 3)


def to_template(head: Head, target: np.ndarray, stiffness_mm: float, needed: float) -> Registration:
    """Affine, then nonlinear. `target` is a skull-stripped image on the grid, with the head's contrast."""
    mask = _around(ndimage.binary_fill_holes(target > 0.1 * target.max()))
    matrix = rough_alignment(head, target, mask, SCALES)
    matrix = _refine("-dof 12 -m WNCC 3x3x3 -n 40x15", target, mask, head, matrix)
    options = f"-m WNCC 2x2x2 -n 40x25 -s {stiffness_mm}mm 2mm -e 0.5"
    field = _greedy(options, target, mask, head, move(matrix, grid_points()))
    shifts = sitk.GetArrayFromImage(field).transpose(2, 1, 0, 3).reshape(-1, 3)
    warp = Warp(move(matrix, grid_points() + shifts))
    return Registration(warp, fit_of(head, warp, target), needed)


def t1w_to_template(head: Head, target: np.ndarray | None = None) -> Registration:
    return to_template(head, t1w_target() if target is None else target, stiffness_mm=6, needed=MIN_T1W_FIT)


def bold_to_template(head: Head) -> Registration:
    return to_template(head, bold_target(), stiffness_mm=10, needed=MIN_BOLD_FIT)


def bold_to_t1w(bold: Head, t1w: Head, warp: Warp, aligned: bool) -> Registration:
    """Rigid, unless the run is `aligned` with the T1w already. `warp` leads from the grid to the T1w."""
    if not aligned:
        left, _, right = np.linalg.svd(warp.affine[:3, :3])
        frame = np.eye(4)  # the T1w, upright on the grid at its true size
        frame[:3, :3] = left @ right
        frame[:3, 3] = move(warp.affine, BRAIN_CENTRE_MM) - frame[:3, :3] @ BRAIN_CENTRE_MM
        points = move(frame, grid_points())
        expected = grid.sample(bold_target(), warp.inverse(points)).reshape(grid.SHAPE)
        brain = ndimage.binary_fill_holes(expected > 0.3)
        matrix = rough_alignment(bold, expected, _around(brain), (1.0,))
        matrix = _refine("-dof 6 -m WNCC 3x3x3 -n 30x10", expected, _around(brain), bold, matrix)
        matrix = _refine("-dof 6 -m NMI -n 20", t1w.image.at(points), _around(brain), bold, matrix)
        warp = Warp(move(matrix @ np.linalg.inv(frame), warp.positions))
    return Registration(warp, fit_of(bold, warp, bold_target()), MIN_RIGID_FIT)


def bias_field(image: np.ndarray, target: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """On the grid: the smooth factor by which a registered image is brighter than the template."""
    ratio = (grid.blur(image * brain, BIAS_FWHM_MM) + 1e-9) / (grid.blur(target * brain, BIAS_FWHM_MM) + 1e-9)
    return (ratio / np.median(ratio[brain])).clip(0.1, 10).astype(np.float32)
