"""One run: quality, ICA, and each method's features. What is already there for the same inputs is reused."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.tissues import Tissues, template_tissues
from bids_epiloc.derivatives import results
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.ica.decomposition import Decomposition, decompose
from bids_epiloc.inputs.files import digest
from bids_epiloc.inputs.tables import read_written_table, write_table
from bids_epiloc.methods.base import COLUMNS, Method
from bids_epiloc.methods.findings import Evidence, Findings, Place, places_of
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.preprocess.quality import Quality, judge
from bids_epiloc.report.pictures import carpet
from bids_epiloc.settings import Settings
from bids_epiloc.workflow.reading import Reading

_DECIDED = [name for name in COLUMNS if name != "cavity"] + ["noise_probability", "rejected", "decomposition"]


@dataclass(frozen=True, eq=False)
class Source:
    """Where a run comes from. A MELODIC folder brings its own components."""

    name: str
    space: str
    fingerprint: str
    uris: list[str]
    read: Callable[[], Reading]
    age: float | None = None
    tissues: Callable[[], Tissues] = template_tissues
    ica: Decomposition | None = None
    given_noise: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Measured:
    findings: Findings
    own: str | None  # the id of the method's own decomposition
    fingerprint: str


@dataclass(frozen=True, eq=False)
class RunResult:
    source: Source
    record: dict[str, Any]  # the sidecar of the quality series
    measured: dict[str, Measured] = field(default_factory=dict)  # by method; empty if the run is not used


def _quality_json(quality: Quality) -> dict[str, Any]:
    return {
        "Volumes": quality.volumes,
        "RepetitionTime": quality.tr_s,
        "Minutes": round(quality.volumes * quality.tr_s / 60, 2),
        "UsableMinutes": round(quality.usable_minutes, 2),
        "UsableShare": round(quality.usable_share, 3),
        "MeanFramewiseDisplacement": quality.mean_fd_mm and round(quality.mean_fd_mm, 3),
        "Coverage": round(quality.coverage, 3),
        "NotCovered": list(quality.not_covered),
    }


class _Work:
    """The scan is read only if something has to be computed from it."""

    def __init__(self, source: Source, settings: Settings, stage: Stage) -> None:
        self.source, self.settings, self.stage = source, settings, stage
        self.sidecar = sidecar_of(name_of("quality", source.name))
        self.record = stage.current(self.sidecar, source.fingerprint) or self._decompose()

    @cached_property
    def reading(self) -> Reading:
        return self.source.read()

    def _stored(self, kind: str, identity: str) -> Decomposition:
        names = results.decomposition_names(self.source.name, self.source.space, kind)
        return results.read_decomposition([self.stage.find(name) for name in names], kind, identity)

    @cached_property
    def ica(self) -> Decomposition:
        return self._stored("ica", self.record["Decomposition"])

    @cached_property
    def places(self) -> dict[str, Place]:
        return self.evidence.places if "evidence" in vars(self) else places_of(self.ica)

    @cached_property
    def evidence(self) -> Evidence:
        return self._evidence(self.ica)

    def _evidence(self, ica: Decomposition | None) -> Evidence:
        source, seed = self.source, self.settings.random_seed
        run = clean(self.reading.scan, self.settings)
        ica = ica or decompose(run, self.settings.n_components, seed)
        return Evidence(run, ica, seed, source.tissues(), source.given_noise)

    def _stage_quality(self) -> list[Path]:
        scan, stem = self.reading.scan, self.source.name
        names = [name_of(kind, stem, space=self.source.space) for kind in ("quality", "boldref", "carpet")]
        fd_mm = np.nan if scan.fd_mm is None else np.where(np.isfinite(scan.fd_mm), scan.fd_mm, np.nan)
        signal = scan.data.sum(axis=1, dtype=np.float64) / max(scan.data.shape[1], 1)
        series = pd.DataFrame({"global_signal": signal}).assign(framewise_displacement=fd_mm)
        write_table(self.stage.new(names[0]), series.round(4))
        results.write_image(
            self.stage.new(names[1]), results.as_image(grid.unmask(scan.baseline, scan.mask), grid.AFFINE)
        )
        carpet(scan).save(self.stage.new(names[2]))
        return names

    def _decompose(self) -> dict[str, Any]:
        source, reading = self.source, self.reading
        quality, notes = judge(reading.scan, self.settings), list(reading.notes)
        files, faults = self._stage_quality(), [*reading.faults, *quality.faults]
        shared = {"Sources": source.uris, "DroppedVolumes": reading.dropped, "Quality": _quality_json(quality)}
        identity = None
        if not faults:
            self.evidence = self._evidence(source.ica)
            self.ica = ica = self.evidence.ica
            extra = shared | {"Settings": self.settings.to_json()}
            identity = results.stage_decomposition(self.stage, source.name, source.space, ica, extra)
            files += results.decomposition_names(source.name, source.space, "ica")
            if not ica.record.get("Converged", True):
                notes.append("The whole-brain ICA did not converge, so its weaker components may be unstable.")
            if source.ica is None and len(ica.maps) < (self.settings.n_components or 0):
                notes.append(f"The run can hold only {len(ica.maps)} components.")
        record = {"Decomposition": identity, "Preprocessing": reading.preprocessing, "Faults": faults, "Notes": notes}
        return self.stage.seal(self.sidecar, shared | record, source.fingerprint, files)

    def measure(self, method: Method) -> Measured:
        name, metrics = self.source.name, name_of("metrics", self.source.name, desc=method.name)
        models = [model.to_json() for model in method.models.values()] if method.measures_with_model else []
        fingerprint = digest(self.source.fingerprint, self.record["Decomposition"], models)
        if stored := self.stage.current(sidecar_of(metrics), fingerprint):
            table = read_written_table(self.stage.find(metrics)).set_index("component")
            table, own = table.drop(columns=_DECIDED, errors="ignore").rename_axis(None), stored["OwnDecomposition"]
            components = own and self._stored(method.name, own)
        else:
            table, components = method.measure(self.evidence)
            extra = {"Sources": self.source.uris, "DroppedVolumes": self.record["DroppedVolumes"]}
            own = components and results.stage_decomposition(self.stage, name, self.source.space, components, extra)
        places = self.places | (places_of(components) if components else {})
        return Measured(Findings(name, method.classify(table.round(6)), places), own, fingerprint)


def analyse_run(source: Source, methods: list[Method], settings: Settings, stage: Stage) -> RunResult:
    work = _Work(source, settings, stage)
    used = not work.record["Faults"]
    return RunResult(source, work.record, {method.name: work.measure(method) for method in methods if used})
