"""The findings and the leads in T1w space: their outlines, z-maps and markups, and what is measured there."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from bids_epiloc.analysis.metrics import candidate_ranks
from bids_epiloc.analysis.pipeline import Analysis
from bids_epiloc.analysis.verdict import Answer, CandidateRecord, Displacement, Location, Verdict
from bids_epiloc.anatomy.warp import Projection, Volume, Warp
from bids_epiloc.derivatives.decompositions import read_map
from bids_epiloc.derivatives.images import as_image, stage_image
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.derivatives.t1w import t1w_uri
from bids_epiloc.export.outlines import place_description, place_name
from bids_epiloc.export.slicer import Point, write_markups
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.names import entities_of, session_stem

if TYPE_CHECKING:
    from bids_epiloc.workflow.anatomy import Anatomy

Z_LEVELS = 30_000  # a z-map is stored as whole numbers up to this, with a scale


def _places(verdict: Verdict) -> list[CandidateRecord]:
    return [*verdict.findings, *verdict.leads]


def ranks_in_t1w(analysis: Analysis, to_t1w: Projection) -> np.ndarray:
    """Number the candidates on the T1w's voxels. Findings and leads get smooth outlines, and lie over the rest."""
    ranks, candidates = candidate_ranks(analysis), analysis.decision.conclusion.candidates
    smooth = [place.rank for place in _places(analysis.verdict)]
    in_t1w = to_t1w(ranks * ~np.isin(ranks, smooth))
    for rank in reversed(smooth):
        in_t1w[to_t1w.smooth_mask(candidates[rank - 1].cluster.voxels)] = rank
    return in_t1w


def _with_t1w_positions[AnyAnswer: Answer](answer: AnyAnswer, warp: Warp) -> AnyAnswer:
    def placed[AnyLocation: Location](location: AnyLocation) -> AnyLocation:
        return replace(location, peak_t1w=tuple(warp(np.array([location.peak_mni], float))[0].round(1).tolist()))

    focus = placed(answer.focus) if answer.focus else None
    return replace(answer, focus=focus, candidates=tuple(map(placed, answer.candidates)))


def _displacement(stage: Stage, verdict: Verdict, place: CandidateRecord, anatomy: Anatomy) -> Displacement:
    """Measure how far the run that shows a place best lies from the T1w there."""
    from bids_epiloc.preprocess.displacement import local_shift  # its optimiser is slow to import

    assert anatomy.t1w and anatomy.warp
    run = next(run for run in verdict.runs if run.name == place.components[0].run)
    mean = read_volume(stage.find(name_of("boldref", run.name, space=run.space)))[0]
    found = local_shift(mean, anatomy.t1w.head.image, anatomy.warp, np.array(place.peak_mni, float))
    if found.vector_mm is None:
        return Displacement(None, None, round(found.match, 2))
    x, y, z = found.vector_mm.round(1).tolist()
    return Displacement((x, y, z), round(float(np.linalg.norm([x, y, z])), 1), round(found.match, 2))


def measured_in_t1w(stage: Stage, verdict: Verdict, anatomy: Anatomy, ranks: np.ndarray) -> Verdict:
    """Add each candidate's position in the T1w, and the volume and the displacement of each finding and lead."""
    assert anatomy.to_t1w and anatomy.warp
    automatic = _with_t1w_positions(verdict.automatic, anatomy.warp) if verdict.automatic else None
    verdict = _with_t1w_positions(verdict, anatomy.warp)
    candidates, focus = list(verdict.candidates), verdict.focus
    for place in _places(verdict):
        volume = round(np.count_nonzero(ranks == place.rank) * Volume(ranks, anatomy.to_t1w.affine).voxel_mm3)
        displacement = _displacement(stage, verdict, place, anatomy)
        candidates[place.rank - 1] = replace(place, volume_t1w_mm3=volume, displacement=displacement)
    if focus:
        focus = replace(focus, volume_t1w_mm3=candidates[0].volume_t1w_mm3, displacement=candidates[0].displacement)
    return replace(verdict, focus=focus, candidates=tuple(candidates), automatic=automatic)


def stage_places(stage: Stage, verdict: Verdict, anatomy: Anatomy, ranks: np.ndarray) -> list[Path]:
    """Write a mask and a z-map of each finding and lead, and their peaks as markups. Give the files."""
    assert anatomy.to_t1w and verdict.shown_on
    stem, to_t1w = session_stem(verdict.participant, verdict.session), anatomy.to_t1w
    files, points = [], []
    for place in _places(verdict):
        assert place.peak_t1w
        label, description = f"{verdict.grade_of(place)}{place.rank}", place_description(verdict, place)
        parts = {"task": entities_of(verdict.runs[0].name)["task"], "label": label, "desc": verdict.method}
        sidecar = {"SpatialReference": t1w_uri(verdict.shown_on), "Description": description}
        mask = as_image((ranks == place.rank).view(np.uint8), to_t1w.affine, template=False)
        files += stage_image(stage, name_of("place_mask", stem, **parts), mask, sidecar | {"Type": "ROI"})

        z = read_map(stage.find, verdict, place.components[0])
        step = float(np.abs(z).max()) / Z_LEVELS
        image = as_image(to_t1w(z / step, np.int16), to_t1w.affine, template=False)
        image.header.set_slope_inter(step, 0)
        name = name_of("place_map", stem, stat=place.statistic, **parts)
        files += stage_image(stage, name, image, sidecar | {"Map": place.components[0]})
        points.append(Point(place_name(verdict, place), place.peak_t1w, f"{description} {verdict.notice}"))
    if points:
        files.append(name_of("markups", stem, desc=verdict.method, what="peaks"))
        write_markups(stage.new(files[-1]), points)
    return files
