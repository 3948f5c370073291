"""`epiloc label`: component labels from discharge times, resection masks, FIX files or a plain table."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives import results
from bids_epiloc.derivatives.labels import check_labels, decomposition_of
from bids_epiloc.derivatives.outputs import name_of, verdict_paths
from bids_epiloc.derivatives.transforms import read_displacement_field
from bids_epiloc.errors import DataError, MissingInputError, NoMatchError
from bids_epiloc.evaluation.outcomes import NEAR_MM, distance_mm
from bids_epiloc.ica.decomposition import Decomposition
from bids_epiloc.inputs.dataset import Dataset
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.events import read_discharges
from bids_epiloc.inputs.fix_labels import read_fix_labels
from bids_epiloc.inputs.images import open_image
from bids_epiloc.inputs.labels import COLUMNS, read_labels
from bids_epiloc.inputs.names import OUR_SPACE, entities_of, session_stem
from bids_epiloc.inputs.reference import Entry
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.methods.findings import SOZ, places_of
from bids_epiloc.preprocess.clean import clean
from bids_epiloc.settings import Settings
from bids_epiloc.training.examples import OTHER, UNKNOWN
from bids_epiloc.workflow.cohort import pair_up
from bids_epiloc.workflow.reading import read_preprocessed

log = logging.getLogger(__name__)
INSIDE_SHARE = 0.5  # ours: of a component's cluster, within 6 mm of the resection


def _verdicts(output: Path) -> list[dict[str, Any]]:
    """One for each session: `epiloc`'s where there is one, since its runs have both kinds of component."""
    verdicts = sorted(map(results.read_verdict, verdict_paths(output)), key=lambda v: v["Method"] == "epiloc")
    if not verdicts:
        raise MissingInputError(f"{output} holds no verdicts. Run the participant level first.")
    return list({(v["Participant"], v["Session"]): v for v in verdicts if v["Runs"]}.values())


def _decomposed(verdict: dict[str, Any]) -> list[dict[str, Any]]:
    return [run for run in verdict["Runs"] if run["Decomposition"]]


def _rows(run: str, components: Decomposition, labels: Sequence[str] | np.ndarray) -> pd.DataFrame:
    values = (run, components.names, labels, components.record["Id"])
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))


def _table(parts: Iterator[pd.DataFrame], otherwise: str) -> pd.DataFrame:
    if not (tables := list(parts)):
        raise NoMatchError(otherwise)
    return pd.concat(tables, ignore_index=True)


def _strongest_source(components: Decomposition, labels: list[str]) -> list[str]:
    """Of regional sources, only the first, the strongest, stays epileptic. The others may be where it spreads to."""
    if components.kind == "ica" or SOZ not in labels:
        return labels
    first = labels.index(SOZ)
    return [UNKNOWN if label == SOZ and index != first else label for index, label in enumerate(labels)]


def from_events(output: Path, root: Path, trial_types: Sequence[str]) -> pd.DataFrame:
    """A run with no discharges, or no significant cluster, gets no labels: its focus may be there unseen."""
    from bids_epiloc.training import glm

    dataset, ours = Dataset.open(root), Dataset.open(output)

    def parts() -> Iterator[pd.DataFrame]:
        for verdict in _verdicts(output):
            for run in _decomposed(verdict):
                if (events := read_discharges(dataset.roots, run["Name"], trial_types)) is None:
                    continue
                source, settings = ours if run["Preprocessing"] else dataset, Settings(**verdict["Settings"])
                filters = Filters(
                    (verdict["Participant"],), tasks=(entities_of(run["Name"])["task"],), space=run["Space"]
                )
                files = {own.name: own for session in find_sessions(source, filters) for own in session.runs}
                sets = results.read_components(output, run, verdict["Method"])
                settings = Settings(**settings.to_json() | {"dummy_scans": run["DroppedVolumes"]})
                scan = read_preprocessed(source, files[run["Name"]], settings).scan if run["Name"] in files else None
                if scan is None or len(scan.data) != len(sets["ica"].mixing):
                    raise DataError(f"{root} does not hold {run['Name']} as it was analysed. Give that dataset.")
                cleaned = clean(scan, settings)
                regressor = glm.discharge_regressor(cleaned, events[0] - run["DroppedVolumes"] * scan.tr_s, events[1])
                cluster = glm.strongest_cluster(glm.z_map(cleaned, regressor), scan.mask) if regressor.any() else None
                if cluster is None:
                    log.warning("%s has no significant response to its discharges, and gets no labels.", run["Name"])
                    continue
                for components in sets.values():
                    labels = glm.labels_by_overlap(components, cluster, regressor, scan.tr_s).tolist()
                    yield _rows(run["Name"], components, _strongest_source(components, labels))

    return _table(parts(), f"No analysed run has a response to discharges in an events.tsv of {root}.")


