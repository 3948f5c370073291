"""Examples from healthy controls alone, by planting foci and artefacts in their runs."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any

import joblib
import numpy as np
import pandas as pd

from bids_epiloc import __version__
from bids_epiloc.anatomy import grid
from bids_epiloc.features.montage import montages
from bids_epiloc.features.temporal import correlations
from bids_epiloc.ica.decomposition import Decomposition, decompose
from bids_epiloc.methods.epiloc import measure_sources
from bids_epiloc.methods.findings import NOISE, SOZ, Evidence, Findings, Place, places_of
from bids_epiloc.methods.hunyadi import Hunyadi
from bids_epiloc.preprocess.clean import clean, drift_basis
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings
from bids_epiloc.simulation.cases import PlantedRun, healthy_runs, training_run
from bids_epiloc.simulation.controls import Person, scans_of
from bids_epiloc.training.examples import OTHER, UNKNOWN, Example
from bids_epiloc.training.request import Effort
from bids_epiloc.workflow.progress import progress

MATCH_R, MATCH_MM = 0.45, 4.5  # ours: a component this alike and this near is the planted focus
HEALTHY_EVERY = 8  # of the cases drawn for `epiloc`, these have nothing planted, and set its threshold


def planted_labels(run: PlantedRun, components: Decomposition, places: dict[str, Place]) -> np.ndarray:
    """Near misses are left unknown. The spread of a focus to a second place is not the focus."""
    labels = np.full(len(components.maps), OTHER, dtype=object)
    peaks = np.array([place.main.peak_mm for place in places.values()])
    n_volumes, tr_s = len(run.scan.data), run.scan.tr_s
    drifts = drift_basis(n_volumes, tr_s, Settings().high_pass_hz)

    def likeness(series: np.ndarray) -> np.ndarray:
        return np.abs(correlations(series - drifts @ (drifts.T @ series), components.mixing)).max(axis=0)

    if run.artefacts is not None:
        labels[likeness(run.artefacts) > 0.8] = NOISE
    for focus, events in run.active:
        r = likeness(events.at(np.arange(n_volumes) * tr_s)[:, None])
        distance = np.linalg.norm(peaks[:, None] - grid.world(focus.patch.voxels), axis=2).min(axis=1)
        labels[(labels == OTHER) & ((distance <= 6) | ((distance <= 12) & (r > 0.3)))] = UNKNOWN
        labels[(distance <= MATCH_MM) & (r > MATCH_R)] = SOZ
    return labels


def evidence_of(scan: Scan, seed: int = 0) -> Evidence:
    run = clean(scan, Settings())
    return Evidence(run, decompose(run, None, seed), seed)


def source_findings(name: str, run: PlantedRun) -> Findings:
    table, sources = measure_sources(run.scan, None)
    places = places_of(sources)
    return Findings(name, table.assign(label=planted_labels(run, sources, places)), places)


def source_example(person: Person, index: int, version: str = __version__) -> Example:
    """For `epiloc`."""
    rng, scans = np.random.default_rng([1, index, int(person.content, 16)]), list(scans_of(person).values())
    healthy = index % HEALTHY_EVERY == 0
    if index == 0:
        runs = [PlantedRun(scan) for scan in scans]
    else:
        runs = healthy_runs(scans, rng) if healthy else [training_run(scans[index % len(scans)], rng, 4, 0.3)]
    findings = [source_findings(f"run-{number}", run) for number, run in enumerate(runs, 1)]
    return Example(person.label, findings, sets_threshold=healthy, planted=not healthy)


def component_example(person: Person, index: int, version: str = __version__) -> Example:
    """For the methods that read whole-brain components. The first cases are the person's runs, unaltered."""
    rng, scans = np.random.default_rng([2, index, int(person.content, 16)]), list(scans_of(person).items())
    name, scan = scans[index % len(scans)]
    run = PlantedRun(scan) if index < len(scans) else training_run(scan, rng, 4, 0.4)
    evidence = evidence_of(run.scan)
    table = Hunyadi({}).measure(evidence)[0].assign(label=planted_labels(run, evidence.ica, evidence.places))
    table["signature"] = signatures(evidence.ica.mixing)
    findings = Findings(name, table, evidence.places)
    return Example(person.label, [findings], not run.active, bool(run.active), [montages(evidence.ica)])


def signatures(mixing: np.ndarray) -> list[str]:
    """A time course as one bit a volume. It finds a component again where rounding has changed the ICA's order."""
    return ["s" + np.packbits(series > np.median(series)).tobytes().hex() for series in mixing.T]


def with_labels(example: Example, labels: pd.DataFrame) -> Example:
    """Give an unaltered run's components the labels whose signatures share 90% of their bits."""

    def bits(column: pd.Series) -> np.ndarray:
        return np.array([np.unpackbits(np.frombuffer(bytes.fromhex(cell[1:]), np.uint8)) for cell in column])

    for run in [] if example.planted else example.runs:
        own = labels[
            (labels["run"] == run.run) & (labels["signature"].str.len() == len(run.table["signature"].iloc[0]))
        ]
        if len(own):
            agreement = np.mean(bits(run.table["signature"])[:, None] == bits(own["signature"]), axis=2)
            agreement = np.maximum(agreement, 1 - agreement)
            best = own["label"].to_numpy()[agreement.argmax(axis=1)]
            run.table["label"] = np.where((agreement.max(axis=1) >= 0.9) & (best != UNKNOWN), best, OTHER)
    return example


def draw(
    make: Callable[..., Any], people: Sequence[Person], indices: Iterable[int], effort: Effort, *more: Any
) -> list[Any]:
    """`make(person, index, *more)` for each person and index."""
    cached = joblib.Memory(effort.cache, compress=1, verbose=0).cache(make)
    tasks = [joblib.delayed(cached)(person, index, *more) for person, index in product(people, indices)]
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        results = joblib.Parallel(effort.nprocs, return_as="generator")(tasks)
        return list(progress(results, len(tasks), "cases"))
