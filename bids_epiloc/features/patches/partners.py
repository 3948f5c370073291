"""Which of a run's sources share a time course, and how much stronger or later each is than the other."""

from typing import NamedTuple

import numpy as np

from bids_epiloc.features.patches.signals import Signals, unit

LAGS_S = np.arange(-4, 4.1, 0.5)  # all ours
MIN_R = 0.5
MOST = 8
MEANING = (
    "The distant sources of its segment that share its time course, each as its number less this one's, "
    "its correlation, its amplitude as a share of this one's, how many seconds later it is, and its z in this "
    "source's map, joined by colons"
)


class Partner(NamedTuple):
    offset: int  # its number, less the source's
    r: float  # at the best lag; negative if it falls when the source rises
    size: float  # its amplitude, as a share of the source's
    lag_s: float
    z: float

    @property
    def strength(self) -> float:
        """How strongly it shows the source's time course, as a share of the source's own amplitude."""
        return self.r * self.size


def describe_partners(signals: Signals) -> list[str | None]:
    """List each source's partners as text, which a table can hold. The most alike comes first."""
    shapes, sizes = unit(signals.courses), np.linalg.norm(signals.courses, axis=1) + 1e-12
    by_lag = np.array([unit(shapes @ signals.band.shifted(lag).T) @ shapes.T for lag in LAGS_S])
    best = np.abs(by_lag).argmax(axis=0)
    r = np.take_along_axis(by_lag, best[None], axis=0)[0]
    z = signals.heights[:, signals.distance.argmin(axis=1)]
    texts = []
    for own, cluster in enumerate(signals.clusters):
        alike = (other for other in np.argsort(-np.abs(r[own])) if abs(r[own, other]) >= MIN_R)
        distant = [other for other in alike if not cluster.same_place(signals.clusters[other])][:MOST]
        fields = np.column_stack([r[own], sizes / sizes[own], LAGS_S[best[own]], z[own]])
        words = ["{}:{:.2f}:{:.2f}:{:g}:{:.1f}".format(other - own, *fields[other]) for other in distant]
        texts.append(" ".join(words) or None)
    return texts


def read_partners(text: object) -> list[Partner]:
    """Read what `describe_partners` wrote. An empty cell of a table is no text."""
    fields = [word.split(":") for word in text.split()] if isinstance(text, str) else []
    return [Partner(int(offset), *map(float, numbers)) for offset, *numbers in fields]
