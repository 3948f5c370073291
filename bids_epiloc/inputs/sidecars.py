"""A run's timing, from its JSON sidecars."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import read_json
from bids_epiloc.inputs.names import BidsName

TR_RANGE_S = (0.05, 15.0)
MAX_ECHO_TIME_S = 0.5
Sidecar = Mapping[str, object]  # as the user wrote it; the functions below check each field that they read


def metadata(root: Path, image: Path) -> Sidecar:
    """Merge the sidecars that apply to an image, the most general first. No other is opened."""
    name = BidsName.parse(image.name)
    assert name is not None
    merged: dict[str, object] = {}
    for folder in reversed(image.relative_to(root).parents):
        named = [(BidsName.parse(path.name), path) for path in (root / folder).glob(f"*{name.suffix}.json")]
        applying = [(len(own.entities), path) for own, path in named if own and own.applies_to(name)]
        for _, path in sorted(applying):
            merged.update(read_json(path))
    return merged


def _seconds(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def _listed_slice_times(sidecar: Sidecar) -> np.ndarray:
    return np.array([_seconds(time) for time in np.array(sidecar.get("SliceTiming", []), dtype=object).ravel()])


def repetition_time(sidecar: Sidecar, image: Path) -> float:
    """Read the TR in seconds. It is never guessed."""
    if "RepetitionTime" not in sidecar:
        raise DataError(f"{image} has no RepetitionTime in any sidecar. Add it, in seconds, to its JSON file.")
    tr_s = _seconds(sidecar["RepetitionTime"])
    if not TR_RANGE_S[0] <= tr_s <= TR_RANGE_S[1]:
        raise DataError(
            f"{image} has a RepetitionTime of {sidecar['RepetitionTime']!r} in its sidecar. "
            f"Give it in seconds, not milliseconds: a number from {TR_RANGE_S[0]:g} to {TR_RANGE_S[1]:g}."
        )
    return tr_s


def start_time(sidecar: Sidecar, image: Path, slice_timed_here: bool = False) -> float:
    """Read when the first volume was sampled, in seconds on the clock of the events.

    Slice timing moves each volume to the middle of its acquisition, and fMRIPrep records that as StartTime.
    Where we did the slice timing, it follows from the raw run's SliceTiming.
    """
    start_s = _seconds(sidecar.get("StartTime", 0))
    if not math.isfinite(start_s):
        raise DataError(f"{image} has a StartTime of {sidecar['StartTime']!r} in its sidecar. Give it in seconds.")
    if slice_timed_here and (times := _listed_slice_times(sidecar)).size:
        start_s += float(times.min() + times.max()) / 2
    return start_s


def echo_time(sidecar: Sidecar, image: Path) -> float:
    """Read the echo time in seconds."""
    echo_s = _seconds(sidecar.get("EchoTime"))
    if not 0 < echo_s < MAX_ECHO_TIME_S:
        raise DataError(f"{image} is one of several echoes, and needs an EchoTime in seconds in its sidecar.")
    return echo_s


def slice_times(sidecar: Sidecar, image: Path, shape: tuple[int, ...], axis: int) -> np.ndarray | None:
    """Read when each slice was acquired, in seconds, shaped to broadcast over a volume. `axis` is the header's."""
    if not sidecar.get("SliceTiming"):
        return None
    direction = str(sidecar.get("SliceEncodingDirection", "ijk"[axis])).lower()
    direction = direction.translate(str.maketrans("xyz", "ijk"))  # as drafts of BIDS named the voxel axes
    if direction not in ("i", "j", "k", "i-", "j-", "k-"):
        raise DataError(f"{image} has the SliceEncodingDirection {direction!r}. Use i, j, k, i-, j- or k-.")
    axis = "ijk".index(direction[0])
    times = _listed_slice_times(sidecar)
    if len(times) != shape[axis]:
        raise DataError(
            f"{image} has {shape[axis]} slices along {direction[0]}, but its SliceTiming has {len(times)} "
            "values. Mend SliceTiming or SliceEncodingDirection in its sidecar."
        )
    if not np.all((times >= 0) & (times <= repetition_time(sidecar, image))):
        raise DataError(f"{image} has a SliceTiming value outside its RepetitionTime. Give them in seconds.")
    in_stored_order = times[::-1] if direction.endswith("-") else times
    return np.expand_dims(in_stored_order, [other for other in range(3) if other != axis])
