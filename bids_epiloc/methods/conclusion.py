"""What a method concludes from all of a person's runs."""

from dataclasses import dataclass
from typing import Final, Literal

import pandas as pd
from scipy.special import expit

from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.methods.findings import Member
from bids_epiloc.records import Record

VerdictName = Literal["localized", "ambiguous", "none", "unassessable", "failed"]
LOCALIZED: Final = "localized"
AMBIGUOUS: Final = "ambiguous"
NONE: Final = "none"
UNASSESSABLE: Final = "unassessable"
FAILED: Final = "failed"

Grade = Literal["finding", "lead", "background"]  # the verdict rests on it; strong but withheld; as healthy brains have
Pattern = Literal["focal", "spreading", "regional", "deep", "bilateral", "multifocal"]  # the last two if ambiguous


def shown_score(score: float | pd.Series, threshold: float) -> float | pd.Series:
    """Put a method's scores on the scale that is shown: from 0 to 1, with its threshold at 0.5."""
    return expit(score - threshold)


class Alternative(Record, frozen=True):
    """Something else that a candidate could be."""

    name: str
    check: str  # a sentence that says how to tell


class Strength(Record, frozen=True):
    """How a candidate compares with healthy people, on a scale that does not saturate."""

    value: float
    words: str  # a phrase with the value in it


class Lateralisation(Record, frozen=True):
    """The side, which may be known when no place is."""

    side: Literal["left", "right"] | None  # None: unsure
    evidence: str


NO_SIDE = Lateralisation(None, "This method names no side apart from a place.")


@dataclass(frozen=True, eq=False)
class Follower:
    """Another place that follows a candidate's time course."""

    cluster: Cluster
    strength: float  # as a share of the candidate's; negative if it falls when the candidate rises
    lag_s: float  # positive if it is later


@dataclass(frozen=True, eq=False)
class Candidate:
    cluster: Cluster
    score: float  # NaN for a reviewer's choice that the method gave no score
    members: tuple[Member, ...]  # the best component of each run, strongest first
    reasons: tuple[str, ...]  # for a lead, the first says why it was withheld
    repeatability: float | None = None
    grade: Grade = "background"  # a candidate whose first member is selected is a finding, whatever this says
    strength: Strength | None = None
    alternatives: tuple[Alternative, ...] = ()
    spread: tuple[Follower, ...] = ()


@dataclass(frozen=True, eq=False)
class Conclusion:
    verdict: VerdictName
    reason: str
    candidates: tuple[Candidate, ...] = ()  # if localized, the first is the focus
    selected: tuple[Member, ...] = ()  # what the verdict rests on, best first
    pattern: Pattern | None = None
    lateralisation: Lateralisation = NO_SIDE

    def selected_in(self, run: str) -> list[str]:
        return [member.component for member in self.selected if member.run == run]

    def grade_of(self, candidate: Candidate) -> Grade:
        return "finding" if candidate.members[0] in self.selected else candidate.grade
