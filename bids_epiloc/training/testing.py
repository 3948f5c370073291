"""Test cases: patients with one focus from the second generator, and controls. Nothing is fitted to them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bids_epiloc.simulation.cases import PlantedRun, patient, several_runs
from bids_epiloc.simulation.controls import Person, scans_of
from bids_epiloc.simulation.focus import Dose, draw_dose
from bids_epiloc.training.examples import Example
from bids_epiloc.training.planting import Methods, measure_case, numbered

OBVIOUS = Dose(volume_mm3=4000, amplitude_percent=3, rate_per_min=4)
CONTROL, OBVIOUS_PATIENT, FIRST_PATIENT = 0, 1, 2  # what a case's index means


def draw_case(person: Person, index: int, draw: int) -> list[PlantedRun]:
    rng, scans = (
        np.random.default_rng([3, draw, index, int(person.content, 16)]),
        list(scans_of(person).values()),
    )
    if index == CONTROL:
        return [PlantedRun(scan) for scan in scans]
    if index == OBVIOUS_PATIENT:
        return patient(scans[:1], rng, OBVIOUS)
    return patient(several_runs(scans, rng), rng, draw_dose(rng))


def measure_test(person: str, runs: Sequence[PlantedRun], methods: Methods, seed: int = 0) -> Example:
    example = replace(measure_case(person, numbered(runs), methods, seed), sets_threshold=False)
    focus = next((focus for run in runs for focus, _ in run.active), None)
    return replace(example, patch=focus.patch, dose=focus.dose) if focus else example


def test_case(person: Person, index: int, draw: int, methods: Methods) -> Example:
    return measure_test(person.label, draw_case(person, index, draw), methods)
