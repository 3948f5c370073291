"""One person's MELODIC folders, through the methods that need only components."""

import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np

from bids_epiloc.analysis.runs import LoadedRun, Run
from bids_epiloc.analysis.verdict import Preprocessing
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.resample import resampling_matrix
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume, Warp, grid_points
from bids_epiloc.derivatives.description import check_output, describe
from bids_epiloc.derivatives.records import read_record
from bids_epiloc.errors import DataError, UsageError
from bids_epiloc.features.temporal import standardise
from bids_epiloc.ica.components import Decomposition, IcaFit
from bids_epiloc.ica.mixture import fit_mixture
from bids_epiloc.inputs.files import digest, digest_file
from bids_epiloc.inputs.fix_labels import read_fix_labels
from bids_epiloc.inputs.images import open_image, read_volume, stream_volumes
from bids_epiloc.inputs.melodic import MelodicFolder
from bids_epiloc.inputs.names import OUR_SPACE
from bids_epiloc.methods.findings import NOISE
from bids_epiloc.preprocess import registration as reg
from bids_epiloc.preprocess.head import prepare
from bids_epiloc.preprocess.quality import framewise_displacement
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.workflow.job import Job, Outcome
from bids_epiloc.workflow.reuse import StoredResults
from bids_epiloc.workflow.session import Task, run_task
from bids_epiloc.workflow.verdict_files import AnatomyOf

IN_PLACE_MM = 6.0  # ours: an image that registration moves by less, on average, is in MNI space already


@dataclass(frozen=True)
class MelodicRuns:
    """What `epiloc classify` is given."""

    folders: list[Path]
    tr_s: float
    participant: str
    motion: list[Path]
    fix_labels: list[Path]
    age: float | None


def _locate(mean: Volume, says_mni: bool) -> tuple[Warp, reg.Registration | None]:
    """Find where a mean image lies. Headers alone are not trusted: FSL keeps the scanner's coordinates."""
    found = reg.bold_to_template(prepare(mean))
    moved = np.linalg.norm(found.warp.positions - grid_points(), axis=1)[template().brain.ravel()].mean()
    return (Warp(grid_points()), None) if says_mni and moved < IN_PLACE_MM else (found.warp, found)


def _load(folder: MelodicFolder, tr_s: float, given_noise: np.ndarray | None) -> LoadedRun:
    """Rebuild a scan from the components: enough for DVARS and the carpet, though not for regional ICA."""
    mean, image = Volume(*read_volume(folder.mean)), open_image(folder.maps)
    volumes = np.array([np.nan_to_num(volume).ravel(order="F") for volume in stream_volumes(folder.maps)])
    if mean.data.shape != image.shape[:3] or not (mean.data > 0).any() or not volumes.any(axis=1).all():
        raise DataError(f"{folder.maps.parent}: mean and melodic_IC must share a grid, and no image may be blank.")
    mean = Volume(mean.data, image.affine)
    warp, registration = _locate(mean, image.header["sform_code"] in (2, 4, 5) or image.header["qform_code"] == 4)
    matrix = resampling_matrix(warp.positions, image.shape, image.affine)
    share = matrix @ (volumes.any(axis=0) & (mean.data > 0).ravel(order="F")).astype(np.float32)
    mask = (share > 0.5).reshape(grid.SHAPE) & template().field
    if mask.sum() < 1000:
        raise DataError(f"{folder.maps} does not overlap the brain after registration. Check its header.")
    matrix, share = matrix[mask.ravel()], share[mask.ravel()]
    maps, baseline = (matrix @ volumes.T).T / share, matrix @ mean.data.ravel(order="F") / share
    signs = np.where(maps.max(axis=1) >= -maps.min(axis=1), 1, -1).astype(np.float32)
    mixing = (standardise(folder.mixing) * signs).astype(np.float32)
    maps, thresholds = fit_mixture(np.ascontiguousarray(maps * signs[:, None]))
    data = baseline * (1 + mixing @ maps / np.float32(400 * np.sqrt(len(maps))))
    fd_mm = None if folder.motion is None else framewise_displacement(folder.motion)
    notes = ["No motion parameters were given, so the run was not checked for motion."] if fd_mm is None else []
    ica = Decomposition(maps, mixing, mask, thresholds.round(3), IcaFit(melodic=_identity(folder)))
    scan = Scan(data, mask, tr_s, folder.motion, fd_mm)
    loaded = LoadedRun(scan, notes=tuple(notes), ica=ica, given_noise=given_noise)
    if registration is None:
        return loaded
    fault = f"its registration fits {registration.shortfall}"
    steps = Preprocessing(False, False, 1, "directly to the template", registration.fit, registration.needed)
    return replace(loaded, preprocessing=steps, faults=() if registration.good else (fault,))


def _runs(
    given: MelodicRuns, folders: list[MelodicFolder], store: StoredResults
) -> tuple[list[Run], AnatomyOf, tuple[()]]:
    runs = []
    for index, folder in enumerate(folders):
        labels = read_fix_labels(given.fix_labels[index], folder.mixing.shape[1]) if given.fix_labels else None
        noisy = None if labels is None else np.array(labels) == NOISE
        name = f"sub-{given.participant}_task-rest_run-{index + 1}"
        runs.append(Run(name, partial(_load, folder, given.tr_s, noisy), given.age, OUR_SPACE))
        motion = None if folder.motion is None else folder.motion.tolist()
        images = [digest_file(folder.maps), digest_file(folder.mean)]
        store.inputs[name] = digest(images, _identity(folder), motion, labels, given.tr_s)
    return runs, lambda _: None, ()


def _identity(folder: MelodicFolder) -> str:
    return digest(folder.mixing.tolist())


def _refuse_other_runs(participant: str, folders: list[MelodicFolder], job: Job) -> None:
    """Refuse to let a second person take the first one's place, as the default label would allow."""
    paths = [] if job.overwrite else job.output.glob(f"sub-{participant}/**/*_desc-ica_decomposition.json")
    if {read_record(path, IcaFit).melodic for path in paths} - set(map(_identity, folders)):
        raise UsageError(
            f"{job.output} holds sub-{participant} from other runs. Give another --participant-label, or --overwrite."
        )


def classify(given: MelodicRuns, job: Job) -> Outcome:
    job = replace(job, methods=[method.for_given_components() for method in job.methods])
    if unfit := [method.name for method in job.methods if method.searches]:
        raise UsageError(f"{unfit[0]} searches the scans themselves, which MELODIC folders lack. Use bids-epiloc.")
    for option, paths in (("--motion", given.motion), ("--fix-labels", given.fix_labels)):
        if len(paths) not in (0, len(given.folders)):
            raise UsageError(f"{option} needs one file for each of the {len(given.folders)} folders, in order.")
    if not re.fullmatch("[a-zA-Z0-9]+", given.participant):
        raise UsageError(f"'{given.participant}' is not a BIDS label. Use letters and digits only.")
    folders = [MelodicFolder.open(folder, motion) for folder, motion in zip_longest(given.folders, given.motion)]
    if len({digest_file(folder.maps) for folder in folders}) < len(folders):
        raise UsageError("Two of the folders hold the same maps. A copy must not count as a run that agrees.")
    for folder in given.folders:
        check_output(folder, job.output)
    _refuse_other_runs(given.participant, folders, job)
    describe(job.output, None)
    private = [path.parent for path in (*given.folders, *given.fix_labels) if path.parent.name]
    return run_task(Task(given.participant, None, partial(_runs, given, folders), private), job)
