"""Following the head through a run. This needs no anatomy, so it can be done while the T1w is registered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.preprocess import series
from bids_epiloc.settings import Settings
from bids_epiloc.workflow.volumes import RunVolumes


@dataclass(frozen=True, eq=False)
class Tracked:
    reference: series.Reference
    skipped: int  # leading volumes that are not steady
    motion: series.Motion


def steady(volumes: Iterable[np.ndarray], skipped: int) -> Iterator[np.ndarray]:
    """Let the first steady volume stand in for the bright ones, which would leak into it as slices are shifted."""
    for index, volume in enumerate(islice(volumes, skipped, None)):
        yield from [volume] * (1 if index else skipped + 1)


def track(dataset: Dataset, run: RunFiles, settings: Settings) -> Tracked:
    """Make a run's reference image, and find where the head is in each volume. Only a raw run is realigned."""
    volumes = RunVolumes(dataset, run)
    reference = volumes.reference()
    skipped = reference.non_steady if settings.dummy_scans is None else settings.dummy_scans
    skipped = min(skipped, volumes.image.shape[3] - 1) if run.raw else 0
    return Tracked(reference, skipped, series.find_motion(steady(volumes, skipped), reference, realign=run.raw))
