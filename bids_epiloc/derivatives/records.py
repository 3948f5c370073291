"""Typed records as JSON files."""

from pathlib import Path

import msgspec

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import read_json
from bids_epiloc.records import to_text
from bids_epiloc.settings import FORMAT_VERSION

REDO = "Run the participant level again with --overwrite."


def check_version(version: object, path: Path) -> None:
    if version != FORMAT_VERSION:
        raise DataError(
            f"{path} has the FormatVersion {version!r}, and this release reads {FORMAT_VERSION}. "
            "Check that it is the right file, or upgrade bids_epiloc."
        )


def read_record[Kind](path: Path, kind: type[Kind], fix: str = REDO) -> Kind:
    """Read and validate a record. Keys that it does not know are passed over."""
    content = read_json(path)
    if "format_version" in getattr(kind, "__struct_fields__", ()):
        check_version(content.get("FormatVersion"), path)
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise DataError(f"{path} is damaged ({error}). {fix}") from error


def write_record(path: Path, record: object) -> None:
    path.write_text(to_text(record), encoding="utf-8")
