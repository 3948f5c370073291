"""A session's own anatomy: its T1w, the mapping to it, its tissues and its lesion."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.resample import to_grid
from bids_epiloc.anatomy.template import t1_image, template
from bids_epiloc.anatomy.tissues import Tissues, template_tissues, tissues_of_t1w
from bids_epiloc.anatomy.warp import Projection, Volume, Warp, grid_points, move
from bids_epiloc.derivatives.images import as_image, stage_image, write_image
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.derivatives.transforms import displacement_field
from bids_epiloc.errors import DataError, EpilocError
from bids_epiloc.inputs.dataset import AnatomyFiles
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.names import OUR_SPACE, is_adult_mni, is_child_template
from bids_epiloc.inputs.templates import template_files
from bids_epiloc.inputs.transforms import through_transform
from bids_epiloc.preprocess import registration as reg
from bids_epiloc.preprocess.head import Head, prepare

MIN_GIVEN_FIT = 0.45  # ours: fMRIPrep's transform was not fitted to our template


def _volume(path: Path) -> Volume:
    volume = Volume(*read_volume(path))
    if min(volume.data.shape) < 8 or not np.ptp(volume.data.clip(0)):
        raise DataError(f"{path} holds no head: it is blank, or has under 8 slices. Convert it again.")
    return volume


def _stripped(volume: Volume, mask_path: Path | None) -> Volume:
    if mask_path is None:
        return volume
    mask = Volume(*read_volume(mask_path))
    if mask.data.shape != volume.data.shape or not np.allclose(mask.affine, volume.affine, atol=1e-3):
        xyz = move(volume.affine, np.indices(volume.data.shape, np.float32).reshape(3, -1).T)
        mask = Volume(mask.at(xyz).reshape(volume.data.shape), volume.affine)
    return Volume(volume.data * (mask.data > 0.5), volume.affine)


@lru_cache(maxsize=2)
def child_template(files: tuple[Path, Path]) -> tuple[Volume, Warp]:
    """A children's template, skull-stripped, and the mapping to it from the analysis grid."""
    image = _stripped(_volume(files[0]), files[1])
    return image, reg.t1w_to_template(prepare(image)).warp


@dataclass(frozen=True, eq=False)
class Anatomy:
    child: str | None = None  # the children's template in use, with its cohort
    t1w: Volume | None = None
    head: Head | None = None
    registration: reg.Registration | None = None
    method: str = ""  # where the registration came from
    tissues: Tissues = field(default_factory=template_tissues)
    lesion: np.ndarray | None = None  # on the grid
    native_lesion: Volume | None = None
    notes: tuple[str, ...] = ()

    @property
    def warp(self) -> Warp | None:
        """From the grid to the T1w, if there is one that can be trusted."""
        return self.registration.warp if self.registration and self.registration.good else None

    @property
    def faults(self) -> tuple[str, ...]:
        fit = self.registration
        return (
            (f"its T1w fits the template at {fit.fit:.2f}, and {fit.needed} is needed",) if fit and not fit.good else ()
        )

    @cached_property
    def to_t1w(self) -> Projection | None:
        return Projection(self.warp, self.t1w) if self.warp and self.t1w else None

    @cached_property
    def to_child(self) -> Projection | None:
        if self.child is None:
            return None
        image, warp = child_template(template_files(self.child))
        return Projection(warp, image)


def _register(files: AnatomyFiles, head: Head, space: str | None, child: str | None) -> tuple[reg.Registration, str]:
    """fMRIPrep's transform if there is one, else our own; through the children's template if one is in use."""
    image, onward = child_template(template_files(child)) if child else (None, Warp(grid_points()))
    target = onward.pull(image) if image else reg.t1w_target()
    usable = [child] if child else [space, *filter(is_adult_mni, files.transforms)]
    if path := next((files.transforms[name] for name in usable if name in files.transforms), None):
        warp = Warp(through_transform(path, onward.positions))
        return reg.Registration(warp, reg.fit_of(head, warp, target), MIN_GIVEN_FIT), "given"
    if image is None:
        return reg.t1w_to_template(head), "computed"
    found = reg.t1w_to_template(head, Warp.of_affine(onward.affine).pull(image))
    return replace(found, warp=Warp(found.warp(move(np.linalg.inv(onward.affine), onward.positions)))), "computed"