def _by_mask(components: Decomposition, mask_mm: np.ndarray, to_mask: Any) -> list[str]:
    """Epileptic: one cluster, with its peak and most of its volume at the resection. Near misses are unknown."""
    labels = []
    for place in places_of(components).values():
        if distance_mm(to_mask(place.main.peak_mm[None])[0], mask_mm) > NEAR_MM:
            labels.append(OTHER)
            continue
        inside = np.mean([distance_mm(xyz, mask_mm) <= NEAR_MM for xyz in to_mask(grid.world(place.main.voxels))])
        labels.append(SOZ if place.clusters == 1 and inside > INSIDE_SHARE else UNKNOWN)
    return _strongest_source(components, labels)


def from_masks(output: Path, reference: list[Entry]) -> pd.DataFrame:
    """Every component of a control is labelled as not epileptic."""

    def parts() -> Iterator[pd.DataFrame]:
        for verdict, entry in pair_up(_verdicts(output), reference, Filters()).values():
            if not (verdict and entry and (entry.group == "control" or (entry.group == "patient" and entry.mask))):
                continue
            truth = entry.truth()
            for run in _decomposed(verdict):
                to_mask: Any = np.asarray
                if truth.mask_mm is not None and truth.mask_space == "T1w":
                    stem = session_stem(verdict["Participant"], entities_of(run["Name"]).get("ses"))
                    if not (output / name_of("t1w", stem)).exists():
                        raise DataError(f"{entry.where}: the mask is in T1w space, but {stem} has no registered T1w.")
                    to_mask = read_displacement_field(open_image(output / name_of("transform", stem, space=OUR_SPACE)))
                for components in results.read_components(output, run, verdict["Method"]).values():
                    labels = (
                        [OTHER] * len(components.maps)
                        if truth.mask_mm is None
                        else _by_mask(components, truth.mask_mm, to_mask)
                    )
                    yield _rows(run["Name"], components, labels)

    return _table(parts(), "The reference has no analysed control, and no analysed patient with a mask.")


def from_fix(output: Path, pairs: Sequence[tuple[str, Path]]) -> pd.DataFrame:
    """Each file labels one run's whole-brain components, or the components of the exported folder that it is in."""

    def parts() -> Iterator[pd.DataFrame]:
        for run, path in pairs:
            order = int(str(decomposition_of(output, run, "ica", str(path))["Order"]))
            listed = path.with_name("components.txt")
            rows = [line.split() for line in listed.read_text().splitlines()] if listed.exists() else []
            names = [row[0] for row in rows] or [f"ica_{number:03}" for number in range(1, order + 1)]
            table = pd.DataFrame({"run": run, "component": names, "label": read_fix_labels(path, len(names))})
            yield table.assign(where=str(path), **({"decomposition": [row[1] for row in rows]} if rows else {}))

    return pd.concat(_stamped(part, output) for part in parts())


def _stamped(labels: pd.DataFrame, output: Path) -> pd.DataFrame:
    """Rows with no id get that of the present decomposition. Rows with one must match it."""
    keys = list(zip(labels["run"], labels["component"].str.partition("_")[0], strict=True))
    ids = {
        key: decomposition_of(output, *key, where)["Id"]
        for key, where in dict(zip(keys, labels["where"], strict=True)).items()
    }
    given = labels.get("decomposition", [""] * len(labels))
    labels = labels.assign(decomposition=[own or ids[key] for own, key in zip(given, keys, strict=True)])
    check_labels(labels, output)
    return labels[COLUMNS]


def from_table(output: Path, paths: Sequence[Path]) -> pd.DataFrame:
    return _stamped(read_labels(paths, COLUMNS[:3]).fillna(""), output)
