"""Images on their own grids, and the mappings between them and the analysis grid. All is in world mm."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from bids_epiloc.anatomy import filters, grid
from bids_epiloc.anatomy.resample import resampling_matrix
from bids_epiloc.anatomy.template import template

LPS = np.array([-1.0, -1.0, 1.0])  # takes our coordinates, which are RAS, to those of ITK, DICOM and Slicer, and back
OUTLINE_FWHM_MM = 4.0  # ours: enough to round off the grid's steps


def move(affine: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Applies a 4 by 4 matrix to (..., 3) positions."""
    return xyz @ affine[:3, :3].T + affine[:3, 3]


def grid_points() -> np.ndarray:
    """The position of every voxel of the analysis grid."""
    return grid.world(np.arange(np.prod(grid.SHAPE)))


def corners(shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
    """The positions of an image's eight corner voxels."""
    return move(affine, np.array(list(product(*((0, size - 1) for size in shape[:3])))))


@dataclass(frozen=True, eq=False)
class Volume:
    data: np.ndarray
    affine: np.ndarray

    @property
    def voxel_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3])))

    @cached_property
    def _to_indices(self) -> np.ndarray:
        return np.linalg.inv(self.affine)

    def indices(self, xyz: np.ndarray) -> np.ndarray:
        return move(self._to_indices, xyz)

    def indices_after(self, matrix: np.ndarray, xyz: np.ndarray) -> np.ndarray:
        """Moves (n, 3) positions by a matrix, and gives their indices as (3, n), which is how ndimage takes them."""
        to_indices = self._to_indices @ matrix
        return to_indices[:3, :3] @ xyz.T + to_indices[:3, 3:]

    def at(self, xyz: np.ndarray) -> np.ndarray:
        """Interpolates linearly at (n, 3) positions. Beyond the image, its outermost voxels go on."""
        return ndimage.map_coordinates(self.data, self.indices_after(np.eye(4), xyz), order=1, mode="nearest")

    def is_on(self, shape: tuple[int, ...], affine: np.ndarray) -> bool:
        """Whether this image has the voxels of another, in any storage order."""
        own, other = corners(self.data.shape, self.affine), corners(shape, affine)
        same_count = self.data.size == np.prod(shape[:3])
        return bool(same_count and all(np.abs(other - corner).max(axis=1).min() < 0.05 for corner in own))

    def mirrored(self) -> Volume:
        """The same voxels, with left and right swapped."""
        return Volume(self.data, np.diag([-1.0, 1, 1, 1]) @ self.affine)

    def blurred(self, fwhm_mm: float) -> Volume:
        axes = zip(self.data.shape, self.sigmas(fwhm_mm), strict=True)
        matrices = [filters.gaussian(length, sigma, "nearest", truncate=3) for length, sigma in axes]
        return Volume(filters.along_axes(self.data, matrices), self.affine)

    def sigmas(self, fwhm_mm: float) -> np.ndarray:
        """The SD of a Gaussian along each axis, in voxels."""
        return fwhm_mm / grid.FWHM_PER_SIGMA / self.voxel_mm

    def spline(self, sigmas: np.ndarray, truncate: float) -> np.ndarray:
        """Smooths by a Gaussian that ends at `truncate` SDs, and gives the coefficients of a cubic spline."""
        axes = zip(self.data.shape, sigmas, strict=True)
        return filters.along_axes(self.data, [filters.to_spline(length, sigma, truncate) for length, sigma in axes])


@dataclass(frozen=True, eq=False)
class Warp:
    """For each voxel of the analysis grid, the matching position in another space."""

    positions: np.ndarray  # (voxels of the grid, 3)

    @classmethod
    def of_affine(cls, affine: np.ndarray) -> Warp:
        return cls(move(affine, grid_points()))

    def then(self, matrix: np.ndarray) -> Warp:
        """This warp, followed by an affine mapping."""
        return Warp(move(matrix, self.positions))

    @cached_property
    def affine(self) -> np.ndarray:
        """The affine mapping that fits best over the brain."""
        voxels = np.flatnonzero(template().brain)[::11]
        design = np.column_stack([grid.world(voxels), np.ones(len(voxels))])
        return np.vstack([np.linalg.lstsq(design, self.positions[voxels])[0].T, [0, 0, 0, 1]])

    @cached_property
    def _bends(self) -> list[Volume]:
        bends = self.positions - move(self.affine, grid_points())
        return [Volume(bend.reshape(grid.SHAPE), grid.AFFINE) for bend in bends.T]

    def __call__(self, xyz: np.ndarray) -> np.ndarray:
        return move(self.affine, xyz) + np.column_stack([bend.at(xyz) for bend in self._bends])

    def inverse(self, targets: np.ndarray) -> np.ndarray:
        """Finds the template positions for positions in the other space, by damped fixed-point steps."""
        back = np.linalg.inv(self.affine)
        xyz = move(back, targets)
        for _ in range(12):
            xyz += 0.7 * (targets - self(xyz)) @ back[:3, :3].T
        return xyz

    def pull(self, volume: Volume) -> np.ndarray:
        """Resamples an image of the other space onto the analysis grid."""
        matrix = resampling_matrix(self.positions, volume.data.shape, volume.affine)
        return (matrix @ volume.data.astype(np.float32).ravel(order="F")).reshape(grid.SHAPE)


