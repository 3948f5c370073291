"""Real heads, altered in known ways. Each alteration gives the image, and the matrix from the old world to its own."""

from collections.abc import Callable

import nibabel as nib
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_epiloc.anatomy.warp import Volume, move

Altered = tuple[Volume, np.ndarray]
Alteration = Callable[[Volume, np.ndarray], Altered]  # of an image, and the positions of its brain


def points_of(image: Volume) -> np.ndarray:
    return move(image.affine, np.moveaxis(np.indices(image.data.shape), 0, -1))


def _with(image: Volume, data: np.ndarray) -> Altered:
    return Volume(data.astype(np.float32), image.affine), np.eye(4)


def _typical(image: Volume, brain: np.ndarray) -> float:
    return float(np.median(image.at(brain)))


def coarse(mm: float) -> Alteration:
    def alter(image: Volume, brain: np.ndarray) -> Altered:
        step = mm / image.voxel_mm
        smooth = ndimage.gaussian_filter(image.data, np.sqrt(np.maximum(step**2 - 1, 0) / 12))
        shape = (np.array(image.data.shape) / step).astype(int)
        data = ndimage.affine_transform(smooth, step, output_shape=shape, order=1)
        return Volume(data, image.affine @ np.diag([*step, 1])), np.eye(4)

    return alter


def _local_level(image: Volume, brain: np.ndarray) -> np.ndarray:
    tissue = (image.data > 0.4 * _typical(image, brain)).astype(np.float32)
    total, weight = (Volume(part, image.affine).blurred(30).data for part in (image.data * tissue, tissue))
    return total / (weight + 1e-6)


def folded(pivot: float) -> Alteration:
    """What is brighter than `pivot` times its surroundings becomes darker instead."""

    def alter(image: Volume, brain: np.ndarray) -> Altered:
        top = pivot * _local_level(image, brain)
        return _with(image, np.where(image.data > top, np.maximum(2 * top - image.data, 0.3 * top), image.data))

    return alter


def flat(image: Volume, brain: np.ndarray) -> Altered:
    """A third of the contrast between tissues, and noise of 3%, as a short TR gives."""
    level, local = _typical(image, brain), _local_level(image, brain)
    data = np.where(image.data > 0.7 * local, 0.9 * local + (image.data - 0.7 * local) / 3, image.data * 9 / 7)
    noise = np.random.default_rng(0).normal(0, 0.03 * level, data.shape)
    return _with(image, np.abs(data + noise * (image.data > 0)))


def biased(image: Volume, brain: np.ndarray) -> Altered:
    """Three times as bright at one end of the brain as at the other, with noise of 8%."""
    noise = np.random.default_rng(0).normal(0, 0.08 * _typical(image, brain), image.data.shape)
    gain = np.exp((points_of(image) - brain.mean(axis=0)) @ [0.002, 0.006, 0.003])
    return _with(image, np.abs(image.data * gain + noise * (image.data > 0)))


def cut(low: float, high: float) -> Alteration:
    """Only the axial slices between two quantiles of the brain's volume."""

    def alter(image: Volume, brain: np.ndarray) -> Altered:
        first, last = np.quantile(image.indices(brain)[:, 2], [low, high]).astype(int).clip(0)
        affine = image.affine @ nib.affines.from_matvec(np.eye(3), [0, 0, first])
        return Volume(image.data[..., first : last + 1], affine), np.eye(4)

    return alter


def resliced(image: Volume, brain: np.ndarray) -> Altered:
    """Zeros beyond two planes that slant by 20 degrees, and that cut off 30% of the brain."""
    normal = np.array([0, 0.34, 0.94])
    (low, high), heights = np.quantile(brain @ normal, [0.15, 0.85]), points_of(image) @ normal
    return _with(image, image.data * ((heights > low) & (heights < high)))


def resected(image: Volume, brain: np.ndarray) -> Altered:
    """A dark cavity of 110 cm3 in the left hemisphere, with no mask."""
    distance = np.linalg.norm(points_of(image) - brain.mean(axis=0) - [-40, 15, -10], axis=-1)
    return _with(image, np.where(distance < 30, 0.2 * _typical(image, brain), image.data))


def distorted(image: Volume, brain: np.ndarray) -> Altered:
    """Shifts along the phase encoding: a stretch of 3%, and 8 mm above the sinuses. The matrix leaves them out."""
    xyz = points_of(image)
    offsets = xyz - brain.mean(axis=0)
    sinus = np.exp(-np.sum((offsets - [0, 50, -25]) ** 2, axis=-1) / (2 * 25**2))
    xyz[..., 1] += 0.03 * offsets[..., 1] + 8 * sinus
    return _with(image, image.at(xyz.reshape(-1, 3)).reshape(image.data.shape))


def wide_ventricles(image: Volume, brain: np.ndarray) -> Altered:
    """The ventricles' walls are pushed outwards by up to 5 mm. The matrix leaves that out."""
    xyz = points_of(image)
    offsets = (xyz - brain.mean(axis=0) - [0, 5, 8]) / [18, 35, 18]
    xyz -= 8 * offsets * np.exp(-np.sum(offsets**2, axis=-1, keepdims=True) / 2)
    return _with(image, image.at(xyz.reshape(-1, 3)).reshape(image.data.shape))


def turned(*degrees: float, scale: float = 1, first: Alteration | None = None) -> Alteration:
    """A header that gives the head another attitude or size."""

    def alter(image: Volume, brain: np.ndarray) -> Altered:
        image = first(image, brain)[0] if first else image
        matrix = nib.affines.from_matvec(scale * Rotation.from_rotvec(degrees, degrees=True).as_matrix())
        return Volume(image.data, matrix @ image.affine), matrix

    return alter


ALTERATIONS: dict[str, Alteration] = {
    "As scanned": turned(0, 0, 0),
    "5 mm voxels": coarse(5),
    "A third of the contrast": flat,
    "Bias and noise": biased,
    "Top and bottom cut off": cut(0.15, 0.9),
    "A slab with half of the brain": cut(0.15, 0.65),
    "A slanted slab, padded with zeros": resliced,
    "A cavity of 110 cm³": resected,
    "Wide ventricles": wide_ventricles,
    "Header: back to front": turned(0, 0, 180),
    "Header: upside down": turned(0, 180, 0),
    "Header: pitched by 90°": turned(90, 0, 0),
    "Header: turned by 90°": turned(0, 0, 90),
    "Header: voxels 60% too large": turned(0, 0, 0, scale=1.6),
    "Header: back to front, 5 mm voxels": turned(0, 0, 180, first=coarse(5)),
    "Header: back to front, a slab": turned(0, 0, 180, first=cut(0.15, 0.65)),
}
