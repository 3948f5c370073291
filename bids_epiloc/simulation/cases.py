"""Made-up patients and controls, drawn from a healthy person's runs."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from bids_epiloc.anatomy import grid
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.simulation import backgrounds
from bids_epiloc.simulation.blob_foci import blob_focus
from bids_epiloc.simulation.focus import Discharges, Dose, Focus, draw_dose, draw_site, log_uniform, plant
from bids_epiloc.simulation.forms import TESTING, TRAINING, Disease, draw_disease, with_lesion
from bids_epiloc.simulation.kinds import FORMS, SEPARABLE

MIN_MINUTES = 3.0
MAX_RUNS = 5
SILENT_SHARE = 0.3  # of the runs of a patient who has several
APART_MM = 30.0
# A training run has one focus from each list, if there is room. Networks are hardest, so they come most often.
TRAINING_FORMS = (
    (*FORMS[1:], "mirrored", *["spreading"] * 6),
    ("compact",),
    ("compact",),
    ("compact", "mirrored", "mesial-wall", "sensorimotor", "deep"),
)


@dataclass(frozen=True, eq=False)
class PlantedRun:
    scan: Scan
    active: list[tuple[Focus, Discharges]] = field(default_factory=list)
    artefacts: np.ndarray | None = None  # (volumes, n) time courses that were planted
    look_alikes: np.ndarray | None = None  # where they were planted, on the grid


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


def shared_mask(runs: list[Scan]) -> np.ndarray:
    return np.logical_and.reduce([scan.mask for scan in runs])


def patient(
    runs: list[Scan], rng: np.random.Generator, dose: Dose, all_active: bool = False, form: str = "compact"
) -> list[PlantedRun]:
    """A test patient of one form, with foci in voxels that every run covers."""
    return with_disease(runs, draw_disease(form, TESTING, rng, shared_mask(runs), dose), rng, all_active)


def with_disease(
    runs: list[Scan], disease: Disease, rng: np.random.Generator, all_active: bool = False
) -> list[PlantedRun]:
    """Plant a disease in a person's runs. At least one of them has discharges."""
    active = (rng.random(len(runs)) > SILENT_SHARE) | all_active
    active[rng.integers(len(runs))] = True
    planted = []
    for healthy, fires in zip(runs, active, strict=True):
        scan = healthy if disease.lesion is None else with_lesion(healthy, disease.lesion, rng)
        events = [(focus, focus.discharge(scan.minutes * 60, rng)) for focus in disease.foci if fires]
        planted.append(PlantedRun(plant(scan, events), events))
    return planted


def with_look_alike(runs: list[Scan], kind: str, rng: np.random.Generator) -> list[PlantedRun]:
    """A test control with a look-alike, at the same place in every run."""
    seed, mask = rng.integers(2**31), shared_mask(runs)
    made = [TESTING.look_alikes[kind](scan.within(mask), np.random.default_rng(seed), rng) for scan in runs]
    return [PlantedRun(one.scan, look_alikes=one.where) for one in made]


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
    """A varied copy of a run, with compact training foci: for the methods that read whole-brain components."""
    run = _varied(scan, rng, artefact_share, 0.3)
    active = [(focus, focus.discharge(run.scan.minutes * 60, rng)) for focus in _training_foci(run.scan, rng, foci)]
    return PlantedRun(backgrounds.reacquire(plant(run.scan, active), rng), active, run.artefacts)


def _varied(scan: Scan, rng: np.random.Generator, artefact_share: float, network_share: float) -> PlantedRun:
    """A stretch of a run, perhaps warped, and perhaps with artefacts, a one-sided network or a cavity."""
    scan, artefacts = backgrounds.stretch(scan, rng), None
    if rng.random() < 0.5:
        scan = backgrounds.warp(scan, rng)
    if rng.random() < artefact_share:
        scan, artefacts = backgrounds.with_artefacts(scan, rng, 3)
    if rng.random() < network_share:
        scan = backgrounds.with_network(scan, rng)
    if rng.random() < 0.12:
        scan = backgrounds.with_cavity(scan, rng, masked=rng.random() < 0.4)
    return PlantedRun(scan, artefacts=artefacts)


def _training_dose(form: str, rng: np.random.Generator) -> Dose:
    if form == "compact" or rng.random() < 0.2:
        return draw_dose(rng)
    return Dose(log_uniform(rng, 1500, 12000), log_uniform(rng, 1, 3), log_uniform(rng, 2, 20))


def crowded_run(scan: Scan, rng: np.random.Generator) -> PlantedRun:
    """A varied copy of a run, with up to two look-alikes and four diseases of any form, which keep apart."""
    run = _varied(scan, rng, 0.2, 0.15)
    scan, look_alikes = run.scan, np.zeros(grid.SHAPE, bool)
    for kind in rng.choice(SEPARABLE, rng.integers(3), replace=False):
        made = TRAINING.look_alikes[kind](scan, rng, rng)
        scan, look_alikes = made.scan, look_alikes | made.where
    taken, active = look_alikes.copy(), []
    for choices in TRAINING_FORMS:
        form = str(rng.choice(choices))
        disease = draw_disease(form, TRAINING, rng, run.scan.mask & ~run.scan.damaged, _training_dose(form, rng))
        own = np.any([focus.weight > 0.3 for focus in disease.foci], axis=0)
        if (ndimage.maximum_filter(own, 5) & (taken | grid.mirrored(taken))).any():
            continue
        if disease.lesion is not None:
            scan = with_lesion(scan, disease.lesion, rng)
        for focus in disease.foci:
            active.append((focus, focus.discharge(scan.minutes * 60, rng)))
            taken |= own | (focus.network is not None and np.abs(focus.network.weight) > 0.45)
    return PlantedRun(backgrounds.reacquire(plant(scan, active), rng), active, run.artefacts, look_alikes)


def healthy_runs(scans: list[Scan], rng: np.random.Generator) -> list[PlantedRun]:
    """The person as another protocol might have shown them, with nothing planted."""
    runs = several_runs(scans, rng)
    if len(runs) == 1:
        runs = [backgrounds.reacquire(backgrounds.stretch(runs[0], rng), rng)]
    return [PlantedRun(scan) for scan in runs]
