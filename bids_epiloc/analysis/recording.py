"""From a decision to the verdict's record."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import asdict, replace

from bids_epiloc import RESEARCH_NOTICE, __version__
from bids_epiloc.analysis.blind_spots import blind_spots
from bids_epiloc.analysis.deciding import NO_DISCHARGES, NOT_JUDGED, Decision, outside_range
from bids_epiloc.analysis.events import Marks
from bids_epiloc.analysis.norms.standing import notes_on
from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.analysis.verdict import (
    Answer,
    AppliedLabel,
    CandidateRecord,
    ComponentName,
    Focus,
    Location,
    ModelRecord,
    Repeatability,
    RunRecord,
    SpreadRecord,
    Verdict,
)
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.features.discharges import agreement
from bids_epiloc.ica.components import WHOLE_BRAIN, kind_of
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.conclusion import FAILED, LOCALIZED, Candidate, Follower, shown_score
from bids_epiloc.methods.concordance import concordance
from bids_epiloc.settings import FORMAT_VERSION, Settings


def location_of(cluster: Cluster) -> Location:
    x, y, z = cluster.peak_mm.astype(int).tolist()
    return Location(
        peak_mni=(x, y, z),
        side=cluster.side,
        lobe=cluster.lobe,
        region=cluster.region,
        regions=cluster.regions,
        volume_mm3=round(cluster.volume_mm3),
    )


def _place_of(candidate: Candidate, decision: Decision) -> Location:
    share = decision.lesion_share(candidate)
    return replace(location_of(candidate.cluster), in_lesion=None if share is None else round(share, 2))


def _reason(decision: Decision) -> str:
    """Give the conclusion's reason, and say how its focus lies to a lesion mask."""
    conclusion = decision.conclusion
    share = decision.lesion_share(conclusion.candidates[0]) if conclusion.verdict == LOCALIZED else None
    if share is None:
        return conclusion.reason
    if share == 0:
        return f"{conclusion.reason} It lies outside the lesion mask."
    lies = "is in the lesion" if share >= 0.5 else "reaches into the lesion"
    return f"{conclusion.reason} The focus {lies}: {share:.0%} of it lies in the mask."


def _spread(follower: Follower) -> SpreadRecord:
    strength, lag_s = round(float(follower.strength), 2), round(float(follower.lag_s), 1)
    return SpreadRecord(**asdict(location_of(follower.cluster)), strength=strength, lag_s=lag_s)


def _candidate(rank: int, candidate: Candidate, decision: Decision, method: Method) -> CandidateRecord:
    score = float(shown_score(candidate.score, method.threshold))
    seeds = None if candidate.repeatability is None else float(candidate.repeatability)
    statistics = {search.kind: search.statistic for search in method.searches}
    return CandidateRecord(
        **asdict(_place_of(candidate, decision)),
        rank=rank,
        score=None if np.isnan(score) else round(score, 4),
        grade=decision.conclusion.grade_of(candidate),
        strength=candidate.strength,
        components=tuple(ComponentName(*member) for member in candidate.members),
        statistic=statistics.get(kind_of(candidate.members[0].component), "z"),
        repeatability=Repeatability(seeds, len(candidate.members), len(decision.voters)),
        reasons=tuple(map(str, candidate.reasons)),
        alternatives=candidate.alternatives,
        spread=tuple(map(_spread, candidate.spread)),
    )


def answer_of(decision: Decision, method: Method) -> Answer:
    conclusion = decision.conclusion
    localized = conclusion.verdict == LOCALIZED
    return Answer(
        verdict=conclusion.verdict,
        reason=_reason(decision),
        pattern=conclusion.pattern,
        lateralisation=conclusion.lateralisation,
        focus=Focus(**asdict(_place_of(conclusion.candidates[0], decision))) if localized else None,
        candidates=tuple(_candidate(rank, own, decision, method) for rank, own in enumerate(conclusion.candidates, 1)),
        concordance=concordance([decision.findings[run] for run in decision.voters], conclusion.selected),
        norms=decision.standing,
    )


