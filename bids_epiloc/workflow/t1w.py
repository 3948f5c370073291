"""Registering T1ws, children's templates among them, and judging whether each can be used."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from bids_epiloc.analysis.verdict import SIDE_IN_DOUBT
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume, Warp, grid_points, move
from bids_epiloc.derivatives.t1w import StoredT1w
from bids_epiloc.derivatives.transforms import displacement_field, read_displacement_field
from bids_epiloc.errors import DataError, EpilocError
from bids_epiloc.inputs.dataset import T1wFiles
from bids_epiloc.inputs.images import open_image, read_volume
from bids_epiloc.inputs.names import is_adult_mni
from bids_epiloc.inputs.templates import template_files
from bids_epiloc.inputs.transforms import through_transform
from bids_epiloc.preprocess import registration as reg
from bids_epiloc.preprocess.fit import contrast_of, fit_of
from bids_epiloc.preprocess.head import Head, prepare
from bids_epiloc.preprocess.wrapping import unwrap

MIN_SLICES = 8
MIN_COVERAGE = 0.75  # ours: of the brain. A T1w that shows less says too little about the shape of the rest
MIRRORED = "one of the two headers swaps left and right"


@dataclass(frozen=True, eq=False)
class T1w:
    path: Path
    image: Volume
    head: Head
    registration: reg.Registration
    origin: str  # of the registration: "given" by fMRIPrep, or "computed"
    notes: tuple[str, ...] = ()
    fault: str | None = None  # why it cannot be used
    is_foreign: bool = False  # the fault is that it does not show the head in the runs
    runs: dict[str, reg.Registration] = field(default_factory=dict)  # those that were registered to it so far

    @cached_property
    def in_view(self) -> np.ndarray:
        """The voxels of the grid that lie wholly in the field of view."""
        return self.head.covers(self.registration.warp.positions, grid.VOXEL_MM / 2).reshape(grid.SHAPE)

    @cached_property
    def on_grid(self) -> np.ndarray:
        return self.registration.warp.pull(self.image)

    @property
    def coverage(self) -> float:
        return float(self.in_view[template().brain].mean())

    @property
    def merit(self) -> float:
        """Ranks T1ws: sharp and whole ones resemble the run, or else the template, more."""
        fits = [registration.fit for registration in self.runs.values()] or [self.registration.fit]
        return max(fits) * self.coverage**2


@dataclass(frozen=True, eq=False)
class Witness:
    """A run in the participant's own space, which shows whose head the T1w must be."""

    name: str
    image: Volume
    aligned: bool  # with the T1w already

    def register(self, t1w: T1w) -> reg.Registration:
        head = prepare(self.image)
        head = replace(head, ignored=t1w.head.ignored) if self.aligned else head
        found = reg.bold_to_t1w(head, t1w.head, t1w.registration.warp, self.aligned)
        if self.aligned and not found.good:
            return replace(self, aligned=False).register(t1w)
        return found

    def is_mirror_image_of(self, t1w: T1w) -> bool:
        return Witness(self.name, self.image.mirrored(), aligned=False).register(t1w).good


def without_folders(error: EpilocError, *paths: Path | None) -> str:
    """Words an error for a note, which is stored with the results and so names no folder of this machine."""
    message = str(error)
    for path in filter(None, paths):
        message = message.replace(str(path), path.name)
    return message


def _read(path: Path, mask_path: Path | None) -> Volume:
    """Reads a T1w, and strips its skull if it has a brain mask."""
    data, affine = read_volume(path)
    data = unwrap(data, float(open_image(path).dataobj.slope))
    if mask_path is not None:
        mask = Volume(*read_volume(mask_path))
        inside = mask.data
        if inside.shape != data.shape or not np.allclose(mask.affine, affine, atol=1e-3):
            xyz = move(affine, np.indices(data.shape, np.float32).reshape(3, -1).T)
            inside = mask.at(xyz).reshape(data.shape)
        data = data * (inside > 0.5)
    if min(data.shape) < MIN_SLICES or not np.ptp(data.clip(0)):
        raise DataError(f"{path} holds no head: it is blank, or has under {MIN_SLICES} slices. Convert it again.")
    return Volume(data, affine)


@lru_cache(maxsize=2)
def _registered_template(files: tuple[Path, Path]) -> tuple[Volume, reg.Registration]:
    image = _read(*files)
    return image, reg.t1w_to_template(prepare(image))


