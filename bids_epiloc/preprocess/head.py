"""A head image made ready for registration, and a first rough alignment that needs no brain mask."""

from dataclasses import dataclass
from itertools import product

import nibabel as nib
import numpy as np
from scipy import ndimage, optimize

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.preprocess.realign import rigid_matrix

BRAIN_CENTRE_MM = np.array([0.0, -18.0, 14.0])
CUT_SHARE = 0.12  # ours: a face of the image with this share of the head's widest section cuts through it


@dataclass(frozen=True, eq=False)
class Head:
    image: Volume  # at about 2 mm or coarser, with its intensity bias flattened
    bounds: np.ndarray  # (2, 3) indices between which the image shows what is there; infinite where air lies beyond
    ignored: Volume | None = None  # a lesion

    def shows(self, xyz: np.ndarray, margin_mm: float = 0) -> np.ndarray:
        ijk, margin = self.image.indices(xyz), margin_mm / self.image.voxel_mm
        seen = np.all((ijk >= self.bounds[0] + margin) & (ijk <= self.bounds[1] - margin), axis=1)
        return seen if self.ignored is None else seen & (self.ignored.at(xyz) < 0.1)


def _coarsen(volume: Volume) -> Volume:
    """Block means to 1.5 mm or more, stored RAS, so that nothing later depends on the storage order."""
    image = nib.as_closest_canonical(nib.Nifti1Image(volume.data.astype(np.float32).clip(0), volume.affine))
    volume = Volume(np.asarray(image.dataobj), image.affine)
    step = np.maximum(np.rint(2 / volume.voxel_mm - 0.01), 1).astype(int)
    x, y, z = np.array(volume.data.shape) // step
    blocks = volume.data[: x * step[0], : y * step[1], : z * step[2]].reshape(x, step[0], y, step[1], z, step[2])
    scaling = np.diag([*step, 1.0])
    scaling[:3, 3] = (step - 1) / 2
    return Volume(blocks.mean(axis=(1, 3, 5)), volume.affine @ scaling)


def prepare(volume: Volume, ignored: Volume | None = None) -> Head:
    volume = _coarsen(volume)
    data = volume.data / max(np.quantile(volume.data[volume.data > 0], 0.98), 1e-20)
    level = np.ones_like(data)
    for threshold in (0.1, 0.3):
        tissue = (data > threshold * level).astype(np.float32)
        weight, total = (Volume(part, volume.affine).blurred(45).data for part in (tissue, tissue * data))
        level = (total + 0.02 * np.median(data[tissue > 0])) / (weight + 0.02)
    data, pads, bounds = np.minimum(data / level, 2), [], []
    box = ndimage.find_objects((data > 0).astype(np.uint8))[0]
    for axis in range(3):
        areas = np.sum(data[box] > 0.4, axis=tuple({0, 1, 2} - {axis}))
        cut = np.array([areas[:2].max(), areas[-2:].max()]) > CUT_SHARE * areas.max()
        pads.append(tuple(np.where(cut, 0, 3)))
        bounds.append([0 if cut[0] else -np.inf, pads[-1][0] + len(areas) - 1 if cut[1] else np.inf])
    affine = volume.affine.copy()
    affine[:3, 3] = move(affine, np.array([part.start - pad[0] for part, pad in zip(box, pads, strict=True)]))
    lesion = ignored and _coarsen(Volume(ignored.data > 0, ignored.affine)).blurred(5)
    return Head(Volume(np.pad(data[box], pads), affine), np.array(bounds).T, lesion)


def _crown(image: Volume) -> tuple[np.ndarray, float]:
    """The centre of the head's top 70 mm, and the height of its top. However much neck there is, these hold."""
    labels = ndimage.label(ndimage.binary_opening(image.data > 0.5))[0]
    xyz = move(image.affine, np.argwhere(labels == np.bincount(labels.ravel(), minlength=2)[1:].argmax() + 1))
    if not len(xyz):
        return move(image.affine, np.array(image.data.shape) / 2), 0
    top = np.quantile(xyz[:, 2], 0.998)
    return xyz[xyz[:, 2] > top - 70].mean(axis=0), float(top)


def rough_alignment(head: Head, fixed: np.ndarray, mask: np.ndarray, scales: tuple[float, ...]) -> np.ndarray:
    """The matrix from the grid to the head, by a search over pitch, size and position, then a simplex.

    Only what the image shows is compared, so a brain that is cut off gains nothing by being stretched.
    """
    voxels = np.flatnonzero(mask)[::29]
    xyz, wanted = grid.world(voxels), grid.blur(fixed, 6).flat[voxels]
    image, (centre, top) = head.image.blurred(6), _crown(head.image)

    def matrix(p: np.ndarray) -> np.ndarray:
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
        return float(-np.corrcoef(values, wanted[seen])[0, 1] * min(1, seen.mean() / 0.8) ** 0.5)

    starts = [
        np.array([centre[0], centre[1] + y, top - 68 * scale + z, pitch, 0, 0, 100 * scale])
        for scale, pitch, y, z in product(scales, (-36, -18, 0, 18, 36), (-8, 0, 8), (-16, -8, 0, 8, 18))
    ]
    steps = np.vstack([np.zeros(7), 6 * np.eye(7)])
    fits = [
        optimize.minimize(cost, p, method="Nelder-Mead", options={"initial_simplex": p + steps, "xatol": 0.3})
        for p in sorted(starts, key=cost)[:3]
    ]
    return matrix(min(fits, key=lambda fit: fit.fun).x)
