"""The report's electrodes: their table, and their image for the viewer."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.derivatives.contacts import Contact, ContactsRecord, contacts_name, read_contacts
from bids_epiloc.report.components import embedded_image

SHOWN_CANDIDATES = 3  # the file has more
RADIUS_MM = 2.0  # of a dot: contacts are often 3.5 mm apart


@dataclass(frozen=True)
class ContactsView:
    verdict: Verdict
    record: ContactsRecord

    @property
    def file(self) -> str:
        return contacts_name(self.verdict).name

    @property
    def placed(self) -> list[Contact]:
        """The contacts that have a position, the nearest to the first candidate first."""
        placed = [contact for contact in self.record.contacts if contact.readings]
        return sorted(placed, key=lambda own: (own.readings[0].distance_mm or 0, own.readings[0].peak_distance_mm))

    @property
    def ranks(self) -> range:
        """Index the candidates that the table shows."""
        return range(min(SHOWN_CANDIDATES, len(self.verdict.candidates)))

    @property
    def has_several_sources(self) -> bool:
        return len({contact.source for contact in self.record.contacts}) > 1


def contacts_views(output: Path, verdicts: list[Verdict]) -> list[ContactsView]:
    return [ContactsView(verdict, record) for verdict in verdicts if (record := read_contacts(output, verdict))]


def contacts_for_viewer(views: list[ContactsView], anatomy: Volume) -> dict[str, object] | None:
    """Give the contacts' names and positions, and an image with a dot at each, on the voxels of the anatomy."""
    contacts = next((view.placed for view in views if view.placed), None)
    if contacts is None:
        return None
    centres, dots = np.array([contact.mni for contact in contacts]), np.zeros(anatomy.data.shape, np.uint8)
    around = np.indices((5, 5, 5)).reshape(3, -1).T - 2
    voxels = np.rint(anatomy.indices(centres)).astype(int)[:, None] + around
    near = np.linalg.norm(move(anatomy.affine, voxels) - centres[:, None], axis=-1) <= RADIUS_MM
    dots[tuple(voxels[near & np.all((voxels >= 0) & (voxels < dots.shape), axis=-1)].T)] = 1
    points = [{"name": contact.name, "mni": contact.mni} for contact in contacts]
    return {"image": embedded_image(dots, anatomy.affine), "points": points}
