"""The inputs of the speed benchmark."""

import base64
import shutil
from collections.abc import Iterable
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.images import as_image, write_image
from bids_epiloc.inputs.files import read_json, write_json
from bids_epiloc.simulation.synthetic import synthetic_scan

SHAPE, AFFINE = (97, 115, 97), nib.affines.from_matvec(2 * np.eye(3), [-96.5, -132.5, -78.5])  # fMRIPrep's 2 mm grid
STEM, TR_S = "sub-01/func/sub-01_task-rest_space-MNI152NLin2009cAsym", 1.5
BOLD, MASK = f"{STEM}_desc-preproc_bold.nii.gz", f"{STEM}_desc-brain_mask.nii.gz"


def _describe(root: Path) -> None:
    write_json(
        root / "dataset_description.json", {"Name": "Speed", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
    )


def at_2_mm(
    root: Path, volumes: Iterable[np.ndarray], count: int, mask: np.ndarray, affine: np.ndarray, stem: str = STEM
) -> None:
    bold, mask_name = BOLD.replace(STEM, stem), MASK.replace(STEM, stem)
    to_source = np.linalg.inv(affine) @ AFFINE

    def resampled(volume: np.ndarray) -> np.ndarray:
        return ndimage.affine_transform(volume, np.diag(to_source)[:3], to_source[:3, 3], SHAPE, np.float32, order=1)

    (root / bold).parent.mkdir(parents=True, exist_ok=True)
    header = as_image(np.broadcast_to(np.float32(0), (*SHAPE, count)), AFFINE).header
    header.set_zooms((2, 2, 2, TR_S))
    with igzip.open(root / bold, "wb", 1) as stream:
        header.write_to(stream)
        for volume in volumes:
            stream.write(resampled(volume).tobytes(order="F"))
    write_image(root / mask_name, as_image((resampled(mask.astype(np.float32)) > 0.5).astype(np.uint8), AFFINE))
    write_json(root / bold.replace(".nii.gz", ".json"), {"RepetitionTime": TR_S})
    _describe(root)


def real_run(root: Path, source: Path) -> None:
    """The first 270 volumes of a real run with a TR of 1.5 s."""
    image, mask = (nib.load(next(source.rglob(pattern))) for pattern in ("*_bold.nii.gz", "*_mask.nii.gz"))
    volumes = np.moveaxis(image.get_fdata(dtype=np.float32), -1, 0)[:270]
    at_2_mm(root, volumes, len(volumes), mask.get_fdata(), image.affine)


def synthetic_run(root: Path, count: int) -> None:
    scan = synthetic_scan(11, 0, count, TR_S)
    at_2_mm(root, (grid.unmask(row, scan.mask) for row in scan.data), count, scan.mask, grid.AFFINE)


def empty_tree(root: Path, people: int) -> None:
    """Names and sidecars only: enough to be searched."""
    for number in range(people):
        for run in (1, 2):
            bold = root / BOLD.replace("sub-01", f"sub-{number}").replace("rest", f"rest_run-{run}")
            bold.parent.mkdir(parents=True, exist_ok=True)
            bold.touch()
            write_json(bold.with_name(bold.name.replace(".nii.gz", ".json")), {"RepetitionTime": TR_S})
    _describe(root)


def copied_outputs(root: Path, output: Path, label: str, mask: Path, people: int) -> None:
    """One participant's outputs under many labels, and a reference table that gives each a resection mask."""
    shutil.copytree(output, root, ignore=shutil.ignore_patterns("sub-*"))
    rows = ["participant_id\tgroup\tmask"]
    for name in (f"sub-copy{number}" for number in range(people)):
        (root / name / "func").mkdir(parents=True)
        for path in (output / label / "func").iterdir():
            copy = root / name / "func" / path.name.replace(label, name)
            if path.suffix == ".json":
                copy.write_text(path.read_text().replace(label.removeprefix("sub-"), name.removeprefix("sub-")))
            else:
                copy.hardlink_to(path)
        rows.append(f"{name}\tpatient\t{mask}")
    (root / "reference.tsv").write_text("\n".join(rows))


def own_traces(root: Path) -> None:
    """Give each copied run a trace of its own, or norms would count all of the copies as one."""
    rng = np.random.default_rng(0)
    for path in root.glob("sub-*/func/*_desc-quality_timeseries.json"):
        write_json(path, read_json(path) | {"Trace": base64.b64encode(rng.bytes(392)).decode()})
