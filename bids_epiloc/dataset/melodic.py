"""MELODIC's output folders: reading one, and writing one that FSLeyes opens."""

import shutil
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.dataset import results
from bids_epiloc.dataset.files import digest_file, read_text
from bids_epiloc.dataset.images import open_series
from bids_epiloc.dataset.labels import fix_label_text
from bids_epiloc.dataset.outputs import name_of
from bids_epiloc.dataset.staging import replacing
from bids_epiloc.dataset.tables import MAX_TABLE_BYTES
from bids_epiloc.errors import DataError, MissingInputError


def read_matrix(path: Path) -> np.ndarray:
    try:
        with warnings.catch_warnings(action="error"):
            return np.asarray_chkfinite(np.loadtxt(read_text(path, MAX_TABLE_BYTES).splitlines(), ndmin=2))
    except (ValueError, UserWarning) as error:
        raise DataError(f"{path} must hold rows of numbers with spaces between them, as FSL writes it.") from error


@dataclass(frozen=True, eq=False)
class MelodicFolder:
    maps: Path
    mean: Path
    mask: Path | None
    mixing: np.ndarray
    motion: np.ndarray | None  # translations, then rotations

    @classmethod
    def open(cls, folder: Path, motion_path: Path | None) -> "MelodicFolder":
        """`folder` is the one with melodic_IC, or the FEAT folder around it."""
        inner = folder / "filtered_func_data.ica"
        folder = inner if inner.is_dir() else folder

        def image(name: str) -> Path | None:
            return next((path for end in (".nii.gz", ".nii") if (path := folder / (name + end)).exists()), None)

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
        return cls(maps, mean, image("mask"), mixing, None if motion is None else np.roll(motion, 3, axis=1))


def export_melodic(output: Path, verdict: dict[str, Any]) -> None:
    """A folder for each run. A method's own components follow the whole-brain ones; `components.txt` names them."""
    method = verdict["Method"]
    for run in (run for run in verdict["Runs"] if run["Decomposition"]):
        sets = list(results.read_components(output, run, method).values())
        names, mask = [name for part in sets for name in part.names], sets[0].mask
        maps = np.vstack([grid.unmask(part.maps, part.mask)[:, mask] for part in sets])
        mixing = np.hstack([part.mixing for part in sets])
        classes = results.read_metrics(output, run, method).loc[names, "class"]
        target = output / name_of("melodic", run["Name"], desc=method)
        with replacing(target) as folder:
            folder.mkdir()
            results.write_series(folder / "melodic_IC.nii.gz", maps, mask)
            results.write_image(folder / "mask.nii.gz", results.as_image(mask.astype(np.uint8), grid.AFFINE))
            shutil.copy(output / name_of("boldref", run["Name"], space=run["Space"]), folder / "mean.nii.gz")
            np.savetxt(folder / "melodic_mix", mixing, "%.6g")
            np.savetxt(folder / "melodic_FTmix", np.abs(np.fft.rfft(mixing, axis=0)[1:]) ** 2, "%.6g")
            (folder / "components.txt").write_text(
                "".join(f"{name} {part.record['Id']}\n" for part in sets for name in part.names)
            )
            for path in target.glob("*"):  # what a reviewer saved there stays
                if not (folder / path.name).exists() and path.is_file():
                    shutil.copy(path, folder)
            text, old = fix_label_text(".", list(classes)), folder / "labels.txt"
            if old.exists() and old.read_text() != text:
                old.rename(folder / f"labels-{digest_file(old)[:8]}.txt")
            old.write_text(text)
            shutil.rmtree(target, ignore_errors=True)
