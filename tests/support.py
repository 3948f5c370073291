"""Small datasets with known contents, and running the commands in this process."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from bids_epiloc.anatomy import grid
from bids_epiloc.cli import app as app_cli
from bids_epiloc.cli import tools as tools_cli
from bids_epiloc.derivatives.images import write_image
from bids_epiloc.simulation.synthetic import synthetic_scan

SHARED = Path(os.environ.get("EPILOC_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
BIN = Path(sys.executable).parent
MNI = "MNI152NLin2009cAsym"
LEFT = (-57, -18, -12)  # middle temporal gyrus, mostly grey matter
TRAINING = ["planted01", "planted02", "planted03", "planted04", "control01"]
METHODS = ["epiloc", "hunyadi", "epik"]
needs_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the real scans are not here")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def errors(self):
        return [line for line in self.err.splitlines() if line.startswith("Error:")]


def _call(main, words, expect):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
    assert code == expect, err.getvalue()
    assert "Traceback" not in err.getvalue()
    return Result(code, out.getvalue(), err.getvalue())


def app(*words, expect=0):
    return _call(app_cli.main, [*words, *([] if "--nprocs" in words else ["--nprocs", 1])], expect)


def tool(*words, expect=0):
    return _call(tools_cli.main, words, expect)


def read_json(path):
    return json.loads(Path(path).read_text())


def read_tsv(path):
    return pd.read_csv(path, sep="\t", keep_default_na=False, na_values="n/a")


def verdict(output, stem="sub-01", method="epiloc"):
    return read_json(next(Path(output).rglob(f"{stem}_desc-{method}_verdict.json")))


def contents(root, pattern="sub-*/**/*"):
    return {path.relative_to(root): path.read_bytes() for path in root.glob(pattern) if path.is_file()}


def assert_valid_bids(root):
    checked = subprocess.run([BIN / "bids-validator-deno", root, "--ignoreWarnings"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def discharges(n_volumes, tr_s, seed=0):
    """A response that peaks at 1, four times a minute. It owes nothing to the product's generators."""
    times = np.arange(n_volumes) * tr_s
    onsets = np.random.default_rng(seed).uniform(0, times[-1], int(times[-1] / 15))
    lags = (times[:, None] - onsets).clip(0) / 5
    return np.sum(lags**5 * np.exp(5 * (1 - lags)), axis=1)


def ball(xyz, centre, radius_mm=10):
    return 1 / (1 + (np.linalg.norm(xyz - np.asarray(centre), axis=-1) / radius_mm) ** 8)


def with_focus(scan, centre=LEFT, seed=0):
    weight = ball(grid.world(np.flatnonzero(scan.mask)), centre)
    change = 0.03 * np.outer(discharges(len(scan.data), scan.tr_s, seed), weight * scan.baseline)
    return replace(scan, data=scan.data + change.astype(np.float32))


@cache
def healthy(run=0):
    return synthetic_scan(7, run, 95, 2.0)


@cache
def sick(run=0):
    return with_focus(healthy(run), seed=run)


def image_of(scan, dtype=np.int16):
    data = np.moveaxis(grid.unmask(scan.data, scan.mask), 0, -1)
    image = nib.Nifti1Image(data.astype(dtype), grid.AFFINE)
    image.header.set_zooms((3, 3, 3, scan.tr_s))
    return image


def stored_as(image, codes):
    """The same image in another storage order, such as "LAS"."""
    change = nib.orientations.ornt_transform(nib.io_orientation(image.affine), nib.orientations.axcodes2ornt(codes))
    return image.as_reoriented(change)


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, nib.Nifti1Image):
        write_image(path, content) if path.suffix == ".gz" else nib.save(content, path)
    else:
        path.write_text(json.dumps(content) if isinstance(content, dict) else content, encoding="utf-8", newline="")
    return path


def dataset(root, kind="derivative"):
    write(root / "dataset_description.json", {"Name": "Test", "BIDSVersion": "1.10.0", "DatasetType": kind})
    return root


def add_run(root, content="", stem="sub-01_task-rest", space=MNI, sidecar=None, confounds=None):
    """`content` is a scan, an image, or text in place of one. With `space` false, the run is raw."""
    folder = root.joinpath(*(part for part in stem.split("_") if part[:4] in ("sub-", "ses-")), "func")
    name = f"{stem}_space-{space}_desc-preproc_bold" if space else f"{stem}_bold"
    write(folder / f"{name}.json", {"RepetitionTime": 2.0, "TaskName": "rest"} if sidecar is None else sidecar)
    if confounds is not None:
        table = pd.DataFrame(confounds).to_csv(sep="\t", index=False, na_rep="n/a")
        write(folder / f"{stem}_desc-confounds_timeseries.tsv", table)
    return write(folder / f"{name}.nii.gz", image_of(content) if hasattr(content, "tr_s") else content)


def near(peak, centre, mm=10):
    return np.linalg.norm(np.subtract(peak, centre)) <= mm


def points_of(shape, affine):
    return nib.affines.apply_affine(affine, np.moveaxis(np.indices(shape[:3]), 0, -1))


def centre_of(volume, affine):
    ijk = np.argwhere(volume)
    return nib.affines.apply_affine(affine, np.average(ijk, axis=0, weights=volume[tuple(ijk.T)]))
