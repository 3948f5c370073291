"""From raw volumes to the analysis grid, as a stream: echoes, slice timing, then one spatial interpolation."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise, repeat

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.preprocess.clean import count_non_steady
from bids_epiloc.preprocess.realign import Realigner, rigid_parameters

LEADING_VOLUMES = 30  # the reference and the echoes' weights come from these
REFERENCE_VOLUMES = 7
LOBES = 3  # of the windowed sinc
MIN_JUMP = 0.03  # ours, like the next: volumes are alike if they differ by less than this share of their brightness
JUMP_OVER_USUAL = 4.0  # or by less than this many times the run's usual change


@dataclass(frozen=True, eq=False)
class Reference:
    image: Volume
    non_steady: int  # leading volumes
    jump: float  # two volumes whose `_difference` is greater do not show the same thing


@dataclass(frozen=True, eq=False)
class Motion:
    matrices: np.ndarray  # (volumes, 4, 4): from positions in the reference to the same tissue in each volume
    parameters: np.ndarray  # (volumes, 6)
    followed: np.ndarray  # for each volume, whether the head was found in it


def echo_weights(means: Sequence[np.ndarray], echo_times_s: Sequence[float]) -> np.ndarray:
    """Weighs each echo in each voxel by TE times the mean signal, which is TE exp(-TE / T2*) (Posse 1999)."""
    weights = np.array([time * mean.clip(0) + 1e-12 for time, mean in zip(echo_times_s, means, strict=True)])
    return (weights / weights.sum(axis=0)).astype(np.float32)


def _sketch(volume: np.ndarray) -> np.ndarray:
    """Sums blocks of 4 by 4 voxels, which keeps stripes and shifts but little of the thermal noise."""
    x, y = np.array(volume.shape[:2]) // 4
    return volume[: 4 * x, : 4 * y].reshape(x, 4, y, 4, -1).sum(axis=1, dtype=np.float64).sum(axis=2)


def _difference(first: np.ndarray, second: np.ndarray) -> float:
    """The distance between two sketches, as a share of the brighter one."""
    brighter = np.max([np.linalg.norm(first), np.linalg.norm(second), 1e-20])
    return float(np.linalg.norm(first - second) / brighter)


def shift_slices(
    volumes: Iterable[np.ndarray], times_s: np.ndarray, tr_s: float, jump: float = np.inf
) -> Iterator[np.ndarray]:
    """Moves each slice to the middle of its volume's acquisition, by windowed sinc. The run's ends are repeated.

    A volume stands in for any neighbour that differs from it by over `jump`. So a spoilt one neither leaks nor heals.
    """
    offsets = ((times_s.min() + times_s.max()) / 2 - times_s) / tr_s
    lags = np.array([offsets - k for k in range(-LOBES, LOBES + 1)])
    taps = np.sinc(lags) * np.cos(np.pi * lags / len(lags)) ** 2
    taps = (taps / taps.sum(axis=0)).astype(np.float32)
    window: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=len(taps))

    def padded() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for index, volume in enumerate(volumes):
            sketched = (volume, _sketch(volume))
            yield from repeat(sketched, 1 if index else LOBES + 1)
        yield from repeat(sketched, LOBES)

    for sketched in padded():
        window.append(sketched)
        if len(window) == len(taps):
            centre, own = window[LOBES]
            parts = [volume if _difference(sketch, own) <= jump else centre for volume, sketch in window]
            yield np.asarray(sum(tap * part for tap, part in zip(taps, parts, strict=True)))


def resample(volume: Volume, ijk: np.ndarray) -> np.ndarray:
    """Interpolates at (3, n) indices by cubic splines. Fine voxels are first averaged, so that no signal is skipped."""
    sigmas = np.sqrt(np.maximum((grid.VOXEL_MM / volume.voxel_mm) ** 2 - 1.2, 0) / 12)
    return ndimage.map_coordinates(volume.spline(sigmas, truncate=4), ijk, prefilter=False, mode="mirror")


def _shows_something(volume: np.ndarray) -> bool:
    """Whether neighbouring voxels resemble each other, as they do in a head and not in a blank or in noise."""
    centred = volume.astype(np.float64) - volume.mean()
    return bool(np.ptp(volume) and np.sum(centred[1:] * centred[:-1]) > 0.5 * np.sum(centred**2))


def sound_volumes(volumes: Iterable[np.ndarray]) -> tuple[list[np.ndarray], float]:
    """Picks those of the early volumes that show the head as most do. Returns them, and the run's `jump`."""
    early = list(islice(filter(_shows_something, volumes), LEADING_VOLUMES))
    if len(early) < 3:
        return early, MIN_JUMP
    sketches = [_sketch(volume) for volume in early]
    usual_change = np.quantile([_difference(*pair) for pair in pairwise(sketches)], 0.4)
    jump = max(MIN_JUMP, JUMP_OVER_USUAL * float(usual_change))
    typical = np.median(sketches, axis=0)
    distances = [_difference(sketch, typical) for sketch in sketches]
    limit = max(jump, np.median(distances))
    return [volume for volume, distance in zip(early, distances, strict=True) if distance <= limit], jump


