"""Examples from healthy controls alone, by planting foci and artefacts in their runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import joblib
import numpy as np
import pandas as pd
from scipy import ndimage

from bids_epiloc.analysis.checks import RunCheck
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.store import Store
from bids_epiloc.anatomy import grid
from bids_epiloc.features.montage import montages
from bids_epiloc.features.temporal import correlations
from bids_epiloc.ica.components import WHOLE_BRAIN, Components, Decomposition
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.findings import NOISE, OTHER, SOZ, UNKNOWN, Outline
from bids_epiloc.preprocess.clean import drift_basis
from bids_epiloc.settings import Settings
from bids_epiloc.simulation.cases import PlantedRun, crowded_run, healthy_runs, training_run
from bids_epiloc.simulation.controls import Person, scans_of
from bids_epiloc.training.examples import Example
from bids_epiloc.training.request import Workers
from bids_epiloc.workflow.progress import progress
from bids_epiloc.workflow.reuse import code_fingerprint

MATCH_R, MATCH_MM = 0.45, 4.5  # ours: a component this alike and this near is the planted focus
HEALTHY_EVERY = 8  # of the cases drawn for `epiloc`, these have nothing planted, and set its threshold
FOLLOWER, LOOK_ALIKE = "follower", "look-alike"  # kinds of `other` that only a planted case can know
Methods = Sequence[type[Method]]


def _likeness(series: np.ndarray, outline: Outline, tr_s: float) -> np.ndarray:
    """Give each component's highest correlation with any of some (volumes, n) planted time courses."""
    drifts = drift_basis(len(series), tr_s, Settings().high_pass_hz)
    return np.abs(correlations(series - drifts @ (drifts.T @ series), outline.mixing)).max(axis=0)


def planted_labels(run: PlantedRun, outline: Outline) -> pd.Series:
    """Label components by what was planted. Near misses are unknown, and a place that a focus spreads to is not it."""
    labels = np.full(len(outline.places), OTHER, dtype=object)
    peaks = np.array([place.main.peak_mm for place in outline.places.values()])
    n_volumes, tr_s = len(outline.mixing), run.scan.tr_s
    if run.artefacts is not None:
        labels[_likeness(run.artefacts[:n_volumes], outline, tr_s) > 0.8] = NOISE
    for focus, events in run.active:
        r = _likeness(events.at(np.arange(n_volumes) * tr_s)[:, None], outline, tr_s)
        distance = np.linalg.norm(peaks[:, None] - grid.world(focus.patch.voxels), axis=2).min(axis=1)
        labels[(labels == OTHER) & ((distance <= 6) | ((distance <= 12) & (r > 0.3)))] = UNKNOWN
        labels[(distance <= MATCH_MM) & (r > MATCH_R)] = SOZ
    return pd.Series(labels, list(outline.places))


def with_finer_labels(labels: pd.Series, run: PlantedRun, outline: Outline) -> pd.Series:
    """Mark the `other` components that follow a planted focus, or lie at a planted look-alike."""
    peaks, finer = [place.main.peak for place in outline.places.values()], np.full(len(labels), OTHER, dtype=object)
    times = np.arange(len(outline.mixing)) * run.scan.tr_s
    if run.look_alikes is not None:
        finer[ndimage.maximum_filter(run.look_alikes, 5).flat[peaks]] = LOOK_ALIKE
    for focus, events in run.active:
        weight = focus.weight + (np.abs(focus.network.weight) if focus.network else 0)
        series = np.column_stack([events.at(times), events.at(times, spread=True), events.at(times - 2, spread=True)])
        reached = ndimage.maximum_filter(weight > 0.15, 3).flat[peaks]
        finer[reached & (_likeness(series, outline, run.scan.tr_s) > 0.4)] = FOLLOWER
    return labels.where(labels != OTHER, finer)


class _Montages(Store):
    """Keeps the CNN's pictures of each run, and nothing else."""

    def __init__(self) -> None:
        self.by_run: dict[str, np.ndarray] = {}

    def keep_components(self, run: Run, check: RunCheck, components: Components) -> None:
        if isinstance(components, Decomposition) and components.kind == WHOLE_BRAIN:
            self.by_run[run.name] = montages(components)