def child_template(space: str) -> tuple[Volume, reg.Registration]:
    """Reads a children's template, skull-stripped, and registers it to the adult one."""
    return _registered_template(template_files(space))


def _given(path: Path, head: Head, child: str | None) -> reg.Registration:
    """Follows fMRIPrep's transform, which starts from the children's template if one is in use."""
    if child is None:
        warp = Warp(through_transform(path, grid_points()))
        return reg.Registration(warp, fit_of(head, warp, reg.t1w_target()))
    image, to_child = child_template(child)
    warp = Warp(through_transform(path, to_child.warp.positions))
    return reg.Registration(warp, fit_of(head, warp, to_child.warp.pull(image)))


def _computed(head: Head, child: str | None) -> reg.Registration:
    """Registers a T1w to the adult template, by way of the children's if one is in use."""
    if child is None:
        return reg.t1w_to_template(head)
    image, to_child = child_template(child)
    placing = to_child.warp.affine  # lays the child's template on the grid without bending it
    found = reg.t1w_to_template(head, Warp.of_affine(placing).pull(image))
    on_grid = to_child.warp.then(np.linalg.inv(placing)).positions
    return replace(found, warp=Warp(found.warp(on_grid)))


def _register(files: T1wFiles, image: Volume, head: Head, space: str | None, child: str | None) -> T1w:
    """Takes fMRIPrep's transform if there is a sound one, and else registers the T1w afresh."""
    spaces = [child] if child else sorted(filter(is_adult_mni, files.transforms), key=lambda name: name != space)
    notes = []
    for path in [files.transforms[name] for name in spaces if name in files.transforms][:1]:
        try:
            given = _given(path, head, child)
        except EpilocError as error:
            notes.append(f"The T1w was registered afresh: {without_folders(error, path)}")
            continue
        if given.good:
            return T1w(files.image, image, head, given, "given")
        notes.append(f"The T1w was registered afresh: {path.name} fits it {given.shortfall}.")
    return T1w(files.image, image, head, _computed(head, child), "computed", tuple(notes))


def _fault(t1w: T1w) -> str | None:
    if not t1w.registration.good:
        return f"it fits the template {t1w.registration.shortfall}"
    if t1w.coverage < MIN_COVERAGE:
        return f"it shows {t1w.coverage:.0%} of the brain, and {MIN_COVERAGE:.0%} is needed"
    contrast = contrast_of(t1w.head, t1w.registration.warp)
    if contrast.grey + contrast.white < 0:
        return "its fluid is brighter than its tissue, so it is not T1-weighted"
    return None


def load_t1w(files: T1wFiles, lesions: Sequence[Volume], space: str | None, child: str | None) -> T1w:
    """Reads and registers a T1w, leaving its lesions out of the comparison. `space` is that of the runs."""
    image = _read(files.image, files.brain_mask)
    t1w = _register(files, image, prepare(image, lesions), space, child)
    # At the precision of its file, so that a later analysis that starts from there gives the same result.
    warp = read_displacement_field(displacement_field(t1w.registration.warp))
    t1w = replace(t1w, registration=replace(t1w.registration, warp=warp))
    return replace(t1w, fault=_fault(t1w))


def reload_t1w(files: T1wFiles, lesions: Sequence[Volume], stored: StoredT1w) -> T1w:
    """Reads a T1w that an earlier analysis registered, and found to be sound."""
    image, record = _read(files.image, files.brain_mask), stored.record
    registration = reg.Registration(stored.warp, record.fit, record.fit_needed)
    return T1w(files.image, image, prepare(image, lesions), registration, record.origin, record.notes)


def with_witnesses(t1w: T1w, witnesses: Iterable[Witness]) -> T1w:
    """Registers runs to a T1w until one shows the same head. If none does, the T1w gets a fault."""
    if t1w.fault:
        return t1w
    runs, asked = {}, []
    for witness in witnesses:
        asked.append(witness)
        runs[witness.name] = witness.register(t1w)
        if runs[witness.name].good:
            return replace(t1w, runs=runs)
    if not asked:
        return t1w
    if asked[0].is_mirror_image_of(t1w):
        fault = f"it is a mirror image of the run, so {MIRRORED}. {SIDE_IN_DOUBT}"
    else:
        best = max(runs.values(), key=lambda registration: registration.fit)
        fault = f"it matches the run {best.shortfall}, so it may show another head"
    return replace(t1w, fault=fault, is_foreign=True)
