"""Placing the user's lesion masks on the analysis grid, each by way of the image that it was drawn on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_epiloc.anatomy.template import template
from bids_epiloc.anatomy.warp import Volume, Warp, grid_points
from bids_epiloc.errors import EpilocError
from bids_epiloc.inputs.dataset import MaskFile, Original, T1wFiles
from bids_epiloc.inputs.images import open_image, read_volume
from bids_epiloc.inputs.names import BidsName, entities_of, is_adult_mni, is_child_template
from bids_epiloc.inputs.transforms import read_matrix
from bids_epiloc.workflow.t1w import T1w, child_template, load_t1w

MIN_VOXEL_SHARE = 0.25  # ours: of a grid voxel, for it to count as marked
MAX_BRAIN_SHARE = 0.7  # ours: more than a hemisphere


@dataclass(frozen=True, eq=False)
class Mask:
    file: MaskFile
    volume: Volume  # boolean, in the space of the merged T1w if fMRIPrep's transform leads there
    drawn_on: Original | None  # the T1w whose space it is in; None for the one in use, or for a template

    def lies_on(self, t1w: Path) -> bool:
        return self.file.space is None and (self.drawn_on is None or self.drawn_on.image == t1w)


@dataclass(frozen=True, eq=False)
class PlacedMasks:
    lesion: np.ndarray | None
    resection: np.ndarray | None
    notes: tuple[str, ...]
    faults: tuple[str, ...]


def _has_grid_of(path: Path | None, volume: Volume) -> bool:
    try:
        return path is not None and volume.is_on(open_image(path).shape, open_image(path).affine)
    except EpilocError:
        return False


def _drawn_on(file: MaskFile, volume: Volume, t1ws: Sequence[Path]) -> Original | None:
    """Finds which T1w a mask was drawn on: by its name, then by its grid. None for the T1w in use."""
    alike = [original for original in file.originals if _has_grid_of(original.image, volume)]
    if file.names_its_t1w:
        return next(iter([*alike, *file.originals]), None)
    if any(_has_grid_of(path, volume) for path in t1ws):
        alike = [original for original in alike if original.image in t1ws]
        return alike[0] if len(alike) == 1 else None
    return next(iter(alike), None)


def read_mask(file: MaskFile, t1ws: Sequence[Path]) -> Mask:
    """Reads a mask of labels or of probabilities, and carries it to the merged T1w if it needs that."""
    data, affine = read_volume(file.path)
    volume = Volume(data > min(0.5, max(data.max(), 0) / 2), affine)
    original = _drawn_on(file, volume, t1ws)
    if original and original.to_merged and t1ws:
        return Mask(file, Volume(volume.data, read_matrix(original.to_merged) @ affine), None)
    return Mask(file, volume, original)


def _by_its_own_t1w(mask: Mask, path: Path, tried: Mapping[Path, T1w]) -> T1w | None:
    """Registers the T1w that a mask was drawn on, unless that has been done. None if it cannot be read."""
    try:
        return tried.get(path) or load_t1w(T1wFiles(path), [mask.volume], None, None)
    except EpilocError:
        return None


def _route(mask: Mask, used: T1w | None, tried: Mapping[Path, T1w]) -> Warp | str:
    """Finds the mapping from the grid to a mask, or says why there is none."""
    space, original = mask.file.space, mask.drawn_on
    if is_adult_mni(space):
        return Warp(grid_points())
    if space and is_child_template(space):
        registration = child_template(space)[1]
        return registration.warp if registration.good else f"{space} does not fit the adult template"
    own = _by_its_own_t1w(mask, original.image, tried) if original and original.image else None
    if own and not own.fault:
        return own.registration.warp
    if space:
        return f"there is no usable T1w in {space}. Give the mask in T1w or MNI152 space"
    if own and own.is_foreign:
        return "it is in the space of a T1w that does not match the run"
    # Within one session, the scanner's coordinates hold for a slab too.
    if used and (original is None or original.session == entities_of(used.path.name).get("ses")):
        return used.registration.warp
    return "it is in T1w space, and there is no T1w of its own that can be used"


def place_mask(mask: Mask, used: T1w | None, tried: Mapping[Path, T1w]) -> np.ndarray | str:
    """Places one mask, or says why it cannot be placed."""
    route = _route(mask, used, tried)
    if isinstance(route, str):
        return route
    share, brain = route.pull(mask.volume), template().brain
    if not share[template().field].any():
        return "it lies outside the brain"
    marked = share > min(MIN_VOXEL_SHARE, share.max() / 2)
    if marked[brain].mean() > MAX_BRAIN_SHARE:
        return "it marks most of the brain, and a lesion must be 1 with the rest 0"
    return marked


def _subject_of(path: Path) -> tuple[object, ...]:
    """What a mask's name says apart from its space, so that its copies in other spaces give the same."""
    name = BidsName(entities_of(path.name), "", "")
    return name.acquisition, name.get("label"), name.get("desc")


def place_masks(masks: Sequence[Mask], used: T1w | None, tried: Mapping[Path, T1w]) -> PlacedMasks:
    """Unites the masks of tissue, and those of resections.

    A resection that cannot be placed is a fault, since a focus might then be named in it.
    """
    placed: dict[MaskFile, np.ndarray] = {}
    notes, unplaced = [], {}
    for mask in masks:
        name = mask.file.path.name
        if not mask.volume.data.any():
            notes.append(f"The mask {name} was not used: it marks no voxel.")
        elif isinstance(found := place_mask(mask, used, tried), str):
            notes.append(f"The mask {name} was not used: {found}.")
            unplaced[mask.file] = found
        else:
            notes.append(f"The mask {name} was taken as {'a resection' if mask.file.is_resection else 'a lesion'}.")
            placed[mask.file] = found
    faults = [
        f"its resection mask {file.path.name} cannot be placed: {reason}"
        for file, reason in unplaced.items()
        if file.is_resection and _subject_of(file.path) not in [_subject_of(other.path) for other in placed]
    ]

    def united(resections: bool) -> np.ndarray | None:
        parts = [marked for file, marked in placed.items() if file.is_resection == resections]
        return np.any(parts, axis=0) if parts else None

    return PlacedMasks(united(resections=False), united(resections=True), tuple(notes), tuple(faults))
