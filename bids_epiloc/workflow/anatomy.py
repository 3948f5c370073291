"""A session's own anatomy: its best T1w, the mapping to it, its tissues and its lesions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.resample import to_grid
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.tissues import Tissues, tissues_of_t1w
from bids_epiloc.anatomy.warp import Projection, Volume, Warp, move
from bids_epiloc.derivatives.images import as_image, stage_image, write_image
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.derivatives.t1w import StoredT1w
from bids_epiloc.derivatives.transforms import OriginalRecord, RegistrationRecord, displacement_field, inverse_field
from bids_epiloc.errors import EpilocError, MissingInputError
from bids_epiloc.inputs.dataset import AnatomyFiles, Dataset, Original, RunFiles, T1wFiles
from bids_epiloc.inputs.images import open_image, read_volume
from bids_epiloc.inputs.names import OUR_SPACE, T1W_SPACES, is_own_space
from bids_epiloc.inputs.transforms import read_matrix
from bids_epiloc.preprocess import registration as reg
from bids_epiloc.workflow.lesion_masks import Mask, place_masks, read_mask
from bids_epiloc.workflow.t1w import T1w, Witness, child_template, load_t1w, reload_t1w, with_witnesses, without_folders
from bids_epiloc.workflow.volumes import RunVolumes


@dataclass(frozen=True, eq=False)
class Anatomy:
    child: str | None = None  # the children's template in use, with its cohort
    t1w: T1w | None = None  # the one in use
    misfit: T1w | None = None  # with none in use, one that did not fit the template, for the report to show
    tissues: Tissues | None = None  # the participant's own
    lesion: np.ndarray | None = None  # on the grid: the masks of tissue, such as a dysplasia or a tumour
    resection: np.ndarray | None = None  # on the grid: the masks of resections and cavities
    originals: tuple[OriginalRecord, ...] = ()  # kept for masks that a reference table brings later
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # with any, no run of the session is used

    @property
    def warp(self) -> Warp | None:
        """From the grid to the T1w in use."""
        return self.t1w.registration.warp if self.t1w else None

    @cached_property
    def to_t1w(self) -> Projection | None:
        return Projection(self.t1w.registration.warp, self.t1w.image) if self.t1w else None

    @cached_property
    def to_child(self) -> Projection | None:
        if self.child is None:
            return None
        image, registration = child_template(self.child)
        return Projection(registration.warp, image) if registration.good else None


def _witnesses(dataset: Dataset, runs: Sequence[RunFiles]) -> Iterator[Witness]:
    """Makes the reference images of the runs in the participant's own space, as they are asked for."""
    for run in runs:
        if is_own_space(run.space):
            with suppress(EpilocError):  # the run gets its own message when it is preprocessed
                yield Witness(run.name, RunVolumes(dataset, run).reference().image, run.space in T1W_SPACES)


def _lesions_on(t1w: T1wFiles, masks: Sequence[Mask]) -> list[Volume]:
    return [mask.volume for mask in masks if mask.lies_on(t1w.image)]


def _try_t1ws(
    dataset: Dataset, files: AnatomyFiles, runs: Sequence[RunFiles], masks: Sequence[Mask], child: str | None
) -> tuple[dict[Path, T1w], list[str]]:
    """Registers and judges each T1w. Returns those that can be read, and notes on the others.

    A T1w that DataLad has not fetched stops a run that would be registered through it, since the fix is so near.
    """
    tried, notes, missing = {}, [], []
    for own in files.t1ws:
        try:
            t1w = load_t1w(own, _lesions_on(own, masks), runs[0].space, child)
            tried[own.image] = with_witnesses(t1w, _witnesses(dataset, runs))
        except EpilocError as error:
            missing += [error] if isinstance(error, MissingInputError) else []
            notes.append(f"A T1w was not used: {without_folders(error, own.image, own.brain_mask)}")
    if missing and not tried and any(_witnesses(dataset, runs)):
        raise missing[0]
    return tried, notes


def _choice_notes(tried: Sequence[T1w], best: T1w | None) -> list[str]:
    notes = list(best.notes) if best else []
    for t1w in tried:
        if t1w is not best:
            reason = t1w.fault or f"{best and best.path.name} is at least as good"
            notes.append(f"The T1w {t1w.path.name} was not used: {reason}.")
    return notes


def _tissues(files: AnatomyFiles, t1w: T1w | None) -> tuple[Tissues | None, list[str]]:
    """Takes fMRIPrep's tissue maps, else the T1w's own classes, if there is either."""
    notes = []
    if files.tissues:
        try:
            return Tissues(*(to_grid(*read_volume(path)) for path in files.tissues)), []
        except EpilocError as error:
            notes.append(f"The tissue maps were not used: {without_folders(error, *files.tissues)}")
    if t1w is None:
        return None, notes
    flat = t1w.on_grid / reg.bias_field(t1w.on_grid, reg.t1w_target(), template().brain & t1w.in_view)
    return tissues_of_t1w(flat, t1w.in_view), notes


