"""One method's counts and rates over a cohort, as its performance file holds them."""

from collections import Counter
from collections.abc import Sequence

from msgspec import field
from msgspec.structs import asdict, replace

from bids_epiloc.evaluation import outcomes
from bids_epiloc.evaluation.outcomes import EXCLUDED, LEVELS, Judgement
from bids_epiloc.evaluation.rates import NO_RATE, Rate
from bids_epiloc.evaluation.roc import PatientRoc
from bids_epiloc.evaluation.sides import Sides
from bids_epiloc.evaluation.surgery import Surgery
from bids_epiloc.methods.conclusion import UNASSESSABLE
from bids_epiloc.records import Record, null

Interval = list[float] | None
NO_PATIENT, NO_CONTROL = "No patient could be judged.", "No control could be judged."
NEEDS_BOTH = "It needs both patients and controls."


class Counts(Record, frozen=True, kw_only=True):
    """People, by outcome. A patient with a wrong place is a false negative."""

    tp: int = field(name="TP")
    fn: int = field(name="FN")
    tn: int = field(name="TN")
    fp: int = field(name="FP")

    @property
    def has_both_groups(self) -> bool:
        """Whether there are patients and controls."""
        return bool(self.tp + self.fn and self.tn + self.fp)

    @property
    def rates(self) -> dict[str, Rate]:
        """Each rate, by its key. Those that mix the groups have no cases unless both are there."""
        tp, fn, tn, fp = self.tp, self.fn, self.tn, self.fp
        mixed = {"Accuracy": Rate(tp + tn, tp + fn + tn + fp), "PPV": Rate(tp, tp + fp), "NPV": Rate(tn, tn + fn)}
        own = {"Sensitivity": Rate(tp, tp + fn), "Specificity": Rate(tn, tn + fp)}
        return own | (mixed if self.has_both_groups else dict.fromkeys(mixed, NO_RATE))


class Headline(Counts, frozen=True, kw_only=True):
    """The counts with their rates. A rate with no cases is null, and has a reason."""

    sensitivity: float | None
    sensitivity_interval: Interval
    sensitivity_reason: str | None = None
    specificity: float | None
    specificity_interval: Interval
    specificity_reason: str | None = None
    accuracy: float | None
    accuracy_interval: Interval
    accuracy_reason: str | None = None
    ppv: float | None = field(default_factory=null, name="PPV")
    ppv_interval: Interval = field(default_factory=null, name="PPVInterval")
    ppv_reason: str | None = field(default=None, name="PPVReason")
    npv: float | None = field(default_factory=null, name="NPV")
    npv_interval: Interval = field(default_factory=null, name="NPVInterval")
    npv_reason: str | None = field(default=None, name="NPVReason")


class Level(Record, frozen=True):
    """The patients who can be judged at one level, with what chance would score."""

    patients: int
    localized: int
    correct: int
    correct_by_chance: float
    sensitivity: float | None
    sensitivity_interval: Interval
    sensitivity_reason: str | None = None


class Controls(Record, frozen=True):
    """The controls who have one number of runs."""

    tn: int = field(name="TN")
    fp: int = field(name="FP")
    specificity: float | None
    specificity_interval: Interval


class NamedPlaces(Record, frozen=True):
    """The `localized` verdicts of patients and controls, and how many were right. Unlike PPV, wrong places count."""

    named: int
    right: int


class Performance(Headline, frozen=True, kw_only=True):
    """All that is counted for one method. Version 0.1 wrote none of the last four."""

    sensitivity_with_unassessable: float | None
    sensitivity_with_unassessable_interval: Interval
    sensitivity_with_unassessable_reason: str | None = None
    correct: int
    misleading: int
    wrong_side: int
    non_informative: int
    no_selection: int
    excluded: dict[str, int]
    levels: dict[str, Level]
    specificity_by_runs: dict[str, Controls]
    breakdowns: dict[str, dict[str, Headline]]
    named_places: NamedPlaces | None = field(default_factory=null)
    sides: Sides | None = field(default_factory=null)
    roc: PatientRoc | None = field(default_factory=null, name="ROC")
    surgery: Surgery | None = field(default_factory=null)


def _unless(rate: Rate, reason: str) -> str | None:
    return None if rate.cases else reason


