"""One person's row for one method, with the reason for a miss or an exclusion."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import asdict, replace

from bids_epiloc.analysis.verdict import Location, Verdict
from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.evaluation import outcomes
from bids_epiloc.evaluation.agreement import concordance_row
from bids_epiloc.evaluation.outcomes import SIDES, Judgement, Truth
from bids_epiloc.evaluation.rows import OutcomeRow, Result
from bids_epiloc.methods.conclusion import FAILED, UNASSESSABLE

_EXCLUSIONS = {
    "not in the reference": "The reference has no row for this person and session.",
    "no group in the reference": "The reference does not say whether this is a patient or a control.",
    "no single known side": "The reference gives neither a side nor a mask.",
    outcomes.NOT_RUN: "This method has no verdict for this person.",
    outcomes.OTHER_SESSION: "There is a verdict, but not for the session that the reference or the filter names.",
    outcomes.NO_T1W: "The mask is in T1w space, no T1w was registered, and the reference gives no side.",
}


@dataclass(frozen=True, eq=False)
class Judged:
    """One person, judged for one method."""

    judgement: Judgement
    result: Result
    reason: str | None  # the verdict's own
    categories: dict[str, str]  # for the breakdowns

    @property
    def row(self) -> OutcomeRow:
        """The person's row in the method's own table."""
        shared = ("participant_id", "session_id", "group", "verdict", "outcome", "reading", "judged_by")
        return OutcomeRow(
            **{name: getattr(self.result, name) for name in shared},
            correct_mask=self.judgement.hits.get("mask"),
            correct_lobe=self.judgement.hits.get("lobe"),
            correct_side=self.judgement.hits.get("side"),
            wrong_side=self.judgement.wrong_side,
            reason=self.reason,
        )


def unjudged_result(method: str, verdict: Verdict) -> Result:
    """Fill the columns that need no reference."""
    columns = asdict(concordance_row(verdict))
    del columns["runs_selected"]
    lateralised = verdict.lateralisation.side if verdict.lateralisation else None
    ages = [run.age_years for run in verdict.runs if run.age_years is not None]
    return Result(
        **columns,
        method=method,
        pattern=verdict.pattern,
        score=verdict.candidates[0].score if verdict.candidates else None,
        named_side=lateralised or (columns["side"] if columns["side"] in SIDES else None),
        why=verdict.reason if verdict.verdict in (UNASSESSABLE, FAILED) else None,
        age=ages[0] if ages else None,
    )


def share_inside(focus: Volume, truth: Truth) -> float | None:
    """Give the share of a focus's volume that is in the truth's mask. Each voxel is sampled about every millimetre."""
    voxels = np.argwhere(focus.data > 0)
    if truth.mask_mm is None or truth.mask_affine is None or not len(voxels):
        return None
    steps = np.maximum(np.rint(focus.voxel_mm), 1).astype(int)
    offsets = (np.argwhere(np.ones(steps)) + 0.5) / steps - 0.5
    samples_mm = move(focus.affine, (voxels[:, None] + offsets).reshape(-1, 3))
    to_cells = np.linalg.inv(truth.mask_affine)
    marked, sampled = (np.rint(move(to_cells, xyz)).astype(int) for xyz in (truth.mask_mm, samples_mm))
    size = tuple(marked.max(axis=0) + 1)
    in_box = sampled[((sampled >= 0) & (sampled < size)).all(axis=1)]
    inside = np.isin(np.ravel_multi_index(in_box.T, size), np.ravel_multi_index(marked.T, size))
    return round(float(inside.sum() / len(sampled)), 3)


def _why_misleading(focus: Location, truth: Truth) -> str:
    if truth.is_opposite(focus):
        return "The focus is on the wrong side."
    if (distance := truth.distance_to(focus)) is not None:
        return f"The peak is {distance:.1f} mm from the mask."
    if truth.side == "bilateral":
        return "One place was named, in a bilateral patient."
    return "The focus is in another lobe." if focus.side == truth.side else "The focus is on the midline."


def _why(verdict: Verdict | None, truth: Truth | None, judgement: Judgement, right_rank: int | None) -> str | None:
    if judgement.reading in _EXCLUSIONS:
        return _EXCLUSIONS[judgement.reading]
    if verdict is None or truth is None:
        return None
    sentences = []
    if judgement.reading == outcomes.MISLEADING and verdict.focus:
        sentences.append(_why_misleading(verdict.focus, truth))
    elif judgement.outcome == "FN" and judgement.reading == outcomes.NO_SELECTION:
        sentences.append("Nothing was selected.")
    elif judgement.outcome not in ("TP", "TN"):
        sentences.append(verdict.reason)
    if right_rank and judgement.outcome != "TP":
        sentences.append(f"Candidate {right_rank} fits the reference.")
    if truth.lacks_t1w:
        sentences.append("The mask was not used: no T1w was registered.")
    return " ".join(sentences) or None


def with_judgement(result: Result, verdict: Verdict | None, truth: Truth | None, judgement: Judgement) -> Result:
    """Add to a row how it was judged, and why."""
    right_rank = distance = None
    if verdict and truth and truth.group == "patient":
        right_rank = next((candidate.rank for candidate in verdict.candidates if truth.is_at(candidate)), None)
        distance = truth.distance_to(verdict.focus) if verdict.focus else None
    return replace(
        result,
        group=judgement.group or None,
        outcome=judgement.outcome,
        reading=judgement.reading,
        judged_by=next(iter(judgement.hits), None),
        distance_mm=None if distance is None else round(distance, 1),
        right_rank=right_rank,
        why=_why(verdict, truth, judgement, right_rank),
    )