def make_reference(volumes: Iterable[np.ndarray], affine: np.ndarray) -> Reference | None:
    """Takes the median of a few sound and steady volumes, realigned. None if no volume shows anything."""
    volumes = iter(volumes)
    leading = list(islice(volumes, LEADING_VOLUMES))
    non_steady = count_non_steady(np.array([volume.ravel()[::7] for volume in leading]))
    sound, jump = sound_volumes(chain(leading[non_steady:], volumes))
    if not sound:
        return None
    settling = 3 if len(sound) > 15 else 0
    chosen = sound[settling : settling + REFERENCE_VOLUMES]
    first = Volume(np.median(chosen, axis=0), affine)
    realign, xyz = Realigner(first), move(affine, np.indices(first.data.shape).reshape(3, -1).T)
    moved = []
    for data in chosen:
        matrix = realign(data, np.eye(4))
        moved.append(Volume(data, affine).at(xyz if matrix is None else move(matrix, xyz)))
    return Reference(Volume(np.median(moved, axis=0).reshape(first.data.shape), affine), non_steady, jump)


def find_motion(volumes: Iterable[np.ndarray], reference: Reference, realign: bool) -> Motion:
    """Estimates motion, from volumes whose slices have not been shifted yet, as fMRIPrep does.

    A volume in which the head is not found keeps the position of the one before, and stays as spoilt as it came.
    """
    realigner, position = Realigner(reference.image), np.eye(4)
    matrices, followed = [], []
    for volume in volumes:
        found = realigner(volume, position) if realign else None
        followed.append(found is not None if realign else _shows_something(volume))
        position = position if found is None else found
        matrices.append(position)
    parameters = [rigid_parameters(matrix, realigner.centre) for matrix in matrices]
    return Motion(np.array(matrices), np.array(parameters), np.array(followed))


def to_positions(
    volumes: Iterable[np.ndarray],
    reference: Reference,
    motion: Motion,
    xyz: np.ndarray,
    timing: tuple[np.ndarray, float] | None,
) -> np.ndarray:
    """Samples every volume at positions in the reference. `timing` is the slices' times and the TR.

    The result is (volumes, positions), with NaN where a position is out of view in over a tenth of the volumes.
    """
    image, count = reference.image, len(motion.matrices)
    far_edge = np.subtract(image.data.shape, 0.75)[:, None]
    data, lost = np.empty((count, len(xyz)), np.float32), np.zeros(len(xyz))
    for index, volume in enumerate(shift_slices(volumes, *timing, reference.jump) if timing else volumes):
        ijk = image.indices_after(motion.matrices[index], xyz)
        data[index] = resample(Volume(volume, image.affine), ijk)
        lost += np.any((ijk < -0.25) | (ijk > far_edge), axis=0)
    data[:, lost > count / 10] = np.nan
    return data