def _with_agreement(
    candidate: CandidateRecord, decision: Decision, method: Method, runs: Sequence[MeasuredRun]
) -> CandidateRecord:
    """Hold a candidate's time course against the discharges, once the verdict has been reached."""
    best = candidate.components[0]
    run = next(run for run in runs if run.name == best.run)
    found = agreement(decision.findings[run.name].course(best.component), run.marks.stretches, run.check.quality.tr_s)
    return replace(candidate, agreement=replace(found, p=None) if found and method.needs_discharges else found)


def _event_notes(marks: Marks, method: Method) -> list[str]:
    """Say what was passed over in a run's events. To a blind method, a task's own events are no news."""
    notes = marks.notes if marks.stretches or method.needs_discharges else ()
    return [*notes, *(f"No discharges are drawn: {fault}" for fault in marks.faults)]


def _run_record(run: MeasuredRun, decision: Decision, method: Method) -> RunRecord:
    outlines = run.findings[method.name].outlines if run.findings else {}
    identities = {kind: outline.identity for kind, outline in outlines.items()}
    used = run.name in decision.voters
    return RunRecord(
        name=run.name,
        used=used,
        reason=None if used else "; ".join(run.check.faults or outside_range(method, run) or [NO_DISCHARGES]),
        selected=tuple(decision.conclusion.selected_in(run.name)),
        space=run.space,
        decomposition=identities.pop(WHOLE_BRAIN, None),
        own_decomposition=identities.pop(method.name, None),
        further_decompositions=identities,
        age_years=run.age_years,
        dropped_volumes=run.check.dropped_volumes,
        quality=run.check.quality,
        preprocessing=run.check.preprocessing,
        protocol=run.protocol,
        notes=(*run.check.notes, *run.ica_notes, *_event_notes(run.marks, method)),
        sources=run.sources,
        discharges=run.marks.stretches,
        events_digest=run.marks.digest,
    )


def unmatched_warning(label: AppliedLabel) -> str:
    return (
        f"The reviewer's label '{label.label}' for {label.component} of {label.run} ({label.place}) fits none of "
        "the present components. It is kept, but does not count."
    )


def _notes(method: Method, voters: Sequence[MeasuredRun], applied: Sequence[AppliedLabel]) -> tuple[str, ...]:
    notes = blind_spots([run.check.quality for run in voters])
    if method.deciding_models and any(run.age_years is None for run in voters):
        low, high = method.deciding_models[0].card.covers.age_years
        notes.append(f"No age was given. It was taken to be within the model's {low:g} to {high:g} years.")
    return (*notes, *(unmatched_warning(label) for label in applied if not label.matched))


def _bare_verdict(answer: Answer, method: Method, settings: Settings, participant: str, session: str | None) -> Verdict:
    return Verdict(
        **asdict(answer),
        format_version=FORMAT_VERSION,
        method=method.name,
        participant=participant,
        session=session,
        notes=(),
        runs=(),
        overridden=False,
        notice=RESEARCH_NOTICE,
        settings=settings,
        models={kind: ModelRecord(model.identity, model.card) for kind, model in method.models.items()},
        version=__version__,
    )


def failed_verdict(message: str, method: Method, settings: Settings, participant: str, session: str | None) -> Verdict:
    answer = Answer(
        verdict=FAILED, reason=message, lateralisation=NOT_JUDGED, focus=None, candidates=(), concordance=None
    )
    return _bare_verdict(answer, method, settings, participant, session)


def verdict_of(
    decision: Decision,
    method: Method,
    runs: Sequence[MeasuredRun],
    applied: tuple[AppliedLabel, ...],
    settings: Settings,
    participant: str,
    session: str | None,
) -> Verdict:
    candidates = decision.conclusion.candidates
    norms_notes = notes_on(decision.standing, decision.peers) if decision.standing and decision.peers else []
    answer = answer_of(decision, method)
    return replace(
        _bare_verdict(answer, method, settings, participant, session),
        candidates=tuple(_with_agreement(own, decision, method, runs) for own in answer.candidates),
        notes=(*_notes(method, [run for run in runs if run.name in decision.voters], applied), *norms_notes),
        runs=tuple(_run_record(run, decision, method) for run in runs),
        review=applied,
        shown_on=candidates[0].members[0].run if candidates else None,
    )
