"""The discharges that EEG marked, the BOLD responses that they predict, and a time course's agreement with those."""

from collections.abc import Sequence

import numpy as np
from msgspec import field
from scipy import special

from bids_epiloc.features.temporal import standardise
from bids_epiloc.preprocess.clean import drift_basis
from bids_epiloc.records import Record

PEAKS_S = (3.0, 5.0, 7.0, 9.0)  # when the response to a spike is highest
CANONICAL_PEAK_S = 5.0
SPIKE_S = 1.0  # ours: a spike counts as this much of a burst
APART_S = 20.0  # ours: discharges that are shifted this far no longer predict their own response
STEP_S, RESPONSE_S = 0.05, 32.0
HIGH_PASS_HZ = 0.01


class Discharges(Record, frozen=True):
    """The discharges in one stretch of a run's analysed volumes. Only a joined run has several stretches."""

    first_volume: int  # of the stretch, among the analysed ones, from 0
    volumes: int
    onsets_s: tuple[float, ...] = field(name="OnsetSeconds")  # from the stretch's first volume
    durations_s: tuple[float, ...] = field(name="DurationSeconds")
    trial_types: tuple[str, ...]

    @property
    def part(self) -> slice:
        return slice(self.first_volume, self.first_volume + self.volumes)

    def responses(self, tr_s: float, trial_type: str | None = None, peaks_s: Sequence[float] = PEAKS_S) -> np.ndarray:
        """Predict the (volumes, peaks) responses to one type of discharge, or to all, with SPM's canonical shape."""
        chosen = [trial_type in (None, own) for own in self.trial_types]
        onsets, durations = np.array(self.onsets_s)[chosen], np.array(self.durations_s)[chosen]
        widening = np.maximum(SPIKE_S - durations, 0) / 2
        clock = np.arange(-2 * RESPONSE_S, self.volumes * tr_s + RESPONSE_S, STEP_S)
        begun = np.searchsorted(np.sort(onsets - widening), clock)
        ended = np.searchsorted(np.sort(onsets + durations + widening), clock)
        lags = np.arange(0, RESPONSE_S, STEP_S)
        shape = np.exp(-lags) * (lags**5 / special.gamma(6) - lags**15 / special.gamma(16) / 6)
        response = np.convolve(begun - ended, shape * STEP_S)[: len(clock)].round(9)
        times = np.arange(self.volumes) * tr_s
        return np.column_stack([np.interp(times - peak + CANONICAL_PEAK_S, clock, response) for peak in peaks_s])


def trial_types_in(stretches: Sequence[Discharges]) -> list[str]:
    return sorted({name for stretch in stretches for name in stretch.trial_types})


def far_shifts(volumes: int, tr_s: float) -> np.ndarray:
    """List the circular shifts, in volumes, that part a response from its discharges."""
    least = min(int(np.ceil(APART_S / tr_s)), volumes // 4)
    return np.arange(least, volumes - least + 1) % volumes


class Agreement(Record, frozen=True):
    """How a time course follows the discharges, at the trial type and delay that fit it best."""

    r: float
    p: float | None  # allowing for that choice; None if the discharges helped to find the time course
    trial_type: str
    peak_s: float = field(name="PeakSeconds")


def agreement(course: np.ndarray, stretches: Sequence[Discharges], tr_s: float) -> Agreement | None:
    """Correlate a time course with the responses. Chance is their correlation when shifted against each other.

    A source from one part of a long run is level in the others, which are left out. None: no discharge is left.
    """
    types = trial_types_in(stretches)
    courses, responses = [], []
    for stretch in stretches:
        own = course[stretch.part]
        varying = np.flatnonzero(np.diff(own))
        if len(varying) * tr_s > 2 * APART_S:
            kept = slice(varying[0] + 1, varying[-1] + 1)
            both = np.column_stack([own, *(stretch.responses(tr_s, name) for name in types)])[kept]
            drifts = drift_basis(len(both), tr_s, HIGH_PASS_HZ)
            both = both - drifts @ (drifts.T @ both)
            courses.append(both[:, :1])
            responses.append(both[:, 1:])
    if not any(part.any() for part in responses):
        return None
    x, y = standardise(np.vstack(responses)), standardise(np.vstack(courses))
    by_shift = np.fft.irfft(np.fft.rfft(x, axis=0) * np.fft.rfft(y, axis=0).conj(), len(x), axis=0) / len(x)
    best = int(np.abs(by_shift[0]).argmax())
    r, chance = by_shift[0, best], np.sqrt(np.mean(by_shift[far_shifts(len(x), tr_s), best] ** 2))
    p = min(2 * x.shape[1] * special.ndtr(-abs(r) / max(chance, 1e-9)), 1.0)
    name, peak = divmod(best, len(PEAKS_S))
    return Agreement(round(float(r), 2), float(f"{p:.2g}"), types[name], PEAKS_S[peak])
