"""Finding a session's T1ws, tissue maps and lesion masks by their names. No image is opened.

Whatever looks like a T1w or a mask and is not used gets a note.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bids_epiloc.inputs.companions import Listing
from bids_epiloc.inputs.dataset import AnatomyFiles, Dataset, MaskFile, Original, T1wFiles
from bids_epiloc.inputs.mask_names import Marks, what_it_marks
from bids_epiloc.inputs.names import T1W_SPACES, BidsName, entities_of, is_adult_mni, is_own_space

_IMAGE = re.compile(r"([^.].*?)(\.nii|\.nii\.gz|\.mgz|\.mgh|\.nrrd|\.img|\.mnc|\.mha|\.voi)", re.IGNORECASE)
_LIKE_T1W = re.compile(r"(^|[_-])(t1w?|mp2?rage|unit1|spgr)($|[_-])", re.IGNORECASE)


@dataclass(frozen=True)
class _Image:
    """An image in one of the participant's folders, however it is named."""

    path: Path
    stem: str
    session: str | None

    @property
    def is_nifti(self) -> bool:
        return self.path.name.endswith((".nii", ".nii.gz"))

    def is_in(self, root: Path) -> bool:
        """Whether it is of this dataset itself, and not of one nested in it."""
        return self.path.is_relative_to(root) and self.path.relative_to(root).parts[0].startswith("sub-")

    @property
    def space(self) -> str | None:
        return BidsName(entities_of(self.stem), "", "").space


def _images(root: Path, participant: str) -> Iterator[_Image]:
    """Those in anat/, and those that lie loose in the participant's or a session's folder."""
    for pattern in ("anat/*", "ses-*/anat/*", "*", "ses-*/*"):
        for path in sorted((root / f"sub-{participant}").glob(pattern)):
            if match := _IMAGE.fullmatch(path.name):
                folders = entities_of("_".join(path.relative_to(root).parts[:-1]))
                yield _Image(path, match[1], entities_of(match[1]).get("ses") or folders.get("ses"))


def _is_t1w(name: BidsName | None) -> bool:
    """Whether this is a magnitude T1w in the participant's own space."""
    if name is None or name.suffix != "T1w" or not name.is_image:
        return False
    return is_own_space(name.space) and name.get("part") in (None, "mag")


def _source_session(session: str | None, held: set[str | None]) -> tuple[str | None, list[str]]:
    """Whose T1w serves: the same session's, else the participant's own, else the only other session's."""
    if session in held or not held:
        return session, []
    if None in held:
        return None, ["The T1w is shared by all sessions."]
    if len(held) == 1:
        (only,) = held
        return only, [f"The T1w is from session {only}."]
    return session, ["No T1w was used: this session has none, and several others have one."]


def _t1w_files(name: BidsName, path: Path, anat: Listing, alone: bool) -> T1wFiles:
    """A T1w with its brain mask and transforms. If it is `alone`, all of the transforms are its own."""
    masks = [
        file
        for other, file in anat
        if (other.suffix, other.get("desc"), other.space) == ("mask", "brain", None) and other.is_image
        if other.acquisition == name.acquisition and not other.get("label")
    ]
    transforms = {
        "+".join(filter(None, [other.get("to"), other.get("cohort")])): file
        for other, file in anat
        if (other.suffix, other.extension, other.get("from")) == ("xfm", ".h5", "T1w")
        if alone or other.stem.partition("_from-")[0] == name.stem
    }
    return T1wFiles(path, next(iter(masks), None), transforms)


def _t1ws(anat: Listing) -> tuple[T1wFiles, ...]:
    """One session's T1ws; only the preprocessed ones, if it has any."""
    found = [(name, path) for name, path in anat if _is_t1w(name)]
    found = [(name, path) for name, path in found if name.get("desc") == "preproc"] or found
    found.sort(key=lambda t1w: len(t1w[0].entities))
    return tuple(_t1w_files(name, path, anat, len(found) == 1) for name, path in found)


def _tissues(anat: Listing) -> tuple[Path, ...]:
    maps = {
        name.get("label"): path
        for name, path in anat
        if name.suffix == "probseg" and name.is_image and is_adult_mni(name.space)
    }
    return tuple(maps[label] for label in ("GM", "WM", "CSF")) if maps.keys() >= {"GM", "WM", "CSF"} else ()


def _originals(anat: Listing, images: list[_Image]) -> dict[str, Original]:
    """The T1ws as they were scanned, by their entities, each with fMRIPrep's transform if it made one."""
    originals = {}
    for image in images:
        name = BidsName.parse(image.path.name)
        if name and _is_t1w(name) and name.get("desc") != "preproc":
            originals[name.stem] = Original(image.session, image.path)
    for name, path in anat:
        if (name.suffix, name.extension, name.get("from"), name.get("to")) == ("xfm", ".txt", "orig", "T1w"):
            stem = _as_spelled(name.stem.partition("_from-")[0], list(originals))
            originals[stem] = Original(name.get("ses"), originals[stem].image if stem in originals else None, path)
    return originals


def _acquisition(stem: str) -> frozenset[tuple[str, str]]:
    return BidsName(entities_of(stem), "", "").acquisition


def _as_spelled(stem: str, known: list[str]) -> str:
    """Finds the known spelling of a stem: some versions of fMRIPrep write run-1 for run-01."""
    return next((other for other in known if _acquisition(other) == _acquisition(stem)), stem)


