"""Finding the raw dataset behind derivatives. fMRIPrep copies neither ages, lesion masks nor events from it."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from bids_epiloc.errors import DataError, MissingInputError, UsageError
from bids_epiloc.inputs.files import is_there, read_json

DESCRIPTION = "dataset_description.json"
_LINK_NAMES = ("raw", "source")  # fMRIPrep's, and our own


def is_derivative(description: Mapping[str, object]) -> bool:
    """Tell whether a description is of derivatives, in today's words or in those of fMRIPrep before 20.2."""
    return str(description.get("DatasetType")).lower() == "derivative" or "PipelineDescription" in description


def linked_places(description: Mapping[str, object]) -> list[str]:
    """List where a description's DatasetLinks say that its input is."""
    links = description.get("DatasetLinks")
    if not isinstance(links, dict):
        return []
    return [links[name] for name in _LINK_NAMES if isinstance(links.get(name), str)]


def _usual_places(root: Path) -> list[Path]:
    """List where BIDS layouts keep the raw data: above the derivatives, beside them, or inside them."""
    root = Path(os.path.normpath(root))
    above = [parent.parent for parent in root.parents[:3] if parent.name == "derivatives"]
    studies = [*above, root]
    inner = [study / name for study in studies for name in ("rawdata", "sourcedata/raw", "sourcedata")]
    return [*above, root.parent, *inner]


def _shares_people(root: Path, other: Path) -> bool:
    """Tell whether a folder can say anything about the participants of `root`."""
    return is_there(other / "participants.tsv") or any(is_there(other / path.name) for path in root.glob("sub-*"))


def _candidates(root: Path, description: Mapping[str, object]) -> list[Path]:
    links = [unquote(urlsplit(link).path) if link.startswith("file:") else link for link in linked_places(description)]
    return [*((root / link) for link in links), *_usual_places(root)]


def find_raw(root: Path, description: Mapping[str, object]) -> tuple[Path, ...]:
    """Find the datasets that `root` came from, through its links and then in the usual places.

    A link may lead to further derivatives, whose own sources follow. One that leads back to `root`, as a
    container's /data does, is dropped.
    """
    found = {root.resolve(): root}
    waiting = _candidates(root, description)
    while waiting:
        place = waiting.pop(0)
        if not os.access(place / DESCRIPTION, os.R_OK) or place.resolve() in found:
            continue
        found[place.resolve()] = place.resolve()
        try:
            own = read_json(place / DESCRIPTION)
        except DataError:
            continue  # its tables and masks are still of use
        if is_derivative(own):
            waiting += _candidates(place.resolve(), own)
    return tuple(place for place in list(found.values())[1:] if _shares_people(root, place))


def check_raw_dir(root: Path, raw_dir: Path) -> Path:
    """Refuse a --raw-dir that cannot be the source of `root`."""
    if not os.access(raw_dir, os.R_OK | os.X_OK):
        raise MissingInputError(f"{raw_dir} does not exist, or cannot be read. Check --raw-dir.")
    if not _shares_people(root, raw_dir):
        raise UsageError(
            f"--raw-dir {raw_dir} has no participants.tsv, and none of the participants of {root}. "
            "Give the top folder of the raw BIDS dataset."
        )
    return raw_dir.absolute()
