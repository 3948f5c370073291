"""Test cases: patients with foci from the second generator, and controls. Nothing is fitted to them."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bids_epiloc.methods.epiloc import Epiloc
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.simulation.cases import PlantedRun, patient, several_runs
from bids_epiloc.simulation.controls import Person, scans_of
from bids_epiloc.simulation.focus import Dose, clear_dose, draw_dose
from bids_epiloc.simulation.kinds import FORMS
from bids_epiloc.training.examples import Example
from bids_epiloc.training.planting import Methods, measure_case, numbered

OBVIOUS = Dose(volume_mm3=4000, amplitude_percent=3, rate_per_min=4)
CONTROL, OBVIOUS_PATIENT, FIRST_PATIENT = 0, 1, 2  # what a case's index means
FORM_NAMES = {
    "compact": "compact, at any dose",
    "mirrored": "mirrored at up to 70%",
    "spreading": "spreading",
    "large": "of 15 to 45 cm³",
    "mesial-wall": "on the mesial wall",
    "sensorimotor": "sensorimotor",
    "deep": "deep",
    "lesion": "in a lesion",
    "bilateral": "two independent sides",
}


def case_rng(person: Person, index: int, draw: int, row: str) -> np.random.Generator:
    """Seed one case of a named row of the benchmark."""
    return np.random.default_rng([8, draw, index, int(person.content, 16), zlib.crc32(row.encode())])


def one_run(person: Person, index: int) -> list[Scan]:
    """Take each of a person's runs in turn."""
    scans = list(scans_of(person).values())
    return [scans[index % len(scans)]]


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


def measure_test(
    person: str, runs: Sequence[PlantedRun], methods: Methods = (Epiloc,), seed: int = 0, form: str = FORMS[0]
) -> Example:
    example = replace(measure_case(person, numbered(runs), methods, seed), sets_threshold=False)
    foci = list(dict.fromkeys(focus for run in runs for focus, _ in run.active))
    patches = tuple(focus.patch for focus in foci)
    return replace(example, patches=patches, dose=foci[0].dose, form=form) if foci else example


def form_case(person: Person, index: int, draw: int, form: str) -> Example:
    """Make a patient of one form, at a clear dose, with one run."""
    rng = case_rng(person, index, draw, form)
    return measure_test(person.label, patient(one_run(person, index), rng, clear_dose(rng), form=form), form=form)


def test_case(person: Person, index: int, draw: int, methods: Methods) -> Example:
    return measure_test(person.label, draw_case(person, index, draw), methods)
