"""The rows of the group's tables. A field is a column, and None is written as n/a."""

import msgspec

from bids_epiloc.evaluation.outcomes import EXCLUDED


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """Whose row it is."""

    participant_id: str
    session_id: str | None = None


class ConcordanceRow(Row, frozen=True, kw_only=True):
    """How the runs of one verdict agree."""

    verdict: str
    runs_used: int
    runs_selected: int
    runs_agreeing: str | None = None  # such as "2 of 3"; None with one run
    dice: float | None = None
    side: str | None = None
    lobe: str | None = None
    region: str | None = None
    x: int | None = None
    y: int | None = None
    z: int | None = None


class OutcomeRow(Row, frozen=True, kw_only=True):
    """How one person counts for one method."""

    group: str | None = None
    verdict: str | None = None
    outcome: str
    reading: str
    judged_by: str | None = None
    correct_mask: bool | None = None
    correct_lobe: bool | None = None
    correct_side: bool | None = None
    wrong_side: bool = False
    reason: str | None = None


class Result(Row, frozen=True, kw_only=True):
    """A row of the tidy table: one person and one method. RESULT_COLUMNS defines the fields."""

    method: str
    group: str | None = None
    verdict: str | None = None
    pattern: str | None = None
    score: float | None = None
    side: str | None = None
    lobe: str | None = None
    region: str | None = None
    x: int | None = None
    y: int | None = None
    z: int | None = None
    named_side: str | None = None
    runs_used: int | None = None
    runs_agreeing: str | None = None
    dice: float | None = None
    reference_side: str | None = None
    reference_lobe: str | None = None
    reference_mask: str | None = None
    outcome: str | None = None
    reading: str | None = None
    judged_by: str | None = None
    distance_mm: float | None = None
    resected_share: float | None = None
    right_rank: int | None = None
    why: str | None = None
    age: float | None = None
    sex: str | None = None
    procedure: str | None = None
    surgical_outcome: str | None = None
    seizure_free: bool | None = None

    @property
    def is_judged(self) -> bool:
        """Whether the row counts in the rates."""
        return self.outcome not in (None, EXCLUDED)

    @property
    def is_right(self) -> bool:
        """Whether it is a true positive or a true negative."""
        return self.outcome in ("TP", "TN")


RESULT_COLUMNS = {
    "participant_id": "The person",
    "session_id": "The verdict's session",
    "method": "The method. With the ending Reviewed, its verdicts after review",
    "group": "patient or control, from the reference",
    "verdict": "localized, ambiguous, none, unassessable or failed; n/a if there is no verdict",
    "pattern": "The verdict's pattern, if the method gives one",
    "score": "The first candidate's score, from 0 to 1, whatever the verdict. Not a probability",
    "side": "The focus's side; only when localized",
    "lobe": "The focus's lobe",
    "region": "The focus's region, in the Harvard-Oxford atlas",
    "x": "The focus's peak, in MNI mm. Negative is left",
    "y": "The focus's peak, in MNI mm",
    "z": "The focus's peak, in MNI mm",
    "named_side": "The side that the verdict names: its lateralisation, or else its focus's side",
    "runs_used": "The runs that the verdict was drawn from",
    "runs_agreeing": "The most runs whose selections are one place, of those used; n/a with one run",
    "dice": "The mean overlap of those runs' selections, from 0 to 1",
    "reference_side": "The side in the reference",
    "reference_lobe": "The lobe in the reference; several are joined by +",
    "reference_mask": "The file name of the mask in the reference",
    "outcome": "TP, FN, TN, FP or excluded; n/a with no reference, and for a person's further sessions",
    "reading": "correct, misleading, non-informative, no selection or false alarm; or the ground for exclusion",
    "judged_by": "The level that decided: mask, lobe, side or bilateral",
    "distance_mm": "From the focus's peak to the nearest voxel of the mask",
    "resected_share": "The share of the focus's volume that lies in the mask, from 0 to 1",
    "right_rank": "The rank of the first candidate that is right at the most exact level",
    "why": "Why the person was missed, falsely flagged or excluded",
    "age": "In years",
    "sex": "From the reference",
    "procedure": "From the reference",
    "surgical_outcome": "The reference's outcome column",
    "seizure_free": "Whether that outcome means Engel I, ILAE 1 or seizure-free; n/a if it was not understood",
}
