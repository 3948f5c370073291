"""Progress: a bar on a terminal, and plain log lines elsewhere."""

import logging
import sys
from collections.abc import Iterable, Iterator

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

log = logging.getLogger(__name__)


def progress[Item](items: Iterable[Item], total: int, unit: str) -> Iterator[Item]:
    if sys.stderr.isatty():
        with logging_redirect_tqdm([logging.getLogger("bids_epiloc")]):
            yield from tqdm(items, total=total, desc=unit.capitalize(), unit="", leave=False)
        return
    for done, item in enumerate(items, 1):
        yield item
        if total > 1 and done % max(total // 10, 1) == 0:
            log.info("%d of %d %s done", done, total, unit)
