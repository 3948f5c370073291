"""Rates with their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betaincinv, stdtrit


def exact_interval(hits: int, cases: int) -> list[float] | None:
    """The two-sided 95% interval of Clopper and Pearson."""
    if not cases:
        return None
    low = betaincinv(hits, cases - hits + 1, 0.025) if hits else 0.0
    high = betaincinv(hits + 1, cases - hits, 0.975) if hits < cases else 1.0
    return [round(float(low), 6), round(float(high), 6)]


def rate(name: str, hits: int, cases: int, why_none: str) -> dict[str, Any]:
    """A rate with no cases is null, with the reason."""
    entries = {name: hits / cases if cases else None, f"{name}Interval": exact_interval(hits, cases)}
    return entries if cases else entries | {f"{name}Reason": why_none}


def interval_over_people(hits: Sequence[bool], people: Sequence[str]) -> list[float] | None:
    """A 95% interval for the mean of the people's own rates, from Student's t. The person is the unit."""
    rates = np.array([np.mean(np.asarray(hits)[np.asarray(people) == person]) for person in set(people)])
    if len(rates) < 2:
        return None
    half = stdtrit(len(rates) - 1, 0.975) * rates.std(ddof=1) / np.sqrt(len(rates))
    return np.clip([rates.mean() - half, rates.mean() + half], 0, 1).round(6).tolist()
