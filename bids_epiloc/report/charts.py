"""Line charts, as numbers for the SVG macro in templates/parts.html."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bids_epiloc.features.discharges import Discharges
from bids_epiloc.features.temporal import spectrum

WIDTH, HEIGHT = 600, 80
EVENT_SD = 2.5


def _ticks(end: float) -> np.ndarray:
    steps = np.outer(10.0 ** np.arange(-3, 4), [1, 2, 5]).ravel()
    return np.arange(0, end * 1.0001, steps[np.searchsorted(steps, end / 7)])


@dataclass(frozen=True)
class Line:
    """A chart in the SVG's own units."""

    points: str
    ticks: list[tuple[int, str]]
    marks: list[float]
    level: float | None
    range: list[str]
    bands: list[tuple[float, float]] = field(default_factory=list)  # where each discharge begins, and its width


def line(
    x: np.ndarray, y: np.ndarray, limits: tuple[float, float], marks: Iterable[float] = (), level: float | None = None
) -> Line:
    """Make a chart. `marks` are x positions to flag, and `level` is a y value to rule across."""
    end = max(float(x[-1]), 1e-6)

    def height(values: np.ndarray) -> np.ndarray:
        return HEIGHT * (1 - np.clip((values - limits[0]) / max(limits[1] - limits[0], 1e-9), 0, 1))

    points = zip(x * WIDTH / end, height(np.nan_to_num(y)), strict=True)
    return Line(
        points=" ".join(f"{across:.1f},{up:.0f}" for across, up in points),
        ticks=[(round(tick * WIDTH / end), f"{tick:g}") for tick in _ticks(end)],
        marks=[round(mark * WIDTH / end, 1) for mark in marks],
        level=None if level is None else round(float(height(np.array(level))), 1),
        range=[f"{limit:.3g}" for limit in limits],
    )


def events(series: np.ndarray) -> np.ndarray:
    """Find the volumes at which a time course peaks beyond 2.5 SD, in the direction of its larger swings."""
    signed = series * np.sign(np.sum(series**3))
    padded = np.pad(signed, 1, constant_values=-np.inf)
    return np.flatnonzero((signed > EVENT_SD) & (signed >= padded[:-2]) & (signed > padded[2:]))


def _bands(discharges: Sequence[Discharges], tr_s: float, end_s: float) -> list[tuple[float, float]]:
    """Place each discharge on the chart. A spike is as wide as a line."""
    bands = []
    for stretch in discharges:
        for onset_s, duration_s in zip(stretch.onsets_s, stretch.durations_s, strict=True):
            span_s = np.array([onset_s, onset_s + duration_s]).clip(0, stretch.volumes * tr_s)
            start, stop = np.minimum(span_s + stretch.first_volume * tr_s, end_s) * WIDTH / end_s
            bands.append((round(start, 1), round(max(stop - start, 1.2), 1)))
    return bands


def time_course(series: np.ndarray, tr_s: float, discharges: Sequence[Discharges] = ()) -> Line:
    minutes, reach = np.arange(len(series)) * tr_s / 60, round(max(3.0, float(np.abs(series).max())), 1)
    chart = line(minutes, series, (-reach, reach), minutes[events(series)])
    return replace(chart, bands=_bands(discharges, tr_s, minutes[-1] * 60))


def power(series: np.ndarray, tr_s: float) -> Line:
    hz, share = spectrum(series[:, None], tr_s)
    return line(hz[hz <= 0.25], 100 * share[hz <= 0.25, 0], (0, round(100 * float(share.max()), 1)))
