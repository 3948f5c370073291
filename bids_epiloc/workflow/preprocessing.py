"""A run that is not in an adult MNI space, brought there and written as a preprocessed run."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.analysis.verdict import Preprocessing
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume, Warp
from bids_epiloc.derivatives.images import as_image, stage_image, write_image, write_series
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.preprocessed import PreprocessedRecord
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.derivatives.transforms import displacement_field, write_matrix
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.confounds import FD_COLUMN, MOTION_COLUMNS
from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.names import (
    CHILD_SPACES,
    OUR_SPACE,
    T1W_SPACES,
    entities_of,
    is_child_template,
    is_own_space,
    is_unknown_child_template,
)
from bids_epiloc.inputs.on_grid import keep_live_voxels
from bids_epiloc.inputs.sidecars import metadata, slice_times, start_time
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.preprocess import registration as reg
from bids_epiloc.preprocess import series
from bids_epiloc.preprocess.head import prepare
from bids_epiloc.preprocess.quality import framewise_displacement
from bids_epiloc.workflow.anatomy import Anatomy
from bids_epiloc.workflow.reading import timing
from bids_epiloc.workflow.t1w import MIRRORED, Witness, child_template
from bids_epiloc.workflow.tracking import Tracked, steady
from bids_epiloc.workflow.volumes import RunVolumes

THROUGH_T1W, DIRECTLY = "through the T1w", "directly to the template"


@dataclass(frozen=True, eq=False)
class _Route:
    name: str
    registration: reg.Registration
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()


def _directly(reference: Volume, why: str) -> _Route:
    note = f"{why}, so the run was registered directly to the template. That is less exact, and can hide lost signal."
    return _Route(DIRECTLY, reg.bold_to_template(prepare(reference)), (note,))


def _register(run: RunFiles, reference: Volume, anatomy: Anatomy) -> _Route:
    """Finds the mapping from the grid to a run, by the best route that there is."""
    if is_child_template(run.space):
        return _Route(f"from {run.space} to the template", child_template(str(run.space))[1])
    if is_unknown_child_template(run.space):
        raise DataError(
            f"{run.bolds[0]} is in {run.space}, a children's template that is not known. "
            f"Give the raw run, or one in T1w space or in {' or '.join(CHILD_SPACES)}."
        )
    if not is_own_space(run.space):
        return _directly(reference, f"{run.space} is not an MNI152 space")
    if anatomy.t1w is None:
        return _directly(reference, "There is no T1w that can be used")
    witness = Witness(run.name, reference, run.space in T1W_SPACES)
    registration = anatomy.t1w.runs.get(run.name) or witness.register(anatomy.t1w)
    if registration.good:
        return _Route(THROUGH_T1W, registration)
    route = _directly(reference, f"{run.name} matches the T1w {registration.shortfall}")
    if witness.is_mirror_image_of(anatomy.t1w):
        return replace(route, faults=(f"it is a mirror image of the T1w that other runs match, so {MIRRORED}",))
    return route


def _on_grid(
    data: np.ndarray, tracked: Tracked, warp: Warp, brain: np.ndarray, path: Path
) -> tuple[np.ndarray, np.ndarray]:
    """Divides out the bias field and keeps the live voxels. Spoilt volumes have no say in either."""
    reference, followed = tracked.reference.image, tracked.motion.followed
    sharp = series.resample(reference, reference.indices(warp.positions[brain.ravel()]).T)
    mean = grid.unmask(np.where(np.isfinite(data[0]), sharp, 0), brain)
    if (mean > 0).any():
        data /= reg.bias_field(mean, reg.bold_target(), mean > 0)[brain]
    sound = np.flatnonzero(followed) if followed.any() else np.arange(len(data))
    some = sound[:: max(len(sound) // 50, 1)]
    mask = keep_live_voxels(data[some], np.flatnonzero(brain), path)[1]
    return data.compress(mask[brain], axis=1), mask


def _stage_confounds(stage: Stage, run: RunFiles, motion: np.ndarray, skipped: int) -> Path:
    """Writes the motion and the non-steady volumes under fMRIPrep's names."""
    table = pd.DataFrame(motion, columns=list(MOTION_COLUMNS))
    table[FD_COLUMN] = np.append(np.nan, framewise_displacement(motion)[1:])
    for index in range(skipped):
        table[f"non_steady_state_outlier{index:02}"] = (table.index == index).astype(int)
    write_table(stage.new(name := name_of("confounds", run.name)), table.round(6))
    return name


