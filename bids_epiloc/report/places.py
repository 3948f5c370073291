"""The pictures of places on a report's first page."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from bids_epiloc.analysis.verdict import CandidateRecord, Verdict
from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.verdicts import read_ranks
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.names import entities_of, session_stem
from bids_epiloc.report import pictures
from bids_epiloc.report.pictures import Backdrop, data_uri

MOST_PICTURES = 2


@dataclass(frozen=True)
class PlaceView:
    candidate: CandidateRecord
    picture: str
    native: bool  # whether it is drawn on the participant's own T1w


def anatomy_stem(run: str) -> str:
    return session_stem(entities_of(run)["sub"], entities_of(run).get("ses"))


def place_picture(candidate: CandidateRecord, ranks: Volume, backdrop: Backdrop, native: bool = False) -> Image.Image:
    """Outline a candidate in three slices. `ranks` numbers the candidates, in the space of the backdrop."""
    mask = Volume((ranks.data == candidate.rank).astype(np.float32), ranks.affine)
    peak = candidate.peak_t1w if native and candidate.peak_t1w else candidate.peak_mni
    return pictures.focus_picture(backdrop, mask, peak, candidate.peak_mni[0])


def place_views(output: Path, verdict: Verdict, backdrop: Backdrop) -> list[PlaceView]:
    """Draw what the verdict rests on, and then its leads; on the participant's T1w if there is one."""
    shown = [*verdict.findings, *verdict.leads][:MOST_PICTURES]
    if not (shown and verdict.shown_on):
        return []
    native = shown[0].peak_t1w is not None
    if native:
        backdrop = Backdrop.centred(Volume(*read_volume(output / name_of("t1w", anatomy_stem(verdict.shown_on)))))
    ranks = read_ranks(output, verdict, native)
    return [PlaceView(own, data_uri(place_picture(own, ranks, backdrop, native)), native) for own in shown]
