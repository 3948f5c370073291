"""`epiloc label`: component labels from discharge times, resection masks, FIX files or a plain table."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.analysis.checks import prepare
from bids_epiloc.analysis.events import Events
from bids_epiloc.analysis.verdict import RunRecord, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.decompositions import read_components
from bids_epiloc.derivatives.labels import check_labels, decomposition_of
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.transforms import read_displacement_field
from bids_epiloc.derivatives.verdicts import read_verdicts
from bids_epiloc.errors import DataError, NoMatchError
from bids_epiloc.evaluation.outcomes import NEAR_MM, distance_mm
from bids_epiloc.ica.components import Components, RegionalSources
from bids_epiloc.inputs.dataset import Dataset, open_input
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.events import find_discharges
from bids_epiloc.inputs.fix_labels import read_fix_labels
from bids_epiloc.inputs.images import open_image
from bids_epiloc.inputs.labels import COLUMNS, read_labels
from bids_epiloc.inputs.names import OUR_SPACE, entities_of, session_stem
from bids_epiloc.inputs.reference import Entry, find_reference
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.inputs.sidecars import metadata, start_time
from bids_epiloc.methods.findings import OTHER, SOZ, UNKNOWN, places_of
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.workflow.cohort import pair_up, person_meant
from bids_epiloc.workflow.reading import read_preprocessed
from bids_epiloc.workflow.reference_masks import truth_for

log = logging.getLogger(__name__)
INSIDE_SHARE = 0.5  # ours: of a component's cluster, within 6 mm of the resection


def _verdicts(output: Path) -> list[Verdict]:
    """Give one verdict for each session: the one whose runs have the most kinds of component."""
    fullest: dict[tuple[str, str | None], Verdict] = {}
    verdicts = [verdict for verdict in read_verdicts(output) if verdict.runs]
    for verdict in sorted(verdicts, key=lambda verdict: sum(len(verdict.decompositions(run)) for run in verdict.runs)):
        fullest[verdict.participant, verdict.session] = verdict
    return sorted(fullest.values(), key=lambda verdict: (verdict.participant, verdict.session or ""))


def _rows(run: str, components: Components, labels: Sequence[str] | np.ndarray) -> pd.DataFrame:
    values = (run, components.names, labels, components.identity)
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))


def _table(parts: Iterator[pd.DataFrame], otherwise: str) -> pd.DataFrame:
    if not (tables := list(parts)):
        raise NoMatchError(otherwise)
    return pd.concat(tables, ignore_index=True)


def _strongest_source(components: Components, labels: list[str]) -> list[str]:
    """Keep only the strongest regional source epileptic. The others may be where it spreads to."""
    if not isinstance(components, RegionalSources) or SOZ not in labels:
        return labels
    first = labels.index(SOZ)
    return [UNKNOWN if label == SOZ and index != first else label for index, label in enumerate(labels)]


def first_volume_s(dataset: Dataset, run: RunRecord) -> float:
    """Give the time of the first analysed volume, on the clock of the events."""
    image = dataset.root / run.sources[0].removeprefix("bids:source:")
    slice_timed = bool(run.preprocessing and run.preprocessing.slice_timed)
    return start_time(metadata(dataset.root, image), image, slice_timed) + run.dropped_volumes * run.quality.tr_s


def _controls(dataset: Dataset, verdicts: Sequence[Verdict], renames: list[str]) -> set[str]:
    """Name the people whom the dataset's participants.tsv calls controls, in all of their rows."""
    try:
        reference = find_reference(dataset.roots, None, renames) or []
    except DataError as error:
        if renames:
            raise
        log.warning("%s Until then, nobody is taken to be a control.", error)
        return set()
    people = {verdict.participant for verdict in verdicts}
    groups = [(person_meant(entry, people), entry.group) for entry in reference]
    return {person for person, group in groups if group == "control" and (person, "patient") not in groups}


def _discharges(dataset: Dataset, run: str, trial_types: Sequence[str]) -> Events:
    events = find_discharges(dataset.roots, run, trial_types) or Events()
    if events.fault:
        raise DataError(events.fault)
    for note in events.notes:
        log.warning("%s", note)
    return events


