"""Places that the user asks about. Each is searched afresh, and held against its mirror image and the whole brain.

Nothing here feeds a verdict.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # which loads its slow `stats` only when that is used
from msgspec.structs import replace
from scipy import ndimage

from bids_epiloc.analysis.norms.records import Source
from bids_epiloc.analysis.norms.yardstick import Yardstick
from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.analysis.verdict import CandidateRecord, HypothesisRecord, RegionSearch, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import SAME_PLACE_MM, Cluster
from bids_epiloc.features.prominence import LEAST_GREY, STEP, grey_matter, points, pooled
from bids_epiloc.methods.grading import BY_A_RULE

ALPHA = 0.05  # all ours. It is shared equally by a session's hypotheses
TAIL = 20  # the highest peaks in the rest of the brain, which say how high chance reaches
MARGIN_MM = 6.0  # by which anything smaller than a lobe is widened, for errors of registration
LOBE_MM3 = 60_000
LEAST_SEARCHED = 0.1
LESION = "the lesion mask"
NO_EVIDENCE = "That is not evidence against it"


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A place to ask about. Placing a mask may need the anatomy, so it is done only when it is asked for."""

    name: str
    place: Callable[[], np.ndarray | str]  # gives its mask on the grid, or says why there is none
    digest: str = ""  # of its mask, if it has one


def widened(mask: np.ndarray) -> np.ndarray:
    """Give the region that is searched for a mask. One that keeps to one side does so still."""
    if mask.sum() * grid.VOXEL_MM3 >= LOBE_MM3:
        return mask
    near = ndimage.distance_transform_edt(~mask, sampling=grid.VOXEL_MM) <= MARGIN_MM
    x = grid.world(np.arange(mask.size))[:, 0].reshape(grid.SHAPE)
    return near & np.isin(np.sign(x), np.sign(x[mask]))


@dataclass(frozen=True, eq=False)
class Brain:
    """One person's map of prominence, over all runs."""

    prominence: np.ndarray
    lesion: np.ndarray | None = None

    @cached_property
    def peaks(self) -> np.ndarray:
        known = np.nan_to_num(self.prominence, nan=-np.inf)
        return np.isfinite(known) & (known == ndimage.maximum_filter(known, 2 * STEP + 1))

    @cached_property
    def chances(self) -> np.ndarray:
        """How likely each point is to hold a high peak by chance, in arbitrary units: most lie in thick grey matter."""
        grey = grey_matter(self.lesion)
        return points() * (grey > LEAST_GREY) * grey**2

    def _highest(self, region: np.ndarray) -> float | None:
        heights = self.prominence[region & self.peaks]
        return round(float(heights.max()), 2) if len(heights) else None

    def search(self, region: np.ndarray, count: int) -> RegionSearch | str:
        """Find a region's highest peak and its chance, as one of `count` hypotheses; or say why that cannot be done.

        The rest of the brain gives the number of high peaks and their exponential tail. The region is expected to hold
        its share of those, so a smaller one needs a lower peak.
        """
        seen = np.isfinite(self.prominence)
        size, whole = self.chances[region & seen].sum(), self.chances[region].sum()
        rest = np.sort(self.prominence[self.peaks & ~region])[::-1][: TAIL + 1]
        if size <= LEAST_SEARCHED * whole:
            return "the scan shows hardly any grey matter there"
        if len(rest) <= TAIL:
            return "it leaves too little of the brain to compare it with"
        expected = TAIL * size / self.chances[seen & ~region].sum()  # peaks in the region that exceed `base`
        base = float(rest[-1])
        scale = max(float(np.sum(rest[:-1] - base)), 1e-6)
        excess = scipy.stats.lomax(TAIL, scale=scale)  # exponential, of unsure scale
        needed = base + excess.isf(min(-np.log1p(-ALPHA / count) / expected, 1))
        inside = np.flatnonzero(region & (self.peaks if (region & self.peaks).any() else seen))
        best = int(inside[self.prominence.flat[inside].argmax()])
        height, peak = float(self.prominence.flat[best]), Cluster(np.array([best]), best)
        is_in_tail = self.peaks.flat[best] and height > base
        p = min(-np.expm1(-expected * excess.sf(height - base)) * count, 1) if is_in_tail else 1.0
        x, y, z = peak.peak_mm.astype(int).tolist()
        return RegionSearch(
            peak_mni=(x, y, z),
            region=peak.region,
            height=round(height, 2),
            needed=round(float(needed), 2),
            p=float(f"{p:.2g}"),
            opposite=self._highest(grid.mirrored(region) & ~region),
            rest=round(float(rest[0]), 2),
            searched=round(float(size / whole), 2),
        )


