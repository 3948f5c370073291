"""A reference table's T1w masks, carried from the T1w that they were drawn on to the one that a verdict uses."""

import logging
from pathlib import Path

import numpy as np

from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.records import read_record
from bids_epiloc.derivatives.transforms import OriginalRecord, RegistrationRecord
from bids_epiloc.errors import DataError
from bids_epiloc.evaluation.outcomes import Truth
from bids_epiloc.inputs.ages import same_label
from bids_epiloc.inputs.images import open_image, read_volume
from bids_epiloc.inputs.names import OUR_SPACE, T1W_SPACES, entities_of, session_stem
from bids_epiloc.inputs.reference import Entry

log = logging.getLogger(__name__)


def _session_of(mask: Path) -> str | None:
    """Reads a mask's session from its name, or from the BIDS folder that it lies in."""
    folders = entities_of("_".join(mask.parts[-3:-1]))
    return entities_of(mask.name.partition(".")[0]).get("ses") or folders.get("ses")


def _of_session(originals: tuple[OriginalRecord, ...], session: str | None) -> list[OriginalRecord]:
    return [own for own in originals if session and same_label(session, entities_of(own.name).get("ses", ""))]


def _to_t1w(entry: Entry, path: Path, record: RegistrationRecord, t1w: Path, visit: str | None) -> np.ndarray:
    """Finds the matrix from a mask to the T1w in use, by the session in its name and else by its grid."""
    mask, image, session = Volume(*read_volume(path)), open_image(t1w), _session_of(path)
    on_t1w = mask.is_on(image.shape, image.affine)
    if on_t1w and (session is None or entities_of(path.name).get("space") in T1W_SPACES):
        return np.eye(4)
    alike = [own for own in record.originals if own.shape and mask.is_on(own.shape, np.array(own.affine))]
    named = _of_session(record.originals, session or entry.session)
    if session is None:
        unseen = [own for own in _of_session(record.originals, visit) if own.shape is None]
        named = [own for own in named if own in alike] or alike or named or unseen
    if named:
        original = next((own for own in named if own in alike), named[0])
        if original.to_t1w is None:
            raise DataError(
                f"{path} ({entry.where}) needs {original.name}_from-orig_to-T1w, which could not be read. "
                "Copy or download it again, and run the participant level again."
            )
        return np.array(original.to_t1w)
    if session is None or on_t1w:
        return np.eye(4)
    if record.t1w is None:
        log.warning("%s is taken to be in the space of %s. To check that, run the participant level again.", path, t1w)
    elif not same_label(session, entities_of(record.t1w).get("ses", session)) or record.originals:
        raise DataError(
            f"{path} ({entry.where}) is from session {session}, and nothing leads from there to {record.t1w}. "
            "Register the mask to that T1w, and resample it to its grid."
        )
    return np.eye(4)


def truth_for(entry: Entry, output: Path, run: str | None) -> Truth:
    """Gives what a row says of the focus, with a T1w mask in the space of the T1w that serves a run."""
    truth = entry.truth()
    if run is None or entry.mask is None or truth.mask_mm is None or truth.mask_space != "T1w":
        return truth
    visit = entities_of(run).get("ses")
    stem = session_stem(entities_of(run)["sub"], visit)
    if not (t1w := output / name_of("t1w", stem)).exists():
        return truth
    record = read_record(output / sidecar_of(name_of("transform", stem, space=OUR_SPACE)), RegistrationRecord)
    return truth.moved(_to_t1w(entry, entry.mask, record, t1w, visit))
