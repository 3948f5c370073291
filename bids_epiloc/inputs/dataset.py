"""The input files of one verdict."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bids_epiloc.errors import MissingInputError, NotBidsError
from bids_epiloc.inputs.files import read_json
from bids_epiloc.inputs.names import OUR_SPACE, is_adult_mni, session_stem


@dataclass(frozen=True, eq=False)
class Dataset:
    root: Path
    description: dict[str, Any]

    @classmethod
    def open(cls, root: Path) -> "Dataset":
        if not root.is_dir():
            raise MissingInputError(f"{root} does not exist, or is not a folder. Check BIDS_DIR.")
        path = root / "dataset_description.json"
        if not (path.exists() or path.is_symlink()):
            inner = " Try its fmriprep folder." if (root / "fmriprep").is_dir() else ""
            raise NotBidsError(f"{root} has no dataset_description.json, so it is not a BIDS dataset.{inner}")
        dataset = cls(root.absolute(), read_json(path))
        if not dataset.participants:
            raise NotBidsError(f"{root} has no sub-* folders, so it is not a BIDS dataset. Check BIDS_DIR.")
        return dataset

    @property
    def participants(self) -> list[str]:
        labels = (path.name[4:] for path in self.root.glob("sub-*") if path.is_dir())
        return sorted(label for label in labels if label.isascii() and label.replace("+", "").isalnum())

    @property
    def is_derivative(self) -> bool:
        declared = str(self.description.get("DatasetType")).lower()
        return declared == "derivative" or "PipelineDescription" in self.description

    @property
    def roots(self) -> list[Path]:
        """This dataset, then the raw one it came from: fMRIPrep copies neither ages nor lesion masks."""
        above = [parent.parent for parent in list(self.root.parents)[:2] if parent.name == "derivatives"]
        raw = [*above, self.root / "sourcedata" / "raw", self.root / "sourcedata"]
        return [self.root, *(path for path in raw if (path / "dataset_description.json").exists())]

    def uri(self, path: Path) -> str:
        return f"bids:source:{path.relative_to(self.root).as_posix()}"


@dataclass(frozen=True)
class RunFiles:
    name: str  # the acquisition's entities: sub-01_task-rest_run-1
    bolds: tuple[Path, ...]  # one, or the echoes in order
    space: str | None  # None: the scanner's
    raw: bool = False
    mask: Path | None = None
    confounds: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (*self.bolds, self.mask, self.confounds) if path]

    @property
    def output_space(self) -> str:
        """Adult MNI spaces are analysed as they are. Anything else is registered to the embedded template."""
        return str(self.space) if is_adult_mni(self.space) else OUR_SPACE


@dataclass(frozen=True)
class AnatomyFiles:
    t1w: Path | None = None
    brain_mask: Path | None = None
    transforms: dict[str, Path] = field(default_factory=dict)  # fMRIPrep's, from T1w to each space
    tissues: tuple[Path, ...] = ()  # grey, white and CSF in an adult MNI space
    lesion: Path | None = None
    lesion_space: str | None = None  # None: the T1w's
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Session:
    """The runs that vote together. `label` is None without sessions, and when they are pooled."""

    dataset: Dataset
    participant: str
    label: str | None
    runs: tuple[RunFiles, ...]
    anatomy: dict[str | None, AnatomyFiles]  # by the session of the run

    @property
    def name(self) -> str:
        return session_stem(self.participant, self.label)
