"""Placing one person's measured runs in a site's norms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from bids_epiloc.analysis.norms.choosing import Peers, cohort_for, is_member
from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.norms.site import Cohort, Control, Norms
from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.verdict import Preprocessing
from bids_epiloc.errors import NormsError
from bids_epiloc.methods.base import Method
from bids_epiloc.preprocess.quality import Quality


def full_protocol(stated: Protocol | None, quality: Quality, preprocessing: Preprocessing | None) -> Protocol:
    """Add what the analysis knows of a run to what its sidecars said."""
    realigned_by = "bids_epiloc" if preprocessing and preprocessing.realigned else "another program"
    return structs.replace(stated or Protocol(), repetition_time=quality.tr_s, realigned_by=realigned_by)


def refuse_unfit_runs(norms: Norms, runs: Sequence[Run]) -> None:
    """Refuse, before any image is read, if the sidecars show that not one of the runs could fit."""
    errors = []
    for run in runs:
        try:
            cohort_for(norms, {run.name: run.protocol or Protocol()})
        except NormsError as error:
            errors.append(error)
    if errors and len(errors) == len(runs):
        raise errors[0]


@dataclass(frozen=True, eq=False)
class Comparison:
    """One person's place in the norms, for all methods."""

    norms: Norms
    cohort: Cohort
    own: Sequence[Control]  # the person themselves, if they are among the controls
    age_years: float | None  # the youngest, if sessions were pooled

    @classmethod
    def of(
        cls, norms: Norms, runs: Sequence[MeasuredRun], participant: str, other_traces: Sequence[bytes]
    ) -> Comparison | None:
        """Give None if no run is usable. `other_traces` are of the person's other sessions."""
        if not (usable := [run for run in runs if run.findings]):
            return None
        protocols = {
            run.name: full_protocol(run.protocol, run.check.quality, run.check.preprocessing) for run in usable
        }
        cohort = cohort_for(norms, protocols)
        traces = [*(run.check.trace for run in runs), *other_traces]
        own = [control for control in cohort.controls if is_member(control, participant, traces)]
        return cls(norms, cohort, own, youngest([run.age_years for run in usable]))

    def peers(self, method: Method) -> Peers:
        others = [control for control in self.cohort.controls if control not in self.own]
        return Peers.choose(self.norms, method, others, self.age_years, bool(self.own))


def youngest(ages: Sequence[float | None]) -> float | None:
    return min((age for age in ages if age is not None), default=None)


def with_lifted_ages(runs: Sequence[MeasuredRun], peers: Peers) -> list[MeasuredRun]:
    """Mark the runs for whose age the peers stand in for the model's range."""
    return [replace(run, age_in_norms=peers.lift_limit_for(run.age_years)) for run in runs]
