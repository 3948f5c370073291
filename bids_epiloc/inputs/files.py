"""Files that may be missing or damaged, and JSON."""

import hashlib
import json
from pathlib import Path
from typing import Any

from bids_epiloc.errors import DataError, MissingInputError


def require(path: Path) -> Path:
    """Tell a missing file from one that DataLad has not fetched, and from an empty one."""
    if path.is_symlink() and not path.exists():
        raise MissingInputError(f"{path} is a link to content that is not here. Run: datalad get {path}")
    if not path.is_file():
        raise MissingInputError(f"{path} does not exist, or is not a file. Check the path.")
    if path.stat().st_size == 0:
        raise DataError(f"{path} is empty. Copy or download it again.")
    return path


def read_text(path: Path, max_bytes: int) -> str:
    if require(path).stat().st_size > max_bytes:
        raise DataError(f"{path} is over the limit of {max_bytes // 10**6} MB. Check that it is the right file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it again with the UTF-8 encoding.") from error
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}). Check its permissions.") from error


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(require(path).read_bytes())
    except (ValueError, OSError, RecursionError) as error:
        raise DataError(f"{path} is not readable JSON ({error}). Mend the file.") from error
    if not isinstance(content, dict):
        raise DataError(f"{path} must hold one JSON object, in braces. Mend the file.")
    return content


def write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def digest_file(path: Path) -> str:
    try:
        with require(path).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}). Check its permissions.") from error


def digest(*parts: object) -> str:
    """A short id for values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
