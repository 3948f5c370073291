"""The accuracy benchmark's ceiling, and its cases under other protocols."""

from dataclasses import replace

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.resample import resampling_matrix
from bids_epiloc.anatomy.warp import move
from bids_epiloc.evaluation.outcomes import NEAR_MM, distance_mm
from bids_epiloc.preprocess.clean import clean, smooth
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings
from bids_epiloc.simulation import backgrounds
from bids_epiloc.simulation.cases import PlantedRun, patient
from bids_epiloc.simulation.controls import Person, scans_of
from bids_epiloc.simulation.focus import draw_dose
from bids_epiloc.simulation.synthetic import synthetic_scan
from bids_epiloc.training import glm
from bids_epiloc.training.examples import Example
from bids_epiloc.training.testing import draw_case, measure_test

PROTOCOLS = ("as scanned", "3 minutes", "TR of 3 s", "smoothed by 6 mm", "2 mm voxels", "4 mm voxels")
SYNTHETIC = {"five runs of 3 minutes": (5, 90, 2.0), "TR of 0.7 s": (1, 430, 0.7), "30 minutes": (1, 900, 2.0)}


def ceiling(person: Person, index: int, draw: int) -> dict[str, bool]:
    """A GLM that knows the discharge times, pooled over the runs that have any. Either sign counts."""
    runs, maps = [run for run in draw_case(person, index, draw) if run.active], []
    for run in runs:
        cleaned, (focus, events) = clean(run.scan, Settings()), run.active[0]
        maps.append(glm.z_map(cleaned, glm.discharge_regressor(cleaned, events.onsets_s, events.durations_s)))
    cluster = glm.strongest_cluster(np.abs(np.sum(maps, axis=0)) / np.sqrt(len(maps)), runs[0].scan.mask)
    right = cluster is not None and distance_mm(cluster.peak_mm, grid.world(focus.patch.voxels)) <= NEAR_MM
    return {"correct": right, "misleading": cluster is not None and not right}


def _through_voxels(scan: Scan, size_mm: float) -> Scan:
    """The scan as if it had been stored on another grid, and read from there."""
    affine = np.diag([size_mm, size_mm, size_mm, 1.0])
    affine[:3, 3], shape = grid.ORIGIN_MM + 0.5, tuple(int(3 * n / size_mm) for n in grid.SHAPE)
    stored = move(affine, np.indices(shape).reshape(3, -1, order="F").T)
    columns = np.ravel_multi_index(np.nonzero(scan.mask), grid.SHAPE, order="F")
    there = resampling_matrix(stored, grid.SHAPE, grid.AFFINE)[:, columns]
    both = resampling_matrix(grid.world(np.flatnonzero(scan.mask)), shape, affine) @ there
    return replace(scan, data=np.ascontiguousarray((both @ scan.data.T).T / both.sum(axis=1), dtype=np.float32))


def protocol_case(person: Person, index: int, draw: int, protocol: str) -> Example | None:
    """The same foci under each protocol. Index 0 is the control. None if the scan cannot be made so."""
    rng, scan = np.random.default_rng([5, draw, index, int(person.content, 16)]), next(iter(scans_of(person).values()))
    if protocol == "3 minutes":
        scan = scan.volumes(slice(int(np.ceil(180 / scan.tr_s))))
    if protocol == "TR of 3 s":
        if not np.isclose(3 / scan.tr_s, round(3 / scan.tr_s)):
            return None
        scan = scan.volumes(slice(None, None, round(3 / scan.tr_s)))
    (run,) = patient([scan], rng, draw_dose(rng)) if index else [PlantedRun(scan)]
    if protocol == "smoothed by 6 mm":
        run = replace(run, scan=replace(run.scan, data=smooth(run.scan.data.copy(), scan.mask, 6)))
    if protocol.endswith("voxels"):
        run = replace(run, scan=_through_voxels(run.scan, float(protocol[0])))
    return measure_test(person.label, [run])


def cavity_case(person: Person, index: int, draw: int) -> Example:
    """A cavity and no focus. Every second one comes with its mask."""
    rng, scan = np.random.default_rng([6, draw, index, int(person.content, 16)]), next(iter(scans_of(person).values()))
    return measure_test(person.label, [PlantedRun(backgrounds.with_cavity(scan, rng, index % 2 == 1))])


def synthetic_case(person: Person, index: int, draw: int, protocol: str) -> Example:
    """What no real scan here can stand for. `person` only picks the model; index 0 is a control."""
    rng, (count, volumes, tr_s) = np.random.default_rng([7, draw, index, int(person.content, 16)]), SYNTHETIC[protocol]
    maker = int(rng.integers(2**31))
    scans = [synthetic_scan(maker, run, volumes, tr_s) for run in range(count)]
    return measure_test(person.label, patient(scans, rng, draw_dose(rng)) if index else list(map(PlantedRun, scans)))
