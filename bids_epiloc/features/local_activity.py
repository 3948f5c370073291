"""ALFF, fALFF and ReHo: maps of slow activity that need no discharge. They inform a reader, and decide nothing.

Each is measured on the unsmoothed run, in percent of each voxel's mean, after its linear trend is removed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.preprocess.scan import Scan

MEASURES = {
    "alff": "Mean amplitude from 0.01 to 0.08 Hz, in percent of the voxel's mean signal (Zang et al. 2007)",
    "falff": "That band's share of the amplitude from 0 to 0.25 Hz (Zou et al. 2008)",
    "reho": "Kendall's W of the voxel and its 26 neighbours, in that band (Zang et al. 2004)",
}
REVISION = 1  # raise it when the maps or their asymmetries change, so that stored ones and norms are not reused
BAND_HZ = (0.01, 0.08)
TOP_HZ = 0.25  # the whole range in Zou et al.
DARK = 0.25  # ours: below this share of the median signal, a percentage of it means nothing
_VOXELS_AT_ONCE = 512  # both small enough to stay in the processor's cache
_VOLUMES_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class LocalMaps:
    """The three maps, with zero where nothing was measured."""

    values: np.ndarray  # (measures, voxels of the template's brain), float32

    @classmethod
    def of_volumes(cls, volumes: np.ndarray) -> LocalMaps:
        return cls(volumes[:, template().brain].astype(np.float32))

    @property
    def volumes(self) -> np.ndarray:
        """The maps on the grid: (measures, *grid.SHAPE)."""
        return grid.unmask(self.values, template().brain)

    @property
    def measured(self) -> np.ndarray:
        return self.values.min(axis=0) > 0


def mean_maps(maps: Sequence[LocalMaps], weights: Sequence[float]) -> LocalMaps:
    """Average the maps of several runs, in the voxels that all of them cover."""
    mean = np.average([own.values for own in maps], axis=0, weights=weights)
    return LocalMaps((mean * np.all([own.measured for own in maps], axis=0)).astype(np.float32))


def _fourier(volumes: int, tr_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the (volumes, frequencies) waves from 0 to `TOP_HZ`, and mark those in the band."""
    hz = np.fft.rfftfreq(volumes, tr_s)[1:].round(9)
    hz = hz[hz <= TOP_HZ]
    waves = np.exp(2j * np.pi * np.outer(np.arange(volumes), np.arange(1, len(hz) + 1)) / volumes)
    return waves, (hz >= BAND_HZ[0]) & (hz <= BAND_HZ[1])


def _side_by_side(waves: np.ndarray) -> np.ndarray:
    """Put each cosine beside its sine, so that a real product can be read as complex."""
    return np.ascontiguousarray(waves, np.complex64).view(np.float32)


def _ranks(series: np.ndarray) -> np.ndarray:
    """Rank each row from 0.

    Sorting integers is several times faster than `argsort`. So each value, as an integer, carries its position in
    its low bits through one sort, and its rank through a second. Values that all but tie may swap.
    """
    length = series.shape[1]
    bits, positions = length.bit_length(), np.arange(length, dtype=np.int32)
    scale = 2.0 ** (30 - bits) / np.maximum(np.abs(series).max(axis=1, keepdims=True), 1e-12)
    keys = np.sort((series * scale).astype(np.int32) << bits | positions, axis=1)
    low = (1 << bits) - 1
    return np.sort((keys & low) << bits | positions, axis=1) & low


def _concordance(ranks: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Give Kendall's W of each voxel and those of its 26 neighbours that are in the mask, from (voxels, n) ranks."""
    n = ranks.shape[1]
    box = np.pad(mask[ndimage.find_objects(mask.astype(np.uint8))[0]], 1)
    voxels, steps = np.flatnonzero(box), (1, box.shape[2], box.shape[1] * box.shape[2])

    def neighbourhood_sums(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((box.size, values.shape[1]), values.dtype)
        sums[voxels] = values
        for step in steps:
            sums = sums[: -2 * step] + sums[step:-step] + sums[2 * step :]
        return sums.take(voxels - sum(steps), axis=0)

    count = neighbourhood_sums(np.ones((len(voxels), 1)))[:, 0]
    middle = (count * (n - 1) / 2).astype(np.float32)[:, None]
    squares = np.zeros(len(voxels))
    for start in range(0, n, _VOLUMES_AT_ONCE):
        deviations = np.subtract(neighbourhood_sums(ranks[:, start : start + _VOLUMES_AT_ONCE]), middle, dtype="f4")
        squares += np.einsum("vt,vt->v", deviations, deviations)
    return 12 * squares / (count**2 * (n**3 - n))


def _maps_of_one_run(scan: Scan, mask: np.ndarray) -> LocalMaps | None:
    volumes, columns = len(scan.data), np.flatnonzero(mask[scan.mask])
    waves, in_band = _fourier(volumes, scan.tr_s)
    sound = scan.sound  # a bridged volume is smooth in time, but its ranks are only a guess
    if not in_band.any() or sound.sum() < 2:
        return None
    trend = np.linalg.qr(np.vander(np.arange(volumes), 2))[0]
    to_spectrum = _side_by_side((waves - trend @ (trend.T @ waves)) * 2 / volumes)
    from_band = _side_by_side(waves[sound][:, in_band]).T
    band = slice(in_band.argmax(), in_band.argmax() + in_band.sum())

    sums = np.empty((2, len(columns)), np.float32)  # of the amplitudes in the band, and of all
    ranks = np.empty((len(columns), sound.sum()), np.min_scalar_type(27 * volumes))
    for start in range(0, len(columns), _VOXELS_AT_ONCE):
        block = slice(start, start + _VOXELS_AT_ONCE)
        centred = scan.data.take(columns[block], axis=1) - scan.baseline[columns[block]]
        spectrum = (centred.T @ to_spectrum).view(np.complex64)
        amplitude = np.abs(spectrum)
        sums[:, block] = amplitude[:, band].sum(axis=1), amplitude.sum(axis=1)
        ranks[block] = _ranks(spectrum[:, band].view(np.float32) @ from_band)
    alff = 100 * sums[0] / in_band.sum() / scan.baseline[columns]
    values = np.array([alff, sums[0] / np.maximum(sums[1], 1e-12), _concordance(ranks, mask)]) * (alff > 0)
    return LocalMaps.of_volumes(grid.unmask(values, mask))


def local_maps(scan: Scan) -> LocalMaps | None:
    """Measure a run in the brain, outside cavities and voids. None if it is too short to hold the band.

    Runs that were joined are measured apart, and averaged.
    """
    bright = grid.unmask(scan.baseline > DARK * np.median(scan.baseline), scan.mask)
    mask = bright & template().brain & ~scan.closed
    if not mask.any():
        return None
    parts = [scan.volumes(part) for part in scan.parts] if scan.joins else [scan]
    found = {maps: part.minutes for part in parts if (maps := _maps_of_one_run(part, mask))}
    return mean_maps(list(found), list(found.values())) if found else None
