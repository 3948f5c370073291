"""The report's section on scan quality."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from bids_epiloc.analysis.verdict import RunRecord
from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.records import read_record
from bids_epiloc.derivatives.transforms import RegistrationRecord
from bids_epiloc.inputs.files import require
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.names import OUR_SPACE
from bids_epiloc.inputs.tables import read_written_table
from bids_epiloc.report import charts, pictures
from bids_epiloc.report.pictures import data_uri
from bids_epiloc.report.places import mean_image
from bids_epiloc.settings import Settings


@dataclass(frozen=True, eq=False)
class AnatomyView:
    registration: RegistrationRecord
    volume: Volume  # the T1w, in the template's space
    picture: str


@dataclass(frozen=True)
class QualityView:
    run: RunRecord
    motion: charts.Line | None
    signal: charts.Line
    carpet: str
    coverage: str


def anatomy_view(output: Path, stem: str) -> AnatomyView | None:
    sidecar = output / sidecar_of(name_of("transform", stem, space=OUR_SPACE))
    if not sidecar.exists():
        return None
    volume = Volume(*read_volume(output / name_of("t1w_in_template", stem, space=OUR_SPACE)))
    return AnatomyView(
        read_record(sidecar, RegistrationRecord), volume, data_uri(pictures.alignment_picture(volume), 82)
    )


def quality_view(output: Path, run: RunRecord, settings: Settings) -> QualityView:
    series = read_written_table(output / name_of("quality", run.name))
    minutes = np.arange(len(series)) * run.quality.tr_s / 60
    fd_mm, limit = series["framewise_displacement"].to_numpy(float), settings.fd_threshold_mm
    motion = charts.line(minutes, fd_mm, (0, 2 * limit), minutes[fd_mm >= limit], limit)
    signal = series["global_signal"].to_numpy(float)
    percent = 100 * (signal / max(signal.mean(), 1e-9) - 1)
    reach = max(1.0, round(float(np.abs(percent).max()), 1))
    mean = mean_image(output, run)
    with Image.open(require(output / name_of("carpet", run.name))) as carpet:
        carpet_uri = data_uri(carpet, 70)
    return QualityView(
        run=run,
        motion=motion if np.isfinite(fd_mm).any() else None,
        signal=charts.line(minutes, percent, (-reach, reach), minutes[list(run.quality.spoilt_volumes)]),
        carpet=carpet_uri,
        coverage=data_uri(pictures.alignment_picture(mean), 82),
    )
