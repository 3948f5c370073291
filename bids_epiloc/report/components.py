"""One run's components as the report shows them: in the table, and as candidates."""

import base64
import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.analysis.metrics import DECISIONS
from bids_epiloc.analysis.verdict import RunRecord, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.derivatives.decompositions import read_arrays, read_records
from bids_epiloc.derivatives.images import as_image
from bids_epiloc.derivatives.metrics import read_metrics
from bids_epiloc.features.spatial import ACTIVE_Z
from bids_epiloc.ica.components import WHOLE_BRAIN, Components, index_of, kind_of
from bids_epiloc.report import charts, pictures
from bids_epiloc.report.pictures import Backdrop, data_uri

MAX_POINTS = 1200  # of a time course in the table
LOWEST_Z = 2.0  # to which the viewer's threshold can be lowered


def embedded_image(data: np.ndarray, affine: np.ndarray) -> str:
    """Make a NIfTI file for the viewer, in base64."""
    return base64.b64encode(gzip.compress(as_image(data, affine).to_bytes(), 4, mtime=0)).decode()


@dataclass(frozen=True)
class Overlay:
    """A candidate's map for the viewer. A stored value times `step` is z."""

    image: str
    step: float
    low: float  # the span of the colours
    high: float
    peak: Sequence[float]
    run: str


@dataclass(frozen=True)
class CandidateView:
    pictures: tuple[str, str]  # in neurological and radiological orientation
    course: charts.Line
    spectrum: charts.Line
    overlay: Overlay


@dataclass(frozen=True)
class Call:
    """What one method, and perhaps a reviewer, made of one component."""

    category: str
    automatic: str  # its class without a label of its own
    label: str | None  # the reviewer's
    score: float
    raw_score: float
    reason: str

    @classmethod
    def of(cls, row: Mapping) -> Call:
        label = row["reviewer_label"] if isinstance(row.get("reviewer_label"), str) else None
        automatic = row["automatic_class"] if label else row["class"]
        return cls(row["class"], automatic, label and row["class"], row["score"], row["raw_score"], row["reason"])


@dataclass(frozen=True)
class TableRow:
    run: str
    component: str
    decomposition: str
    place: str
    picture: str
    calls: dict[str, Call]  # by method
    features: dict[str, float]
    series: str  # its time course, as signed bytes in base64
    step_s: float


def _features(rows: Sequence[Mapping]) -> dict[str, float]:
    numbers = [(key, value) for row in rows for key, value in row.items() if isinstance(value, int | float)]
    unwanted = (*DECISIONS, "decomposition")
    return {key: float(f"{value:.3g}") for key, value in numbers if key not in unwanted and np.isfinite(value)}


@dataclass(frozen=True, eq=False)
class RunComponents:
    name: str
    tr_s: float
    sets: dict[str, Components]  # by kind, the whole-brain ones last
    metrics: dict[str, pd.DataFrame]  # by method

    @classmethod
    def read(cls, output: Path, entries: Sequence[tuple[Verdict, RunRecord]]) -> RunComponents:
        """Read a run from its entry in each method's verdict."""
        run = entries[0][1]
        records = {kind: own for entry in entries for kind, own in read_records(output, *entry).items()}
        kinds = sorted(records, key=lambda kind: kind == WHOLE_BRAIN)
        sets = {kind: read_arrays(output.joinpath, run.name, kind, records[kind]) for kind in kinds}
        metrics = {verdict.method: read_metrics(output, entry, verdict.method) for verdict, entry in entries}
        return cls(run.name, run.quality.tr_s, sets, metrics)

    def _slices(
        self, component: str, backdrop: Backdrop, peak: Sequence[float], pixel_mm: float
    ) -> tuple[pictures.Slices, float, float]:
        """Cut a component's map, and give the span of its colours."""
        components, index = self.sets[kind_of(component)], index_of(component)
        volume = components.volume(index)
        high = float(volume.max())
        low = float(min(max(components.thresholds[index, 1], ACTIVE_Z, 0.2 * high), high / 2))
        return pictures.map_slices(backdrop, volume, peak, (low, high), pixel_mm), low, high

    def candidate(self, component: str, peak: Sequence[float], backdrop: Backdrop, run: RunRecord) -> CandidateView:
        components, index = self.sets[kind_of(component)], index_of(component)
        series, volume = components.mixing[:, index].astype(float), components.volume(index)
        slices, low, high = self._slices(component, backdrop, peak, 0.9)
        stored = (np.where(volume >= min(LOWEST_Z, low), volume, 0) * 250 / high).round().astype(np.uint8)
        return CandidateView(
            pictures=slices.both_ways(82),
            course=charts.time_course(series, self.tr_s, run.discharges),
            spectrum=charts.power(series, self.tr_s),
            overlay=Overlay(embedded_image(stored, grid.AFFINE), high / 250, low, high, peak, self.name),
        )

    def rows(self, backdrop: Backdrop) -> list[TableRow]:
        """Make the table's rows. Many components get coarser pictures, so that a report of four runs is under 15 MB."""
        count = sum(len(components.maps) for components in self.sets.values())
        pixel_mm, quality = (1.7, 70) if count < 150 else (1.7, 45) if count < 210 else (2.3, 50)
        records = {method: table.to_dict("index") for method, table in self.metrics.items()}
        rows = []
        for components in self.sets.values():
            step = -(-len(components.mixing) // MAX_POINTS)
            for index, name in enumerate(components.names):
                voxel = components.peak(index)
                peak = Cluster(np.array([voxel]), voxel)
                own = {method: table[name] for method, table in records.items() if name in table}
                levels = (components.mixing[::step, index] * 16).round().clip(-127, 127).astype(np.int8)
                slices, _, _ = self._slices(name, backdrop, peak.peak_mm.tolist(), pixel_mm)
                rows.append(
                    TableRow(
                        run=self.name,
                        component=name,
                        decomposition=components.identity,
                        place=f"{peak.side} {peak.region}",
                        picture=data_uri(slices.image(), quality),
                        calls={method: Call.of(row) for method, row in own.items()},
                        features=_features(list(own.values())),
                        series=base64.b64encode(levels.tobytes()).decode(),
                        step_s=self.tr_s * step,
                    )
                )
        return rows
