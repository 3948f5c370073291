"""Test cases: patients with one focus from the second generator, and controls. Nothing is fitted to them."""

from dataclasses import replace

import numpy as np

from bids_epiloc import __version__
from bids_epiloc.features.montage import montages
from bids_epiloc.methods.epik import Epik
from bids_epiloc.methods.epiloc import measure_sources
from bids_epiloc.methods.findings import Findings, places_of
from bids_epiloc.methods.hunyadi import Hunyadi
from bids_epiloc.simulation.cases import PlantedRun, patient, several_runs
from bids_epiloc.simulation.controls import Person, scans_of
from bids_epiloc.simulation.focus import Dose, draw_dose
from bids_epiloc.training.examples import Example
from bids_epiloc.training.planting import evidence_of, planted_labels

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


def _example(person: str, runs: list[PlantedRun], findings: list[Findings], series: list[np.ndarray]) -> Example:
    focus = next((focus for run in runs for focus, _ in run.active), None)
    patch, dose = (focus.patch, focus.dose) if focus else (None, None)
    return Example(person, findings, False, focus is not None, [], tuple(series), patch, dose)


def measure_case_sources(person: str, runs: list[PlantedRun]) -> Example:
    """As `epiloc` sees the case."""
    findings, series = [], []
    for number, run in enumerate(runs, 1):
        table, sources = measure_sources(run.scan, None)
        places = places_of(sources)
        findings.append(Findings(f"run-{number}", table.assign(label=planted_labels(run, sources, places)), places))
        series.append(sources.mixing)
    return _example(person, runs, findings, series)


def measure_case_components(person: str, runs: list[PlantedRun], seed: int = 0) -> Example:
    """As the methods that read whole-brain components see it. EPIK's features are named `epik.<feature>`."""
    findings, series, pictures = [], [], []
    for number, run in enumerate(runs, 1):
        evidence = evidence_of(run.scan, seed)
        table = Hunyadi({}).measure(evidence)[0].join(Epik({}).measure(evidence)[0].add_prefix("epik."))
        table["label"] = planted_labels(run, evidence.ica, evidence.places)
        findings.append(Findings(f"run-{number}", table, evidence.places))
        series.append(evidence.ica.mixing)
        pictures.append(montages(evidence.ica))
    return replace(_example(person, runs, findings, series), montages=pictures)


def source_case(person: Person, index: int, draw: int, version: str = __version__) -> Example:
    return measure_case_sources(person.label, draw_case(person, index, draw))


def component_case(person: Person, index: int, draw: int, version: str = __version__) -> Example:
    return measure_case_components(person.label, draw_case(person, index, draw))
