"""`bids_epiloc.load`."""

from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.analysis.verdict import RunRecord, Verdict
from bids_epiloc.api.result import Details, Result
from bids_epiloc.derivatives.decompositions import read_components
from bids_epiloc.derivatives.local_maps import stored_maps
from bids_epiloc.derivatives.metrics import read_metrics
from bids_epiloc.derivatives.verdicts import read_ranks
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.workflow.cohort import read_cohort


def _stored(output: Path, verdict: Verdict) -> Result:
    def metrics(run: RunRecord) -> pd.DataFrame:
        return read_metrics(output, run, verdict.method).reset_index()

    def ranks() -> np.ndarray:
        return read_ranks(output, verdict).data.astype(np.uint8)

    return Result(
        verdict,
        Details(metrics, partial(read_components, output, verdict), ranks, partial(stored_maps, output, verdict)),
    )


def load(
    output_dir: str | PathLike[str],
    participant: str | None = None,
    session: str | None = None,
    method: str | None = None,
) -> list[Result]:
    """Read the results of a run of the app: one for each session and method, by participant.

    `participant`, `session` and `method` narrow the choice. Maps and tables are read when they are first used.
    """
    output = Path(output_dir).absolute()
    filters = Filters((participant,) if participant else (), (session,) if session else ())
    cohort = read_cohort(output, filters, [method] if method else [])
    results = [_stored(output, verdict) for verdicts in cohort.values() for verdict in verdicts]
    return sorted(results, key=lambda result: (result.participant, result.session or ""))
