"""The table of electrode contacts that goes with a verdict, and its record."""

from pathlib import Path

from msgspec import field

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.records import read_record
from bids_epiloc.inputs.names import session_stem
from bids_epiloc.records import Record

Position = tuple[float, float, float]


class Reading(Record, frozen=True):
    """How one contact lies to one candidate."""

    rank: int
    distance_mm: float | None = field(name="DistanceMM")  # to its outline, and 0 inside
    peak_distance_mm: float = field(name="PeakDistanceMM")
    value: float | None  # of its map; None where the run has no data


class Contact(Record, frozen=True):
    """One contact. One that its table gives no position has no readings."""

    name: str
    source: str  # the name of its table
    mni: Position | None = field(name="MNI")
    t1w: Position | None = field(name="T1w")
    readings: tuple[Reading, ...]


class ContactsRecord(Record, frozen=True):
    """The contacts beside one verdict's first candidates. With none, the notes say why."""

    verdict: str | None  # that verdict's fingerprint
    measured_in: str  # "T1w", or else the template
    contacts: tuple[Contact, ...]
    notes: tuple[str, ...]


def contacts_name(verdict: Verdict) -> Path:
    return name_of("contacts", session_stem(verdict.participant, verdict.session), desc=verdict.method)


def read_contacts(output: Path, verdict: Verdict) -> ContactsRecord | None:
    """Read the contacts that were measured for this very verdict, if there are any."""
    path = output / sidecar_of(contacts_name(verdict))
    record = read_record(path, ContactsRecord) if path.exists() else None
    return record if record and record.verdict == verdict.fingerprint else None
