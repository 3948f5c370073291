"""The norms file."""

import hashlib
from dataclasses import asdict
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bids_epiloc.analysis.norms.site import Norms
from bids_epiloc.derivatives.records import read_record, write_record
from bids_epiloc.derivatives.staging import replacing
from bids_epiloc.errors import DataError
from bids_epiloc.settings import Settings

REMAKE = "Give a file that 'epiloc norms' wrote, or make it again."


def with_id(norms: Norms) -> Norms:
    """Name norms by their content. Settings at their defaults are left out, so that a new one changes no id."""
    defaults = asdict(Settings())
    settings = {name: value for name, value in asdict(norms.settings).items() if value != defaults[name]}
    content = msgspec.json.encode([settings, norms.methods, norms.cohorts], order="deterministic")
    return replace(norms, id=hashlib.sha256(content).hexdigest()[:16])


def read_norms(path: Path) -> Norms:
    """Read norms, and refuse any that were changed after they were made."""
    norms = read_record(path, Norms, REMAKE)
    if with_id(norms).id != norms.id:
        raise DataError(f"{path} was changed after it was made: its Id does not fit its content. {REMAKE}")
    return norms


def write_norms(path: Path, norms: Norms) -> None:
    with replacing(path) as temporary:
        write_record(temporary, norms)
