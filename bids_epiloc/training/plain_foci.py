"""Training cases like the patients of Hunyadi et al. (2015), whose discharges a whole-brain ICA could plainly see."""

from dataclasses import replace

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.simulation.blob_foci import blob_focus
from bids_epiloc.simulation.cases import APART_MM, PlantedRun, training_run
from bids_epiloc.simulation.controls import Person, scans_of
from bids_epiloc.simulation.focus import Dose, Focus, draw_site, log_uniform, plant
from bids_epiloc.training.examples import Example
from bids_epiloc.training.planting import Methods, measure_case

SITES_TRIED, MOST_FOCI = 20, 5  # in one run
ARTEFACT_SHARE = 0.4  # of the runs


def plain_dose(rng: np.random.Generator) -> Dose:
    return Dose(log_uniform(rng, 2500, 14000), log_uniform(rng, 1.2, 4), log_uniform(rng, 1, 20))


def plain_foci(scan: Scan, rng: np.random.Generator) -> list[Focus]:
    """Draw foci that lie apart, and apart from each other's mirror."""
    room = scan.mask & ~scan.damaged
    folded: dict[int, np.ndarray] = {}
    for site in (draw_site(rng, room, 0.45) for _ in range(SITES_TRIED)):
        x, y, z = grid.world(site)
        position = np.array([abs(x), y, z])
        if all(np.linalg.norm(position - other) > APART_MM for other in folded.values()):
            folded[site] = position
        if len(folded) == MOST_FOCI:
            break
    return [blob_focus(rng, room, plain_dose(rng), site) for site in folded]


def plain_run(person: Person, index: int) -> tuple[str, PlantedRun]:
    """Make a training run, with the name of the scan behind it. The first are the person's own runs, unaltered."""
    rng, scans = np.random.default_rng([9, index, int(person.content, 16)]), list(scans_of(person).items())
    name, scan = scans[index % len(scans)]
    if index < len(scans):
        return name, PlantedRun(scan)
    varied = training_run(scan, rng, 0, ARTEFACT_SHARE)
    active = [(focus, focus.discharge(varied.scan.minutes * 60, rng)) for focus in plain_foci(varied.scan, rng)]
    return name, replace(varied, scan=plant(varied.scan, active), active=active)


def plain_example(person: Person, index: int, methods: Methods) -> Example:
    return measure_case(person.label, dict([plain_run(person, index)]), methods)
