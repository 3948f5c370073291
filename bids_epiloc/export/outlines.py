"""A verdict's findings as outlines in T1w space, with the words that go with them into other systems."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import from_matvec

from bids_epiloc.analysis.verdict import CandidateRecord, Verdict
from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.description import NAME, is_planted
from bids_epiloc.derivatives.outputs import verdict_paths
from bids_epiloc.derivatives.t1w import StoredT1w, read_t1w
from bids_epiloc.derivatives.verdicts import read_ranks, read_verdict
from bids_epiloc.errors import DataError, NoMatchError, UsageError
from bids_epiloc.methods.registry import report_order


@dataclass(frozen=True, eq=False)
class Outline:
    name: str
    description: str
    is_lead: bool
    mask: Volume  # cropped, with an empty rim
    volume_mm3: float


@dataclass(frozen=True, eq=False)
class Outlines:
    places: list[Outline]
    t1w: StoredT1w
    title: str  # a few words for a series' description
    origin: str  # a sentence on what made them
    is_reviewed: bool
    warnings: list[str]


def place_name(verdict: Verdict, candidate: CandidateRecord) -> str:
    """Name a finding or a lead, as in "finding 1: left temporal"."""
    return f"{verdict.grade_of(candidate)} {candidate.rank}: {candidate.side} {candidate.lobe}"


def place_description(verdict: Verdict, candidate: CandidateRecord) -> str:
    """Say what a finding or a lead is, where it lies in the T1w, and how far that can be trusted."""
    assert candidate.peak_t1w
    x, y, z = candidate.peak_t1w
    volume = f", {candidate.volume_t1w_mm3 / 1000:.1f} cm3" if candidate.volume_t1w_mm3 else ""
    sentences = [f"{place_name(verdict, candidate).capitalize()}{volume}, peak at T1w RAS ({x:g}, {y:g}, {z:g}) mm."]
    if candidate in verdict.leads:
        sentences.append("A lead is not a finding: the verdict does not rest on it.")
    elif not verdict.focus:
        sentences.append(f"The verdict is {verdict.verdict}: it names no single focus.")
    unmeasured = "How far the BOLD lies from the T1w here was not measured."
    return " ".join([*sentences, candidate.displacement.words if candidate.displacement else unmeasured])


def choose_verdict(output: Path, participant: str, session: str | None, method: str | None) -> Verdict:
    """Find a participant's verdict. With no `method`, it is the one that heads the report."""
    verdicts = [read_verdict(path) for path in verdict_paths(output) if path.name.startswith(f"sub-{participant}_")]
    chosen = [own for own in verdicts if session in (None, own.session) and method in (None, own.method)]
    if not chosen:
        held = ", ".join(own.method + (f" for session {own.session}" if own.session else "") for own in verdicts)
        fix = f"It holds: {held}." if held else "Check the label, or run the participant level first."
        raise NoMatchError(f"{output} holds no such verdict for sub-{participant}. {fix}")
    if len(sessions := sorted({own.session or "(pooled)" for own in chosen})) > 1:
        raise UsageError(f"sub-{participant} has the sessions {', '.join(sessions)}. Choose with --session-label.")
    return min(chosen, key=lambda verdict: report_order(verdict.method))


def _outline(verdict: Verdict, candidate: CandidateRecord, ranks: Volume) -> Outline:
    voxels = np.argwhere(ranks.data == candidate.rank)
    name = place_name(verdict, candidate)
    if not len(voxels):
        raise DataError(f"The {name} lies outside the T1w, or under a better candidate. There is nothing to outline.")
    corner = voxels.min(axis=0) - 1
    mask = np.zeros(voxels.max(axis=0) - corner + 2, bool)
    mask[tuple((voxels - corner).T)] = True
    cropped = Volume(mask, ranks.affine @ from_matvec(np.eye(3), corner))
    description = place_description(verdict, candidate)
    return Outline(name, description, candidate in verdict.leads, cropped, len(voxels) * ranks.voxel_mm3)


def read_outlines(output: Path, verdict: Verdict, with_leads: bool) -> Outlines:
    """Read the outlines of a verdict's findings and, if asked, of its leads."""
    subject = f"The {verdict.method} verdict of sub-{verdict.participant}"
    candidates, warnings = [*verdict.findings, *(verdict.leads if with_leads else [])], []
    if verdict.leads and not with_leads:
        warnings.append(f"Its leads are left out ({len(verdict.leads)}). Add --leads to export them, drawn dashed.")
    if not (candidates and verdict.shown_on):
        raise DataError(" ".join([f"{subject} is '{verdict.verdict}', so there is no finding to export.", *warnings]))
    t1w = read_t1w(output, verdict.shown_on)
    if t1w is None or candidates[0].peak_t1w is None:
        raise DataError(f"{subject} was reached without a T1w. Add one to the dataset, and run the app again.")
    if candidates[0].displacement is None:
        warnings.append(
            f"{subject} was written by an earlier release, so its outline is blocky, and how far the BOLD lies from "
            "the T1w was not measured. For both, run the participant level again, and then export again."
        )
    ranks = read_ranks(output, verdict, native=True)
    planted, reviewed = "SIMULATED " * is_planted(output), ", after review" * verdict.is_reviewers
    return Outlines(
        places=[_outline(verdict, candidate, ranks) for candidate in candidates],
        t1w=t1w,
        title=f"{planted}{verdict.method} {verdict.verdict}",
        origin=f"From {planted}fMRI by {NAME} {verdict.version}, {verdict.method}{reviewed}: {verdict.verdict}.",
        is_reviewed=verdict.is_reviewers,
        warnings=warnings,
    )
