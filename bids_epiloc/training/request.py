"""What `epiloc train` is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bids_epiloc.inputs.selection import Filters


@dataclass(frozen=True)
class Workers:
    """How planted cases are computed."""

    nprocs: int = 1
    cache: Path | None = None  # with a folder, each case is computed once


@dataclass(frozen=True)
class CnnSearch:
    """How far the CNN's Hyperband search goes. The defaults span the paper's ranges."""

    trials: int = 30
    max_epochs: int = 27
    max_filters: int = 512


@dataclass(frozen=True)
class Training:
    kind: str  # of model
    derivatives: Path | None = None  # with labels for its components
    controls: Path | None = None  # or healthy runs to plant foci in
    labels: Sequence[Path] = ()
    filters: Filters = field(default_factory=Filters)
    cases: int | None = None  # planted for each control; None: the trainer's default
    test_patients: int = 200
    draw: int = 0  # seeds the test patients
    kernels: Sequence[str] = ("linear", "rbf")
    noise_model: Path | None = None
    search: CnnSearch = field(default_factory=CnnSearch)
    workers: Workers = field(default_factory=Workers)
    raw_dir: Path | None = None  # the raw dataset behind the controls
