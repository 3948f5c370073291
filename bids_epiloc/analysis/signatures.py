"""Knowing a component again in a new decomposition, by its place and time course."""

from collections.abc import Mapping

import numpy as np
from msgspec import field

from bids_epiloc.anatomy.clusters import SAME_PLACE_MM
from bids_epiloc.features.temporal import correlations
from bids_epiloc.ica.components import WHOLE_BRAIN, kind_of
from bids_epiloc.methods.concordance import where
from bids_epiloc.methods.findings import Outline
from bids_epiloc.records import Record

SAME_COURSE = 0.7  # all ours
SAME_COURSE_ANYWHERE = 0.9  # for a whole-brain component, whose peak may jump from one of its clusters to another
MIN_SHARED_VOLUMES = 30


class Signature(Record, frozen=True):
    """A component's place and time course."""

    peak_mni: tuple[int, int, int] = field(name="PeakMNI")
    side: str
    place: str  # in words
    first_volume: int  # of the time course, counted in the run as it was scanned
    time_course: tuple[float, ...]


def signatures_of(outline: Outline, first_volume: int) -> dict[str, Signature]:
    signatures = {}
    for (name, place), course in zip(outline.places.items(), outline.mixing.T, strict=True):
        x, y, z = place.main.peak_mm.astype(int).tolist()
        rounded = tuple(course.astype(float).round(2).tolist())
        signatures[name] = Signature((x, y, z), place.main.side, where(place.main), first_volume, rounded)
    return signatures


def _correlation(a: Signature, b: Signature) -> float:
    """Correlate two time courses, of either sign, over the volumes in which both were measured."""
    start = max(a.first_volume, b.first_volume)
    x, y = np.array(a.time_course[start - a.first_volume :]), np.array(b.time_course[start - b.first_volume :])
    x, y = x[: len(y)], y[: len(x)]
    measured = (x != 0) & (y != 0)  # a source from one part of a long run may be zero in the others
    if measured.sum() < MIN_SHARED_VOLUMES:
        return 0.0
    return abs(float(correlations(x[measured, None], y[measured, None])[0, 0]))


def _likeness(old: Signature, new: Signature, whole_brain: bool) -> float:
    """Give the correlation of two components that are the same thing, and 0 for any others."""
    if {old.side, new.side} == {"left", "right"}:
        return 0.0
    near = np.linalg.norm(np.subtract(old.peak_mni, new.peak_mni)) <= SAME_PLACE_MM
    if not (near or whole_brain):
        return 0.0
    r = _correlation(old, new)
    return r if r >= (SAME_COURSE if near else SAME_COURSE_ANYWHERE) else 0.0


def successors(component: str, old: Signature, present: Mapping[str, Signature]) -> dict[str, float]:
    """Find the present components that an earlier one has become, each with how alike they are.

    A whole-brain component is sought among whole-brain ones, and a source among sources. Left is never right.
    """
    whole_brain = kind_of(component) == WHOLE_BRAIN
    peers = (name for name in present if (kind_of(name) == WHOLE_BRAIN) == whole_brain)
    return {name: r for name in peers if (r := _likeness(old, present[name], whole_brain))}
