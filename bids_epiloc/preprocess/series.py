"""From raw volumes to the analysis grid, as a stream: echoes, slice timing, then one spatial interpolation."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.preprocess.clean import count_non_steady
from bids_epiloc.preprocess.realign import Realigner, rigid_parameters

LEADING_VOLUMES = 30  # the reference and the echoes' weights come from these
REFERENCE_VOLUMES = 7
LOBES = 3  # of the windowed sinc


def echo_weights(means: Sequence[np.ndarray], echo_times_s: Sequence[float]) -> np.ndarray:
    """Each echo's share in each voxel: TE times the mean signal, which is TE exp(-TE / T2*) (Posse 1999)."""
    weights = np.array([time * mean.clip(0) + 1e-12 for time, mean in zip(echo_times_s, means, strict=True)])
    return (weights / weights.sum(axis=0)).astype(np.float32)


def shift_slices(volumes: Iterable[np.ndarray], times_s: np.ndarray, tr_s: float) -> Iterator[np.ndarray]:
    """Each slice at the middle of the volume's acquisition, by windowed sinc. The run's ends are repeated."""
    offsets = ((times_s.min() + times_s.max()) / 2 - times_s) / tr_s
    lags = np.array([offsets - k for k in range(-LOBES, LOBES + 1)])
    taps = np.sinc(lags) * np.cos(np.pi * lags / len(lags)) ** 2
    taps = (taps / taps.sum(axis=0)).astype(np.float32)
    window: deque[np.ndarray] = deque(maxlen=len(taps))

    def padded() -> Iterator[np.ndarray]:
        for index, volume in enumerate(volumes):
            yield from repeat(volume, 1 if index else LOBES + 1)
        yield from repeat(volume, LOBES)

    for volume in padded():
        window.append(volume)
        if len(window) == len(taps):
            yield np.asarray(sum(tap * part for tap, part in zip(taps, window, strict=True)))


def resample(volume: Volume, xyz: np.ndarray) -> np.ndarray:
    """Cubic splines, after averaging fine voxels to about 3 mm so that none of their signal is skipped."""
    sigma = np.sqrt(np.maximum((3 / volume.voxel_mm) ** 2 - 1.2, 0) / 12)
    data = ndimage.gaussian_filter(volume.data, sigma, mode="nearest")
    spline = ndimage.spline_filter(data, output=np.float32, mode="mirror")
    return ndimage.map_coordinates(spline, volume.indices(xyz).T, prefilter=False, mode="mirror")


def make_reference(volumes: Iterable[np.ndarray], affine: np.ndarray) -> tuple[Volume, int]:
    """The mean of a few steady volumes, realigned, and how many leading ones were not steady."""
    leading = list(islice(volumes, LEADING_VOLUMES))
    skipped = count_non_steady(np.array([volume.ravel()[::7] for volume in leading]))
    steady = leading[skipped:][3 if len(leading) > 15 else 0 :][:REFERENCE_VOLUMES]
    first = Volume(np.median(steady, axis=0), affine)
    realign, xyz = Realigner(first), move(affine, np.indices(first.data.shape).reshape(3, -1).T)
    moved = [Volume(data, affine).at(move(realign(data, np.eye(4)), xyz)) for data in steady]
    return Volume(np.median(moved, axis=0).reshape(first.data.shape), affine), skipped


def to_positions(
    volumes: Iterable[np.ndarray],
    count: int,
    reference: Volume,
    xyz: np.ndarray,
    realign: bool,
    timing: tuple[np.ndarray, float] | None,
) -> tuple[np.ndarray, np.ndarray]:
    """(volumes, positions) of the run at positions in the reference, and its (volumes, 6) motion.

    Motion is estimated before the slices are shifted, as fMRIPrep does. A position that is outside the field
    of view in over a tenth of the volumes is NaN.
    """
    realigner, matrices = Realigner(reference), [np.eye(4)]

    def estimated() -> Iterator[np.ndarray]:
        for volume in volumes:
            matrices.append(realigner(volume, matrices[-1]) if realign else matrices[0])
            yield volume

    data, lost = np.empty((count, len(xyz)), np.float32), np.zeros(len(xyz))
    for index, volume in enumerate(shift_slices(estimated(), *timing) if timing else estimated()):
        moved = move(matrices[index + 1], xyz)
        data[index] = resample(Volume(volume, reference.affine), moved)
        ijk = reference.indices(moved)
        lost += np.any((ijk < -0.25) | (ijk > np.subtract(volume.shape, 0.75)), axis=1)
    data[:, lost > count / 10] = np.nan
    return data, np.array([rigid_parameters(matrix, realigner.centre) for matrix in matrices[1:]])
