"""Files that may be missing or damaged, and JSON."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path

import charset_normalizer
from isal import isal_zlib

from bids_epiloc.errors import DataError, MissingInputError

MAX_JSON_BYTES = 100_000_000
# The strictest first: UTF-32 and UTF-16 need their byte-order mark, and Latin-1 takes any bytes.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252", "latin_1"]


def is_there(path: Path) -> bool:
    """Tell whether a name exists, be it a link that DataLad has not fetched. An unreadable folder holds nothing."""
    return os.path.lexists(path)


def require(path: Path) -> Path:
    """Refuse a file that is missing, not fetched by DataLad, unreadable or empty, and say which."""
    try:
        if path.is_symlink() and not path.exists():
            raise MissingInputError(f"{path} is a link to content that is not here. Run: datalad get {path}")
        if not path.is_file():
            raise MissingInputError(f"{path} does not exist, or is not a file. Check the path.")
        with path.open("rb") as stream:
            empty = not stream.read(1)
    except OSError as error:
        raise _unreadable(path, error) from error
    if empty:
        raise DataError(f"{path} is empty. Copy or download it again.")
    return path


def _unreadable(path: Path, error: OSError) -> DataError:
    return DataError(f"{path} cannot be read ({error.strerror}). Check its permissions.")


def read_text(path: Path, max_bytes: int) -> str:
    """Read a text file, in Unicode or in the encoding of Western Windows."""
    if require(path).stat().st_size > max_bytes:
        raise DataError(f"{path} is over the limit of {max_bytes // 10**6} MB. Check that it is the right file.")
    try:
        readings = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf)
    except OSError as error:
        raise _unreadable(path, error) from error
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))


def read_json(path: Path) -> dict[str, object]:
    """Read a file that holds one JSON object."""
    try:
        content = json.loads(read_text(path, MAX_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not readable JSON ({error}). Mend the file.") from error
    if not isinstance(content, dict):
        raise DataError(f"{path} must hold one JSON object, in braces. Mend the file.")
    return content


def write_json(path: Path, content: Mapping[str, object]) -> None:
    """Write a JSON object. NaN is refused, since JSON has none."""
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def digest_file(path: Path) -> str:
    """Hash a file's content."""
    try:
        with require(path).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise _unreadable(path, error) from error


def checksum(path: Path) -> str:
    """Sum up a file by its size and CRC. That shows any change but a forged one, ten times faster than a hash."""
    crc = 0
    try:
        with require(path).open("rb") as stream:
            while block := stream.read(2**20):
                crc = isal_zlib.crc32(block, crc)
            return f"{stream.tell()}-{crc}"
    except OSError as error:
        raise _unreadable(path, error) from error


def digest(*parts: object) -> str:
    """Make a short id for values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
