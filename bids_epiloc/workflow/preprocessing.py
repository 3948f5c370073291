"""A run that is not in an adult MNI space, brought there and written as a preprocessed run."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from bids_epiloc.analysis.verdict import Preprocessing
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.images import as_image, stage_image, write_series
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.preprocessed import PreprocessedRecord
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.confounds import FD_COLUMN, MOTION_COLUMNS
from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.inputs.images import open_series, read_volume, stream_volumes
from bids_epiloc.inputs.names import OUR_SPACE, entities_of, is_child_template
from bids_epiloc.inputs.on_grid import keep_live_voxels
from bids_epiloc.inputs.sidecars import echo_time, metadata, slice_times
from bids_epiloc.inputs.tables import write_table
from bids_epiloc.inputs.templates import template_files
from bids_epiloc.preprocess import registration as reg
from bids_epiloc.preprocess import series
from bids_epiloc.preprocess.head import prepare
from bids_epiloc.preprocess.quality import framewise_displacement
from bids_epiloc.settings import Settings
from bids_epiloc.workflow.anatomy import Anatomy, child_template
from bids_epiloc.workflow.reading import timing

MIN_SLICES = 8


def _volumes(dataset: Dataset, run: RunFiles) -> Iterator[np.ndarray]:
    """The run's volumes, with its echoes combined."""
    if len(run.bolds) == 1:
        return (np.nan_to_num(volume, posinf=0, neginf=0) for volume in stream_volumes(run.bolds[0]))
    if len({open_series(path).shape for path in run.bolds}) > 1:
        raise DataError(f"The echoes of {run.bolds[0]} differ in shape. Convert them again.")
    times = [echo_time(metadata(dataset.root, path), path) for path in run.bolds]
    means = [np.nanmean(list(islice(stream_volumes(path), series.LEADING_VOLUMES)), axis=0) for path in run.bolds]
    weights = series.echo_weights(means, times)
    echoes = zip(*map(stream_volumes, run.bolds), strict=True)
    return (np.nan_to_num(np.sum(weights * volumes, axis=0), posinf=0, neginf=0) for volumes in echoes)


def _steady(volumes: Iterator[np.ndarray], skipped: int) -> Iterator[np.ndarray]:
    """The first steady volume stands in for the bright ones, which would leak into it as slices are shifted."""
    for index, volume in enumerate(islice(volumes, skipped, None)):
        yield from [volume] * (1 if index else skipped + 1)


def _register(run: RunFiles, reference: Volume, anatomy: Anatomy) -> tuple[reg.Registration, str]:
    if is_child_template(run.space):
        warp = child_template(template_files(str(run.space)))[1]
        fit = reg.fit_of(prepare(reference), warp, reg.bold_target())
        return reg.Registration(warp, fit, 0), f"from {run.space} to the template"
    head = prepare(reference, anatomy.native_lesion if not anatomy.head or run.space in ("T1w", "anat") else None)
    if anatomy.head and anatomy.registration:
        aligned = run.space in ("T1w", "anat")
        return reg.bold_to_t1w(head, anatomy.head, anatomy.registration.warp, aligned), "through the T1w"
    return reg.bold_to_template(head), "directly to the template"


def _stage_confounds(stage: Stage, run: RunFiles, motion: np.ndarray, skipped: int) -> Path:
    table = pd.DataFrame(motion, columns=list(MOTION_COLUMNS))
    table[FD_COLUMN] = np.append(np.nan, framewise_displacement(motion)[1:])
    for index in range(skipped):
        table[f"non_steady_state_outlier{index:02}"] = (table.index == index).astype(int)
    write_table(stage.new(name := name_of("confounds", run.name)), table.round(6))
    return name


def preprocess(
    dataset: Dataset, run: RunFiles, anatomy: Anatomy, settings: Settings, stage: Stage, fingerprint: str
) -> PreprocessedRecord:
    """Returns the sidecar of the preprocessed run. Only raw runs are realigned and slice-timed."""
    image, (tr_s, notes) = open_series(run.bolds[0]), timing(dataset, run)
    if min(image.shape[:3]) < MIN_SLICES:
        raise DataError(f"{run.bolds[0]} has under {MIN_SLICES} slices, which is too few to register.")
    axis = image.header.get_dim_info()[2]
    sidecar = metadata(dataset.root, run.bolds[0])
    times = slice_times(sidecar, run.bolds[0], image.shape, 2 if axis is None else axis) if run.raw else None
    if not np.ptp(next(_volumes(dataset, run)).clip(0)):
        raise DataError(f"{run.bolds[0]} begins with a blank volume. Convert it again.")
    reference, skipped = series.make_reference(_volumes(dataset, run), image.affine)
    skipped = min(skipped if settings.dummy_scans is None else settings.dummy_scans, image.shape[3] - 1) * run.raw
    registration, route = _register(run, reference, anatomy)

    brain = template().brain
    if run.mask:
        brain = brain & (registration.warp.pull(Volume(*read_volume(run.mask))) > 0.5)
    data, motion = series.to_positions(
        _steady(_volumes(dataset, run), skipped),
        image.shape[3],
        reference,
        registration.warp.positions[brain.ravel()],
        run.raw,
        None if times is None else (times, tr_s),
    )
    mean = grid.unmask(np.nan_to_num(data[skipped]), brain)
    if (mean > 0).any():
        data /= reg.bias_field(mean, reg.bold_target(), mean > 0)[brain]
    data, mask = keep_live_voxels(data, np.flatnonzero(brain), run.bolds[0])

    bold, sources = name_of("bold", run.name, space=OUR_SPACE), [dataset.uri(path) for path in run.bolds]
    write_series(stage.new(bold), data, mask, tr_s)
    mask_image = as_image(mask.astype(np.uint8), grid.AFFINE)
    mask_name = name_of("brain_mask", run.name, space=OUR_SPACE)
    files = [bold, *stage_image(stage, mask_name, mask_image, {"Type": "Brain", "Sources": sources})]
    if run.raw:
        files.append(_stage_confounds(stage, run, motion, skipped))
        notes += [] if times is not None else ["The sidecar has no SliceTiming, so slices were not shifted."]
    if route.startswith("directly"):
        notes.append("There is no T1w, so the run was registered directly to the template, which is less exact.")
    faults = [] if is_child_template(run.space) else list(anatomy.faults)
    if not registration.good:
        faults.append(f"its registration fits at {registration.fit:.2f}, and {registration.needed} is needed")
    steps = Preprocessing(run.raw, times is not None, len(run.bolds), route, registration.fit, registration.needed)
    task = entities_of(run.name)["task"]
    record = PreprocessedRecord(task, tr_s, True, tuple(sources), steps, tuple(notes), tuple(faults))
    stage.seal(sidecar_of(bold), record, fingerprint, files)
    return record
