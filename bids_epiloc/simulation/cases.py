"""Made-up patients and controls, drawn from a healthy person's runs."""

from dataclasses import dataclass, field, replace

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.simulation import backgrounds
from bids_epiloc.simulation.blob_foci import blob_focus
from bids_epiloc.simulation.focus import Discharges, Dose, Focus, draw_dose, draw_site, log_uniform, plant
from bids_epiloc.simulation.grown_foci import grown_focus

MIN_MINUTES = 3.0
MAX_RUNS = 5
SILENT_SHARE = 0.3  # of the runs of a patient who has several
APART_MM = 30.0


@dataclass(frozen=True, eq=False)
class PlantedRun:
    scan: Scan
    active: list[tuple[Focus, Discharges]] = field(default_factory=list)
    artefacts: np.ndarray | None = None  # (volumes, n) time courses that were planted


def several_runs(scans: list[Scan], rng: np.random.Generator) -> list[Scan]:
    """One run, or several cut from the person's scans. No stretch is used twice, since its artefacts would agree."""
    if rng.random() < 0.5:
        return [scans[rng.integers(len(scans))]]
    runs = []
    for scan in scans:
        most = int(scan.minutes // MIN_MINUTES)
        count = int(rng.integers(1 if len(scans) > 1 else min(2, most), most + 1))
        edges = np.linspace(0, len(scan.data), max(count, 1) + 1).astype(int)
        runs += [scan.volumes(slice(edges[part], edges[part + 1])) for part in range(len(edges) - 1)]
    return runs[:MAX_RUNS]


def patient(runs: list[Scan], rng: np.random.Generator, dose: Dose, all_active: bool = False) -> list[PlantedRun]:
    """One test focus, in voxels that every run covers. At least one run has discharges."""
    mask = np.logical_and.reduce([scan.mask for scan in runs])
    focus = grown_focus(rng, mask, dose, draw_site(rng, mask))
    active = (rng.random(len(runs)) > SILENT_SHARE) | all_active
    active[rng.integers(len(runs))] = True
    planted = []
    for scan, fires in zip(runs, active, strict=True):
        events = [(focus, focus.discharge(scan.minutes * 60, rng))] if fires else []
        planted.append(PlantedRun(plant(scan, events), events))
    return planted


def _training_foci(scan: Scan, rng: np.random.Generator, count: int) -> list[Focus]:
    """Foci that lie apart, and apart from each other's mirror. A few are larger or stronger than the test foci."""
    foci: list[Focus] = []
    folded: list[tuple[float, float, float]] = []
    for _ in range(count):
        site, dose = draw_site(rng, scan.mask & ~scan.damaged, 0.45), draw_dose(rng)
        x, y, z = grid.world(site)
        if all(np.linalg.norm(np.subtract((abs(x), y, z), other)) > APART_MM for other in folded):
            if rng.random() < 0.15:
                dose = replace(
                    dose, volume_mm3=log_uniform(rng, 1500, 14000), amplitude_percent=log_uniform(rng, 1.5, 5)
                )
            folded.append((abs(x), y, z))
            foci.append(blob_focus(rng, scan.mask & ~scan.damaged, dose, site))
    return foci


def training_run(scan: Scan, rng: np.random.Generator, foci: int, artefact_share: float) -> PlantedRun:
    """A varied copy of a run, with training foci and with things that must not be taken for foci."""
    scan, artefacts = backgrounds.stretch(scan, rng), None
    if rng.random() < 0.5:
        scan = backgrounds.warp(scan, rng)
    if rng.random() < artefact_share:
        scan, artefacts = backgrounds.with_artefacts(scan, rng, 3)
    if rng.random() < 0.3:
        scan = backgrounds.with_network(scan, rng)
    if rng.random() < 0.12:
        scan = backgrounds.with_cavity(scan, rng, masked=rng.random() < 0.4)
    active = [(focus, focus.discharge(scan.minutes * 60, rng)) for focus in _training_foci(scan, rng, foci)]
    return PlantedRun(backgrounds.reacquire(plant(scan, active), rng), active, artefacts)


def healthy_runs(scans: list[Scan], rng: np.random.Generator) -> list[PlantedRun]:
    """The person as another protocol might have shown them, with nothing planted."""
    runs = several_runs(scans, rng)
    if len(runs) == 1:
        runs = [backgrounds.reacquire(backgrounds.stretch(runs[0], rng), rng)]
    return [PlantedRun(scan) for scan in runs]
