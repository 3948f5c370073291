"""The pictures of places on a report's first page, and the images under them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bids_epiloc.analysis.verdict import CandidateRecord, RunRecord, Verdict
from bids_epiloc.anatomy.warp import Projection, Volume
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.t1w import anatomy_stem
from bids_epiloc.derivatives.transforms import read_displacement_field
from bids_epiloc.derivatives.verdicts import read_ranks
from bids_epiloc.inputs.images import open_image, read_volume
from bids_epiloc.inputs.names import OUR_SPACE
from bids_epiloc.report import pictures
from bids_epiloc.report.pictures import Backdrop, Slices

MOST_PICTURES = 4  # further leads are listed in words


@dataclass(frozen=True)
class PlaceView:
    candidate: CandidateRecord
    pictures: tuple[str, str]  # in neurological and radiological orientation
    on_bold: tuple[str, str]  # the same on the mean image of its run
    native: bool  # whether `pictures` show the participant's own T1w


def mean_image(output: Path, run: RunRecord) -> Volume:
    return Volume(*read_volume(output / name_of("boldref", run.name, space=run.space)))


def damage_of(output: Path, run: RunRecord) -> Volume | None:
    """Read where a run has lesions and cavities, if it has any."""
    path = output / name_of("damage", run.name, space=run.space)
    if not path.exists():
        return None
    labels, affine = read_volume(path)
    return Volume(labels.astype(np.uint8), affine)


def place_slices(
    candidate: CandidateRecord, ranks: Volume, backdrop: Backdrop, native: bool = False, tint: float = 0.45
) -> Slices:
    """Outline a candidate in three slices. `ranks` numbers the candidates, in the space of the backdrop."""
    mask = Volume((ranks.data == candidate.rank).astype(np.float32), ranks.affine)
    peak = candidate.peak_t1w if native and candidate.peak_t1w else candidate.peak_mni
    return pictures.focus_slices(backdrop, mask, peak, candidate.peak_mni[0], tint)


def _own_t1w(output: Path, stem: str, damage: Volume | None) -> Backdrop:
    """Read the participant's T1w, and carry the damage into its space."""
    t1w = Volume(*read_volume(output / name_of("t1w", stem)))
    if damage is None:
        return Backdrop.centred(t1w)
    warp = read_displacement_field(open_image(output / name_of("transform", stem, space=OUR_SPACE)))
    coarse = Volume(t1w.data[::2, ::2, ::2], t1w.affine @ np.diag([2, 2, 2, 1]))
    return replace(Backdrop.centred(t1w), damage=Volume(Projection(warp, coarse)(damage.data), coarse.affine))


def place_views(output: Path, verdict: Verdict, backdrop: Backdrop) -> list[PlaceView]:
    """Draw what the verdict rests on, and then its leads; on the participant's T1w if there is one."""
    shown = verdict.headline_places[:MOST_PICTURES]
    if not (shown and verdict.shown_on):
        return []
    native, damage = shown[0].peak_t1w is not None, backdrop.damage
    ranks = own_ranks = read_ranks(output, verdict)
    if native:
        backdrop, own_ranks = (
            _own_t1w(output, anatomy_stem(verdict.shown_on), damage),
            read_ranks(output, verdict, True),
        )
    runs, views = {run.name: run for run in verdict.runs}, []
    for own in shown:
        bold = Backdrop(mean_image(output, runs[own.components[0].run]), damage=damage)
        on_anatomy, on_bold = place_slices(own, own_ranks, backdrop, native), place_slices(own, ranks, bold, tint=0)
        views.append(PlaceView(own, on_anatomy.both_ways(), on_bold.both_ways(82), native))
    return views
