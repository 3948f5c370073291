"""Reading one of MELODIC's output folders."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_epiloc.errors import DataError, MissingInputError
from bids_epiloc.inputs.files import read_text
from bids_epiloc.inputs.images import open_series
from bids_epiloc.inputs.tables import MAX_TABLE_BYTES


def read_matrix(path: Path) -> np.ndarray:
    """Read one of FSL's text files of numbers."""
    try:
        with warnings.catch_warnings(action="error"):
            return np.asarray_chkfinite(np.loadtxt(read_text(path, MAX_TABLE_BYTES).splitlines(), ndmin=2))
    except (ValueError, UserWarning) as error:
        raise DataError(f"{path} must hold rows of numbers with spaces between them, as FSL writes it.") from error


@dataclass(frozen=True, eq=False)
class MelodicFolder:
    """The images, time courses and motion of one run's ICA."""

    maps: Path
    mean: Path
    mask: Path | None
    mixing: np.ndarray
    motion: np.ndarray | None  # translations, then rotations

    @classmethod
    def open(cls, folder: Path, motion_path: Path | None) -> MelodicFolder:
        """Check and read the folder with melodic_IC, or the FEAT folder around it."""
        inner = folder / "filtered_func_data.ica"
        folder = inner if inner.is_dir() else folder

        def image(name: str) -> Path | None:
            return next(filter(Path.exists, [folder / f"{name}.nii.gz", folder / f"{name}.nii"]), None)

        maps, mean = image("melodic_IC"), image("mean")
        if not (maps and mean):
            raise MissingInputError(f"{folder} lacks melodic_IC.nii.gz or mean.nii.gz. Give a MELODIC output folder.")
        mixing, count = read_matrix(folder / "melodic_mix"), open_series(maps).shape[3]
        if mixing.shape[1] != count or not np.ptp(mixing, axis=0).all():
            raise DataError(f"{folder}: melodic_mix must hold one time course for each of the {count} maps.")
        usual = folder.parent / "mc" / "prefiltered_func_data_mcf.par"
        motion_path = motion_path or (usual if usual.exists() else None)
        motion = None if motion_path is None else read_matrix(motion_path)
        if motion is not None and motion.shape != (len(mixing), 6):
            raise DataError(f"{motion_path} must have 6 columns, as MCFLIRT writes them, and {len(mixing)} rows.")
        if motion is not None:
            motion = np.roll(motion, 3, axis=1)  # MCFLIRT puts the rotations first
        return cls(maps, mean, image("mask"), mixing, motion)
