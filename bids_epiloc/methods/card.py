"""A model's card: what it was trained on, which scans it covers, and how it did."""

import math

import msgspec

from bids_epiloc.records import Record, null

SLACK = 0.02  # a 30-minute run with one volume to spare is still a 30-minute run
Span = tuple[float, float]


class Covers(Record, frozen=True):
    age_years: Span
    tr_s: Span = msgspec.field(name="RepetitionTime")
    minutes: Span

    def excludes(self, model: str, age_years: float | None, tr_s: float, minutes: float) -> list[str]:
        """Say why a scan is outside the range of the named model. An unknown age is taken to be inside."""
        measures = [
            ("the age", age_years, "years", self.age_years, 0),
            ("the TR", tr_s, "s", self.tr_s, SLACK),
            ("the run's length", minutes, "minutes", self.minutes, SLACK),
        ]
        return [
            f"{name} is {value:.3g} {unit}, and the {model} model covers {low:g} to {high:g}"
            for name, value, unit, (low, high), slack in measures
            if value is not None and not low * (1 - slack) <= value <= high * (1 + slack)
        ]


class FormFigures(Record, frozen=True):
    """How a model did on one form of planted focus."""

    patients: int
    correct: int
    misleading: int


class Figures(Record, frozen=True):
    """Counts from people who were left out of training. The last four are the noise stage's."""

    patients: int | None = None
    correct: int | None = None
    misleading: int | None = None
    among_first_five: int | None = None
    controls: int | None = None
    false_alarms: int | None = None
    false_alarm_interval: Span | None = msgspec.field(default_factory=null)
    components: dict[str, int | float | None] | None = None
    forms: dict[str, FormFigures] = {}  # by a few words that name the form
    labelled: int | None = None
    agreeing: int | None = None
    epileptic: int | None = None
    epileptic_kept: int | None = None

    @property
    def misleads(self) -> bool:
        """Whether the model named a wrong place more often than the right one."""
        return (self.misleading or 0) > (self.correct or 0)


class Card(Record, frozen=True, kw_only=True):
    description: str = ""
    training_data: str
    planted: bool | None = None
    covers: Covers
    limits: str = ""
    participants: tuple[str, ...]
    figures: Figures = Figures()
    shipped_figures: Figures | None = None  # the shipped model's, on the same cases as `figures`
    trained_with: str = ""


_ANYTHING = (0.0, math.inf)
BLANK_CARD = Card(training_data="", covers=Covers(_ANYTHING, _ANYTHING, _ANYTHING), participants=())
