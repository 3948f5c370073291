"""What is kept of a decomposition that was replaced, so that labels which were made for it can still be followed."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from bids_epiloc.analysis.signatures import Signature, signatures_of
from bids_epiloc.derivatives.decompositions import DecompositionRecord, read_arrays
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.records import read_record
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.errors import DataError, MissingInputError
from bids_epiloc.methods.findings import Outline
from bids_epiloc.records import Record
from bids_epiloc.settings import FORMAT_VERSION

_RECORD_NAME = re.compile(r"(?P<run>.+)_desc-(?P<kind>[a-z]+)_decomposition\.json")


class Retired(Record, frozen=True):
    format_version: int
    components: dict[str, Signature]


def present_record(output: Path, run: str, kind: str) -> DecompositionRecord | None:
    path = output / name_of("decomposition", run, desc=kind)
    return read_record(path, DecompositionRecord) if path.exists() else None


def present_signatures(output: Path, run: str, kind: str, record: DecompositionRecord) -> dict[str, Signature]:
    return signatures_of(Outline.of(read_arrays(output.joinpath, run, kind, record)), record.dropped_volumes)


def retired_signatures(output: Path, run: str, identity: str) -> dict[str, Signature] | None:
    path = output / name_of("retired", run, id=identity)
    if not (identity.isalnum() and path.exists()):
        return None
    return read_record(path, Retired, "Restore it from a backup, or label the present components.").components


def retire_replaced(stage: Stage) -> None:
    """Stage the signatures of each stored decomposition that a commit would remove, or replace with another."""
    for name in dict.fromkeys([*stage.written, *stage.obsolete]):
        if not (match := _RECORD_NAME.fullmatch(name.name)):
            continue
        with suppress(DataError, MissingInputError):  # of damaged files, there is nothing to keep
            old = present_record(stage.output, match["run"], match["kind"])
            new = read_record(stage.find(name), DecompositionRecord) if name in stage.written else None
            if old and not (new and new.id == old.id):
                retired = Retired(FORMAT_VERSION, present_signatures(stage.output, match["run"], match["kind"], old))
                stage.new(name_of("retired", match["run"], id=old.id)).write_bytes(msgspec.json.encode(retired))
