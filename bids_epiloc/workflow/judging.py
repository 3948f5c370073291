"""Judging each person of a cohort for each method, with the masks that this needs."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from msgspec import structs

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.group import REVIEWED
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.evaluation.outcomes import NOT_RUN, OTHER_SESSION, Truth, judge
from bids_epiloc.evaluation.results import Judged, share_inside, unjudged_result, with_judgement
from bids_epiloc.evaluation.rows import Result
from bids_epiloc.evaluation.traits import Traits
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.names import entities_of, session_stem
from bids_epiloc.inputs.reference import Entry
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.workflow.cohort import pair_up
from bids_epiloc.workflow.reference_masks import truth_for

log = logging.getLogger(__name__)
TruthReader = Callable[[Entry, Path, str | None], Truth]  # as `truth_for`


def _run_of(verdict: Verdict | None) -> str | None:
    """Name the run whose T1w a verdict's positions are in."""
    return (verdict.shown_on or verdict.analysed_runs[0].name) if verdict and verdict.analysed_runs else None


def _has_t1w(output: Path, verdict: Verdict) -> bool:
    """Say whether a mask in T1w space can be used. Hits and misses must get the same answer."""
    stem = session_stem(verdict.participant, entities_of(_run_of(verdict) or "").get("ses"))
    return (output / name_of("t1w", stem)).exists() and all(own.peak_t1w for own in verdict.candidates)


def _truth(output: Path, entry: Entry, verdict: Verdict | None, read: TruthReader) -> Truth:
    truth = read(entry, output, _run_of(verdict) if entry.mask_space == "T1w" else None)
    in_t1w = truth.mask_mm is not None and truth.mask_space == "T1w"
    if in_t1w and verdict and verdict.analysed_runs and not _has_t1w(output, verdict):
        return Truth(truth.group, truth.side, truth.lobe, lacks_t1w=True)
    return truth


def _resected_share(output: Path, verdict: Verdict, truth: Truth) -> float | None:
    """Measure it from the focus's mask file. An automatic focus that a review replaced has none."""
    if verdict.focus is None or truth.mask_mm is None:
        return None
    wanted = verdict.focus.mask if truth.mask_space == "MNI" else verdict.focus.mask_t1w
    name = next((name for name in verdict.files if Path(name).name == wanted), None)
    return share_inside(Volume(*read_volume(output / name)), truth) if name else None


def _with_reference(result: Result, entry: Entry, traits: Traits) -> Result:
    is_patient = entry.group == "patient"
    return structs.replace(
        result,
        reference_side=entry.side if is_patient and entry.side else None,
        reference_lobe=entry.lobe if is_patient and entry.lobe else None,
        reference_mask=entry.mask.name if is_patient and entry.mask else None,
        age=traits.age,
        sex=traits.sex or None,
        procedure=traits.procedure or None,
        surgical_outcome=traits.outcome or None,
        seizure_free=traits.seizure_free,
    )


def _judge_person(
    output: Path, blank: Result, verdict: Verdict | None, entry: Entry | None, truth: Truth | None, absence: str
) -> Judged:
    result = unjudged_result(blank.method, verdict) if verdict else blank
    traits = entry.traits if entry else Traits()
    traits = traits if traits.age is not None else replace(traits, age=result.age)
    judgement = judge(verdict, truth, absence)
    result = with_judgement(_with_reference(result, entry, traits) if entry else result, verdict, truth, judgement)
    if verdict and truth:
        result = structs.replace(result, resected_share=_resected_share(output, verdict, truth))
    return Judged(judgement, result, verdict.reason if verdict else None, traits.categories)


def judge_cohort(
    output: Path,
    sets: Mapping[str, Sequence[Verdict]],
    reference: Sequence[Entry],
    filters: Filters,
    all_verdicts: Sequence[Verdict],
) -> dict[str, list[Judged]]:
    """Judge each set of verdicts. `all_verdicts` holds those that the filters left out too.

    It goes person by person, so that a mask is read once for all methods, and only one is in memory.
    """
    analysed = defaultdict(set)
    for own in all_verdicts:
        analysed[own.participant].add(own.method)
    pairs = {desc: pair_up(verdicts, reference, filters, analysed) for desc, verdicts in sets.items()}
    read = lru_cache(maxsize=4)(truth_for)
    judged: dict[str, list[Judged]] = {desc: [] for desc in sets}
    without_t1w = set()
    for person in sorted(set().union(*pairs.values())):
        for desc in (desc for desc in sets if person in pairs[desc]):
            verdict, entry = pairs[desc][person]
            truth = _truth(output, entry, verdict, read) if entry else None
            absence = OTHER_SESSION if desc.removesuffix(REVIEWED) in analysed[person] else NOT_RUN
            blank = Result(participant_id=f"sub-{person}", method=desc)
            judged[desc].append(_judge_person(output, blank, verdict, entry, truth, absence))
            if truth and truth.lacks_t1w:
                without_t1w.add(f"sub-{person}")
    if without_t1w:
        log.warning(
            "The masks of %s are in T1w space, but no T1w was registered. These patients are judged by lobe or side, "
            "or else excluded, whatever their verdicts. Give masks in MNI space, or analyse them with their T1w.",
            ", ".join(sorted(without_t1w)),
        )
    return judged


def tidy_rows(desc: str, verdicts: Sequence[Verdict], judged: Sequence[Judged]) -> list[Result]:
    """List the judged rows, and a row for each verdict that they leave out: a further session, or all of them."""
    rows = [own.result for own in judged]
    listed = {(row.participant_id, row.session_id) for row in rows if row.verdict}
    counted = {row.participant_id for row in rows if row.is_judged}
    for result in (unjudged_result(desc, verdict) for verdict in verdicts):
        if (result.participant_id, result.session_id) not in listed:
            reading = "another session was judged" if result.participant_id in counted else "not judged"
            rows.append(structs.replace(result, reading=reading) if judged else result)
    return sorted(rows, key=lambda row: (row.participant_id, row.outcome is None, row.session_id or ""))
