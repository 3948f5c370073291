"""A session's T1w as the outputs hold it: its brain, and the way to it from the template."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bids_epiloc.anatomy.warp import Volume, Warp
from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.records import read_record
from bids_epiloc.derivatives.transforms import RegistrationRecord, read_displacement_field
from bids_epiloc.inputs.images import open_image, read_volume
from bids_epiloc.inputs.names import OUR_SPACE, entities_of, session_stem
from bids_epiloc.preprocess.likeness import likeness_of


@dataclass(frozen=True, eq=False)
class StoredT1w:
    brain_path: Path
    warp: Warp
    record: RegistrationRecord

    @cached_property
    def brain(self) -> Volume:
        return Volume(*read_volume(self.brain_path))

    @property
    def name(self) -> str:
        """The name of the file that was analysed, if the outputs say it."""
        return self.record.t1w or "the T1w"

    def place(self, image: Volume) -> tuple[np.ndarray, float]:
        """Take an image to be this T1w, or one that fMRIPrep merged into it. Give its matrix here, and the likeness."""
        matrices = [np.eye(4), *(np.array(own.to_t1w) for own in self.record.originals if own.to_t1w)]
        scores = [likeness_of(Volume(image.data, matrix @ image.affine), self.brain, self.warp) for matrix in matrices]
        return matrices[np.argmax(scores)], max(scores)


def anatomy_stem(run: str) -> str:
    """Name the visit in which a run was scanned, which its anatomy is named after."""
    return session_stem(entities_of(run)["sub"], entities_of(run).get("ses"))


def t1w_uri(run: str) -> str:
    """Name a run's T1w as BIDS's SpatialReference does."""
    return f"bids::{name_of('t1w', anatomy_stem(run)).as_posix()}"


def read_t1w(output: Path, run: str) -> StoredT1w | None:
    """Read the T1w of the visit in which a run was scanned. None if none was used."""
    stem = anatomy_stem(run)
    brain, transform = output / name_of("t1w", stem), output / name_of("transform", stem, space=OUR_SPACE)
    if not brain.exists():
        return None
    record = read_record(sidecar_of(transform), RegistrationRecord)
    return StoredT1w(brain, read_displacement_field(open_image(transform)), record)