def _original_record(original: Original) -> OriginalRecord:
    """Describes a T1w that fMRIPrep merged, as far as its files can be read: only a mask on it will need them."""
    assert original.to_merged
    matrix, shape, affine = None, None, None
    with suppress(EpilocError):
        matrix = read_matrix(original.to_merged).tolist()
    with suppress(EpilocError):
        if original.image:
            image = open_image(original.image)
            shape, affine = tuple(map(int, image.shape[:3])), image.affine.tolist()
    return OriginalRecord(original.to_merged.name.partition("_from-")[0], matrix, shape, affine)


def load_anatomy(
    dataset: Dataset, files: AnatomyFiles, runs: Sequence[RunFiles], child: str | None, stored: StoredT1w | None = None
) -> Anatomy:
    """Chooses the best T1w that shows the head in a session's runs, and places the session's masks.

    `stored` spares the registration of a session's only T1w.
    """
    notes, through = list(files.notes), child
    if child and not (to_adult := child_template(child)[1]).good:
        notes.append(f"The template {child} fits the adult one {to_adult.shortfall}. Fetch it again.")
        through = None
    masks = [read_mask(file, [t1w.image for t1w in files.t1ws]) for file in files.masks]
    if stored:
        (only,) = files.t1ws
        tried, unread = {only.image: reload_t1w(only, _lesions_on(only, masks), stored)}, list[str]()
    else:
        tried, unread = _try_t1ws(dataset, files, runs, masks, through)
    best = max((t1w for t1w in tried.values() if not t1w.fault), key=lambda t1w: t1w.merit, default=None)
    misfits = [t1w for t1w in tried.values() if not t1w.registration.good]
    is_foreign = best is None and any(t1w.is_foreign for t1w in tried.values())
    tissues, damaged = (None, []) if is_foreign else _tissues(files, best)
    placed = place_masks(masks, best, tried)
    return Anatomy(
        child=child,
        t1w=best,
        misfit=misfits[0] if misfits and best is None else None,
        tissues=tissues,
        lesion=placed.lesion,
        resection=placed.resection,
        originals=tuple(map(_original_record, files.originals)),
        notes=(*notes, *unread, *_choice_notes(list(tried.values()), best), *damaged, *placed.notes),
        faults=placed.faults,
    )


def stage_anatomy(stage: Stage, stem: str, anatomy: Anatomy, fingerprint: str) -> None:
    """Writes the T1w's brain, and no face, with its transform. One that did not fit is only shown, and coarsely."""
    transform = name_of("transform", stem, space=OUR_SPACE)
    t1w = anatomy.t1w or anatomy.misfit
    if t1w is None:
        stage.drop(sidecar_of(transform))
        return
    warp, brain = t1w.registration.warp, template().brain
    target, affine = t1_image()
    bias = reg.bias_field(t1w.on_grid, reg.t1w_target(), brain & t1w.in_view if anatomy.t1w else brain)
    xyz = move(affine, np.argwhere(target > 0))
    shown = t1w.image if anatomy.t1w else t1w.image.blurred(6)
    values = shown.at(warp(xyz)) / grid.sample(bias, xyz).clip(0.1)
    scale = 230 / max(np.quantile(values, 0.99), 1e-9)
    moved = np.zeros(target.shape, np.uint8)
    moved[target > 0] = (values * scale).clip(0, 255)
    sidecar = {"SkullStripped": True}
    files = stage_image(stage, name_of("t1w_in_template", stem, space=OUR_SPACE), as_image(moved, affine), sidecar)
    if anatomy.to_t1w:
        gain = anatomy.to_t1w((scale * brain / bias).astype(np.float32))
        native = as_image((t1w.image.data * gain).clip(0, 255).astype(np.uint8), t1w.image.affine, template=False)
        files += stage_image(stage, name_of("t1w", stem), native, sidecar)
        files.append(name_of("inverse_transform", stem, space=OUR_SPACE))
        write_image(stage.new(files[-1]), inverse_field(anatomy.to_t1w))
    write_image(stage.new(transform), displacement_field(warp))
    record = RegistrationRecord(
        t1w.registration.fit, t1w.registration.needed, t1w.origin, t1w.path.name, anatomy.originals, t1w.notes
    )
    stage.seal(sidecar_of(transform), record, fingerprint, [*files, transform])
