"""How a run was acquired, and whether two runs are alike enough to share norms."""

import math

from msgspec import field
from msgspec.structs import asdict, replace

from bids_epiloc.records import Record


class Protocol(Record, frozen=True):
    """What is known of how a run was made. The keys are those of BIDS, where it has one."""

    repetition_time: float | None = None
    echo_time: float | None = None  # the first echo's
    flip_angle: float | None = None
    magnetic_field_strength: float | None = None
    multiband_acceleration_factor: float | None = None
    manufacturers_model_name: str | None = None
    voxel_mm: float | None = field(default=None, name="VoxelMM")  # the side of a cube as large as a raw run's voxel
    realigned_by: str | None = None

    def differences(self, other: Protocol) -> list[str]:
        """Name what differs, with this one's value first. What either does not know is taken to be alike."""
        return [
            f"{_words(name, own)} against {_value(name, theirs)}"
            for (name, own), theirs in zip(asdict(self).items(), asdict(other).values(), strict=True)
            if None not in (own, theirs) and not _alike(name, own, theirs)
        ]

    def completed_by(self, other: Protocol) -> Protocol:
        """Fill in what this one does not know."""
        return replace(other, **{name: value for name, value in asdict(self).items() if value is not None})

    def __str__(self) -> str:
        return ", ".join(_words(name, value) for name, value in asdict(self).items() if value is not None)


# Each field's name and unit in a message, and by what share two values may differ. The shares are ours.
_FIELDS = {
    "repetition_time": ("TR", " s", 0.02),
    "echo_time": ("echo time", " s", 0.05),
    "flip_angle": ("flip angle", " degrees", 0.05),
    "magnetic_field_strength": ("field", " T", 0.05),
    "multiband_acceleration_factor": ("multiband factor", "", 0.0),
    "manufacturers_model_name": ("scanner", "", 0.0),
    "voxel_mm": ("voxels of", " mm", 0.1),
    "realigned_by": ("realigned by", "", 0.0),
}


def _alike(name: str, first: float | str, second: float | str) -> bool:
    if isinstance(first, str) or isinstance(second, str):
        return _letters(str(first)) == _letters(str(second))
    return math.isclose(first, second, rel_tol=_FIELDS[name][2])


def _letters(text: str) -> str:
    """Drop what converters spell in different ways, as in Prisma_fit and Prisma Fit."""
    return "".join(filter(str.isalnum, text.lower()))


def _value(name: str, value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}{_FIELDS[name][1]}"


def _words(name: str, value: float | str) -> str:
    return f"{_FIELDS[name][0]} {_value(name, value)}"
