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


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(require(path).read_bytes())
    except (ValueError, OSError) as error:
        raise DataError(f"{path} is not readable JSON ({error}). Mend the file.") from error
    if not isinstance(content, dict):
        raise DataError(f"{path} must hold one JSON object, in braces. Mend the file.")
    return content


def digest_file(path: Path) -> str:
    try:
        with require(path).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}). Check its permissions.") from error


def digest(*parts: object) -> str:
    """A short id for values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
