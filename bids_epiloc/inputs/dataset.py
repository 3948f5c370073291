"""The input files of one verdict."""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from bids_epiloc.errors import MissingInputError, NotBidsError
from bids_epiloc.inputs import raw
from bids_epiloc.inputs.files import is_there, read_json
from bids_epiloc.inputs.misnamed import is_label, misnamed_participants
from bids_epiloc.inputs.names import OUR_SPACE, is_adult_mni, session_stem

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A BIDS dataset, raw or derived."""

    root: Path
    description: dict[str, object]
    sources: tuple[Path, ...] = ()  # the datasets that it was derived from

    @classmethod
    def open(cls, root: Path, raw_dir: Path | None = None) -> Dataset:
        """Check that a folder is a dataset, and find the raw one behind it unless `raw_dir` names that."""
        if not (os.access(root, os.R_OK | os.X_OK) and root.is_dir()):
            raise MissingInputError(f"{root} does not exist, or is not a folder that can be read. Check BIDS_DIR.")
        if not is_there(root / raw.DESCRIPTION):
            inner = " Try its fmriprep folder." if (root / "fmriprep").is_dir() else ""
            raise NotBidsError(f"{root} has no {raw.DESCRIPTION}, so it is not a BIDS dataset.{inner}")
        root, description = root.absolute(), read_json(root / raw.DESCRIPTION)
        if not cls(root, description).participants:
            fix = " ".join(list(misnamed_participants(root).values())[:3]) or "Check BIDS_DIR."
            raise NotBidsError(f"{root} has no sub-<label> folders, so it is not a BIDS dataset. {fix}")
        sources = (raw.check_raw_dir(root, raw_dir),) if raw_dir else raw.find_raw(root, description)
        return cls(root, description, sources)

    @property
    def participants(self) -> list[str]:
        """List the labels of the well-named participants."""
        labels = (path.name.removeprefix("sub-") for path in self.root.glob("sub-*") if path.is_dir())
        return sorted(filter(is_label, labels))

    @property
    def is_derivative(self) -> bool:
        return raw.is_derivative(self.description)

    @property
    def roots(self) -> list[Path]:
        """List where to look for ages, lesion masks and events: in this dataset, then in its sources."""
        return [self.root, *self.sources]

    @property
    def notes(self) -> list[str]:
        """Warn if these are fMRIPrep's derivatives, or name their source, and no raw dataset was found."""
        makers = str([self.description.get(key) for key in ("GeneratedBy", "PipelineDescription")]).lower()
        links = raw.linked_places(self.description)
        if self.sources or not (links or "fmriprep" in makers or "nibabies" in makers):
            return []
        return [
            "The raw dataset behind these derivatives was not found, so its tables and lesion masks are not used. "
            "Give it with --raw-dir; in a container, mount it too."
        ]

    def uri(self, path: Path) -> str:
        """Name one of this dataset's files as our derivatives refer to it."""
        return f"bids:source:{path.relative_to(self.root).as_posix()}"


def open_input(root: Path, raw_dir: Path | None) -> Dataset:
    """Open the dataset that the user gave, and say which raw dataset goes with it, or that none was found."""
    dataset = Dataset.open(root, raw_dir)
    for source in dataset.sources:
        log.info("Ages, masks and events are also read from %s.", source)
    for note in dataset.notes:
        log.warning("%s", note)
    return dataset


@dataclass(frozen=True)
class RunFiles:
    """The files of one run."""

    name: str  # the acquisition's entities: sub-01_task-rest_run-1
    bolds: tuple[Path, ...]  # one, or the echoes in order
    space: str | None  # None: the scanner's
    raw: bool = False
    mask: Path | None = None
    confounds: Path | None = None
    child_space: str | None = None  # the children's template that this run, or a copy of it, is in

    @property
    def paths(self) -> list[Path]:
        """List the files that the run's scan is made from."""
        return [path for path in (*self.bolds, self.mask, self.confounds) if path]

    @property
    def output_space(self) -> str:
        """Name the space of the results: the run's if it is an adult MNI space, else the embedded template's."""
        return str(self.space) if is_adult_mni(self.space) else OUR_SPACE


@dataclass(frozen=True)
class T1wFiles:
    image: Path
    brain_mask: Path | None = None
    transforms: dict[str, Path] = field(default_factory=dict)  # fMRIPrep's, from this T1w to each space


@dataclass(frozen=True)
class Original:
    """A T1w that a mask may have been drawn on. At least one of its two files is there."""

    session: str | None
    image: Path | None
    to_merged: Path | None = None  # fMRIPrep's from-orig_to-T1w


@dataclass(frozen=True)
class MaskFile:
    path: Path
    is_resection: bool  # else it marks tissue
    space: str | None  # a template's, or None for the participant's own
    originals: tuple[Original, ...] = ()  # that it may have been drawn on; with none, it was the T1w in use
    names_its_t1w: bool = False  # its session, its other entities or its space leave only those


@dataclass(frozen=True)
class AnatomyFiles:
    t1ws: tuple[T1wFiles, ...] = ()  # of which the best is used
    tissues: tuple[Path, ...] = ()  # grey, white and CSF in an adult MNI space
    masks: tuple[MaskFile, ...] = ()
    originals: tuple[Original, ...] = ()  # those that fMRIPrep merged into its T1w
    notes: tuple[str, ...] = ()

    @property
    def paths(self) -> list[Path]:
        """Every file that the anatomy may be made from."""
        paths: list[Path | None] = [*self.tissues, *(mask.path for mask in self.masks)]
        for t1w in self.t1ws:
            paths += [t1w.image, t1w.brain_mask, *t1w.transforms.values()]
        for original in (*self.originals, *(original for mask in self.masks for original in mask.originals)):
            paths += [original.image, original.to_merged]
        return list(dict.fromkeys(filter(None, paths)))


@dataclass(frozen=True)
class Session:
    """The runs that vote together. `label` is None without sessions, and when they are pooled."""

    dataset: Dataset
    participant: str
    label: str | None
    runs: tuple[RunFiles, ...]
    anatomy: dict[str | None, AnatomyFiles]  # by the session of the run
    notes: tuple[str, ...] = ()  # what looks like a run or a T1w of theirs, and is not used

    @property
    def name(self) -> str:
        return session_stem(self.participant, self.label)
