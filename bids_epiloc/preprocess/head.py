"""A head image made ready for registration, and a first rough alignment that needs no brain mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import nibabel as nib
import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage, optimize
from scipy.spatial import ConvexHull

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.warp import Volume, Warp, move
from bids_epiloc.preprocess.realign import rigid_matrix

BRAIN_CENTRE_MM = np.array([0.0, -18.0, 14.0])
CUT_SHARE = 0.12  # ours: a face of the image with this share of the head's widest section cuts through it
SLANTED_CUT_SHARE = 0.25  # ours: the same for a face of its padding; more, since a stripped brain has flat sides


@dataclass(frozen=True, eq=False)
class Head:
    image: Volume  # at about 2 mm or coarser, with its intensity bias flattened
    bounds: np.ndarray  # (2, 3) indices between which the image shows what is there; infinite where air lies beyond
    ignored: tuple[Volume, ...] = ()  # lesions
    slanted_cuts: tuple[np.ndarray, ...] = ()  # planes with only padding beyond: the outward normal and the offset

    def covers(self, xyz: np.ndarray, margin_mm: float = 0) -> np.ndarray:
        """Which positions are not cut off by the field of view."""
        ijk, margin = self.image.indices(xyz), margin_mm / self.image.voxel_mm
        inside = np.all((ijk >= self.bounds[0] + margin) & (ijk <= self.bounds[1] - margin), axis=1)
        for plane in self.slanted_cuts:
            inside &= xyz @ plane[:3] + plane[3] <= -margin_mm
        return inside

    @property
    def lacks_crown(self) -> bool:
        return bool(np.isfinite(self.bounds[1, 2])) or any(plane[2] > 0.7 for plane in self.slanted_cuts)

    def shows(self, xyz: np.ndarray, margin_mm: float = 0) -> np.ndarray:
        """Which positions may be compared with another image: those in view and in no lesion."""
        seen = self.covers(xyz, margin_mm)
        for lesion in self.ignored:
            seen &= lesion.at(xyz) < 0.1
        return seen

    def on_grid(self, warp: Warp) -> np.ndarray:
        return self.image.at(warp.positions).reshape(grid.SHAPE)

    def shown_on_grid(self, warp: Warp) -> np.ndarray:
        """Which voxels are in view, in no lesion, and clear of the zeros that masking or reslicing leaves."""
        blank = ndimage.binary_dilation(self.on_grid(warp) == 0, iterations=2)
        return self.shows(warp.positions, grid.VOXEL_MM).reshape(grid.SHAPE) & ~blank


def _coarsen(volume: Volume) -> Volume:
    """Averages blocks to 1.5 mm or more and stores them RAS, so that nothing later depends on the storage order."""
    image = nib.as_closest_canonical(nib.Nifti1Image(volume.data.astype(np.float32).clip(0), volume.affine))
    volume = Volume(np.asarray(image.dataobj), image.affine)
    step = np.maximum(np.rint(2 / volume.voxel_mm - 0.01), 1).astype(int)
    x, y, z = np.array(volume.data.shape) // step
    blocks = volume.data[: x * step[0], : y * step[1], : z * step[2]].reshape(x, step[0], y, step[1], z, step[2])
    scaling = np.diag([*step, 1.0])
    scaling[:3, 3] = (step - 1) / 2
    return Volume(blocks.mean(axis=(1, 3, 5)), volume.affine @ scaling)


def _flatten(volume: Volume) -> np.ndarray:
    """Divides by the local brightness of tissue, so that tissue is about 1 everywhere."""
    data = volume.data / max(np.quantile(volume.data[volume.data > 0], 0.98), 1e-20)
    level = np.ones_like(data)
    for threshold in (0.1, 0.3):
        tissue = (data > threshold * level).astype(np.float32)
        weight, total = (Volume(part, volume.affine).blurred(45).data for part in (tissue, tissue * data))
        level = (total + 0.02 * np.median(data[tissue > 0])) / (weight + 0.02)
    return np.minimum(data / level, 2)


def _cut_faces(data: np.ndarray) -> np.ndarray:
    """Which faces of the image cut through the head: (3 axes, the first and the last face)."""
    cut = []
    for across in ((1, 2), (0, 2), (0, 1)):
        areas = np.sum(data > 0.4, axis=across)
        cut.append(np.array([areas[:2].max(), areas[-2:].max()]) > CUT_SHARE * areas.max())
    return np.array(cut)


def _slanted_cuts(image: Volume) -> tuple[np.ndarray, ...]:
    """Finds where a slab ends that was resliced at an angle and padded with zeros: flat faces through tissue."""
    filled, voxel_mm = image.data > 0, image.voxel_mm.max()
    tissue = move(image.affine, np.argwhere(image.data > 0.4))
    surface = move(image.affine, np.argwhere(filled & ~ndimage.binary_erosion(filled)))
    if len(tissue) < 100:
        return ()
    hull = ConvexHull(surface, qhull_options="QJ")  # joggled, so that a flat image has a hull too
    first, second, third = surface[hull.simplices.T]
    areas = np.linalg.norm(np.cross(second - first, third - first), axis=1)
    axes = (image.affine[:3, :3] / image.voxel_mm).T
    known = [*axes, *-axes]  # the image's own faces are judged by `_cut_faces`
    cuts = []
    for plane in hull.equations[np.argsort(-areas)[:20]]:
        if max(plane[:3] @ normal for normal in known) > np.cos(np.radians(2)):
            continue
        depths = -(tissue @ plane[:3] + plane[3]).clip(max=0)
        layers = np.bincount((depths / (1.5 * voxel_mm)).astype(int))
        if layers[0] > SLANTED_CUT_SHARE * layers.max():
            known.append(plane[:3])
            cuts.append(np.append(plane[:3], plane[3] + voxel_mm))  # its outermost voxels are only partly filled
    return tuple(cuts)


def _lesion(mask: Volume) -> Volume:
    """Softens a mask, and pads it so that a cropped one does not go on beyond its faces."""
    coarse = _coarsen(Volume(mask.data > 0, mask.affine))
    affine = coarse.affine @ from_matvec(np.eye(3), [-4, -4, -4])
    return Volume(np.pad(coarse.data, 4), affine).blurred(5)


def prepare(volume: Volume, ignored: Sequence[Volume] = ()) -> Head:
    """Coarsens, flattens and crops an image, and pads it with air wherever it does not cut through the head."""
    volume = _coarsen(volume)
    data = _flatten(volume)
    box = ndimage.find_objects((data > 0).astype(np.uint8))[0]
    cut = _cut_faces(data[box])
    pads = np.where(cut, 0, 3)
    first, last = pads[:, 0], pads[:, 0] + data[box].shape - 1
    bounds = np.array([np.where(cut[:, 0], first, -np.inf), np.where(cut[:, 1], last, np.inf)])
    affine = volume.affine.copy()
    affine[:3, 3] = move(affine, np.array([part.start for part in box]) - first)
    image = Volume(np.pad(data[box], pads), affine)
    return Head(image, bounds, tuple(map(_lesion, ignored)), _slanted_cuts(image))


def _crown(image: Volume) -> tuple[np.ndarray, float]:
    """Finds the centre of the head's top 70 mm and the height of its top, which no amount of neck changes."""
    labels = ndimage.label(ndimage.binary_opening(image.data > 0.5))[0]
    largest = 1 + np.bincount(labels.ravel(), minlength=2)[1:].argmax()
    xyz = move(image.affine, np.argwhere(labels == largest))
    if not len(xyz):
        return move(image.affine, np.array(image.data.shape) / 2), 0
    top = np.quantile(xyz[:, 2], 0.998)
    return xyz[xyz[:, 2] > top - 70].mean(axis=0), float(top)