def measure_case(person: str, runs: Mapping[str, PlantedRun], methods: Methods, seed: int = 0) -> Example:
    """Measure planted runs as the app would, and label their components. The runs are given by name."""
    store, settings = _Montages(), Settings(random_seed=seed)
    given = [Run.of(name, run.scan) for name, run in runs.items()]
    measured = measure_runs(given, [method({}) for method in methods], settings, store, brief=True)
    labels = {}
    for run in (run for run in measured if run.findings):
        outlines = {kind: outline for found in run.findings.values() for kind, outline in found.outlines.items()}
        labels[run.name] = pd.concat([planted_labels(runs[run.name], outline) for outline in outlines.values()])
    planted = any(run.active for run in runs.values())
    return Example(person, measured, labels, not planted, planted, store.by_run)


def numbered(runs: Sequence[PlantedRun]) -> dict[str, PlantedRun]:
    return {f"run-{number}": run for number, run in enumerate(runs, 1)}


def source_example(person: Person, index: int, methods: Methods) -> Example:
    """Make one of `epiloc`'s training cases. The first healthy ones are the person's own runs, pooled and alone."""
    rng, scans = np.random.default_rng([1, index, int(person.content, 16)]), list(scans_of(person).values())
    if index % HEALTHY_EVERY == 0:
        unaltered, number = [scans, *([scan] for scan in scans if len(scans) > 1)], index // HEALTHY_EVERY
        runs = list(map(PlantedRun, unaltered[number])) if number < len(unaltered) else healthy_runs(scans, rng)
        return measure_case(person.label, numbered(runs), methods)
    run = crowded_run(scans[index % len(scans)], rng)
    example = measure_case(person.label, numbered([run]), methods)
    labels = {}
    for measured in example.usable_runs:
        (outline,) = measured.findings[methods[0].name].outlines.values()
        labels[measured.name] = with_finer_labels(example.labels[measured.name], run, outline)
    return replace(example, labels=labels, sets_threshold=False)


def component_example(person: Person, index: int, methods: Methods) -> Example:
    """Make a training case for methods that read whole-brain components. The first are the person's own runs."""
    rng, scans = np.random.default_rng([2, index, int(person.content, 16)]), list(scans_of(person).items())
    name, scan = scans[index % len(scans)]
    run = PlantedRun(scan) if index < len(scans) else training_run(scan, rng, 4, 0.4)
    return measure_case(person.label, {name: run}, methods)


def with_labels(example: Example, labels: pd.DataFrame) -> Example:
    """Give an unaltered run's components the labels whose `signature` they share.

    A signature is "s" and, in hexadecimal, one bit for each volume: whether the time course is above its median.
    Sharing 90% of the bits finds a component again where rounding has changed the ICA's order.
    """
    relabelled = dict(example.labels)
    for run in [] if example.planted else example.usable_runs:
        outline = next(iter(run.findings.values())).outlines[WHOLE_BRAIN]
        ours = np.unpackbits(np.packbits(outline.mixing > np.median(outline.mixing, axis=0), axis=0), axis=0).T
        own = labels[(labels["run"] == run.name) & (labels["signature"].str.len() == 1 + ours.shape[1] // 4)]
        if len(own):
            theirs = [np.unpackbits(np.frombuffer(bytes.fromhex(cell[1:]), np.uint8)) for cell in own["signature"]]
            agreement = np.mean(ours[:, None] == np.array(theirs), axis=2)
            agreement = np.maximum(agreement, 1 - agreement)
            best = own["label"].to_numpy()[agreement.argmax(axis=1)]
            found = (agreement.max(axis=1) >= 0.9) & (best != UNKNOWN)
            relabelled[run.name] = pd.Series(np.where(found, best, OTHER), list(outline.places))
    return replace(example, labels=relabelled)


def _make_case[Case](make: Callable[..., Case], fingerprint: str, *arguments: object) -> Case:
    """Call `make`. The fingerprint is there only so that the cache sees it."""
    return make(*arguments)


def draw[Case](
    make: Callable[..., Case], people: Sequence[Person], indices: Iterable[int], workers: Workers, *more: object
) -> list[Case]:
    """Compute `make(person, index, *more)` for each person and index, or take it from the cache."""
    cached, fingerprint = joblib.Memory(workers.cache, compress=1, verbose=0).cache(_make_case), code_fingerprint()
    tasks = [joblib.delayed(cached)(make, fingerprint, *case, *more) for case in product(people, indices)]
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        results = joblib.Parallel(workers.nprocs, return_as="generator")(tasks)
        return list(progress(results, len(tasks), "cases"))
