"""A person's ALFF, fALFF and ReHo over all their runs, for the verdict to show. Nothing is decided from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from bids_epiloc.analysis.norms import zscores
from bids_epiloc.analysis.norms.comparing import Comparison
from bids_epiloc.analysis.norms.records import LocalActivity, LocalValue, LocalValues
from bids_epiloc.analysis.norms.site import Control
from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.analysis.verdict import Answer, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.features.local_activity import REVISION, LocalMaps, mean_maps
from bids_epiloc.features.local_asymmetry import REGIONS
from bids_epiloc.preprocess.quality import Quality

AGE_MARGIN = 1.25  # ours: z-scores reach this factor beyond the youngest and the oldest control
ADULT_YEARS = 18.0  # an unknown age is taken to be at least this


@dataclass(frozen=True, eq=False)
class LocalSession:
    """The local activity of a person's runs together."""

    maps: LocalMaps
    minutes: float  # of usable volumes
    motion_mm: float | None

    @staticmethod
    def extent(runs: Sequence[Quality]) -> tuple[float, float | None]:
        """Give the usable minutes of some runs, and their mean motion."""
        motions = [run.mean_fd_mm for run in runs if run.mean_fd_mm is not None]
        return round(sum(run.usable_minutes for run in runs), 2), round(float(np.mean(motions)), 3) if motions else None

    @classmethod
    def of(cls, runs: Sequence[tuple[LocalMaps, Quality]]) -> LocalSession:
        maps, qualities = zip(*runs, strict=True)
        return cls(mean_maps(maps, [run.usable_minutes for run in qualities]), *cls.extent(qualities))


def _rounded(value: float, digits: int) -> float | None:
    return round(float(value), digits) if np.isfinite(value) else None


def _three(values: np.ndarray, scores: np.ndarray) -> LocalValues:
    return LocalValues(*(LocalValue(_rounded(v, 4), _rounded(z, 2)) for v, z in zip(values, scores, strict=True)))


@dataclass(frozen=True, eq=False)
class LocalResult:
    """Both arrays are (measures, places), as `zscores.compared_values` gives them, with NaN for what is not known."""

    values: np.ndarray
    z: np.ndarray
    runs: tuple[str, ...]  # those that have maps
    controls: int = 0
    adjusted_for: tuple[str, ...] = ()
    why_no_z: str | None = None

    @property
    def record(self) -> LocalActivity:
        asymmetry = {name: _three(self.values[:, index], self.z[:, index]) for index, name in enumerate(REGIONS)}
        return LocalActivity(
            asymmetry=asymmetry, controls=self.controls, adjusted_for=self.adjusted_for, why_no_z=self.why_no_z
        )

    @property
    def z_volumes(self) -> np.ndarray | None:
        """The z-maps on the grid, with zero where there is no score. None without norms."""
        voxels = np.nan_to_num(self.z[:, len(REGIONS) :]).astype(np.float32)
        return grid.unmask(voxels, template().brain) if self.controls else None

    def at(self, peak_mni: Sequence[int]) -> LocalValues | None:
        """Give the smoothed maps at a position, as ratios to their means. None if it was not measured."""
        column = grid.columns(template().brain)[grid.nearest(np.array(peak_mni))]
        values, scores = self.values[:, len(REGIONS) + column], self.z[:, len(REGIONS) + column]
        return _three(np.exp(values), scores) if column >= 0 and np.isfinite(values).all() else None

    def shown_in(self, verdict: Verdict) -> Verdict:
        """Add the asymmetries to a verdict, and to each of its candidates the values at the peak."""
        automatic = self._at_candidates(verdict.automatic) if verdict.automatic else None
        return replace(self._at_candidates(verdict), automatic=automatic, local_activity=self.record)

    def _at_candidates[AnyAnswer: Answer](self, answer: AnyAnswer) -> AnyAnswer:
        candidates = tuple(replace(own, local_activity=self.at(own.peak_mni)) for own in answer.candidates)
        return replace(answer, candidates=candidates)


def _ages_fit(age_years: float | None, controls: Sequence[Control]) -> bool:
    ages = [control.age_years for control in controls]
    low = min(ADULT_YEARS if age is None else age for age in ages)
    high = max(np.inf if age is None else age for age in ages)
    return high >= ADULT_YEARS if age_years is None else low / AGE_MARGIN <= age_years <= high * AGE_MARGIN


def _why_no_z(comparison: Comparison, maps: LocalMaps) -> str | None:
    cohort = comparison.cohort
    if cohort.local_sums is None:
        return f"The norms have these maps for fewer than {zscores.MIN_CONTROLS} controls."
    if cohort.local_sums.revision != REVISION:
        return "The norms were made by a release that measured these maps in another way."
    if any(own.maps_digest not in (None, zscores.maps_digest(maps)) for own in comparison.own):
        return "This person is in the norms with other data, which cannot be taken out of the maps."
    if not _ages_fit(comparison.age_years, [control for control in cohort.mapped if control not in comparison.own]):
        return "The norms have no controls of about this age."
    return None


def _scored(plain: LocalResult, session: LocalSession, comparison: Comparison) -> LocalResult:
    cohort, person = comparison.cohort, (comparison.age_years, session.motion_mm)
    assert cohort.local_sums
    design, sums = zscores.Design(cohort.mapped), zscores.Sums.unpacked(cohort.local_sums)
    own = [control for control in comparison.own if control.maps_digest]
    for control in own:
        sums.add(design.row(control.age_years, control.motion_mm), plain.values, sign=-1)
    used = design.used_for(*person)
    shorter = max(float(np.mean([control.minutes for control in cohort.mapped])) / session.minutes, 1)
    adjusted_for = tuple(name for name, is_used in zip(zscores.COVARIATES, used[1:], strict=True) if is_used)
    scores = sums.z_scores(design.row(*person), used, plain.values, shorter)
    return LocalResult(plain.values, scores, plain.runs, len(cohort.mapped) - len(own), adjusted_for)


def local_activity(runs: Sequence[MeasuredRun], comparison: Comparison | None) -> LocalResult | None:
    """Average the runs' maps, and score them against any norms. None if no run has maps."""
    mapped = {run.name: (run.local, run.check.quality) for run in runs if run.local}
    if not mapped or not (session := LocalSession.of(list(mapped.values()))).maps.measured.any():
        return None
    values = zscores.compared_values(session.maps)
    why_no_z = _why_no_z(comparison, session.maps) if comparison else None
    plain = LocalResult(values, np.full(values.shape, np.nan), tuple(mapped), why_no_z=why_no_z)
    return _scored(plain, session, comparison) if comparison and not why_no_z else plain
