"""Motion and non-steady volumes from an fMRIPrep-style confounds table."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.tables import column_name, numbers, read_table
from bids_epiloc.preprocess.quality import framewise_displacement

MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
FD_COLUMN = "framewise_displacement"
_OTHER_COLUMNS = ("global_signal", "csf", "white_matter", "dvars", "std_dvars", "a_comp_cor_00", "cosine00")
_KNOWN_COLUMNS = (*MOTION_COLUMNS, FD_COLUMN, *_OTHER_COLUMNS, "non_steady_state_outlier00")


@dataclass(frozen=True, eq=False)
class Confounds:
    """What a run's confounds table says of its motion and its first volumes."""

    motion: np.ndarray | None = None
    fd_mm: np.ndarray | None = None
    non_steady: int = 0

    @property
    def notes(self) -> list[str]:
        if self.fd_mm is None:
            return ["No motion estimates were found, so the run was not checked for motion."]
        return [] if self.motion is not None else ["No motion parameters were found, so none were used."]


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Give a caller's table the form that `read_table` gives a file."""
    table = frame.astype(str).where(frame.notna(), "").rename(columns=lambda name: column_name(str(name)))
    if not set(_KNOWN_COLUMNS) & set(table.columns):
        raise DataError(f"The confounds have none of fMRIPrep's columns, such as {FD_COLUMN} or trans_x. Rename them.")
    return table.set_axis(range(1, len(table) + 1))


def read_confounds(source: Path | pd.DataFrame | None, n_volumes: int) -> Confounds:
    """Read a run's confounds. A volume whose displacement is missing, other than the first, counts as moved."""
    if source is None:
        return Confounds()
    path = source if isinstance(source, Path) else "The table of confounds"
    table = read_table(source, _KNOWN_COLUMNS) if isinstance(source, Path) else _as_text(source)
    if len(table) != n_volumes:
        raise DataError(
            f"{path} has {len(table)} rows, but its run has {n_volumes} volumes. "
            "Give the table that was made for this run, or trim both alike."
        )

    def columns(names: list[str]) -> np.ndarray:
        return np.array([numbers(table, name, path) for name in names]).reshape(len(names), n_volumes).T

    motion = fd_mm = None
    if all(name in table for name in MOTION_COLUMNS):
        parameters = columns(list(MOTION_COLUMNS))
        known = np.isfinite(parameters).all(axis=1)
        if known[1:].all() and known.any():
            motion = parameters
            motion[0] = parameters[0 if known[0] else 1]  # some pipelines leave the first row empty
            fd_mm = framewise_displacement(motion)
    if FD_COLUMN in table and np.isfinite(given := columns([FD_COLUMN])[:, 0]).any():
        given[0] = np.nan_to_num(given[0])
        fd_mm = np.where(np.isfinite(given), given, np.inf if fd_mm is None else fd_mm)
    flags = columns([name for name in table if name.startswith("non_steady_state")])
    first_steady = int(np.argmin((flags > 0).any(axis=1)))
    return Confounds(motion, fd_mm, first_steady)
