"""Whole-brain components that show the same thing as one of a method's own sources."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_epiloc.features.temporal import correlations
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.methods.findings import SOZ, Findings, Outline

SAME_COURSE = 0.6  # ours: a whole-brain component at a source's place that correlates this well is its copy
COLUMN = {"copy_of": "For a whole-brain component, the method's own component with its place and time course"}


def find_copies(whole: Outline, searches: Sequence[Outline]) -> list[str | None]:
    """Name, for each whole-brain component, the source that has its place and time course, if there is one."""
    sources = [source for search in searches for source in search.places.items()]
    likeness = np.abs(correlations(whole.mixing, np.hstack([search.mixing for search in searches])))
    copies = []
    for place, row in zip(whole.places.values(), likeness, strict=True):
        alike = (sources[index] for index in np.argsort(-row) if row[index] > SAME_COURSE)
        copies.append(next((name for name, source in alike if place.main.dice(source.main) > 0), None))
    return copies


def follow_sources(whole: pd.DataFrame, searches: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Give each copy its source's score, and its class if that is epileptic."""
    sources = pd.concat([table[["score", "class"]] for table in searches])
    original = whole["copy_of"]
    epileptic = original.map(sources["class"]) == SOZ
    followed = whole.assign(score=original.map(sources["score"]).astype(float).fillna(whole["score"]))
    followed.loc[epileptic, "class"] = SOZ
    followed.loc[epileptic, "reason"] = [f"A copy of the source {name}" for name in original[epileptic]]
    return followed


def originals(found: Findings) -> dict[str, str]:
    """Map each copy in a run to its source."""
    whole = found.tables.get(WHOLE_BRAIN)
    return {} if whole is None or "copy_of" not in whole else whole["copy_of"].dropna().to_dict()


def redundant(found: Findings) -> list[str]:
    """List the copies of epileptic sources. They must not count a second time."""
    epileptic = set(found.named(SOZ))
    return [copy for copy, source in originals(found).items() if source in epileptic]
