"""A session's report, from the written outputs alone."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from bids_epiloc.analysis.verdict import RunRecord, Verdict
from bids_epiloc.anatomy.clusters import SAME_PLACE_MM
from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.description import is_planted
from bids_epiloc.derivatives.metrics import read_column_meanings
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.t1w import anatomy_stem
from bids_epiloc.derivatives.verdicts import session_verdicts
from bids_epiloc.inputs.files import digest
from bids_epiloc.inputs.names import session_stem
from bids_epiloc.report import pictures, wording
from bids_epiloc.report.components import CandidateView, RunComponents, TableRow, embedded_image
from bids_epiloc.report.contacts import contacts_for_viewer, contacts_views
from bids_epiloc.report.hypotheses import hypothesis_views
from bids_epiloc.report.pages import write_page
from bids_epiloc.report.pictures import Backdrop
from bids_epiloc.report.places import damage_of, mean_image, place_views
from bids_epiloc.report.quality import AnatomyView, anatomy_view, quality_view

OPEN_CANDIDATES = 5  # of a longer list, the rest are found in the table


@dataclass(frozen=True)
class ComponentViews:
    rows: list[TableRow]
    candidates: dict[str, CandidateView]  # by method and rank, as in "epiloc-1"
    meanings: dict[str, str]  # of the features


def _component_views(output: Path, verdicts: list[Verdict], backdrop: Backdrop) -> ComponentViews:
    """Draw every component and the first candidates, with one run in memory at a time."""
    entries: dict[str, list[tuple[Verdict, RunRecord]]] = {}
    for verdict in verdicts:
        for run in verdict.analysed_runs:
            entries.setdefault(run.name, []).append((verdict, run))
    rows: list[TableRow] = []
    candidates: dict[str, CandidateView] = {}
    meanings: dict[str, str] = {}
    for name, own in entries.items():
        components = RunComponents.read(output, own)
        rows += components.rows(backdrop)
        for verdict, run in own:
            meanings |= read_column_meanings(output, run, verdict.method)
            for candidate in verdict.candidates[:OPEN_CANDIDATES]:
                if (best := candidate.components[0]).run == name:
                    view = components.candidate(best.component, candidate.peak_mni, backdrop, run)
                    candidates[f"{verdict.method}-{candidate.rank}"] = view
    measured = {name for row in rows for name in row.features}
    return ComponentViews(rows, candidates, {name: text for name, text in meanings.items() if name in measured})


def _for_viewer(volume: Volume) -> str:
    return embedded_image((volume.data * (240 / Backdrop(volume).white)).clip(0, 255).astype(np.uint8), volume.affine)


def _damage_edges(damage: Volume) -> str:
    """Make an image of the outlines of lesions and cavities, on a grid that is fine enough for a thin line."""
    fine = damage.data.repeat(3, 0).repeat(3, 1).repeat(3, 2)
    affine = damage.affine @ from_matvec(np.eye(3) / 3, np.full(3, -1 / 3))
    return embedded_image(fine * (ndimage.minimum_filter(fine, 3) != fine), affine)


def _script_data(output: Path, verdicts: list[Verdict], views: ComponentViews, backdrop: Backdrop) -> dict[str, object]:
    """Gather what review.js and viewer.js need."""
    fields = ("run", "component", "decomposition", "features", "series", "step_s")
    runs = {run.name: run for verdict in verdicts for run in verdict.runs}
    shown_runs = dict.fromkeys(view.overlay.run for view in views.candidates.values())
    return {
        "stem": session_stem(verdicts[0].participant, verdicts[0].session),
        "edition": digest([verdict.fingerprint for verdict in verdicts]),
        "rows": [{field: getattr(row, field) for field in fields} for row in views.rows],
        "features": views.meanings,
        "anatomy": _for_viewer(backdrop.volume) if views.candidates else None,
        "bold": {name: _for_viewer(mean_image(output, runs[name])) for name in shown_runs},
        "damage": _damage_edges(backdrop.damage) if backdrop.damage else None,
        "overlays": {key: asdict(view.overlay) for key, view in views.candidates.items()},
    }


def _disagree(verdicts: list[Verdict]) -> bool:
    foci = [verdict.focus for verdict in verdicts if verdict.focus]
    apart = (math.dist(focus.peak_mni, foci[0].peak_mni) for focus in foci)
    return len({focus.side for focus in foci}) > 1 or max(apart, default=0) > SAME_PLACE_MM


def _own_backdrop(anatomies: list[AnatomyView | None]) -> Backdrop | None:
    """Use the participant's T1w only if all runs share it, and it fits the template."""
    anatomy = anatomies[0] if len(anatomies) == 1 else None
    fits = anatomy and anatomy.registration.fit >= anatomy.registration.fit_needed
    return Backdrop(anatomy.volume) if anatomy and fits else None


def write_report(output: Path, stem: str) -> Path:
    """Write the report of one session. The first method gives the headline, whichever was reviewed."""
    verdicts = session_verdicts(output, stem)
    main = verdicts[0]
    runs = {run.name: run for verdict in [*verdicts, main] for run in verdict.runs}
    anatomies = {own: anatomy_view(output, own) for own in dict.fromkeys(map(anatomy_stem, runs))}
    own_backdrop = _own_backdrop(list(anatomies.values()))
    backdrop = own_backdrop or pictures.template_backdrop()
    if main.shown_on:
        backdrop = replace(backdrop, damage=damage_of(output, runs[main.shown_on]))
    views = _component_views(output, verdicts, backdrop)
    contacts = contacts_views(output, verdicts)
    content = {
        "stem": stem,
        "planted": is_planted(output),
        "main": main,
        "verdicts": verdicts,
        "places": place_views(output, main, backdrop),
        "hypotheses": hypothesis_views(output, verdicts, backdrop),
        "disagree": _disagree(verdicts),
        "qualities": [quality_view(output, run, main.settings) for run in runs.values()],
        "anatomies": {own: anatomy for own, anatomy in anatomies.items() if anatomy},
        "own_backdrop": own_backdrop is not None,
        "has_damage": backdrop.damage is not None,
        "rows": views.rows,
        "views": views.candidates,
        "contacts": contacts,
        "script_data": _script_data(output, verdicts, views, backdrop)
        | {"contacts": contacts_for_viewer(contacts, backdrop.volume)},
        "paragraph": wording.methods_paragraph(verdicts),
        "wording": wording,
    }
    write_page(path := output / name_of("report", stem), "participant.html", content)
    return path
