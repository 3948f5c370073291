"""The label files of FIX and FSLeyes."""

import logging
import re
from pathlib import Path

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import read_text
from bids_epiloc.inputs.tables import MAX_TABLE_BYTES

log = logging.getLogger(__name__)


def _label_of(words: list[str]) -> str:
    """Translate a component's row: its labels, then perhaps True if it is noise."""
    if "true" in words or not {"false", "signal", "unknown"} & set(words):
        return "noise"
    return "soz" if "epileptic" in words else "unknown" if "unknown" in words else "rsn"


def read_fix_labels(path: Path, count: int) -> list[str]:
    """Read one of our labels for each of `count` components.

    The file has a row for each labelled component, the list of the noise components, or both. As in FSLeyes,
    a component that the rows omit is unknown. With the list alone, what it omits is signal.
    """
    lines = [line.strip() for line in read_text(path, MAX_TABLE_BYTES).splitlines() if line.strip()]
    has_list = bool(lines and re.fullmatch(r"\[[\d\s,]*\]|[\d\s,]+", lines[-1]))
    noisy = {int(number) for number in re.findall(r"\d+", lines[-1])} if has_list else set()
    rows = [line.lower().split(",") for line in lines if re.match(r"\d+\s*,\s*[^\d\s]", line)]
    if not (rows or (has_list and len(lines) <= 2)):
        raise DataError(f"{path} is not a FIX or FSLeyes label file. It must end with a list such as [1, 4, 5].")
    labels = {int(number): _label_of([word.strip() for word in words]) for number, *words in rows}
    if len(labels) < len(rows):
        raise DataError(f"{path} has two rows for one component. Keep one.")
    if beyond := sorted((labels.keys() | noisy) - set(range(1, count + 1))):
        raise DataError(
            f"{path} labels component {beyond[0]}, outside 1 to {count}, so it is for another decomposition."
        )
    for number, label in labels.items():
        if has_list and (label == "noise") != (number in noisy):
            raise DataError(f"{path}: component {number} and the list on the last line disagree. Mend one.")
    omitted = [number for number in range(1, count + 1) if number not in labels and number not in noisy]
    if rows and omitted:
        log.warning(
            "%s has no label for %d of the %d components, which count as unknown. Check that it is for this ICA.",
            *(path, len(omitted), count),
        )
    labels |= dict.fromkeys(noisy, "noise") | dict.fromkeys(omitted, "unknown" if rows else "rsn")
    return [labels[number] for number in range(1, count + 1)]
