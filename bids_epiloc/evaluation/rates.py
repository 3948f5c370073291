"""Rates with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit


def exact_interval(hits: int, cases: int) -> list[float] | None:
    """The two-sided 95% interval of Clopper and Pearson."""
    if not cases:
        return None
    low = betaincinv(hits, cases - hits + 1, 0.025) if hits else 0.0
    high = betaincinv(hits + 1, cases - hits, 0.975) if hits < cases else 1.0
    return [round(float(low), 6), round(float(high), 6)]


@dataclass(frozen=True)
class Rate:
    """So many of so many. With no cases, its value and its interval are None."""

    hits: int
    cases: int

    @property
    def value(self) -> float | None:
        """The share, from 0 to 1."""
        return self.hits / self.cases if self.cases else None

    @property
    def interval(self) -> list[float] | None:
        """The exact 95% interval."""
        return exact_interval(self.hits, self.cases)


NO_RATE = Rate(0, 0)


def interval_over_people(hits: Sequence[bool], people: Sequence[str]) -> list[float] | None:
    """A 95% interval for the mean of the people's own rates, from Student's t. The person is the unit."""
    rates = np.array([np.mean(np.asarray(hits)[np.asarray(people) == person]) for person in set(people)])
    if len(rates) < 2:
        return None
    half = stdtrit(len(rates) - 1, 0.975) * rates.std(ddof=1) / np.sqrt(len(rates))
    return np.clip([rates.mean() - half, rates.mean() + half], 0, 1).round(6).tolist()