def rough_alignment(head: Head, fixed: np.ndarray, mask: np.ndarray, scales: tuple[float, ...]) -> np.ndarray:
    """Finds the matrix from the grid to the head, by a search over pitch, size and position, then a simplex.

    Only what the image shows is compared, so a brain that is cut off gains nothing by being stretched.
    """
    voxels = np.flatnonzero(mask)[::29]
    xyz, wanted = grid.world(voxels), grid.blur(fixed, 6).flat[voxels]
    image, (centre, top) = head.image.blurred(6), _crown(head.image)

    def matrix(p: np.ndarray) -> np.ndarray:
        """Make the matrix for a centre in mm, a rotation in degrees, and a size in percent."""
        placed = rigid_matrix(np.concatenate([p[:3], np.radians(p[3:6])]), np.zeros(3))
        placed[:3, :3] *= p[6] / 100 if len(scales) > 1 else scales[0]
        placed[:3, 3] -= placed[:3, :3] @ BRAIN_CENTRE_MM
        return placed

    def cost(p: np.ndarray) -> float:
        moved = move(matrix(p), xyz)
        seen = head.shows(moved)
        values = image.at(moved[seen])
        if seen.mean() < 0.3 or values.std() == 0:
            return 1.0
        in_view = min(1, seen.mean() / 0.8) ** 0.5  # or leaving the image would pay
        return float(-np.corrcoef(values, wanted[seen])[0, 1] * in_view)

    heights = (-16, -8, 0, 8, 18, *((28, 38, 48, 58) if head.lacks_crown else ()))
    starts = [
        np.array([centre[0], centre[1] + y, top - 68 * scale + z, pitch, 0, 0, 100 * scale])
        for scale, pitch, y, z in product(scales, (-36, -18, 0, 18, 36), (-8, 0, 8), heights)
    ]
    steps = np.vstack([np.zeros(7), 6 * np.eye(7)])
    fits = [
        optimize.minimize(cost, p, method="Nelder-Mead", options={"initial_simplex": p + steps, "xatol": 0.3})
        for p in sorted(starts, key=cost)[:3]
    ]
    return matrix(min(fits, key=lambda fit: fit.fun).x)
