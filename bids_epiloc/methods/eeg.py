"""The EEG-informed analysis (Hunyadi 2015, section 2.1): the place that responds most to the marked discharges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from bids_epiloc.methods import noise
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.conclusion import (
    AMBIGUOUS,
    LOCALIZED,
    NONE,
    Candidate,
    Conclusion,
    Lateralisation,
    Pattern,
    Strength,
)
from bids_epiloc.methods.concordance import where
from bids_epiloc.methods.eeg_search import EegSearch
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import RSN, SOZ, Findings, Member
from bids_epiloc.methods.model import Model

CLOSE = 0.8  # all ours. A significant second cluster with this share of the first one's t is its rival
CLOSE_TO_TWO_SIDED = 0.5  # and with this share, if the first is as close to its own mirror image
BOTH_SIDES = 0.5  # a fall that the opposite place shares to this degree is a network's
FALL_LEAD = 1.5  # a fall is a focus only if it is this many times as high as any significant rise or network's fall
SEEN_IN_RUN_T = 1.65
NETWORK_FALL = "Withheld: a fall on both sides or on the midline is usually a normal network's"
CEREBELLAR = "Withheld: the cerebellum often answers to discharges elsewhere, and is very seldom their source"
LESSER = "Withheld: it responds too, but less than the first cluster"
REMOTE_FALL = "Withheld: a fall often lies far from the focus, and this one is not well ahead of the other responses"


@dataclass(frozen=True, eq=False)
class _Response:
    candidate: Candidate
    row: pd.Series

    @property
    def t(self) -> float:
        return float(self.row["t"])

    @property
    def significant(self) -> bool:
        return self.candidate.score > 0

    @property
    def falls(self) -> bool:
        return bool(self.row["response_sign"] < 0)

    def is_two_sided(self, share: float) -> bool:
        return self.candidate.cluster.side == "midline" or self.row["opposite_t"] > share * self.t

    @property
    def is_network(self) -> bool:
        return self.falls and self.is_two_sided(BOTH_SIDES)

    def is_at(self, other: _Response) -> bool:
        return self.candidate.cluster.same_place(other.candidate.cluster)


def _reasons(row: pd.Series) -> tuple[str, ...]:
    change = "rises" if row["response_sign"] > 0 else "falls (its map and time course are drawn inverted)"
    chance = "under 0.001" if row["p_fwe"] < 0.001 else f"{row['p_fwe']:.2g}"
    return (
        f"The signal {change}, most at {row['response_peak_s']:g} s after a discharge of the type "
        f"'{row['trial_type']}', of which there are {row['discharges']:.0f}",
        f"It has t = {row['t']:.1f}, where {row['t_needed']:.1f} is needed; the family-wise p is {chance}",
        f"The opposite place has t = {row['opposite_t']:.1f}",
    )


def _response(runs: Sequence[Findings], name: str) -> _Response:
    """Gather one cluster from all runs. Its members are the runs in which it shows, the clearest first."""
    best, *others = sorted(runs, key=lambda found: -found.row(name)["t_in_run"])
    showing = [best, *(found for found in others if found.row(name)["t_in_run"] > SEEN_IN_RUN_T)]
    row, members = best.row(name), tuple(Member(found.run, name) for found in showing)
    strength = Strength(round(float(row["t"]), 2), f"t = {row['t']:.1f}, where {row['t_needed']:.1f} is significant")
    candidate = Candidate(best.place(name).main, float(row["score"]), members, _reasons(row), strength=strength)
    return _Response(candidate, row)


def _distinct(responses: Sequence[_Response]) -> list[_Response]:
    """Keep the first response at each place. An undershoot is no second place."""
    kept: list[_Response] = []
    for response in responses:
        if not any(response.is_at(earlier) for earlier in kept):
            kept.append(response)
    return kept


def _why_withheld(response: _Response, of_type: Sequence[_Response]) -> str | None:
    """Say why a significant response may not be the focus, if it may not."""
    if response.candidate.cluster.lobe == "cerebellum":
        return CEREBELLAR
    if response.is_network:
        return NETWORK_FALL
    others = [other.t for other in of_type if other.significant and (other.is_network or not other.falls)]
    return REMOTE_FALL if response.falls and response.t < FALL_LEAD * max(others, default=0) else None


def _findings_of(of_type: Sequence[_Response]) -> list[_Response]:
    """Give one trial type's first cluster and its rivals. The responses are distinct places, the highest first."""
    eligible = [own for own in of_type if own.significant and not _why_withheld(own, of_type)]
    close = CLOSE_TO_TWO_SIDED if eligible and eligible[0].is_two_sided(CLOSE) else CLOSE
    return [own for own in eligible if own.t >= close * eligible[0].t]


def _lead_words(first: _Response, of_type: Sequence[_Response]) -> str:
    """Say how far the first cluster leads the second."""
    others = [own for own in of_type if own is not first]
    second = next((own for own in others if own.t <= first.t), None)
    words = f"It has t = {first.t:.1f}, where {first.row['t_needed']:.1f} is needed"
    if second:
        lead = round(first.t, 1) - round(second.t, 1)
        standing = "significant too" if second.significant else "not significant"
        words += f", and leads the second cluster (t = {second.t:.1f}, {standing}) by {lead:.1f}"
    if higher := next((own for own in others if own.significant and own.t > first.t), None):
        words += f". A response that was withheld is higher (t = {higher.t:.1f}), and is listed as a lead"
    return f"{words}."


