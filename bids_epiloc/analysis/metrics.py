"""A run's components as one table, and a verdict's candidates as one volume: what users read."""

import numpy as np
import pandas as pd

from bids_epiloc.analysis.pipeline import Analysis
from bids_epiloc.anatomy import grid
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.conclusion import shown_score

DECISIONS = {
    "component": "The component's name, as in the mixing table. Its number is its volume in the maps, from 1",
    "class": "noise (artefact), rsn (normal activity) or soz (looks epileptic)",
    "score": "How epileptic it looks to this method, from 0 to 1, with the threshold at 0.5. Not a probability",
    "raw_score": "The classifier's own output, before it is put on that scale",
    "reason": "The rule that decided the class",
    "selected": "Whether the verdict rests on this component",
    "automatic_class": "The class before a reviewer's labels were applied",
    "reviewer_label": "The label that a reviewer gave it",
}


def column_meanings(method: Method) -> dict[str, str]:
    """Define every column that a method's metrics may have, in their order."""
    return DECISIONS | method.columns | {"decomposition": "The id of the component's decomposition"}


def metrics_table(analysis: Analysis, run: str) -> pd.DataFrame:
    """Make a row for each of a run's components. A feature that its kind of component lacks is empty."""
    found, method = analysis.decision.findings[run], analysis.method
    table = pd.concat([own.assign(decomposition=found.outlines[kind].identity) for kind, own in found.tables.items()])
    table = table.assign(
        component=table.index,
        raw_score=table["score"],
        score=shown_score(table["score"], method.threshold),
        selected=table.index.isin(analysis.decision.conclusion.selected_in(run)),
    )
    return table[[column for column in column_meanings(method) if column in table]].round(6)


def candidate_ranks(analysis: Analysis) -> np.ndarray:
    """Number the candidates' voxels by rank, on the grid. Where two overlap, the better one wins."""
    volume = np.zeros(grid.SHAPE, np.uint8)
    for rank, candidate in reversed(list(enumerate(analysis.decision.conclusion.candidates, 1))):
        volume.flat[candidate.cluster.voxels] = rank
    return volume
