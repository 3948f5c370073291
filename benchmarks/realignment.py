"""Our realignment beside dipy's rigid registration, on a real volume with known motion."""

import logging
import time
from pathlib import Path

import nibabel as nib
import numpy as np
from dipy.align.imaffine import AffineRegistration, MutualInformationMetric
from dipy.align.transforms import RigidTransform3D
from scipy import ndimage

from bids_epiloc.anatomy.warp import Volume, move
from bids_epiloc.preprocess.realign import Realigner, rigid_matrix

logging.getLogger("dipy").setLevel(logging.WARNING)  # it logs to standard output, among the tables


def compare(bold: Path, count: int = 6) -> dict[str, dict[str, object]]:
    image, rng = nib.load(bold), np.random.default_rng(1)
    data, affine = np.asarray(image.dataobj[..., 5], np.float32), image.affine
    tissue = move(affine, np.argwhere(data > data.mean()))
    motions = [
        rigid_matrix(rng.uniform(-1, 1, 6) * ([1.5] * 3 + [0.025] * 3), tissue.mean(axis=0)) for _ in range(count)
    ]
    volumes = [
        ndimage.affine_transform(data, np.linalg.inv(motion @ affine) @ affine, order=5, mode="nearest")
        + rng.normal(0, 0.02 * data.mean(), data.shape).astype(np.float32)
        for motion in motions
    ]

    def ours() -> list[np.ndarray]:
        realign = Realigner(Volume(data, affine))
        return [realign(volume, np.eye(4)) for volume in volumes]

    def dipys() -> list[np.ndarray]:
        search = AffineRegistration(metric=MutualInformationMetric(), verbosity=0)
        grids = {"static_grid2world": affine, "moving_grid2world": affine}
        return [search.optimize(data, volume, RigidTransform3D(), None, **grids).affine for volume in volumes]

    rows: dict[str, dict[str, object]] = {}
    for name, estimate in {"Ours": ours, "dipy, rigid, its defaults": dipys}.items():
        start = time.process_time()
        found = estimate()
        seconds = (time.process_time() - start) / count
        errors = [np.linalg.norm(move(a - b, tissue), axis=1).mean() for a, b in zip(found, motions, strict=True)]
        rows[name] = {"CPU s a volume": f"{seconds:.3f}", "Mean error, mm": f"{np.mean(errors):.3f}"}
    return rows