def _counts(judgements: Sequence[Judgement]) -> Counts:
    count = Counter(judgement.outcome for judgement in judgements)
    return Counts(tp=count["TP"], fn=count["FN"], tn=count["TN"], fp=count["FP"])


def headline(judgements: Sequence[Judgement]) -> Headline:
    """Count the outcomes, and give their rates."""
    counts = _counts(judgements)
    sensitivity, specificity, accuracy, ppv, npv = (
        counts.rates[name] for name in ("Sensitivity", "Specificity", "Accuracy", "PPV", "NPV")
    )
    return Headline(
        **asdict(counts),
        sensitivity=sensitivity.value,
        sensitivity_interval=sensitivity.interval,
        sensitivity_reason=_unless(sensitivity, NO_PATIENT),
        specificity=specificity.value,
        specificity_interval=specificity.interval,
        specificity_reason=_unless(specificity, NO_CONTROL),
        accuracy=accuracy.value,
        accuracy_interval=accuracy.interval,
        accuracy_reason=_unless(accuracy, NEEDS_BOTH),
        ppv=ppv.value,
        ppv_interval=ppv.interval,
        ppv_reason=_unless(ppv, "Nobody was positive." if counts.has_both_groups else NEEDS_BOTH),
        npv=npv.value,
        npv_interval=npv.interval,
        npv_reason=_unless(npv, "Nobody was negative." if counts.has_both_groups else NEEDS_BOTH),
    )


def _level(judgements: Sequence[Judgement], level: str) -> Level:
    judged = [judgement for judgement in judgements if level in judgement.hits]
    answered = [judgement for judgement in judged if judgement.localized]
    rate = Rate(sum(judgement.hits[level] for judgement in judged), len(judged))
    by_chance = round(sum(judgement.chance[level] for judgement in answered), 3)
    reason = _unless(rate, "The reference does not give this level.")
    return Level(rate.cases, len(answered), rate.hits, by_chance, rate.value, rate.interval, reason)


def _controls(judgements: Sequence[Judgement]) -> Controls:
    counts = _counts(judgements)
    return Controls(counts.tn, counts.fp, counts.rates["Specificity"].value, counts.rates["Specificity"].interval)


def performance(judgements: Sequence[Judgement], traits: Sequence[dict[str, str]] = ()) -> Performance:
    """Sum up a cohort. `traits` has, for each judgement, the categories by which to break it down."""
    summary = headline(judgements)
    patients = Counter(own.reading for own in judgements if own.group == "patient")
    with_misses = Rate(summary.tp, summary.tp + summary.fn + patients[UNASSESSABLE])
    run_counts = sorted({own.runs for own in judgements if own.outcome in ("TN", "FP")})
    named = [own for own in judgements if own.localized]
    whole = Performance(
        **asdict(summary),
        sensitivity_with_unassessable=with_misses.value,
        sensitivity_with_unassessable_interval=with_misses.interval,
        sensitivity_with_unassessable_reason=_unless(with_misses, NO_PATIENT),
        correct=patients[outcomes.CORRECT],
        misleading=patients[outcomes.MISLEADING],
        wrong_side=sum(own.wrong_side for own in judgements),
        non_informative=patients[outcomes.NON_INFORMATIVE],
        no_selection=patients[outcomes.NO_SELECTION],
        excluded=dict(Counter(own.reading for own in judgements if own.outcome == EXCLUDED)),
        levels={level: _level(judgements, level) for level in LEVELS},
        specificity_by_runs={str(n): _controls([own for own in judgements if own.runs == n]) for n in run_counts},
        breakdowns={},
        named_places=NamedPlaces(len(named), sum(own.outcome == "TP" for own in named)),
    )
    return replace(whole, breakdowns=_breakdowns(judgements, traits)) if traits else whole


def _breakdowns(judgements: Sequence[Judgement], traits: Sequence[dict[str, str]]) -> dict[str, dict[str, Headline]]:
    pairs = list(zip(judgements, traits, strict=True))
    return {
        name: {value: headline([judgement for judgement, own in pairs if own[name] == value]) for value in values}
        for name in traits[0]
        if (values := sorted({own[name] for own in traits} - {""}))
    }