def _stage_transforms(stage: Stage, run: RunFiles, route: _Route, anatomy: Anatomy) -> list[Path]:
    """Writes the way from a run in the participant's own space: to the T1w if it went there, else to the template."""
    warp = route.registration.warp
    if not (is_own_space(run.space) and route.registration.good):
        return []
    if anatomy.warp and route.name == THROUGH_T1W:
        name = name_of("bold_to_t1w", run.name)
        write_matrix(stage.new(name), warp.affine @ np.linalg.inv(anatomy.warp.affine))
    else:
        name = name_of("bold_to_template", run.name, space=OUR_SPACE)
        write_image(stage.new(name), displacement_field(warp))
    return [name]


def preprocess(
    dataset: Dataset, run: RunFiles, anatomy: Anatomy, tracked: Tracked, stage: Stage, fingerprint: str
) -> PreprocessedRecord:
    """Brings a run to the grid, writes it, and returns its sidecar. Only raw runs are realigned and slice-timed."""
    volumes, (tr_s, notes) = RunVolumes(dataset, run), timing(dataset, run)
    shape, axis = volumes.image.shape, volumes.image.header.get_dim_info()[2]
    sidecar = metadata(dataset.root, run.bolds[0])
    times = slice_times(sidecar, run.bolds[0], shape, 2 if axis is None else axis) if run.raw else None
    route = _register(run, tracked.reference.image, anatomy)
    registration = route.registration

    brain = template().brain
    if run.mask:
        brain = brain & (registration.warp.pull(Volume(*read_volume(run.mask))) > 0.5)
    data = series.to_positions(
        steady(volumes, tracked.skipped),
        tracked.reference,
        tracked.motion,
        registration.warp.positions[brain.ravel()],
        None if times is None else (times, tr_s),
    )
    data, mask = _on_grid(data, tracked, registration.warp, brain, run.bolds[0])

    bold, sources = name_of("bold", run.name, space=OUR_SPACE), [dataset.uri(path) for path in run.bolds]
    write_series(stage.new(bold), data, mask, tr_s)
    mask_image = as_image(mask.astype(np.uint8), grid.AFFINE)
    mask_name = name_of("brain_mask", run.name, space=OUR_SPACE)
    files = [bold, *stage_image(stage, mask_name, mask_image, {"Type": "Brain", "Sources": sources})]
    files += _stage_transforms(stage, run, route, anatomy)
    if run.raw:
        files.append(_stage_confounds(stage, run, tracked.motion.parameters, tracked.skipped))
        notes += [] if times is not None else ["The sidecar has no SliceTiming, so slices were not shifted."]
    if volumes.wrapped:
        notes.append("The brightest voxels had wrapped to negative numbers in 16 bits, and were restored.")
    notes += route.notes
    faults = [*route.faults, *([] if registration.good else [f"its registration fits {registration.shortfall}"])]
    steps = Preprocessing(run.raw, times is not None, len(run.bolds), route.name, registration.fit, registration.needed)
    task = entities_of(run.name)["task"]
    try:
        start_s = start_time(sidecar, run.bolds[0], slice_timed_here=times is not None)
    except DataError:  # only events need it, so it must not cost the run
        start_s = 0.0
        notes.append("The sidecar's StartTime is not a number of seconds, and was not used.")
    record = PreprocessedRecord(task, tr_s, True, tuple(sources), steps, tuple(notes), tuple(faults), start_s)
    stage.seal(sidecar_of(bold), record, fingerprint, files)
    return record
