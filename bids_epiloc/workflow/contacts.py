"""Each electrode contact's distance and z for a verdict's first candidates.

This rests on the written outputs alone. So new electrodes repeat no analysis, and bad ones cannot cost a verdict.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.analysis.verdict import CandidateRecord, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.derivatives.contacts import Contact, ContactsRecord, Position, Reading, contacts_name
from bids_epiloc.derivatives.decompositions import read_map
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.derivatives.t1w import anatomy_stem, read_t1w
from bids_epiloc.derivatives.verdicts import read_ranks, session_verdicts
from bids_epiloc.export.slicer import Point, write_markups
from bids_epiloc.inputs.electrodes import ElectrodeFiles
from bids_epiloc.inputs.names import entities_of, session_stem
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.workflow.implants import Implant, place_implants
from bids_epiloc.workflow.reuse import StoredResults, electrodes_digest

CANDIDATES = 5
NO_CANDIDATE = "There is no candidate to measure the electrodes against."


def _tenths(value: float) -> float | None:
    return round(float(value), 1) + 0.0 if np.isfinite(value) else None  # adding 0 makes -0 plain


def _position(xyz: np.ndarray) -> Position:
    x, y, z = xyz.round(2).tolist()
    return x, y, z


def _distances(ranks: Volume, rank: int, xyz: np.ndarray) -> np.ndarray:
    """Measure from each position to the nearest voxel of a candidate. It is 0 inside, and NaN if there is none."""
    voxels = np.column_stack(np.unravel_index(np.flatnonzero(rank == ranks.data.T), ranks.data.T.shape)[::-1])
    if not len(voxels):
        return np.full(len(xyz), np.nan)
    centres = move(ranks.affine, voxels)
    nearest = [np.linalg.norm(centres - point, axis=1).argmin() for point in xyz]
    inside = np.abs(ranks.indices(xyz) - voxels[nearest]).max(axis=1) <= 0.5
    return np.where(inside, 0, np.linalg.norm(centres[nearest] - xyz, axis=1))


def _z_at(z: np.ndarray, mni: np.ndarray) -> np.ndarray:
    """Interpolate a map between the voxels that it has. Beyond them, it is NaN and not 0."""
    seen = grid.sample((z != 0).astype(np.float32), mni)
    return np.where(seen >= 0.5, grid.sample(z, mni) / seen.clip(0.5), np.nan)


def _contacts(implant: Implant, ranks: Volume, maps: list[tuple[CandidateRecord, np.ndarray]]) -> list[Contact]:
    known = np.flatnonzero(np.isfinite(implant.mni[:, 0])).tolist()
    xyz = (implant.mni if implant.t1w is None else implant.t1w)[known]
    readings: dict[int, list[Reading]] = {index: [] for index in known}
    for candidate, z in maps:
        peak = np.array(candidate.peak_mni if implant.t1w is None else candidate.peak_t1w)
        to_peak = np.linalg.norm(xyz - peak, axis=1).round(1).tolist()
        columns = (_distances(ranks, candidate.rank, xyz), to_peak, _z_at(z, implant.mni[known]))
        for index, distance, peak_distance, value in zip(known, *columns, strict=True):
            readings[index].append(Reading(candidate.rank, _tenths(distance), peak_distance, _tenths(value)))
    return [
        Contact(
            name,
            implant.table.name,
            _position(implant.mni[index]) if index in readings else None,
            _position(implant.t1w[index]) if index in readings and implant.t1w is not None else None,
            tuple(readings.get(index, ())),
        )
        for index, name in enumerate(implant.names)
    ]


def _row(contact: Contact, verdict: Verdict) -> dict[str, object]:
    row: dict[str, object] = {"name": contact.name, "source": contact.source}
    for space, position in (("mni", contact.mni), ("t1w", contact.t1w)):
        row |= {f"{axis}_{space}": mm for axis, mm in zip("xyz", position or [None] * 3, strict=True)}
    for own in contact.readings:
        statistic = verdict.candidates[own.rank - 1].statistic
        values = {"distance_mm": own.distance_mm, "peak_distance_mm": own.peak_distance_mm, statistic: own.value}
        row |= {f"candidate{own.rank}_{column}": value for column, value in values.items()}
    return row


def _stage_files(stage: Stage, verdict: Verdict, contacts: Sequence[Contact]) -> list[Path]:
    """Write the table and, with a T1w, the markups."""
    files = [contacts_name(verdict)]
    write_table(stage.new(files[0]), pd.DataFrame(_row(contact, verdict) for contact in contacts))
    if points := [Point(contact.name, contact.t1w, contact.source) for contact in contacts if contact.t1w]:
        stem = session_stem(verdict.participant, verdict.session)
        files.append(name_of("markups", stem, desc=verdict.method, what="contacts"))
        write_markups(stage.new(files[-1]), points)
    return files


def _measure(output: Path, verdict: Verdict, implants: Sequence[Implant]) -> list[Contact]:
    ranks = read_ranks(output, verdict, native=implants[0].t1w is not None)
    maps = [(own, read_map(output.joinpath, verdict, own.components[0])) for own in verdict.candidates[:CANDIDATES]]
    return [contact for implant in implants for contact in _contacts(implant, ranks, maps)]


def _visit_with_t1w(verdict: Verdict) -> str | None:
    """Name the visit whose T1w a verdict's candidates were carried to. One from before a T1w was added has none."""
    return anatomy_stem(verdict.shown_on) if verdict.shown_on and verdict.candidates[0].peak_t1w else None


def _drop_orphans(stage: Stage, participant: str, has_electrodes: bool) -> None:
    """Remove contacts whose electrodes or whose verdict is gone, and the report that shows them."""
    for path in stage.output.glob(f"sub-{participant}/**/func/*_contacts.json"):
        if not (has_electrodes and path.with_name(path.name.replace("_contacts.", "_verdict.")).exists()):
            stage.drop(path.relative_to(stage.output))
            stage.obsolete.append(name_of("report", session_stem(participant, entities_of(path.name).get("ses"))))


def stage_contacts(
    store: StoredResults, stem: str, tables: Sequence[ElectrodeFiles], publishable: Callable[[str], str]
) -> list[str]:
    """Bring the contacts of one session's written verdicts up to date, and give the warnings.

    `publishable` takes this machine's folders out of a note.
    """
    stage, warnings = store.stage, list[str]()
    _drop_orphans(stage, entities_of(stem)["sub"], bool(tables))
    if not tables:
        return []
    placed = cache(lambda visit: place_implants(tables, read_t1w(stage.output, visit) if visit else None))
    electrodes = electrodes_digest(tables)
    for verdict in session_verdicts(stage.output, stem):
        name, fingerprint = sidecar_of(contacts_name(verdict)), store.fingerprint(verdict.fingerprint, electrodes)
        record = store.recall(name, ContactsRecord, fingerprint)
        if record is None:
            implants, notes = placed(_visit_with_t1w(verdict)) if verdict.shown_on else ([], [NO_CANDIDATE])
            contacts = _measure(stage.output, verdict, implants) if implants else []
            space = "T1w" if any(contact.t1w for contact in contacts) else "template"
            record = ContactsRecord(verdict.fingerprint, space, tuple(contacts), tuple(map(publishable, notes)))
            stage.seal(name, record, fingerprint, _stage_files(stage, verdict, contacts) if contacts else [])
            stage.obsolete.append(name_of("report", stem))
        warnings += [f"{stem}: {note}" for note in record.notes if note != NO_CANDIDATE]
    return list(dict.fromkeys(warnings))
