"""Whom a person is compared with: the controls of their protocol and their age, and never themselves."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from bids_epiloc.analysis import repeats
from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.analysis.norms.site import Cohort, Control, Norms
from bids_epiloc.analysis.norms.yardstick import ENOUGH, Yardstick, data_ratio
from bids_epiloc.errors import NormsError
from bids_epiloc.methods.base import Method
from bids_epiloc.preprocess.quality import Quality
from bids_epiloc.settings import Settings

PEER_FACTOR = 1.5  # ours: a child's peers are from 1/1.5 to 1.5 times as old
AGE_SLACK_YEARS = 0.5
REMAKE = "Run the controls again as this person is run, and then 'epiloc norms'."


def takes_norms(method: Method | type[Method]) -> bool:
    """Say whether healthy people can be scored by a method. One that needs discharges keeps its own threshold."""
    return not method.needs_discharges


def other_settings(first: Settings, second: Settings) -> list[str]:
    """Name the settings that differ. A children's template may, as ages do."""
    theirs = asdict(second)
    unlike = [(key, value) for key, value in asdict(first).items() if value != theirs[key] and key != "template"]
    return [f"{key} {value} against {theirs[key]}" for key, value in unlike]


def refuse_other_recipe(norms: Norms, methods: Sequence[Method], settings: Settings) -> None:
    """Refuse norms that were made with other settings, methods or models."""
    if unlike := other_settings(norms.settings, settings):
        raise NormsError(f"The norms were made with other settings: {', '.join(unlike)}. Use the same settings.")
    for method in filter(takes_norms, methods):
        if (recipe := norms.methods.get(method.name)) is None:
            raise NormsError(f"The norms are for {' and '.join(norms.methods)}, and not {method.name}. {REMAKE}")
        for kind, model in method.models.items():
            if recipe.models.get(kind) != model.identity:
                raise NormsError(
                    f"The norms were made with another {kind} model ({recipe.models.get(kind)} against "
                    f"{model.identity}). Give that one to --model. Or: {REMAKE}"
                )
        # Version 0.1 recorded no revisions. Its models tell its scores from today's, where a method has any.
        unrecorded = method.revisions if method.models else (1,)
        if (recipe.revisions or unrecorded) != method.revisions:
            raise NormsError(f"The norms were made by a release whose {method.name} scores differ. {REMAKE}")


def cohort_for(norms: Norms, protocols: dict[str, Protocol]) -> Cohort:
    """Find the controls who share the protocol of all of a person's runs, which are given by name."""
    mismatches = [
        [(name, unlike) for name, own in protocols.items() if (unlike := own.differences(cohort.protocol))]
        for cohort in norms.cohorts
    ]
    if not all(mismatches):
        return norms.cohorts[mismatches.index([])]
    name, unlike = min(mismatches, key=len)[0]
    raise NormsError(
        f"{name} has another protocol than the norms: {', '.join(unlike)}. Use norms from its own protocol, "
        "choose other runs, or leave out the norms."
    )


def label_digest(participant: str, minutes: float) -> str:
    return hashlib.sha256(f"{participant} {minutes:.2f}".encode()).hexdigest()[:16]


def is_member(control: Control, participant: str, traces: Sequence[bytes]) -> bool:
    """Say whether a control is this person: by their runs, under any name, or failing those by their label."""
    if control.label_digest:
        return control.label_digest == label_digest(participant, control.minutes)
    return any(repeats.likeness(own, theirs) > repeats.SAME_RUN for own in traces for theirs in control.traces)


def _within_model(method: Method, age_years: float | None) -> bool:
    """Say whether a method's models cover an age. An unknown one is taken to be inside."""
    spans = [model.card.covers.age_years for model in method.deciding_models]
    return age_years is None or all(low <= age_years <= high for low, high in spans)


@dataclass(frozen=True, eq=False)
class Peers:
    """The controls that one person is compared with, for one method."""

    norms: Norms
    method: Method
    controls: Sequence[Control]
    left_out: bool  # the person is in the norms
    by_age: bool  # the person is outside the model's ages, and so are these

    @classmethod
    def choose(
        cls, norms: Norms, method: Method, others: Sequence[Control], age_years: float | None, left_out: bool
    ) -> Peers:
        """Compare someone whom the model covers with those whom it covers, and anyone else with those of their age."""
        if age_years is None or _within_model(method, age_years):
            controls = [control for control in others if _within_model(method, control.age_years)]
            if not controls:
                raise NormsError("The norms hold no other control of this person's protocol and age group. Add some.")
        else:
            outside = [control for control in others if not _within_model(method, control.age_years)]
            youngest, oldest = age_years / PEER_FACTOR, age_years * PEER_FACTOR
            controls = [control for control in outside if youngest <= (control.age_years or 0) <= oldest]
        return cls(norms, method, controls, left_out, by_age=not _within_model(method, age_years))

    def lift_limit_for(self, age_years: float | None) -> bool:
        """Say whether there are enough peers, on both sides of an age, to stand in for the model's age range."""
        if age_years is None or _within_model(self.method, age_years) or len(self.controls) < ENOUGH:
            return False
        ages = [control.age_years for control in self.controls if control.age_years is not None]
        return bool(ages) and min(ages) - AGE_SLACK_YEARS <= age_years <= max(ages) + AGE_SLACK_YEARS

    def yardstick(self, runs: Sequence[Quality]) -> Yardstick:
        """Make the yardstick for a person with these runs."""
        scored = [control.methods[self.method.name] for control in self.controls]
        ratio = data_ratio(len(runs), sum(run.minutes for run in runs), scored)
        return Yardstick(scored, ratio, self.norms.methods[self.method.name].lowest_margin)