def stands_out(found: RegionSearch) -> bool:
    return found.p < ALPHA and (found.opposite is None or found.height > found.opposite)


def _search_words(found: RegionSearch | str) -> str:
    if isinstance(found, str):
        return f"It was not searched: {found}."
    chance = "p < 0.001" if found.p < 0.001 else f"p = {found.p:g}"
    if stands_out(found):
        return f"A place in it stands out: {found.region} ({chance})."
    if found.p < ALPHA:
        return f"A place in it stands out ({chance}), but the opposite side does as much."
    unseen = f", and only {found.searched:.0%} of it could be searched" if found.searched < 0.8 else ""
    return f"Nothing in it stands out{unseen}."


def _why_usual(found: RegionSearch, yardstick: Yardstick | None) -> str | None:
    """Say so if a peak lies where a site's controls often have a source, since it then supports nothing alone."""
    place = Source(found.peak_mni, "left" if found.peak_mni[0] < 0 else "right", 0.0)
    if yardstick is None or not yardstick.discount(place):
        return None
    return f"But {yardstick.controls_at(place)} of your {len(yardstick.controls)} controls have a source there too."


def _why_look_alike(found: RegionSearch, verdict: Verdict) -> str | None:
    """Say so if a peak is a source that the method's rules took for something else."""
    for lead in verdict.leads:
        is_there = math.dist(lead.peak_mni, found.peak_mni) <= SAME_PLACE_MM
        if is_there and lead.reasons[0].startswith(BY_A_RULE):
            return f"But {verdict.method} withheld that place: {lead.reasons[0].removeprefix(BY_A_RULE)}."
    return None


@dataclass(frozen=True, eq=False)
class Searched:
    """One hypothesis, before it is set beside any method's findings."""

    name: str
    region: np.ndarray  # empty if it could not be placed
    found: RegionSearch | str

    def _holds(self, candidate: CandidateRecord) -> bool:
        return bool(self.region.flat[grid.nearest(np.array(candidate.peak_mni))])

    def beside(self, verdict: Verdict, yardstick: Yardstick | None = None) -> HypothesisRecord:
        """Grade it. A verdict's own focus supports it too; a long list of selections does not."""
        found = None if isinstance(self.found, str) else self.found
        volume_mm3 = round(self.region.sum() * grid.VOXEL_MM3)
        record = HypothesisRecord(self.name, "neutral", _search_words(self.found), volume_mm3, found)
        findings = verdict.findings if volume_mm3 and verdict.verdict != "unassessable" else []
        outside = next((own for own in findings if not self._holds(own)), None)
        is_named = bool(verdict.focus or verdict.pattern) and any(map(self._holds, findings))
        is_searched_out = found is not None and stands_out(found)
        if found and is_searched_out and (why := _why_usual(found, yardstick) or _why_look_alike(found, verdict)):
            record, is_searched_out = replace(record, evidence=f"{record.evidence} {why}"), False
        words = [record.evidence]
        if is_named:
            alone = [] if is_searched_out else ["The search of the region adds nothing to that."]
            words = [f"A finding of {verdict.method} lies in it.", *(alone or words)]
        if outside:
            words.append(f"A finding of {verdict.method} lies outside it ({outside.side} {outside.region}).")
        if is_named or is_searched_out:
            return replace(record, support="supported", evidence=" ".join(words))
        if outside:
            return replace(record, support="elsewhere", evidence=" ".join(words))
        return replace(record, evidence=f"{words[0]} {NO_EVIDENCE}.")


@dataclass(frozen=True, eq=False)
class Answers:
    """All of a session's hypotheses, and the map that they were searched in."""

    searched: tuple[Searched, ...] = ()
    brain: Brain | None = None


def search_hypotheses(asked: Sequence[Hypothesis], runs: Sequence[MeasuredRun]) -> Answers:
    """Search what was asked, and any lesion mask, in the runs that were used."""
    maps = [own for run in runs for own in run.prominence]
    lesions = [run.lesion for run in runs if run.lesion is not None]
    lesion = np.logical_or.reduce(lesions) if lesions else None
    masks = {own.name: own.place() for own in asked} | ({} if lesion is None else {LESION: lesion})
    brain, count = Brain(pooled(maps), lesion) if maps else None, sum(not isinstance(m, str) for m in masks.values())
    searched = []
    for name, mask in masks.items():
        if isinstance(mask, str):
            searched.append(Searched(name, np.zeros(grid.SHAPE, bool), mask))
        else:
            region = widened(mask)
            searched.append(Searched(name, region, brain.search(region, count) if brain else "no run is usable"))
    return Answers(tuple(searched), brain)
