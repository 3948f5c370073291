"""Concordance between a person's runs: a row for each verdict, and the cohort's totals."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import get_args

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.evaluation.rows import ConcordanceRow
from bids_epiloc.methods.conclusion import VerdictName
from bids_epiloc.methods.concordance import Concordance
from bids_epiloc.records import Record


class Agreement(Record, frozen=True):
    """The totals. From `several_runs` to `all_agree`, each count is a part of the one before."""

    verdicts: dict[str, int]
    several_runs: int
    any_selected: int
    two_agree: int
    all_agree: int
    median_dice: float | None


def concordance_row(verdict: Verdict) -> ConcordanceRow:
    """Say how a verdict's runs agree, and where its focus is."""
    focus, runs = verdict.focus, verdict.concordance or Concordance(0, 0, (), None)
    x, y, z = focus.peak_mni if focus else (None, None, None)
    return ConcordanceRow(
        participant_id=f"sub-{verdict.participant}",
        session_id=verdict.session and f"ses-{verdict.session}",
        verdict=verdict.verdict,
        runs_used=runs.runs_used,
        runs_selected=runs.runs_selected,
        runs_agreeing=f"{len(runs.runs_agreeing)} of {runs.runs_used}" if runs.runs_used > 1 else None,
        dice=runs.dice,
        side=focus.side if focus else None,
        lobe=focus.lobe if focus else None,
        region=focus.region if focus else None,
        x=x,
        y=y,
        z=z,
    )


def agreement(rows: Sequence[ConcordanceRow]) -> Agreement:
    """Total the rows of one method."""
    several = [(row, int(row.runs_agreeing.split()[0])) for row in rows if row.runs_agreeing]
    overlaps = [row.dice for row in rows if row.dice is not None]
    counts = Counter(row.verdict for row in rows)
    return Agreement(
        verdicts={name: counts[name] for name in get_args(VerdictName) if counts[name]},
        several_runs=len(several),
        any_selected=sum(row.runs_selected > 0 for row, _ in several),
        two_agree=sum(agreeing > 1 for _, agreeing in several),
        all_agree=sum(agreeing == row.runs_used for row, agreeing in several),
        median_dice=round(median(overlaps), 3) if overlaps else None,
    )
