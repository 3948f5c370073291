"""The label files of FIX and FSLeyes."""

import re
from pathlib import Path

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.files import read_text
from bids_epiloc.inputs.tables import MAX_TABLE_BYTES


def read_fix_labels(path: Path, count: int) -> list[str]:
    """One of our labels for each component. The file may hold only the list of noise components."""
    lines = [line.strip() for line in read_text(path, MAX_TABLE_BYTES).splitlines() if line.strip()]
    listed = [line for line in lines[-1:] if re.fullmatch(r"\[[\d\s,]*\]|[\d\s,]+", line)]
    rows = [
        [cell.strip().lower() for cell in line.split(",")] for line in lines if re.match(r"\d+\s*,\s*[^\d\s]", line)
    ]
    noisy = {int(number) for line in listed for number in re.findall(r"\d+", line)}
    if not (rows or (listed and len(lines) <= 2)):
        raise DataError(f"{path} is not a FIX or FSLeyes label file. It must end with a list such as [1, 4, 5].")
    numbers = [int(row[0]) for row in rows]
    if (rows and sorted(numbers) != list(range(1, count + 1))) or not noisy <= set(range(1, count + 1)):
        raise DataError(f"{path} does not label components 1 to {count}, so it is for another decomposition.")
    labels = ["noise" if number in noisy else "rsn" for number in range(1, count + 1)]
    for number, row in zip(numbers, rows, strict=True):
        noise = "true" in row or ("false" not in row and not {"signal", "unknown"} & set(row))
        if listed and noise != (number in noisy):
            raise DataError(f"{path}: component {number} and the list on the last line disagree. Mend one.")
        kept = "soz" if "epileptic" in row else "unknown" if "unknown" in row else "rsn"
        labels[number - 1] = "noise" if noise else kept
    return labels
