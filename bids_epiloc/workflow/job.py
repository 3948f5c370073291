"""What is asked for, and what came of it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_epiloc.analysis.norms.site import Norms
from bids_epiloc.inputs.hypotheses import Question
from bids_epiloc.methods.base import Method
from bids_epiloc.settings import Settings


@dataclass(frozen=True, eq=False)
class Job:
    output: Path
    settings: Settings
    methods: list[Method]
    labels: pd.DataFrame | None = None
    overwrite: bool = False
    export_melodic: bool = False
    drop_reviews: bool = False
    norms: Norms | None = None
    trial_types: tuple[str, ...] = ()  # the events that are discharges; by default, those named so
    questions: tuple[Question, ...] = ()  # the hypotheses, about everyone
    run_workers: int = 1  # the processes in which one session's runs may be measured


@dataclass(frozen=True)
class Outcome:
    """Of one session. Workers hand back their lines, so that the log is the same by every route."""

    lines: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str | None = None
    exit_code: int = 0
