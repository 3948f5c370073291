"""The runs that an analysis is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bids_epiloc.analysis.events import Acquisition, Events
from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.verdict import Preprocessing
from bids_epiloc.anatomy.tissues import Tissues
from bids_epiloc.ica.components import Decomposition
from bids_epiloc.preprocess.clean import count_non_steady
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings


@dataclass(frozen=True, eq=False)
class LoadedRun:
    """A run's scan on the analysis grid, and what its reader knows of it."""

    scan: Scan
    dropped: int = 0  # leading volumes
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # a run with any is not used
    preprocessing: Preprocessing | None = None
    tissues: Tissues | None = None  # the participant's own
    ica: Decomposition | None = None  # a MELODIC folder brings its components
    given_noise: np.ndarray | None = None  # and perhaps FIX's labels of them
    joined: tuple[Acquisition, ...] = ()  # the runs that it was made of, if it was joined

    def noting(self, *notes: str) -> LoadedRun:
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True, eq=False)
class Run:
    """A run to analyse. Scans are large, so each is loaded only when it is needed, and one at a time."""

    name: str
    load: Callable[[], LoadedRun]
    age_years: float | None = None
    space: str = "MNI"
    sources: tuple[str, ...] = ()  # the BIDS URIs of its images
    protocol: Protocol | None = None
    events: Mapping[str, Events] = field(default_factory=dict)  # by its name, or by those of the runs that it joins

    @classmethod
    def of(cls, name: str, scan: Scan, age_years: float | None = None) -> Run:
        """Wrap a scan that is in memory already."""
        return cls(name, lambda: LoadedRun(scan), age_years)


def steady_part(scan: Scan, flagged: int, settings: Settings) -> LoadedRun:
    """Drop the non-steady volumes: as many as the user says, else as many as are `flagged` or found."""
    dropped = settings.dummy_scans
    if dropped is None:
        dropped = max(flagged, count_non_steady(scan.data) if scan.data.size else 0)
    dropped = min(dropped, len(scan.data) - 1)
    end = None if settings.max_volumes is None else dropped + settings.max_volumes
    return LoadedRun(scan.volumes(slice(dropped, end)), dropped)
