"""The files from which a report shows a run's quality."""

from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.analysis.runs import Run
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.images import as_image, stage_image, write_image
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.report.pictures import CAVITY, LESION, carpet


def _stage_damage(stage: Stage, run: Run, scan: Scan) -> list[Path]:
    """Write where a run has a lesion or a cavity, if it has any."""
    if not scan.damaged.any():
        return []
    name = name_of("damage", run.name, space=run.space)
    labels = np.select([scan.closed, scan.damaged], [CAVITY, LESION]).astype(np.uint8)
    sidecar = {"Description": "Lesions, which were searched, and cavities, which were not", "Sources": run.sources}
    files = stage_image(stage, name, as_image(labels, grid.AFFINE), sidecar)
    legend = pd.DataFrame({"index": [LESION, CAVITY], "name": ["lesion", "cavity"]})
    write_table(stage.new(table := sidecar_of(name).with_suffix(".tsv")), legend)
    return [*files, table]


def stage_quality(stage: Stage, run: Run, scan: Scan) -> list[Path]:
    """Write the table of motion and global signal, the mean image, the carpet plot and any damage,"""
    table, mean, picture = (name_of(kind, run.name, space=run.space) for kind in ("quality", "boldref", "carpet"))
    fd_mm = np.nan if scan.fd_mm is None else np.where(np.isfinite(scan.fd_mm), scan.fd_mm, np.nan)
    signal = scan.data.sum(axis=1, dtype=np.float64) / max(scan.data.shape[1], 1)
    write_table(
        stage.new(table),
        pd.DataFrame({"global_signal": signal, "framewise_displacement": fd_mm, "spoilt": ~scan.sound * 1}).round(4),
    )
    write_image(stage.new(mean), as_image(grid.unmask(scan.baseline, scan.mask), grid.AFFINE))
    carpet(scan).save(stage.new(picture))
    return [table, mean, picture, *_stage_damage(stage, run, scan)]
