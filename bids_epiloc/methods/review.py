"""A reviewer's labels in place of a method's classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from bids_epiloc.methods.concordance import read_selections
from bids_epiloc.methods.findings import NOISE, RSN, SOZ, Conclusion, Findings, Place


def relabel(found: Findings, labels: Mapping[str, str]) -> Findings:
    """Labels that say too little (`other`, `unknown`) change a class only where they contradict it."""
    before = found.table["class"]
    given = pd.Series(labels, dtype=object).reindex(before.index)
    after = given.where(given.isin([NOISE, RSN, SOZ]), before.mask((given == "other") & (before == SOZ), RSN))
    if "copy_of" in found.table:  # an untouched copy follows its source
        source = found.table["copy_of"].map(after)
        after = after.mask((after == SOZ) & (before == SOZ) & source.notna(), source)
    reason = found.table["reason"].mask(after != before, "Set by the reviewer")
    return replace(found, table=found.table.assign(automatic_class=before, reason=reason, **{"class": after}))


def conclude_reviewed(runs: Sequence[Findings], limit: int) -> Conclusion:
    """The published reading of what the reviewer chose, without the doubts that only a machine needs."""
    trusted = []
    for found in runs:
        table = found.table.drop(columns="cavity", errors="ignore")
        if "copy_of" in table:
            table = table[table["copy_of"].map(table["class"]) != SOZ]
        places = {name: Place(place.main, max(place.clusters, 1)) for name, place in found.places.items()}
        trusted.append(Findings(found.run, table, places))
    eligible = [list(found.table.index[found.table["class"] != NOISE]) for found in trusted]
    conclusion = read_selections(trusted, eligible, limit)
    return replace(conclusion, reason=f"By a reviewer's labels. {conclusion.reason}")
