"""What `epiloc` says of one weighed place: its grade, its strength against healthy people, and why."""

from bids_epiloc.methods.alternatives import alternatives_of
from bids_epiloc.methods.cascade import SILENT, lower
from bids_epiloc.methods.conclusion import Candidate, Grade, Strength
from bids_epiloc.methods.findings import Member
from bids_epiloc.methods.leadership import followers_of
from bids_epiloc.methods.model import Model
from bids_epiloc.methods.regional_search import search_for
from bids_epiloc.methods.weighing import WeighedPlace

# A model's parameters. One that lacks the first two uses its threshold; one that lacks the others gives no strength.
SIDE_THRESHOLD = "SideThreshold"  # a place that scores over this is a lead, and may give the side
LEAD_THRESHOLD = "LeadThreshold"  # so is a source whose prominence is over this, but it gives no side
# The mean and SD, over healthy cases, of the best place's score and of the highest prominence.
HEALTHY_SCORE = ("HealthyScoreMean", "HealthyScoreSd")
HEALTHY_PROMINENCE = ("HealthyProminenceMean", "HealthyProminenceSd")
BY_A_RULE = "Withheld by a rule: "  # how the reason of a lead that looks like something else begins
BANDS = ((6, "far beyond"), (2.5, "beyond"), (1.5, "at the top of"), (-float("inf"), "within"))  # ours, in those SDs


def side_threshold(model: Model) -> float:
    return min(model.parameters.get(SIDE_THRESHOLD, model.threshold), model.threshold)


def lead_threshold(model: Model) -> float:
    return model.parameters.get(LEAD_THRESHOLD, model.threshold)


def strength_of(place: WeighedPlace, score: float, model: Model, grade: Grade) -> Strength | None:
    """Hold a place against the best one of a healthy scan: by its score, or a lead by its prominence if higher."""
    measures = {HEALTHY_SCORE: score}
    if grade == "lead":
        measures[HEALTHY_PROMINENCE] = place.most_prominent.prominence
    healthy = model.parameters
    values = [(own - healthy[mean]) / healthy[sd] for (mean, sd), own in measures.items() if {mean, sd} <= {*healthy}]
    if not values:
        return None
    value = round(max(values), 1)
    band = next(words for lowest, words in BANDS if value >= lowest)
    distance = f"{abs(value):.1f} SDs {'above' if value >= 0 else 'below'} the best place in a usual healthy scan"
    return Strength(float(value), f"{band} the healthy range ({distance})")


def why_withheld(place: WeighedPlace, score: float, model: Model) -> str | None:
    """Say why a strong place is no finding. One that is not strong gives None."""
    source = place.most_prominent
    if score > side_threshold(model):
        return "Withheld: it stands out more than nearly any place in a healthy scan, but not enough to be named"
    if source.prominence <= lead_threshold(model):
        return None
    if source.row["rejected"]:
        return f"{BY_A_RULE}{lower(source.row['reason'].removeprefix('Rejected: '))}"
    if source.score > model.threshold:
        return "Withheld: it stands out in one run, but not enough for so many runs"
    against = search_for(model.features).cascade.strongest_doubt(source.row, model)
    return f"Withheld: it is strong, but {lower(against)}"


def candidate_of(
    place: WeighedPlace, score: float, model: Model, grade: Grade, withheld: str | None = None
) -> Candidate:
    best = place.best
    counted: dict[str, Member] = {}
    for source in place.sources:
        if source is best or source.score > SILENT:
            counted.setdefault(source.found.run, source.member)
    reasons = search_for(model.features).cascade.reasons(best.row, model)
    if withheld:
        reasons = (withheld, *(reason for reason in reasons if reason != place.most_prominent.row["reason"]))
    strong = grade != "background"
    return Candidate(
        best.cluster,
        score,
        tuple(counted.values()),
        reasons,
        best.row.get("repeatability"),
        grade,
        strength_of(place, score, model, grade),
        alternatives_of(best.cluster, best.row, len(counted)),
        followers_of(place) if strong else (),
    )
