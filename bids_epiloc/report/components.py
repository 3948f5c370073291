"""One run's components as the report shows them: in the table, and as candidates."""

import base64
import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.derivatives import results
from bids_epiloc.features.spatial import ACTIVE_Z
from bids_epiloc.ica.decomposition import Decomposition
from bids_epiloc.methods.base import COLUMNS
from bids_epiloc.report import charts, pictures
from bids_epiloc.report.pictures import Backdrop, data_uri

_NOT_FEATURES = [*(name for name in COLUMNS if name != "cavity"), "decomposition", "copy_of"]
MAX_POINTS = 1200


def embedded_image(data: np.ndarray, affine: np.ndarray) -> str:
    """A NIfTI file for the viewer, in base64."""
    return base64.b64encode(gzip.compress(results.as_image(data, affine).to_bytes(), 4, mtime=0)).decode()


@dataclass(frozen=True, eq=False)
class RunComponents:
    name: str
    tr_s: float
    sets: dict[str, Decomposition]  # by kind
    metrics: dict[str, pd.DataFrame]  # by method

    @classmethod
    def read(cls, output: Path, entries: dict[str, dict[str, Any]]) -> "RunComponents":
        """`entries` holds the run's entry in each method's verdict."""
        fullest = max(entries, key=lambda method: bool(entries[method]["OwnDecomposition"]))
        run = entries[fullest]
        sets = dict(reversed(results.read_components(output, run, fullest).items()))
        metrics = {method: results.read_metrics(output, entry, method) for method, entry in entries.items()}
        return cls(run["Name"], run["Quality"]["RepetitionTime"], sets, metrics)

    def _find(self, component: str) -> tuple[Decomposition, int]:
        kind, _, number = component.partition("_")
        return self.sets[kind], int(number) - 1

    def _picture(self, component: str, backdrop: Backdrop, peak: Any, pixel_mm: float, quality: int) -> str:
        components, index = self._find(component)
        volume = components.volume(index)
        low = max(components.thresholds[index, 1], ACTIVE_Z, 0.2 * volume.max())
        return data_uri(pictures.map_picture(backdrop, volume, peak, low, pixel_mm), quality)

    def candidate(self, component: str, peak: list[float], backdrop: Backdrop) -> dict[str, Any]:
        components, index = self._find(component)
        series, volume = components.mixing[:, index].astype(float), components.volume(index)
        share = (volume / volume.flat[grid.nearest(np.array(peak))]).clip(0, 1)
        return {
            "picture": self._picture(component, backdrop, peak, 0.9, 82),
            "course": charts.time_course(series, self.tr_s),
            "spectrum": charts.power(series, self.tr_s),
            "overlay": embedded_image((100 * share * (share > 0.25)).astype(np.uint8), grid.AFFINE),
        }

    def rows(self, backdrop: Backdrop) -> list[dict[str, Any]]:
        """A run with many components gets coarser pictures, so that a report of four stays under 15 MB."""
        count = sum(len(components.maps) for components in self.sets.values())
        pixel_mm, quality = (1.7, 70) if count < 150 else (1.7, 45) if count < 210 else (2.3, 50)
        records = {method: table.to_dict("index") for method, table in self.metrics.items()}
        rows = []
        for components in self.sets.values():
            step = -(-len(components.mixing) // MAX_POINTS)
            for index, name in enumerate(components.names):
                peak = Cluster(np.array([components.peak(index)]), components.peak(index))
                judged = {method: table[name] for method, table in records.items() if name in table}
                features = {
                    key: float(f"{value:.3g}")
                    for row in judged.values()
                    for key, value in row.items()
                    if key not in _NOT_FEATURES and np.isfinite(value)
                }
                levels = (components.mixing[::step, index] * 16).round().clip(-127, 127).astype(np.int8)
                rows.append(
                    {
                        "run": self.name,
                        "component": name,
                        "decomposition": components.record["Id"],
                        "place": f"{peak.side} {peak.region}",
                        "picture": self._picture(name, backdrop, peak.peak_mm, pixel_mm, quality),
                        "judged": judged,
                        "features": features,
                        "series": base64.b64encode(levels.tobytes()).decode(),
                        "step_s": self.tr_s * step,
                    }
                )
        return rows