def _with_t1w(anatomy: Anatomy, files: AnatomyFiles, space: str | None) -> Anatomy:
    assert files.t1w
    t1w = _stripped(_volume(files.t1w), files.brain_mask)
    head = prepare(t1w, anatomy.native_lesion)
    registration, method = _register(files, head, space, anatomy.child)
    anatomy = replace(anatomy, t1w=t1w, head=head, registration=registration, method=method)
    if anatomy.warp is None:
        return replace(anatomy, notes=(*anatomy.notes, f"The T1w was not used: {anatomy.faults[0]}."))
    image, brain = anatomy.warp.pull(t1w), template().brain
    return replace(anatomy, tissues=tissues_of_t1w(image / reg.bias_field(image, reg.t1w_target(), brain), brain))


def _lesion_on_grid(anatomy: Anatomy, files: AnatomyFiles) -> np.ndarray | None:
    """None if it is in the space of a T1w that is missing or could not be registered."""
    assert files.lesion
    data, affine = read_volume(files.lesion)
    if files.lesion_space is None:
        warp = anatomy.warp
    elif is_child_template(files.lesion_space):
        warp = child_template(template_files(files.lesion_space))[1]
    elif is_adult_mni(files.lesion_space):
        warp = Warp(grid_points())
    else:
        raise DataError(f"{files.lesion} is in an unknown space. Give the lesion mask in T1w or MNI space.")
    return warp.pull(Volume(data > 0, affine)) > 0.25 if warp else None


def load_anatomy(files: AnatomyFiles, space: str | None, child: str | None, essential: bool) -> Anatomy:
    """A T1w that is not `essential` serves only to show the result, so a damaged one gets a note."""
    native = Volume(*read_volume(files.lesion)) if files.lesion and files.lesion_space is None else None
    anatomy = Anatomy(child, native_lesion=native, notes=files.notes)
    try:
        if files.t1w:
            anatomy = _with_t1w(anatomy, files, space)
        if files.tissues:
            anatomy = replace(anatomy, tissues=Tissues(*(to_grid(*read_volume(path)) for path in files.tissues)))
    except EpilocError:
        if essential or native:
            raise
        note = "The T1w, its transform or its tissue maps are missing or damaged, and were not used."
        anatomy = replace(anatomy, notes=(*anatomy.notes, note))
    if files.lesion:
        anatomy = replace(anatomy, lesion=_lesion_on_grid(anatomy, files))
    return anatomy


def stage_anatomy(stage: Stage, stem: str, anatomy: Anatomy) -> None:
    """Only the brain is written, so that no face reaches the derivatives. A failed fit is shown coarsely."""
    transform = name_of("transform", stem, space=OUR_SPACE)
    if not (anatomy.t1w and anatomy.registration):
        stage.drop(sidecar_of(transform))
        return
    warp, (target, affine), brain = anatomy.registration.warp, t1_image(), template().brain
    bias = reg.bias_field(warp.pull(anatomy.t1w), reg.t1w_target(), brain)
    xyz = move(affine, np.argwhere(target > 0))
    shown = anatomy.t1w if anatomy.warp else anatomy.t1w.blurred(6)
    values = shown.at(warp(xyz)) / grid.sample(bias, xyz).clip(0.1)
    scale = 230 / max(np.quantile(values, 0.99), 1e-9)
    moved = np.zeros(target.shape, np.uint8)
    moved[target > 0] = (values * scale).clip(0, 255)
    sidecar = {"SkullStripped": True}
    files = stage_image(stage, name_of("t1w_in_template", stem, space=OUR_SPACE), as_image(moved, affine), sidecar)
    if anatomy.to_t1w:
        gain = anatomy.to_t1w((scale * brain / bias).astype(np.float32))
        native = as_image((anatomy.t1w.data * gain).clip(0, 255).astype(np.uint8), anatomy.t1w.affine, template=False)
        files += stage_image(stage, name_of("t1w", stem), native, sidecar)
    write_image(stage.new(transform), displacement_field(warp))
    record = {"Fit": anatomy.registration.fit, "FitNeeded": anatomy.registration.needed, "Origin": anatomy.method}
    stage.seal(sidecar_of(transform), record, "", [*files, transform])
