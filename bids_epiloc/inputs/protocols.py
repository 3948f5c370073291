"""How a run was acquired, from its sidecars and those of the raw dataset."""

import math
from contextlib import suppress

import numpy as np

from bids_epiloc.analysis.norms.protocol import Protocol
from bids_epiloc.errors import EpilocError
from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.inputs.images import open_image
from bids_epiloc.inputs.sidecars import metadata

_NUMBERS = ("RepetitionTime", "EchoTime", "FlipAngle", "MagneticFieldStrength", "MultibandAccelerationFactor")


def _positive(value: object) -> float | None:
    """Read a number, be it in quotes. Anything else is not known."""
    with suppress(ValueError):
        if 0 < (number := float(str(value))) < math.inf:
            return number
    return None


def read_protocol(dataset: Dataset, run: RunFiles) -> Protocol:
    """Gather what is stated. A file that cannot be read states nothing here; the run's reader reports its own."""
    image, stated, voxel_mm = run.bolds[0], dict[str, object](), None
    for root in reversed(dataset.sources):
        with suppress(EpilocError):
            stated |= metadata(root, root / image.parent.relative_to(dataset.root) / f"{run.name}_bold.nii")
    with suppress(EpilocError):
        stated |= metadata(dataset.root, image)
        if run.raw:
            voxel_mm = round(float(np.cbrt(abs(np.linalg.det(open_image(image).affine)))), 2)
    tr_s, echo_s, flip, field_t, multiband = (_positive(stated.get(key)) for key in _NUMBERS)
    scanner = str(stated.get("ManufacturersModelName") or "").strip() or None
    return Protocol(tr_s, echo_s, flip, field_t, multiband, scanner, voxel_mm)
