"""The controls' scores as a yardstick: what a place counts for, the threshold, and a p for small samples.

A person's score is that of their best source, less a discount where controls often have one. The p is its rank
among the controls' own scores, each of which is discounted by the other controls alone. A further control can only
deepen a discount, so the person is never favoured, and p is valid for any number of controls.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import bdtr

from bids_epiloc.analysis.norms.records import Source
from bids_epiloc.analysis.norms.site import Scored
from bids_epiloc.anatomy.clusters import SAME_PLACE_MM

FALSE_ALARMS = 0.05
ENOUGH = 19  # controls: a healthy person is the highest of 20 one time in 20
CONFIDENCE = 0.9  # ours: that this site's own rate is within FALSE_ALARMS, before any control may pass the threshold
FAINTEST = -2.0  # ours: a control has a source from this margin up, and the threshold never falls below it
_SOURCES_AT_ONCE = 256  # so that memory does not grow with the square of the controls
_TIE = 1e-9  # scores that differ by rounding alone are equal
_SIDES = {"left": -1, "right": 1}


def same_place(first: Sequence[Source], second: Sequence[Source]) -> np.ndarray:
    """Mark the pairs of sources that lie together. Left and right are never one place."""
    peaks = [np.reshape([source.peak_mni for source in own], (-1, 3)) for own in (first, second)]
    signs, others = ([_SIDES.get(source.side, 0) for source in own] for own in (first, second))
    return (cdist(*peaks) <= SAME_PLACE_MM) & (np.outer(signs, others) >= 0)


def data_ratio(runs: int, minutes: float, controls: Sequence[Scored]) -> float:
    """Say how many times more runs or minutes a person has than the average control. Shorter runs count alike."""
    more_runs = runs / np.mean([control.runs for control in controls])
    more_minutes = minutes / np.mean([control.minutes for control in controls])
    return round(float(max(1, more_runs, more_minutes, more_runs / more_minutes)), 2)


@dataclass(frozen=True, eq=False)
class Yardstick:
    controls: Sequence[Scored]
    data_ratio: float = 1.0  # the person's
    lowest: float = FAINTEST  # the threshold, if there are enough controls to lower it

    @cached_property
    def allowed(self) -> int:
        """How many controls may pass the threshold: none, until there are about 80."""
        counts = np.arange(1, len(self.controls))
        return int(np.sum(bdtr(counts, len(self.controls), FALSE_ALARMS) <= 1 - CONFIDENCE))

    @cached_property
    def _sources(self) -> tuple[list[Source], np.ndarray]:
        """All of the controls' sources, and whose each is."""
        owners = np.repeat(np.arange(len(self.controls)), [len(control.sources) for control in self.controls])
        return [source for control in self.controls for source in control.sources], owners

    def _margins_at(self, places: Sequence[Source]) -> np.ndarray:
        """Give each control's highest margin at each place, as (places, controls), and no less than `FAINTEST`."""
        sources, owners = self._sources
        margins = np.full((len(places), len(self.controls)), FAINTEST)
        place, source = np.nonzero(same_place(places, sources))
        np.maximum.at(margins, (place, owners[source]), np.array([own.margin for own in sources])[source])
        return margins

    def _discounts(self, margins: np.ndarray) -> np.ndarray:
        """Bring the strongest control at each place down to `FAINTEST`, if a further one has a source there too.

        Controls who may pass the threshold are passed over here as well.
        """
        padded = np.pad(margins, ((0, 0), (0, 1)), constant_values=FAINTEST)
        strongest, further = -np.sort(-padded, axis=1)[:, self.allowed : self.allowed + 2].T
        return np.where(further > FAINTEST, strongest - FAINTEST, 0)

    def discount(self, place: Source) -> float:
        """Say by how much a place counts for less."""
        return float(self._discounts(self._margins_at([place]))[0])

    def controls_at(self, place: Source) -> int:
        """Count the controls who have a source at a place."""
        return int(np.sum(self._margins_at([place]) > FAINTEST))

    @cached_property
    def control_scores(self) -> np.ndarray:
        """Each control's score, as the other controls discount it."""
        sources, owners = self._sources
        scores = np.full(len(self.controls), -np.inf)
        for start in range(0, len(sources), _SOURCES_AT_ONCE):
            some, whose = sources[start : start + _SOURCES_AT_ONCE], owners[start : start + _SOURCES_AT_ONCE]
            margins = self._margins_at(some)
            margins[np.arange(len(some)), whose] = FAINTEST
            np.maximum.at(scores, whose, [source.margin for source in some] - self._discounts(margins))
        return scores

    def needed(self, discount: float = 0.0) -> float:
        """Give the margin that a finding must pass, at a place with some discount. It inverts `_as_if_alike`."""
        level = np.sort(self.control_scores)[-1 - self.allowed] + discount + np.log(self.data_ratio)
        grown = max(level, FAINTEST + (level - FAINTEST) * np.sqrt(self.data_ratio))
        return float(max(grown, FAINTEST + discount, self.lowest if len(self.controls) >= ENOUGH else 0))

    def passes(self, source: Source) -> bool:
        return source.margin > self.needed(self.discount(source)) + _TIE

    def _as_if_alike(self, margin: float) -> float:
        """Allow for more data than the controls have. A source that recurs grows, and a chance one has more tries."""
        shrunk = min(margin, FAINTEST + (margin - FAINTEST) / np.sqrt(self.data_ratio))
        return shrunk - np.log(self.data_ratio)

    def as_high(self, sources: Sequence[Source]) -> int:
        """Count the controls who score as high as a person with these sources."""
        score = max((self._as_if_alike(own.margin) - self.discount(own) for own in sources), default=-np.inf)
        return int(np.sum(self.control_scores >= score - _TIE))

    def p(self, sources: Sequence[Source]) -> float:
        return (self.as_high(sources) + 1) / (len(self.controls) + 1)
