"""A site's norms, as their file holds them: no label, no path, and no one's image."""

from typing import Annotated

from msgspec import Meta, field

from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.norms.records import Source
from bids_epiloc.records import Record
from bids_epiloc.settings import Settings

Positive = Annotated[float, Meta(gt=0)]


class Scored(Record, frozen=True):
    """What one method found in one control, and in how much data."""

    runs: Annotated[int, Meta(ge=1)]
    minutes: Positive
    sources: tuple[Source, ...]


class Control(Record, frozen=True, kw_only=True):
    """One healthy person."""

    age_years: Annotated[float, Meta(ge=0)] | None
    motion_mm: Annotated[float, Meta(ge=0)] | None = field(name="MeanFramewiseDisplacement")
    minutes: Positive  # of usable volumes
    methods: dict[str, Scored]
    traces: tuple[bytes, ...]  # by which their runs are known again; see `analysis.repeats`
    label_digest: str | None = None  # in place of traces, which the outputs of version 0.1 lack
    maps_digest: str | None = None  # of their local activity, if it is in the sums


class LocalSums(Record, frozen=True):
    """Sums over the controls, from which a regression on age and motion follows at each place.

    Each is an array of little-endian float32, with the places last. `zscores` gives the shapes.
    """

    revision: int
    design: bytes
    products: bytes
    squares: bytes


class Cohort(Record, frozen=True):
    """The controls who share one protocol."""

    protocol: Protocol
    controls: Annotated[tuple[Control, ...], Meta(min_length=1)]
    local_sums: LocalSums | None = None

    @property
    def mapped(self) -> list[Control]:
        """The controls whose local activity is in the sums."""
        return [control for control in self.controls if control.maps_digest]


class Recipe(Record, frozen=True):
    """What one method's scores were made with."""

    models: dict[str, str]  # ids, by kind
    revisions: tuple[int, ...] | None  # None: version 0.1 did not record them
    lowest_margin: float  # of the threshold; 0 if these scores cannot be trusted to lower it


class Norms(Record, frozen=True, kw_only=True):
    format_version: int
    description: str
    id: str  # a digest of the rest
    made_with: str
    settings: Settings
    methods: dict[str, Recipe]
    cohorts: Annotated[tuple[Cohort, ...], Meta(min_length=1)]  # the largest first