def from_events(
    output: Path, root: Path, trial_types: Sequence[str], raw_dir: Path | None = None, renames: Sequence[str] = ()
) -> pd.DataFrame:
    """Label by discharge times. Every component of a control's run without any is labelled as not epileptic.

    Anyone else's run with no discharges, or no response to them, gets no labels: its focus may be there unseen.
    """
    from bids_epiloc.training import glm

    dataset, ours = open_input(root, raw_dir), Dataset.open(output)
    verdicts, quiet = _verdicts(output), []
    controls = _controls(dataset, verdicts, list(renames))

    def parts() -> Iterator[pd.DataFrame]:
        for verdict in verdicts:
            for run in verdict.analysed_runs:
                if not (events := _discharges(dataset, run.name, trial_types)).onsets_s:
                    quiet.append((verdict, run))
                    continue
                source, settings = ours if run.preprocessing else dataset, verdict.settings
                filters = Filters((verdict.participant,), tasks=(entities_of(run.name)["task"],), space=run.space)
                files = {own.name: own for session in find_sessions(source, filters) for own in session.runs}
                sets = read_components(output, verdict, run)
                settings = replace(settings, dummy_scans=run.dropped_volumes)
                scan = (
                    prepare(read_preprocessed(source, files[run.name], settings), settings).scan
                    if run.name in files
                    else None
                )
                if scan is None or len(scan.data) != len(sets["ica"].mixing):
                    raise DataError(f"{root} does not hold {run.name} as it was analysed. Give that dataset.")
                cleaned, start_s = clean(scan, settings), first_volume_s(dataset, run)
                regressor = glm.discharge_regressor(
                    cleaned, np.array(events.onsets_s) - start_s, np.array(events.durations_s)
                )
                cluster = glm.strongest_cluster(glm.z_map(cleaned, regressor), scan.mask) if regressor.any() else None
                if cluster is None:
                    log.warning("%s has no significant response to its discharges, and gets no labels.", run.name)
                    continue
                for components in sets.values():
                    labels = glm.labels_by_overlap(components, cluster, regressor, scan.tr_s).tolist()
                    yield _rows(run.name, components, _strongest_source(components, labels))

    responses = _table(parts(), f"No analysed run has a response to discharges in an events.tsv of {root}.")
    if unlabelled := [run.name for verdict, run in quiet if verdict.participant not in controls]:
        log.warning(
            "These runs get no labels, as they have no discharges and participants.tsv does not give their group as "
            "control: %s.",
            ", ".join(unlabelled),
        )
    healthy = [
        _rows(run.name, components, [OTHER] * len(components.maps))
        for verdict, run in quiet
        if verdict.participant in controls
        for components in read_components(output, verdict, run).values()
    ]
    return pd.concat([responses, *healthy], ignore_index=True)


def _by_mask(components: Components, mask_mm: np.ndarray, to_mask: Callable[[np.ndarray], np.ndarray]) -> list[str]:
    """Call epileptic a single cluster whose peak and bulk are at the resection. Near misses are unknown."""
    labels = []
    for place in places_of(components).values():
        if distance_mm(to_mask(place.main.peak_mm[None])[0], mask_mm) > NEAR_MM:
            labels.append(OTHER)
            continue
        inside = np.mean([distance_mm(xyz, mask_mm) <= NEAR_MM for xyz in to_mask(grid.world(place.main.voxels))])
        labels.append(SOZ if place.clusters == 1 and inside > INSIDE_SHARE else UNKNOWN)
    return _strongest_source(components, labels)


def from_masks(output: Path, reference: list[Entry]) -> pd.DataFrame:
    """Label by resection masks. Every component of a control is labelled as not epileptic."""

    def parts() -> Iterator[pd.DataFrame]:
        for verdict, entry in pair_up(_verdicts(output), reference, Filters()).values():
            if not (verdict and entry and (entry.group == "control" or (entry.group == "patient" and entry.mask))):
                continue
            for run in verdict.analysed_runs:
                truth = truth_for(entry, output, run.name)
                to_mask: Callable[[np.ndarray], np.ndarray] = np.asarray
                if truth.mask_mm is not None and truth.mask_space == "T1w":
                    stem = session_stem(verdict.participant, entities_of(run.name).get("ses"))
                    if not (output / name_of("t1w", stem)).exists():
                        raise DataError(f"{entry.where}: the mask is in T1w space, but {stem} has no registered T1w.")
                    to_mask = read_displacement_field(open_image(output / name_of("transform", stem, space=OUR_SPACE)))
                for components in read_components(output, verdict, run).values():
                    labels = (
                        [OTHER] * len(components.maps)
                        if truth.mask_mm is None
                        else _by_mask(components, truth.mask_mm, to_mask)
                    )
                    yield _rows(run.name, components, labels)

    return _table(parts(), "The reference has no analysed control, and no analysed patient with a mask.")


def from_fix(output: Path, pairs: Sequence[tuple[str, Path]]) -> pd.DataFrame:
    """Label by FIX files: each is for a run's whole-brain components, or those of the exported folder that it is in."""

    def parts() -> Iterator[pd.DataFrame]:
        for run, path in pairs:
            order = decomposition_of(output, run, "ica", str(path)).order
            listed = path.with_name("components.txt")
            rows = [line.split() for line in listed.read_text().splitlines()] if listed.exists() else []
            names = [row[0] for row in rows] or [f"ica_{number:03}" for number in range(1, order + 1)]
            table = pd.DataFrame({"run": run, "component": names, "label": read_fix_labels(path, len(names))})
            yield table.assign(where=str(path), **({"decomposition": [row[1] for row in rows]} if rows else {}))

    return pd.concat(_stamped(part, output) for part in parts())


def _stamped(labels: pd.DataFrame, output: Path) -> pd.DataFrame:
    """Give rows with no id that of the present decomposition, and check all."""
    keys = list(zip(labels["run"], labels["component"].str.partition("_")[0], strict=True))
    ids = {
        key: decomposition_of(output, *key, where).id
        for key, where in dict(zip(keys, labels["where"], strict=True)).items()
    }
    given = labels.get("decomposition", [""] * len(labels))
    labels = labels.assign(decomposition=[own or ids[key] for own, key in zip(given, keys, strict=True)])
    check_labels(labels, output)
    return labels[COLUMNS]


def from_table(output: Path, paths: Sequence[Path]) -> pd.DataFrame:
    return _stamped(read_labels(paths, COLUMNS[:3]).fillna(""), output)
