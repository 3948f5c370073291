"""The focus and the candidates as images: in the template, and in the participant's own spaces."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from msgspec.structs import replace

from bids_epiloc.analysis.metrics import candidate_ranks
from bids_epiloc.analysis.pipeline import Analysis
from bids_epiloc.analysis.verdict import CandidateRecord, Focus, RunRecord
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.derivatives.images import as_image, stage_image
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.derivatives.t1w import t1w_uri
from bids_epiloc.inputs.names import entities_of, session_stem
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.methods.concordance import where
from bids_epiloc.methods.findings import SOZ

if TYPE_CHECKING:
    from bids_epiloc.workflow.anatomy import Anatomy


@dataclass(frozen=True, eq=False)
class RanksInSpace:
    """The candidates, numbered by rank, in one space."""

    field: str  # of `Focus`, for the name of the mask
    space: str
    ranks: np.ndarray
    affine: np.ndarray
    reference: str | None = None  # BIDS's SpatialReference


def _in_each_space(
    ranks: np.ndarray, run: RunRecord, anatomy: Anatomy | None, in_t1w: np.ndarray | None
) -> list[RanksInSpace]:
    spaces = [RanksInSpace("mask", run.space, ranks, grid.AFFINE)]
    if anatomy and anatomy.to_t1w and in_t1w is not None:
        spaces.append(RanksInSpace("mask_t1w", "T1w", in_t1w, anatomy.to_t1w.affine, t1w_uri(run.name)))
    if anatomy and anatomy.child and (to_child := anatomy.to_child):
        page = f"https://www.templateflow.org/browse/#{anatomy.child.partition('+')[0]}"
        spaces.append(RanksInSpace("mask_template", anatomy.child, to_child(ranks), to_child.affine, page))
    return spaces


def stage_masks(
    stage: Stage, analysis: Analysis, anatomy: Anatomy | None, in_t1w: np.ndarray | None
) -> tuple[list[Path], Focus | None]:
    """Write the candidates and the focus in each space. Give the files, and the focus with its masks' names.

    `in_t1w` numbers the candidates on the T1w's voxels.
    """
    verdict, focus, files = analysis.verdict, analysis.verdict.focus, []
    stem, task = session_stem(verdict.participant, verdict.session), entities_of(verdict.runs[0].name)["task"]
    shown = next(run for run in verdict.runs if run.name == verdict.shown_on)
    sources = {"Sources": [uri for run in verdict.runs if run.used for uri in run.sources]}
    places = [where(candidate.cluster) for candidate in analysis.decision.conclusion.candidates]
    legend = pd.DataFrame({"index": range(1, len(places) + 1), "name": places})
    for own in _in_each_space(candidate_ranks(analysis), shown, anatomy, in_t1w):
        parts, is_template = {"task": task, "space": own.space, "desc": verdict.method}, own.space != "T1w"
        sidecar = {**({"SpatialReference": own.reference} if own.reference else {}), **sources}
        name, image = name_of("dseg", stem, **parts), as_image(own.ranks, own.affine, is_template)
        about = {"Description": "Candidate places, numbered by rank. They are not findings."}
        files += stage_image(stage, name, image, sidecar | about)
        write_table(stage.new(table := sidecar_of(name).with_suffix(".tsv")), legend)
        files.append(table)
        if focus:
            name = name_of("mask", stem, **parts)
            image = as_image((own.ranks == 1).astype(np.uint8), own.affine, is_template)
            files += stage_image(stage, name, image, sidecar | {"Type": "ROI"})
            focus = replace(focus, **{own.field: name.name})
    return files, focus


def _stage_cluster(stage: Stage, name: Path, cluster: Cluster, description: str) -> list[Path]:
    volume = np.zeros(grid.SHAPE, np.uint8)
    volume.flat[cluster.voxels] = 1
    return stage_image(stage, name, as_image(volume, grid.AFFINE), {"Type": "ROI", "Description": description})


def stage_lead_masks(stage: Stage, analysis: Analysis) -> tuple[list[Path], tuple[CandidateRecord, ...]]:
    """Write a mask of each place on the first page that is not the focus. Give the files, and the candidates."""
    verdict, files = analysis.verdict, []
    stem, task = session_stem(verdict.participant, verdict.session), entities_of(verdict.runs[0].name)["task"]
    space = next(run.space for run in verdict.runs if run.name == verdict.shown_on)
    candidates = list(verdict.candidates)
    for own in verdict.headline_places[1 if verdict.focus else 0 :]:
        name = name_of("mask", stem, task=task, space=space, desc=f"{verdict.method}Candidate{own.rank}")
        cluster = analysis.decision.conclusion.candidates[own.rank - 1].cluster
        files += _stage_cluster(stage, name, cluster, f"Candidate {own.rank}. It is not a focus.")
        candidates[own.rank - 1] = replace(own, mask=name.name)
    return files, tuple(candidates)


def stage_chosen(stage: Stage, analysis: Analysis, run: RunRecord) -> list[Path]:
    """Write a mask of the main cluster of each component of a run that is epileptic after review."""
    found, files = analysis.decision.findings[run.name], []
    for component in found.named(SOZ):
        label = component.replace("_", "")
        name = name_of("chosen_mask", run.name, space=run.space, label=label, desc=analysis.method.name)
        files += _stage_cluster(stage, name, found.place(component).main, f"{component}, chosen in review")
    return files
