"""The focus and the candidates as images: in the template, and in the participant's own spaces."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.results import as_image, stage_image
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.inputs.names import entities_of, session_stem
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.methods.concordance import where
from bids_epiloc.methods.findings import LOCALIZED, SOZ, Conclusion, Findings

if TYPE_CHECKING:
    from bids_epiloc.workflow.anatomy import Anatomy


def _numbered(clusters: list[Cluster]) -> np.ndarray:
    """Where two overlap, the better one wins."""
    volume = np.zeros(grid.SHAPE, np.uint8)
    for rank, cluster in reversed(list(enumerate(clusters, 1))):
        volume.flat[cluster.voxels] = rank
    return volume


def stage_masks(
    stage: Stage,
    stem: str,
    parts: dict[str, str],
    conclusion: Conclusion,
    sources: list[str],
    anatomy: "Anatomy | None",
    run: str,
) -> tuple[list[Path], dict[str, str]]:
    """The files, and the names of the focus masks for the verdict. `anatomy` is that of `run`'s session."""
    clusters = [candidate.cluster for candidate in conclusion.candidates]
    ranks = _numbered(clusters)
    spaces: dict[str, tuple[str, np.ndarray, np.ndarray, dict[str, Any]]] = {
        "Mask": (parts["space"], ranks, grid.AFFINE, {})
    }
    if anatomy and anatomy.to_t1w:
        t1w = name_of("t1w", session_stem(entities_of(run)["sub"], entities_of(run).get("ses")))
        reference = {"SpatialReference": f"bids::{t1w.as_posix()}"}
        spaces["MaskT1w"] = ("T1w", anatomy.to_t1w(ranks), anatomy.to_t1w.affine, reference)
    if anatomy and anatomy.child and anatomy.to_child:
        reference = {"SpatialReference": f"https://www.templateflow.org/browse/#{anatomy.child.partition('+')[0]}"}
        spaces["MaskTemplate"] = (anatomy.child, anatomy.to_child(ranks), anatomy.to_child.affine, reference)
    legend = pd.DataFrame({"index": range(1, len(clusters) + 1), "name": map(where, clusters)})
    files, named = [], {}
    for key, (space, volume, affine, sidecar) in spaces.items():
        sidecar, name = sidecar | {"Sources": sources}, name_of("dseg", stem, **parts | {"space": space})
        described = sidecar | {"Description": "Candidate places, numbered by rank. They are not findings."}
        files += stage_image(stage, name, as_image(volume, affine, space != "T1w"), described)
        write_table(stage.new(table := sidecar_of(name).with_suffix(".tsv")), legend)
        files.append(table)
        if conclusion.verdict == LOCALIZED:
            name = name_of("mask", stem, **parts | {"space": space})
            image = as_image((volume == 1).astype(np.uint8), affine, space != "T1w")
            files += stage_image(stage, name, image, sidecar | {"Type": "ROI"})
            named[key] = name.name
    return files, named


def stage_chosen(stage: Stage, found: Findings, space: str, method: str) -> list[Path]:
    """A mask of the main cluster of each component that a reviewer's labels call epileptic."""
    files = []
    for component in found.named(SOZ):
        name = name_of("chosen_mask", found.run, space=space, label=component.replace("_", ""), desc=method)
        image = as_image(_numbered([found.places[component].main]), grid.AFFINE)
        files += stage_image(stage, name, image, {"Type": "ROI", "Description": f"{component}, chosen in review"})
    return files
