"""Surgical outcome by concordance: do patients whose verdict agrees with the reference do better?"""

from collections.abc import Sequence

from bids_epiloc.evaluation.outcomes import CORRECT, MISLEADING
from bids_epiloc.evaluation.rates import Rate
from bids_epiloc.evaluation.rows import Result
from bids_epiloc.records import Record


class Operated(Record, frozen=True):
    """Some patients with a known outcome."""

    patients: int
    seizure_free: int

    @property
    def rate(self) -> Rate:
        """The share who are seizure-free."""
        return Rate(self.seizure_free, self.patients)


class Surgery(Record, frozen=True):
    """`p` is from Fisher's exact test, two-sided, of concordant against discordant. It needs patients of both kinds."""

    concordant: Operated  # the verdict was correct
    discordant: Operated  # it named another place
    no_place: Operated
    p: float | None
    not_understood: tuple[str, ...]  # outcomes that are left out


def _operated(results: Sequence[Result]) -> Operated:
    return Operated(len(results), sum(bool(result.seizure_free) for result in results))


def outcome_by_concordance(results: Sequence[Result]) -> Surgery | None:
    """Count the seizure-free among the judged patients. None if none has an outcome."""
    patients = [own for own in results if own.is_judged and own.group == "patient" and own.surgical_outcome]
    if not patients:
        return None
    known = [own for own in patients if own.seizure_free is not None]
    concordant = _operated([own for own in known if own.reading == CORRECT])
    discordant = _operated([own for own in known if own.reading == MISLEADING])
    no_place = _operated([own for own in known if own.reading not in (CORRECT, MISLEADING)])
    p = None
    if concordant.patients and discordant.patients:
        from scipy.stats import fisher_exact

        table = [[own.seizure_free, own.patients - own.seizure_free] for own in (concordant, discordant)]
        p = float(fisher_exact(table).pvalue)
    others = {str(own.surgical_outcome) for own in patients if own.seizure_free is None}
    return Surgery(concordant, discordant, no_place, p, tuple(sorted(others)))
