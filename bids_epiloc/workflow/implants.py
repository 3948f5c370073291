"""Bringing a participant's electrodes into the T1w that was analysed, and into the template."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.derivatives.t1w import StoredT1w
from bids_epiloc.errors import DataError, EpilocError, as_user_error
from bids_epiloc.inputs.electrodes import ElectrodeFiles, Electrodes, read_electrodes
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.preprocess.likeness import MIN_LIKENESS

# Ours. The template's commissures, and a point above them in the midline.
LANDMARKS = np.array([[0, 2.5, -4.5], [0, -25, -2], [0, -10, 50]])
ACPC_TOLERANCE_MM = 5.0
REACH_MM = {False: 12.0, True: 35.0}  # from the brain: of an implanted contact, and of one on the scalp
MIN_SHARE_IN_REACH = 0.5


@dataclass(frozen=True, eq=False)
class Implant:
    """The contacts of one table. A contact with no position has NaN."""

    table: Path
    names: list[str]
    mni: np.ndarray
    t1w: np.ndarray | None
    notes: list[str]


def _to_t1w(electrodes: Electrodes, t1w: StoredT1w) -> tuple[np.ndarray, list[str]]:
    """Find the matrix from the image that the contacts were placed on to the analysed T1w, and give any notes."""
    path, table = electrodes.image, electrodes.files.table
    if path is None or path.name == t1w.record.t1w:
        return np.eye(4), []
    image = Volume(*read_volume(path))
    matrix, likeness = t1w.place(image)
    if likeness >= MIN_LIKENESS:
        return matrix, []
    from bids_epiloc.preprocess.head import prepare
    from bids_epiloc.preprocess.registration import t1w_to_t1w  # greedy is slow to import

    found = t1w_to_t1w(prepare(image), t1w.brain, t1w.warp) if np.ptp(image.data.clip(0)) else None
    if not (found and found.good):
        raise DataError(
            f"{table} is in the coordinates of {path.name}, whose brain does not match that in {t1w.name}. "
            "Give the contacts on a T1w of this participant, and name it in IntendedFor."
        )
    note = f"The contacts of {table.name} were placed on {path.name}, which was registered to {t1w.name}."
    return t1w.warp.affine @ np.linalg.inv(found.warp.affine), [note]


def _check_acpc(electrodes: Electrodes, landmarks: np.ndarray) -> list[str]:
    """Check that an image's own coordinates are ACPC's, by where the landmarks lie in it. Give any notes."""
    anterior, posterior, above = landmarks
    if np.abs([*anterior, *posterior[[0, 2]], above[0]]).max() <= ACPC_TOLERANCE_MM:
        return []
    finding = f"{electrodes.files.system} says ACPC, but the T1w is not aligned to the commissures"
    if not electrodes.names_its_image:
        raise DataError(
            f"{finding}, so the contacts' space is unknown. Name the aligned T1w in IntendedFor, "
            "or write ScanRAS if these are the T1w's own coordinates."
        )
    return [f"{finding}. The contacts were taken in the coordinates of the image in IntendedFor: check them."]


def _check_reach(files: ElectrodeFiles, mni: np.ndarray) -> None:
    """Refuse contacts that mostly lie far from the brain, as those in another space or unit do."""
    reach_mm = REACH_MM[files.is_scalp]
    brain = KDTree(grid.world(np.flatnonzero(template().brain)))
    distances = brain.query(mni, distance_upper_bound=reach_mm)[0]
    if np.isfinite(distances).mean() < MIN_SHARE_IN_REACH:
        raise DataError(
            f"{files.table} has {np.isinf(distances).sum()} of {len(mni)} contacts over {reach_mm:g} mm from the "
            f"brain. Check the space and the units in {files.system.name}."
        )


def _place(electrodes: Electrodes, t1w: StoredT1w | None) -> Implant:
    files, known, notes = electrodes.files, np.isfinite(electrodes.positions[:, 0]), list[str]()
    mni, native = electrodes.positions.copy(), electrodes.positions.copy()
    if electrodes.in_template:
        native[known] = t1w.warp(mni[known]) if t1w else np.nan
    elif t1w:
        matrix, notes = _to_t1w(electrodes, t1w)
        if electrodes.space == "ACPC":
            notes += _check_acpc(electrodes, move(np.linalg.inv(matrix), t1w.warp(LANDMARKS)))
        native = move(matrix, native)
        mni[known] = t1w.warp.inverse(native[known])
    else:
        raise DataError(
            f"{files.table} is in {electrodes.space} space, and no T1w was used. Add the T1w, or give MNI coordinates."
        )
    _check_reach(files, mni[known])
    if unknown := [name for name, has_position in zip(electrodes.names, known, strict=True) if not has_position]:
        notes.append(f"{files.table.name} gives no position for {', '.join(unknown)}.")
    return Implant(files.table, electrodes.names, mni, native if t1w else None, notes)


def place_implants(tables: Sequence[ElectrodeFiles], t1w: StoredT1w | None) -> tuple[list[Implant], list[str]]:
    """Place each implantation once, by its best table: one in the participant's own space comes before a template's.

    The notes say what was refused, and why.
    """
    readable, notes = [], []
    for files in tables:
        try:
            readable.append(read_electrodes(files))
        except EpilocError as error:
            notes.append(f"Electrodes were not used: {error}")
    implants: dict[object, Implant] = {}
    for electrodes in sorted(readable, key=lambda own: own.in_template == (t1w is not None)):
        if used := implants.get(electrodes.files.implantation):
            if not set(electrodes.names) <= set(used.names):
                notes.append(f"{electrodes.files.table.name} was not used, but has more than {used.table.name}.")
            continue
        try:
            implants[electrodes.files.implantation] = _place(electrodes, t1w)
        except Exception as error:  # even a registration that breaks down must leave the participant a report
            notes.append(f"Electrodes were not used: {as_user_error(error)}")
    return list(implants.values()), notes + [note for implant in implants.values() for note in implant.notes]