def _upsampling(fine: int, coarse: int, step: int) -> np.ndarray:
    """The (fine, coarse) weights that interpolate linearly between every `step`-th point of a line."""
    distances = np.abs(np.arange(fine)[:, None] / step - np.arange(coarse))
    return np.maximum(1 - distances, 0).astype(np.float32)


class Projection:
    """Carries volumes from the analysis grid to the voxels of an image in the other space."""

    def __init__(self, warp: Warp, target: Volume) -> None:
        self.warp, self.shape, self.affine = warp, target.data.shape, target.affine
        reach = target.indices(warp.positions[template().field.ravel()])
        low = np.floor(reach.min(axis=0)).astype(int).clip(0, np.array(self.shape) - 1)
        high = np.minimum(np.ceil(reach.max(axis=0)).astype(int) + 1, self.shape)
        size = np.maximum(high - low, 1)
        self.box = tuple(slice(start, start + length) for start, length in zip(low, size, strict=True))
        # The inverse is smooth, so it is solved on a coarse lattice and interpolated.
        step = np.maximum(np.rint(4 / target.voxel_mm), 1).astype(int)
        lattice = np.moveaxis(np.indices(size // step + 2), 0, -1)
        points = move(self.affine, lattice.reshape(-1, 3) * step + low)
        solved = warp.inverse(points)
        self._step, self._bends = step, (solved - move(np.linalg.inv(warp.affine), points)).reshape(lattice.shape)
        on_grid = (solved - grid.ORIGIN_MM) / grid.VOXEL_MM
        coarse = on_grid.T.reshape(3, *lattice.shape[:3]).astype(np.float32)
        x, y, z = map(_upsampling, size, lattice.shape[:3], step, strict=True)
        self.indices = np.einsum("ai,bj,ck,nijk->nabc", x, y, z, coarse, optimize=True)

    def __call__(self, volume: np.ndarray, dtype: type | None = None) -> np.ndarray:
        """Carries one volume: labels, which are whole numbers, by the nearest voxel, and others by interpolation."""
        result = np.zeros(self.shape, dtype or volume.dtype, order="F")  # as NIfTI stores it
        result[self.box] = ndimage.map_coordinates(
            volume, self.indices, result.dtype, order=int(volume.dtype.kind == "f")
        )
        return result

    def smooth_mask(self, voxels: np.ndarray) -> np.ndarray:
        """Carries some voxels of the grid as a mask without the grid's steps, and of the volume that they take up."""
        marked = np.zeros(grid.SHAPE, np.float32)
        marked.flat[voxels] = 1
        around = self.warp.positions[ndimage.binary_dilation(marked, np.ones((3, 3, 3))).ravel()]
        reach = np.rint(move(np.linalg.inv(self.affine), around)).astype(int) - [part.start for part in self.box]
        near = tuple(map(slice, reach.min(axis=0).clip(0), (reach.max(axis=0) + 1).clip(0), strict=True))
        indices, mask = self.indices[:, *near], np.zeros(self.shape, bool, order="F")
        if count := int(ndimage.map_coordinates(marked, indices, order=0).sum()):
            share = ndimage.map_coordinates(grid.blur(marked, OUTLINE_FWHM_MM), indices, order=3)
            mask[self.box][near] = share >= np.sort(share, axis=None)[-count]
        return mask

    def inverse_positions(self) -> tuple[np.ndarray, np.ndarray]:
        """The template position of each point of a coarse lattice over the whole image, and that lattice's affine."""
        low = np.array([part.start for part in self.box])
        before = -(-low // self._step)
        after = ((self.shape - low) // self._step + 2 - self._bends.shape[:3]).clip(0)
        bends = np.pad(self._bends, [*zip(before, after, strict=True), (0, 0)], mode="edge")
        affine = self.affine @ from_matvec(np.diag(self._step), low - before * self._step)
        lattice = np.moveaxis(np.indices(bends.shape[:3]), 0, -1)
        return move(np.linalg.inv(self.warp.affine) @ affine, lattice) + bends, affine
