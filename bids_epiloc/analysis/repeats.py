"""Knowing from the data that two runs are the same minutes in the scanner. A copy must not count as a run that agrees.

A run's trace says, for each of 27 blocks of the brain, whether each volume lies above or below its two neighbours.
That is mostly the noise of the moment: it survives realignment and resampling, and no other run shares it.
"""

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.preprocess.scan import Scan

EDGES_MM = ((-22, 22), (-45, 0), (0, 32))  # of the blocks, along x, y and z
BLOCKS = 27
SAME_RUN = 0.35  # ours: the correlation of two traces


def trace_of(scan: Scan) -> bytes:
    """Make a run's trace: one bit for each block and volume."""
    xyz = grid.world(np.flatnonzero(scan.mask))
    block = np.ravel_multi_index([np.digitize(xyz[:, axis], edges) for axis, edges in enumerate(EDGES_MM)], (3, 3, 3))
    sums = scan.data @ np.eye(BLOCKS, dtype=np.float32)[block]
    bends = np.diff(sums / np.maximum(sums.mean(axis=0), 1e-9), n=2, axis=0)
    return np.packbits(bends > np.median(bends, axis=1, keepdims=True), axis=1).tobytes()


def _signs(trace: bytes) -> np.ndarray:
    """Unpack a trace as (volumes, blocks), with mean zero. A block that the scan misses is all zeros."""
    packed = np.frombuffer(trace, np.uint8).reshape(-1, -(-BLOCKS // 8))
    signs = 2.0 * np.unpackbits(packed, axis=1, count=BLOCKS) - 1
    return signs - signs.mean(axis=0)


def likeness(first: bytes, second: bytes) -> float:
    """Correlate two traces at the shift in time that fits best, since a copy may have been trimmed."""
    if not (first and second):
        return 0.0
    a, b = _signs(first), _signs(second)
    length = len(a) + len(b)
    spectrum = np.fft.rfft(a, length, axis=0) * np.fft.rfft(b, length, axis=0).conj()
    products = np.fft.irfft(spectrum.sum(axis=1), length)
    full = min(len(a), len(b)) * BLOCKS * np.sqrt(np.mean(a**2) * np.mean(b**2))
    return float(products.max() / max(full, 1e-9))
