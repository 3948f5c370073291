"""Images on their own grids, and the mappings between them and the analysis grid. All is in world mm."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.resample import resampling_matrix
from bids_epiloc.anatomy.template import template


def move(affine: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    return xyz @ affine[:3, :3].T + affine[:3, 3]


def grid_points() -> np.ndarray:
    return grid.world(np.arange(np.prod(grid.SHAPE)))


@dataclass(frozen=True, eq=False)
class Volume:
    data: np.ndarray
    affine: np.ndarray

    @property
    def voxel_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def indices(self, xyz: np.ndarray) -> np.ndarray:
        return move(np.linalg.inv(self.affine), xyz)

    def at(self, xyz: np.ndarray) -> np.ndarray:
        """Linear interpolation. Beyond the image, its outermost voxels go on."""
        return ndimage.map_coordinates(self.data, self.indices(xyz).T, order=1, mode="nearest")

    def blurred(self, fwhm_mm: float) -> "Volume":
        sigma = fwhm_mm / grid.FWHM_PER_SIGMA / self.voxel_mm
        return Volume(ndimage.gaussian_filter(self.data, sigma, mode="nearest", truncate=3), self.affine)


@dataclass(frozen=True, eq=False)
class Warp:
    """For each voxel of the analysis grid, the matching position in another space."""

    positions: np.ndarray  # (voxels of the grid, 3)

    @classmethod
    def of_affine(cls, affine: np.ndarray) -> "Warp":
        return cls(move(affine, grid_points()))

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
        """Template positions for positions in the other space, by damped fixed-point steps."""
        back = np.linalg.inv(self.affine)
        xyz = move(back, targets)
        for _ in range(12):
            xyz += 0.7 * (targets - self(xyz)) @ back[:3, :3].T
        return xyz

    def pull(self, volume: Volume) -> np.ndarray:
        """An image of the other space, on the analysis grid."""
        matrix = resampling_matrix(self.positions, volume.data.shape, volume.affine)
        return (matrix @ volume.data.astype(np.float32).ravel(order="F")).reshape(grid.SHAPE)


class Projection:
    """Carries volumes from the analysis grid to the voxels of an image in the other space."""

    def __init__(self, warp: Warp, target: Volume) -> None:
        self.shape, self.affine = target.data.shape, target.affine
        reach = target.indices(warp.positions[template().field.ravel()])
        low = np.floor(reach.min(axis=0)).astype(int).clip(0, np.array(self.shape) - 1)
        size = np.maximum(np.minimum(np.ceil(reach.max(axis=0)).astype(int) + 1, self.shape) - low, 1)
        self.box = tuple(slice(start, start + length) for start, length in zip(low, size, strict=True))
        # The inverse is smooth, so it is solved on a coarse lattice and interpolated.
        step = np.maximum(np.rint(4 / target.voxel_mm), 1).astype(int)
        lattice = np.moveaxis(np.indices(size // step + 2), 0, -1)
        solved = warp.inverse(move(self.affine, lattice.reshape(-1, 3) * step + low))
        coarse = ((solved - grid.ORIGIN_MM) / grid.VOXEL_MM).T.reshape(3, *lattice.shape[:3]).astype(np.float32)
        x, y, z = (
            np.maximum(1 - np.abs(np.arange(n)[:, None] / s - np.arange(m)), 0).astype(np.float32)
            for n, s, m in zip(size, step, lattice.shape, strict=False)
        )
        self.indices = np.einsum("ai,bj,ck,nijk->nabc", x, y, z, coarse, optimize=True)

    def __call__(self, volume: np.ndarray) -> np.ndarray:
        """Whole numbers are labels, and take the nearest voxel's value. Others are interpolated."""
        result = np.zeros(self.shape, volume.dtype)
        result[self.box] = ndimage.map_coordinates(volume, self.indices, order=int(volume.dtype.kind == "f"))
        return result
