"""BIDS file names, and which of them belong to one acquisition."""

import re
from dataclasses import dataclass

OUR_SPACE = "MNI152NLin2009aSym"  # of the embedded template
CHILD_SPACES = ("MNIPediatricAsym", "MNIInfant")
T1W_SPACES = ("T1w", "anat")  # aligned with the participant's T1w
_SCANNER_SPACES = (
    None,
    "orig",
    "native",
    "scanner",
    "boldref",
    "bold",
    "sbref",
    "func",
    "run",
    "session",
    "individual",
)
_OTHER_CHILD_SPACE = re.compile(r"infant|neonat|baby|fetal|dhcp|pa?ediatric|nihpd|child", re.IGNORECASE)
# These tell copies and derivatives of one acquisition apart.
_NOT_ACQUISITION = ("echo", "part", "space", "cohort", "res", "den", "label", "desc")
_RECONSTRUCTION = ("rec", "proc")
_NAME = re.compile(r"((?:[a-zA-Z]+-[a-zA-Z0-9+]+_)*)([a-zA-Z0-9]+)((?:\.[a-zA-Z0-9]+)+)")


def comparable(key: str, value: str) -> str:
    """Spells an entity's value for comparison. Indices are numbers, so run-01 is run-1; ses-01 is not ses-1."""
    return str(int(value)) if key in ("run", "echo", "res") and value.isdigit() else value


def is_adult_mni(space: str | None) -> bool:
    return space is not None and (space.startswith("MNI152") or space == "IXI549Space")


def is_child_template(space: str | None) -> bool:
    return space is not None and space.partition("+")[0] in CHILD_SPACES


def is_own_space(space: str | None) -> bool:
    """Whether a space keeps the shape of the participant's head. Any that is not known to do so is a template's."""
    return space in T1W_SPACES or (space and space.lower()) in _SCANNER_SPACES


def is_unknown_child_template(space: str | None) -> bool:
    return bool(space and _OTHER_CHILD_SPACE.search(space)) and not is_child_template(space)


def session_stem(participant: str, session: str | None) -> str:
    return f"sub-{participant}" + (f"_ses-{session}" if session else "")


def entities_of(stem: str) -> dict[str, str]:
    return dict(pair.split("-", 1) for pair in stem.split("_") if "-" in pair)


@dataclass(frozen=True, eq=False)
class BidsName:
    entities: dict[str, str]
    suffix: str
    extension: str

    @classmethod
    def parse(cls, name: str) -> BidsName | None:
        match = _NAME.fullmatch(name)
        return match and cls(entities_of(match[1]), match[2], match[3])

    def get(self, key: str) -> str | None:
        return comparable(key, self.entities[key]) if key in self.entities else None

    @property
    def is_image(self) -> bool:
        return self.extension in (".nii", ".nii.gz")

    @property
    def space(self) -> str | None:
        """The space with its cohort, in the one spelling that validates: MNIInfant+2."""
        space, cohort = self.get("space"), self.get("cohort")
        return f"{space}+{cohort}" if space and cohort else space

    @property
    def stem(self) -> str:
        """The acquisition's entities, as the input spells them."""
        return "_".join(f"{key}-{value}" for key, value in self.entities.items() if key not in _NOT_ACQUISITION)

    @property
    def acquisition(self) -> frozenset[tuple[str, str]]:
        """The entities that a run shares with its mask and its confounds. An absent one matches only an absent one."""
        return frozenset((key, comparable(key, value)) for key, value in entities_of(self.stem).items())

    @property
    def recording(self) -> frozenset[tuple[str, str]]:
        """The entities that two reconstructions of the same minutes in the scanner share."""
        return frozenset(pair for pair in self.acquisition if pair[0] not in _RECONSTRUCTION)

    def applies_to(self, other: BidsName) -> bool:
        """Whether a file inherits this sidecar: it does if it has the same suffix and all of the sidecar's entities."""
        return self.suffix == other.suffix and all(self.get(key) == other.get(key) for key in self.entities)