def _side(findings: Sequence[_Response]) -> Lateralisation:
    sides = {own.candidate.cluster.side for own in findings}
    if sides in ({"left"}, {"right"}) and not any(own.is_two_sided(CLOSE) for own in findings):
        return Lateralisation("left" if "left" in sides else "right", "The highest response lies on that side.")
    return Lateralisation(None, "The highest responses are not on one side." if sides else "No response names a side.")


def _nothing_named(ranked: Sequence[_Response]) -> str:
    if any(own.significant for own in ranked):
        words = "What responds is a network that falls, or the cerebellum, as often happens far from a focus."
    elif ranked:
        words = f"No place responds to the discharges: t reaches {ranked[0].t:.1f}, "
        words += f"where {ranked[0].row['t_needed']:.1f} is needed."
    else:
        words = "No place responds to the discharges."
    return f"{words} This does not mean that there is no focus."


def conclude(responses: Sequence[_Response], limit: int) -> Conclusion:
    """Name a place if every trial type that has a response has it there, clearly ahead of any other."""
    ranked = sorted(responses, key=lambda own: (not own.significant, -own.t))
    types = dict.fromkeys(own.row["trial_type"] for own in ranked)
    by_type = {name: _distinct([own for own in ranked if own.row["trial_type"] == name]) for name in types}
    chosen = [own for of_type in by_type.values() for own in _findings_of(of_type)]
    findings = _distinct(sorted(chosen, key=lambda own: -own.t))

    def graded(own: _Response) -> Candidate:
        if own in findings or not own.significant:
            return own.candidate
        why = _why_withheld(own, by_type[own.row["trial_type"]]) or LESSER
        return replace(own.candidate, grade="lead", reasons=(why, *own.candidate.reasons))

    candidates = tuple(map(graded, _distinct([*findings, *ranked])[: max(limit, len(findings))]))
    selected, side = tuple(member for own in findings for member in own.candidate.members), _side(findings)
    if not findings:
        return Conclusion(NONE, _nothing_named(ranked), candidates, lateralisation=side)
    first, pattern = findings[0], _pattern(findings, ranked)
    if len(findings) > 1:
        places = "; and ".join(f"{where(own.candidate.cluster)} (t = {own.t:.1f})" for own in findings)
        return Conclusion(AMBIGUOUS, f"More than one place responds: {places}.", candidates, selected, pattern, side)
    reason = f"The signal {'falls' if first.falls else 'rises'} after discharges in one place above all: "
    reason += f"{where(first.candidate.cluster)}. {_lead_words(first, by_type[first.row['trial_type']])}"
    return Conclusion(LOCALIZED, reason, candidates, selected, pattern, side)


def _pattern(findings: Sequence[_Response], ranked: Sequence[_Response]) -> Pattern:
    if len(findings) > 1:
        return "bilateral" if {own.candidate.cluster.side for own in findings} >= {"left", "right"} else "multifocal"
    spreads = any(own.significant and not own.falls and not own.is_at(findings[0]) for own in ranked)
    return "spreading" if spreads else "focal"


class Eeg(Method):
    name = "eeg"
    wording = (
        "The eeg method fitted a general linear model with AR(1) noise (after Hunyadi et al. 2015) to the discharges "
        "marked on EEG, for each trial type and for canonical responses that peak at 3, 5, 7 and 9 s, with motion, "
        "ventricles and white matter as confounds. Runs were pooled as fixed effects, and the threshold, for a "
        "family-wise error of 0.05 over both signs, was taken from the same runs with the discharges shifted in time."
    )
    untested = (
        "In five healthy volunteers it raised a false alarm in about 1 of 20 trials, and 1 of 12 with under four "
        "discharges. It was tested on planted foci, not on patients. A distant place can respond more than the focus."
    )
    model_kinds = (noise.KIND,)
    searches = (EegSearch(),)
    features = noise.FEATURES
    decisions = noise.DECISIONS
    decides_from_whole_brain = False
    needs_discharges = True

    def measure(self, evidence: Evidence) -> pd.DataFrame:
        return evidence.artefacts

    def classify(self, features: pd.DataFrame) -> pd.DataFrame:
        return noise.for_the_reader(features, self.models["noise"])

    def conclude(self, runs: Sequence[Findings]) -> Conclusion:
        """Conclude from the clusters, which all runs share. One that a reviewer rejected in any run is gone."""
        runs = [found for found in runs if EegSearch.kind in found.tables]
        names = [set(found.tables[EegSearch.kind].index) for found in runs]
        shared = sorted(set.intersection(*names)) if names else []
        return conclude([_response(runs, name) for name in shared], self.max_candidates)

    def settle(self, found: Findings, selected: Sequence[str]) -> Findings:
        """Leave epileptic only what the verdict rests on, and its whole-brain copies."""
        tables = {kind: table.copy() for kind, table in found.tables.items()}
        for table in tables.values():
            kept = table.index.isin(selected) | table.get("copy_of", table.index).isin(selected)
            why = "It responds to the discharges, but the verdict does not rest on it in this run"
            table.loc[(table["class"] == SOZ) & ~kept, ["class", "reason"]] = RSN, why
        return replace(found, tables=tables)

    def reasons(self, found: Findings, component: str) -> tuple[str, ...]:
        row = found.row(component)
        return _reasons(row) if "t" in row else super().reasons(found, component)

    @property
    def deciding_models(self) -> list[Model]:
        return []
