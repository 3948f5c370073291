"""EPIK's view of a map (Banerjee 2022): density clusters in each axial slice, and what they lie on."""

import numpy as np
import pandas as pd
from scipy import ndimage

from bids_epiloc.anatomy import grid

MIN_POINTS = 5
VOTING_SLICES = 10
_IN_SLICE = np.zeros((3, 3, 3), bool)
_IN_SLICE[:, :, 1] = True  # a voxel and the eight around it: DBSCAN's neighbourhood


def density_clusters(active: np.ndarray) -> np.ndarray:
    """DBSCAN in every axial slice at once, as labels from 1. On a grid it is three filters."""
    neighbours = ndimage.correlate(active.astype(np.uint8), _IN_SLICE[:, :, 1:2], mode="constant")
    cores = ndimage.label(active & (neighbours >= MIN_POINTS), _IN_SLICE)[0]
    return np.where(cores > 0, cores, ndimage.maximum_filter(cores, (3, 3, 1), mode="constant") * active)


def largest_clusters(volume: np.ndarray, low: float, high: float, images: dict[str, np.ndarray]) -> pd.DataFrame:
    """The largest cluster of each of the ten slices with the largest: its area, and each image's mean in it.

    Positive and negative voxels are clustered apart.
    """
    positive, negative = density_clusters(volume > high), density_clusters(volume < low)
    labels = np.where(negative > 0, negative + positive.max(), positive).ravel()
    voxels = np.flatnonzero(labels)
    _, first, member, sizes = np.unique(labels[voxels], return_index=True, return_inverse=True, return_counts=True)
    means = {name: np.bincount(member, image.flat[voxels]) / sizes for name, image in images.items()}
    table = pd.DataFrame({"slice": voxels[first] % grid.SHAPE[2], "area_mm2": sizes * grid.VOXEL_MM**2, **means})
    return table.sort_values("area_mm2", ascending=False, kind="stable").drop_duplicates("slice")[:VOTING_SLICES]
