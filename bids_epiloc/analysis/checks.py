"""Whether a run is fit to be analysed."""

from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from bids_epiloc.analysis import repeats
from bids_epiloc.analysis.events import Acquisition
from bids_epiloc.analysis.lesions import with_cavities
from bids_epiloc.analysis.runs import LoadedRun
from bids_epiloc.analysis.verdict import Preprocessing
from bids_epiloc.preprocess.quality import MIN_VOLUMES, Quality, assess
from bids_epiloc.preprocess.spoilt import without_spoilt
from bids_epiloc.records import Record
from bids_epiloc.settings import Settings


class RunCheck(Record, frozen=True):
    """What is known of a run before any method sees it."""

    dropped_volumes: int
    quality: Quality
    preprocessing: Preprocessing | None
    faults: tuple[str, ...]  # a run with any is not used
    notes: tuple[str, ...]
    trace: bytes  # by which a copy of the run is known
    joined: tuple[Acquisition, ...] = ()
    has_lesion: bool = False


def bridge_spoilt(loaded: LoadedRun, settings: Settings) -> LoadedRun:
    """Leave a run's spoilt volumes out of the analysis."""
    scan = without_spoilt(loaded.scan, settings.fd_threshold_mm)
    cut = len(loaded.scan.data) - len(scan.data)
    notes = [f"The run ends in {cut} spoilt volume{'s' * (cut > 1)}, such as noise scans. That end was cut off."]
    return replace(loaded, scan=scan).noting(*(notes if cut else []))


def prepare(loaded: LoadedRun, settings: Settings) -> LoadedRun:
    """Make a run ready for the checks and the methods."""
    return with_cavities(bridge_spoilt(loaded, settings))


def check_run(prepared: LoadedRun, settings: Settings) -> RunCheck:
    scan = prepared.scan
    quality, faults = assess(scan, settings)
    trace = repeats.trace_of(scan) if len(scan.data) >= MIN_VOLUMES and scan.mask.any() else b""
    return RunCheck(
        prepared.dropped,
        quality,
        prepared.preprocessing,
        (*prepared.faults, *faults),
        prepared.notes,
        trace,
        prepared.joined,
        scan.lesion is not None and bool(scan.lesion.any()),
    )


def barred_if_copy(check: RunCheck, earlier: Mapping[str, RunCheck]) -> RunCheck:
    """Add a fault if the run repeats an earlier one. A shorter copy that was not used does not bar it."""
    for name, other in earlier.items():
        counts = not other.faults or other.quality.volumes >= check.quality.volumes
        if counts and repeats.likeness(check.trace, other.trace) > repeats.SAME_RUN:
            return structs.replace(check, faults=(*check.faults, f"it is a copy of {name}"))
    return check
