"""A session's hypotheses, with their masks placed on the grid."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from bids_epiloc.analysis.hypotheses import Hypothesis
from bids_epiloc.inputs.dataset import MaskFile
from bids_epiloc.inputs.files import digest, digest_file
from bids_epiloc.inputs.hypotheses import AskedMask, Question
from bids_epiloc.inputs.images import open_image
from bids_epiloc.inputs.names import OUR_SPACE, entities_of, is_own_space
from bids_epiloc.workflow.loading import Loader, visit_of

SCANNER_CODE, MNI_CODE = 1, 4  # of a NIfTI header's sform


def _space_of(mask: AskedMask, t1ws: Sequence[Path]) -> str | None:
    """Name a mask's template, or give None for the participant's own space.

    Where nothing says, the header decides; else a BIDS name or a T1w's own grid means the T1w.
    """
    if mask.space:
        return None if is_own_space(mask.space) else mask.space
    image = open_image(mask.path)
    if image.header["sform_code"] == MNI_CODE:
        return OUR_SPACE
    if image.header["sform_code"] == SCANNER_CODE or "sub" in entities_of(mask.path.name):
        return None
    others = [open_image(path) for path in t1ws if path.exists()]
    on_t1w = any(
        own.shape[:3] == image.shape[:3] and np.allclose(own.affine, image.affine, atol=0.01) for own in others
    )
    return None if on_t1w else OUR_SPACE


def _placed(asked: AskedMask, session: str | None, loader: Loader) -> np.ndarray | str:
    """Put a mask on the grid as a lesion mask is, by way of the T1w of the session that it names, or of the first."""
    from bids_epiloc.workflow.lesion_masks import place_mask, read_mask

    if not loader.session.runs:
        return "no run is usable"
    session = session or entities_of(asked.path.name).get("ses")
    run = min(loader.session.runs, key=lambda run: visit_of(run.name) != session).name
    files = loader.session.anatomy[visit_of(run)]
    t1ws = [t1w.image for t1w in files.t1ws]
    space = _space_of(asked, t1ws)
    if space is None and session and visit_of(run) != session:
        return f"it is in the T1w space of session {session}. Give it in this session's, or in MNI space"
    mask = read_mask(MaskFile(asked.path, False, space, () if space else files.originals), t1ws)
    if not mask.volume.data.any():
        return "it marks no voxel"
    anatomy = None if space else loader.anatomy_of(run)
    return place_mask(mask, anatomy.t1w if anatomy else None, {})


def hypotheses_of(questions: Sequence[Question], loader: Loader) -> list[Hypothesis]:
    """List what is asked about one session, each once."""
    session = loader.session
    own = {q.place: q.session for q in questions if q.is_about(session.participant, list(session.anatomy))}
    names = [place.path.name for place in own if isinstance(place, AskedMask)]
    hypotheses = []
    for number, (place, visit) in enumerate(own.items(), 1):
        if isinstance(place, AskedMask):
            name = place.path.name if names.count(place.path.name) == 1 else f"{place.path.name} ({number})"
            made_from = digest(digest_file(place.path), place.space, visit)
            hypotheses.append(Hypothesis(name, partial(_placed, place, visit, loader), made_from))
        else:
            hypotheses.append(Hypothesis(place.name, place.mask))
    return hypotheses
