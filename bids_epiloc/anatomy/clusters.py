"""Clusters of a thresholded map, and where they lie."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES
from bids_epiloc.anatomy.naming import naming
from bids_epiloc.anatomy.template import template

ONE_SIDE_SHARE = 0.8
SAME_PLACE_MM = 20.0
GREY_SHARE = 0.3
MIN_REGION_SHARE = 0.05
_NEIGHBOURS = ndimage.generate_binary_structure(3, 2)  # faces and edges, as in SPM


@dataclass(frozen=True, eq=False)
class Cluster:
    voxels: np.ndarray
    peak: int

    @property
    def peak_mm(self) -> np.ndarray:
        return grid.world(self.peak)

    @property
    def volume_mm3(self) -> float:
        return len(self.voxels) * grid.VOXEL_MM3

    @property
    def side(self) -> str:
        """A side is named only if it holds most of the cluster, and the peak too."""
        x = grid.world(self.voxels)[:, 0]
        for side, sign in (("left", -1), ("right", 1)):
            if np.mean(sign * x > 0) >= ONE_SIDE_SHARE and sign * self.peak_mm[0] > 0:
                return side
        return "midline"

    @property
    def _named_voxels(self) -> np.ndarray:
        """The voxels that decide its name. White matter, into which any cluster blurs, has a say only if it is most."""
        grey = template().grey.flat[self.voxels] > GREY_SHARE
        return self.voxels[grey] if grey.mean() >= 0.5 else self.voxels

    @property
    def lobe(self) -> str:
        """The lobe that holds most of it."""
        return LOBES[np.bincount(naming().lobe[self._named_voxels]).argmax()]

    @property
    def region(self) -> str:
        """The region that holds most of its part in that lobe."""
        voxels = self._named_voxels
        in_lobe = voxels[naming().lobe[voxels] == LOBES.index(self.lobe)]
        return naming().names[np.bincount(naming().region[in_lobe]).argmax()]

    @property
    def regions(self) -> dict[str, float]:
        """Its share in each region that holds a twentieth of it or more, the largest first."""
        shares = np.bincount(naming().region[self._named_voxels]) / len(self._named_voxels)
        largest_first = np.argsort(-shares, kind="stable")
        return {naming().names[i]: round(float(shares[i]), 2) for i in largest_first if shares[i] >= MIN_REGION_SHARE}

    @property
    def inside_brain(self) -> bool:
        return bool(template().brain.flat[self.voxels].mean() > 0.5)

    def dice(self, other: Cluster) -> float:
        shared = np.intersect1d(self.voxels, other.voxels, assume_unique=True).size
        return 2 * shared / (len(self.voxels) + len(other.voxels))

    def same_place(self, other: Cluster) -> bool:
        """Say whether two clusters overlap, or lie on one side with their peaks near. Left is never right."""
        if {self.side, other.side} == {"left", "right"}:
            return False
        near = np.linalg.norm(self.peak_mm - other.peak_mm) <= SAME_PLACE_MM
        return bool(near and self.side == other.side) or self.dice(other) > 0


def find_clusters(volume: np.ndarray, threshold: float, min_mm3: float = 0) -> list[Cluster]:
    """Connected sets of voxels above the threshold, the one with the highest peak first."""
    above = volume > threshold
    voxels = np.flatnonzero(above)
    if not len(voxels):
        return []
    ijk = np.unravel_index(voxels, above.shape)
    box = above[tuple(slice(axis.min(), axis.max() + 1) for axis in ijk)]
    labels = ndimage.label(box, _NEIGHBOURS)[0][box]
    sizes_mm3 = np.bincount(labels) * grid.VOXEL_MM3
    members = [voxels[labels == label] for label in np.flatnonzero((sizes_mm3 >= min_mm3) & (sizes_mm3 > 0))]
    clusters = [Cluster(member, int(member[volume.flat[member].argmax()])) for member in members]
    return sorted(clusters, key=lambda cluster: -volume.flat[cluster.peak])


def cluster_around(volume: np.ndarray, peak: int, share: float = 0.5) -> Cluster:
    """The voxels joined to a local peak that reach a share of its height, up to 36 mm from it."""
    centre = np.array(np.unravel_index(peak, grid.SHAPE))
    low = np.maximum(centre - 12, 0)
    box = tuple(slice(start, stop) for start, stop in zip(low, centre + 13, strict=True))
    labels = ndimage.label(volume[box] >= share * volume.flat[peak], _NEIGHBOURS)[0]
    ijk = np.argwhere(labels == labels[tuple(centre - low)]) + low
    return Cluster(np.ravel_multi_index(tuple(ijk.T), grid.SHAPE), peak)