def _mask_file(mask: _Image, marks: Marks, originals: dict[str, Original], images: list[_Image]) -> MaskFile:
    """Describes a mask, with the T1ws that its name allows it to have been drawn on."""
    is_resection = marks is Marks.RESECTION
    if is_adult_mni(mask.space):
        return MaskFile(mask.path, is_resection, mask.space)
    if not is_own_space(mask.space):
        alike = [image for image in images if image.space == mask.space and image.stem.endswith("_T1w")]
        drawn_on = tuple(Original(image.session, image.path) for image in alike)
        return MaskFile(mask.path, is_resection, mask.space, drawn_on, names_its_t1w=True)
    stems = [stem for stem, original in originals.items() if mask.session in (None, original.session)]
    beyond_session = {pair for pair in _acquisition(mask.stem) if pair[0] not in ("sub", "ses")}
    named = [stem for stem in stems if beyond_session and beyond_session <= _acquisition(stem)]
    drawn_on = tuple(originals[stem] for stem in named or stems)
    return MaskFile(mask.path, is_resection, None, drawn_on, names_its_t1w=bool(mask.session or named))


def _why_unused(mask: _Image, marks: Marks, participant: str, sessions: dict[Marks, set[str | None]]) -> str | None:
    if entities_of(mask.stem).get("sub") != participant:
        return f"its name does not begin with sub-{participant}_"
    if not mask.is_nifti:
        return "it is not a NIfTI file"
    if marks is Marks.UNKNOWN:
        return "its name does not say what it marks. If it is a lesion, name it label-lesion_roi or label-resection_roi"
    if mask.session not in sessions[marks]:
        return f"it belongs to session {mask.session}"
    return None


def _masks(
    dataset: Dataset,
    participant: str,
    sessions: dict[Marks, set[str | None]],
    images: list[_Image],
    originals: dict[str, Original],
) -> tuple[tuple[MaskFile, ...], list[str]]:
    """The masks of the given sessions, and a note on each other image that may mark a lesion."""
    masks, notes = [], []
    for image in images:
        if (marks := what_it_marks(image.stem)) is None:
            continue
        if reason := _why_unused(image, marks, participant, sessions):
            notes.append(f"The mask {image.path.name} was not used: {reason}.")
            continue
        on_its_t1w = dataset.is_derivative and image.is_in(dataset.root) and image.space in T1W_SPACES
        masks.append(_mask_file(image, marks, {} if on_its_t1w else originals, images))
    return tuple(masks), notes


def _masks_elsewhere(dataset: Dataset, participant: str, used: tuple[MaskFile, ...]) -> Iterator[str]:
    """Notes on lesion masks in other derivatives, where BIDS puts those drawn by hand."""
    names = {mask.path.name for mask in used}
    for other in sorted({folder for root in dataset.roots for folder in root.glob("derivatives/*")} - {dataset.root}):
        for image in _images(other, participant):
            if what_it_marks(image.stem) in (Marks.TISSUE, Marks.RESECTION) and image.path.name not in names:
                yield f"The mask {image.path.name} in derivatives/{other.name} was not used: copy it to anat/."


def _t1ws_passed_over(images: list[_Image], participant: str, t1ws: tuple[T1wFiles, ...]) -> Iterator[str]:
    """Notes on what looks like a T1w: on the misnamed always, and on copies in other spaces if there is no other."""
    for image in images:
        if not _LIKE_T1W.search(re.sub(r"(space|from|to)-[^_]+", "", image.stem)) or what_it_marks(image.stem):
            continue
        if re.search(r"mask|seg", image.stem.rpartition("_")[2]):
            continue
        name = BidsName.parse(image.path.name)
        if not (name and name.suffix == "T1w" and name.is_image and name.get("sub") == participant):
            yield f"{image.path.name} was not used: a T1w is named like sub-{participant}_T1w.nii.gz."
        elif image.path.parent.name != "anat":
            yield f"{image.path.name} was not used: a T1w belongs in anat/."
        elif not t1ws and not _is_t1w(name):
            yield f"{image.path.name} was not used: a T1w must be a magnitude image in the participant's own space."


def anatomy_files(dataset: Dataset, participant: str, session: str | None, listing: Listing) -> AnatomyFiles:
    """Finds the anatomy for the runs of one session.

    A mask serves its own session, and any that borrows its T1w. A lesion that is tissue also serves all sessions that
    fMRIPrep merged; a resection does not, since it would close the focus in the scans from before the surgery.
    """
    anat = [(name, path) for name, path in listing if path.parent.name == "anat"]
    held = {name.get("ses") for name, _ in anat if _is_t1w(name)}
    source, notes = _source_session(session, held)
    own = [(name, path) for name, path in anat if name.get("ses") == source]
    t1ws = _t1ws(own)

    images = [image for root in dataset.roots for image in _images(root, participant)]
    originals = _originals(anat, images)
    if t1ws and len(originals) == 1 and not any(original.to_merged for original in originals.values()):
        originals = {}  # the T1w in use is that one, or was made from it alone
    merged = tuple(
        original for original in originals.values() if original.to_merged and source in (None, original.session)
    )
    near = {session, None, source}
    sessions = {Marks.RESECTION: near, Marks.TISSUE: near | {original.session for original in merged}}
    masks, unused = _masks(dataset, participant, sessions, images, originals)

    notes += [*unused, *_masks_elsewhere(dataset, participant, masks)]
    notes += _t1ws_passed_over([image for image in images if image.session in near], participant, t1ws)
    in_raw = [not image.is_in(dataset.root) for image in images if _is_t1w(BidsName.parse(image.path.name))]
    if in_raw and all(in_raw):
        notes.append("The derivatives have no T1w, and the raw one was not used. Copy fMRIPrep's anat/ folder too.")
    return AnatomyFiles(t1ws, _tissues(own), masks, merged, tuple(dict.fromkeys(notes)))
