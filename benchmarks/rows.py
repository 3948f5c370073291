"""The accuracy benchmark's cases beyond a model's card: look-alikes, faint foci, patients' maps and more."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import cluster_around
from bids_epiloc.anatomy.resample import resampling_matrix
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.zones import distance_from, positions
from bids_epiloc.simulation import backgrounds, cases
from bids_epiloc.simulation.cases import PlantedRun
from bids_epiloc.simulation.controls import Person, scans_of
from bids_epiloc.simulation.focus import Network, clear_dose, draw_dose, log_uniform
from bids_epiloc.simulation.forms import Disease
from bids_epiloc.simulation.grown_foci import firing
from bids_epiloc.training.examples import Example
from bids_epiloc.training.testing import case_rng, draw_case, measure_test, one_run

MAP_T, FRONT_OF_MM, ABOUT_PEAK_MM = 2.3, -50, 20
SPREADS = {"30 to 80% of discharges spread": (0.3, 0.8), "all discharges spread": (1.0, 1.0)}
FAINT = {"0.2 to 0.5%": ("amplitude_percent", 0.2, 0.5), "0.2 to 0.8 a minute": ("rate_per_min", 0.2, 0.8)}


def real_case(person: Person, index: int, spoilt: bool = False) -> Example | None:
    """Take one of the person's own runs alone. None if they have no more."""
    scans = list(scans_of(person).values())
    if index >= len(scans):
        return None
    scan = backgrounds.with_spoilt_volumes(scans[index], case_rng(person, index, 0, "real")) if spoilt else scans[index]
    return measure_test(person.label, [PlantedRun(scan)])


def varied_case(person: Person, index: int, draw: int) -> Example:
    """Cut, thin, smooth or add noise to the person's runs, and plant nothing."""
    scans = list(scans_of(person).values())
    return measure_test(person.label, cases.healthy_runs(scans, case_rng(person, index, draw, "varied")))


def look_alike_case(person: Person, index: int, draw: int, kind: str) -> Example:
    rng = case_rng(person, index, draw, kind)
    runs = cases.several_runs(list(scans_of(person).values()), rng)
    return measure_test(person.label, cases.with_look_alike(runs, kind, rng))


def spoilt_case(person: Person, index: int, draw: int) -> Example:
    """Spoil one volume in twelve of a case of the compact foci."""
    rng, runs = case_rng(person, index, draw, "spoilt"), draw_case(person, index, draw)
    return measure_test(person.label, [replace(r, scan=backgrounds.with_spoilt_volumes(r.scan, rng)) for r in runs])


def faint_case(person: Person, index: int, draw: int, row: str) -> Example:
    rng, (field, low, high) = case_rng(person, index, draw, row), FAINT[row]
    dose = replace(draw_dose(rng), **{field: log_uniform(rng, low, high)})
    return measure_test(person.label, cases.patient(one_run(person, index), rng, dose))


def three_runs_case(person: Person, index: int, draw: int) -> Example | None:
    """Plant one compact focus in three runs, or in three parts of one. None if the person has too little."""
    rng, scans = case_rng(person, index, draw, "runs"), list(scans_of(person).values())
    if len(scans) < 3:
        third = len(scans[0].data) // 3
        scans = [scans[0].volumes(slice(start, start + third)) for start in (0, third, 2 * third)]
    if scans[0].minutes < cases.MIN_MINUTES:
        return None
    return measure_test(person.label, cases.patient(scans[:3], rng, draw_dose(rng), all_active=True))


@cache
def _map_weights(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Split a patient's t-map into the focus, about its highest anterior peak on the clinical side, and the rest."""
    image = nib.squeeze_image(nib.load(path))
    stored = np.nan_to_num(image.get_fdata(dtype=np.float32)).ravel(order="F")
    t = resampling_matrix(positions(), image.shape, image.affine) @ stored * template().brain.ravel()
    x, y, _ = positions().T
    peak = int(np.argmax(t * (x * (-1 if "left" in path.name else 1) > 0) * (y > FRONT_OF_MM)))
    weight = (t * (np.abs(t) > MAP_T) / t[peak]).reshape(grid.SHAPE).astype(np.float32)
    own = np.zeros(grid.SHAPE, bool)
    own.flat[cluster_around(weight * (distance_from(grid.world(peak)) <= ABOUT_PEAK_MM), peak, 0.01).voxels] = True
    return weight * own, weight * ~own


def map_case(person: Person, index: int, draw: int, row: str, maps: tuple[Path, ...]) -> Example:
    """Plant a real patient's EEG-fMRI map whole, at a clear dose and with no delay anywhere."""
    rng, (own, rest) = case_rng(person, index, draw, row), _map_weights(maps[index % len(maps)])
    no_delay = np.zeros_like(own)
    focus = firing(rng, clear_dose(rng), own, no_delay)
    focus = replace(focus, sign=1, network=Network(rest, no_delay, rng.uniform(*SPREADS[row])))
    return measure_test(person.label, cases.with_disease(one_run(person, index), Disease((focus,)), rng), form="map")
