"""The volumes of a run that is not in an adult MNI space, as numbers that can be realigned."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.inputs.images import open_series, stream_volumes
from bids_epiloc.inputs.sidecars import echo_time, metadata
from bids_epiloc.preprocess import series
from bids_epiloc.preprocess.wrapping import has_negative_tissue, unwrap

MIN_SLICES = 8


class RunVolumes:
    """Streams a run as often as it is asked to: with missing values as zero, unwrapped, and its echoes combined."""

    def __init__(self, dataset: Dataset, run: RunFiles) -> None:
        self.run, self.image = run, open_series(run.bolds[0])
        self.wrapped = False  # so far
        if min(self.image.shape[:3]) < MIN_SLICES:
            raise DataError(f"{run.bolds[0]} has under {MIN_SLICES} slices, which is too few to register.")
        if any(open_series(path).shape != self.image.shape for path in run.bolds):
            raise DataError(f"The echoes of {run.bolds[0]} differ in shape. Convert them again.")
        self._weights = None
        if len(run.bolds) > 1:
            times = [echo_time(metadata(dataset.root, path), path) for path in run.bolds]
            self._weights = series.echo_weights([self._early_mean(path) for path in run.bolds], times)

    def _echo(self, path: Path) -> Iterator[np.ndarray]:
        slope = float(open_series(path).dataobj.slope)
        for stored in stream_volumes(path):
            finite = np.nan_to_num(stored, posinf=0, neginf=0)
            volume = unwrap(finite, slope)
            self.wrapped |= volume is not finite
            yield volume

    def _early_mean(self, path: Path) -> np.ndarray:
        sound, _ = series.sound_volumes(self._echo(path))
        if not sound:
            raise _no_head(path)
        return np.mean(sound, axis=0)

    def __iter__(self) -> Iterator[np.ndarray]:
        if self._weights is None:
            return self._echo(self.run.bolds[0])
        echoes = zip(*map(self._echo, self.run.bolds), strict=True)
        return (np.sum(self._weights * volumes, axis=0) for volumes in echoes)

    def reference(self) -> series.Reference:
        """Makes the image that the run is realigned to and registered by."""
        reference, path = series.make_reference(self, self.image.affine), self.run.bolds[0]
        if reference is None:
            raise _no_head(path)
        if has_negative_tissue(reference.image.data):
            raise DataError(
                f"{path} has strongly negative values in the head: its brightest voxels wrapped around, or it has had "
                "its mean removed, or it is no magnitude image. Convert it again, as unsigned integers or as floats."
            )
        return reference


def _no_head(path: Path) -> DataError:
    return DataError(
        f"{path} holds no head: every volume is blank or noise, or has had its mean removed. Convert it again."
    )
