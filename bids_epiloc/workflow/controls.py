"""Reading a site's controls from the app's outputs."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from scipy.special import logit

from bids_epiloc.analysis.norms.choosing import takes_norms
from bids_epiloc.analysis.norms.comparing import full_protocol, youngest
from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.norms.records import Source
from bids_epiloc.analysis.norms.site import Scored
from bids_epiloc.analysis.verdict import RunRecord, Verdict
from bids_epiloc.derivatives.local_maps import has_maps
from bids_epiloc.derivatives.outputs import verdict_paths
from bids_epiloc.derivatives.verdicts import read_verdict
from bids_epiloc.errors import MissingInputError, NoMatchError
from bids_epiloc.inputs.ages import same_label
from bids_epiloc.inputs.names import entities_of
from bids_epiloc.inputs.reference import Entry
from bids_epiloc.inputs.selection import Filters, choose_participants
from bids_epiloc.methods import registry
from bids_epiloc.methods.base import Method

log = logging.getLogger(__name__)
SATURATED = 99.0  # the margin of a score that version 0.1 rounded to 1: it could be anything over 10


def _released_sources(verdict: Verdict) -> tuple[Source, ...]:
    """Recover the margins from the scores that version 0.1 showed."""
    candidates = [own for own in (verdict.automatic or verdict).candidates if own.score is not None]
    margins = logit([own.score for own in candidates]) / registry.method_named(verdict.method).log_odds
    margins = np.clip(margins, -SATURATED, SATURATED).round(3).tolist()
    return tuple(Source(own.peak_mni, own.side, margin) for own, margin in zip(candidates, margins, strict=True))


@dataclass(frozen=True, eq=False)
class StoredControl:
    """One session of one control."""

    verdicts: Mapping[str, Verdict]  # by method

    @property
    def latest(self) -> Verdict:
        """A verdict that has local activity, if any has."""
        return max(self.verdicts.values(), key=lambda verdict: verdict.local_activity is not None)

    @property
    def participant(self) -> str:
        return self.latest.participant

    @property
    def runs(self) -> list[RunRecord]:
        return self.latest.analysed_runs

    @property
    def mapped_runs(self) -> list[RunRecord]:
        return [run for run in self.runs if has_maps(self.latest, run)]

    @property
    def age_years(self) -> float | None:
        return youngest([run.age_years for run in self.runs])

    @property
    def protocols(self) -> list[Protocol]:
        return [full_protocol(run.protocol, run.quality, run.preprocessing) for run in self.runs]

    @property
    def protocol(self) -> Protocol:
        return reduce(Protocol.completed_by, self.protocols)

    def scored(self, method: str) -> Scored:
        """Give what a method found, before any norms, review or age limit."""
        verdict = self.verdicts[method]
        minutes = [run.quality.minutes for run in verdict.runs if run.used]
        sources = verdict.unadjusted.sources if verdict.unadjusted else _released_sources(verdict)
        return Scored(len(minutes), round(sum(minutes), 2), sources)


def choose_controls(
    output: Path, filters: Filters, excluded: Sequence[str], reference: list[Entry] | None
) -> list[str]:
    """List those whom the reference calls controls, or everyone if there is none, as far as the filters allow."""
    analysed = sorted({entities_of(path.name)["sub"] for path in verdict_paths(output)})
    if not analysed:
        raise MissingInputError(f"{output} holds no verdicts. Run the participant level on the controls first.")
    unwanted = choose_participants(analysed, tuple(excluded)) if excluded else []
    people = [person for person in choose_participants(analysed, filters.participants) if person not in unwanted]
    if reference is None:
        if not filters.participants:
            log.warning("No table says who is a control, so all are taken to be. If not, give --reference.")
        controls = people
    else:
        listed = {entry.participant for entry in reference}

        def groups_of(person: str) -> set[str]:
            labels = {person} if person in listed else {label for label in listed if same_label(label, person)}
            return {entry.group for entry in reference if entry.participant in labels}

        controls = [person for person in people if groups_of(person) == {"control"}]
        if len(controls) < len(people):
            log.info(
                "%d of %d people are not listed as controls, and are left out.",
                len(people) - len(controls),
                len(people),
            )
    if not controls:
        raise NoMatchError(f"{output} holds no control. Check the table's group column, and the labels that you gave.")
    return controls


def read_control(output: Path, participant: str, filters: Filters, methods: Sequence[str]) -> StoredControl | None:
    """Read a person's first usable session, since each person counts once. Warn if there is none."""
    sessions: dict[str | None, dict[str, Verdict]] = defaultdict(dict)
    why = "they have no verdict of a chosen session, by a method that takes norms"
    for verdict in map(read_verdict, verdict_paths(output, participant)):
        in_session = verdict.session is None or filters.has_session(verdict.session)
        is_wanted = not methods or verdict.method in methods
        if in_session and is_wanted and takes_norms(registry.methods().get(verdict.method, Method)):
            if verdict.analysed_runs:
                sessions[verdict.session][verdict.method] = verdict
            else:
                why = verdict.reason
    for control in map(StoredControl, sessions.values()):
        if not (unlike := [text for own in control.protocols for text in own.differences(control.protocol)]):
            if len(sessions) > 1:
                log.info("sub-%s counts once, with session %s.", participant, control.latest.session)
            return control
        why = f"their runs differ in protocol ({unlike[0]})"
    log.warning("sub-%s is left out: %s.", participant, why.removesuffix("."))
    return None
