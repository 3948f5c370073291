"""Groups, sides, lobes and surgical outcomes, as clinics write them in a reference table."""

import re
from dataclasses import dataclass

from bids_epiloc.anatomy.atlas import LOBES
from bids_epiloc.errors import DataError


def _spellings(**values: str) -> dict[str, str]:
    """Map each value, and the other spellings that are listed for it, to the value."""
    return {spelling: value for value, others in values.items() for spelling in (value, *others.split())}


# LTLE is left in some tables and lateral in others, so neither it nor RTLE gives a side.
_SYNDROMES = _spellings(temporal="tle mtle ntle ltle rtle", frontal="fle", parietal="ple", occipital="ole")
_LOBES = (
    _spellings(**dict.fromkeys(LOBES, ""))
    | _SYNDROMES
    | _spellings(
        frontal="fl fronto",
        temporal="tl mtl atl temporo mesiotemporal hippocampus hippocampal amygdala",
        parietal="pl parieto",
        occipital="ol occipito",
        insula="insular insulo",
    )
)
_INITIALS = {"f": "frontal", "t": "temporal", "p": "parietal", "o": "occipital"}  # only in the lobe column
_SIDES = _spellings(left="l lh", right="r rh", bilateral="b bi both bilat")
_GROUPS = _spellings(
    patient="patients pat pt case cases epilepsy pwe dre etle fcd mts",
    control="controls healthy hc hv ctrl ctl con volunteer volunteers",
)
_NO_PLACE = {"unknown", "?", "none", "multilobar", "multifocal", "extratemporal"}
_FILLERS = {"lobe", "lobes", "side", "sided", "hemisphere", "and", "focal"}
_PARTS_OF_LOBES = {"mesial", "medial", "lateral", "neocortical", "anterior", "posterior"}
_ALLOWED = {"group": "control, patient", "side": "bilateral, left, right, unknown", "lobe": ", ".join(sorted(LOBES))}
_FREE = re.compile(r"(engel ?(class )?)?(i[a-d]?|1[a-d])|engel ?(class )?1|ilae ?(class )?1a?|seizure free|sf")
_NOT_FREE = re.compile(
    r"(engel ?(class )?)?((ii|iii|iv)[a-d]?|[2-4][a-d])|engel ?(class )?[2-4]|ilae ?(class )?[2-6]"
    r"|(not|non) seizure free|nsf"
)


@dataclass(frozen=True)
class Diagnosis:
    """An empty text is unknown."""

    group: str
    side: str
    lobe: str  # several are joined by +


def _read_cell(cell: str, column: str, where: str) -> Diagnosis:
    """Read all that one cell says: "Left TLE" is a patient, a side and a lobe. One unknown word refuses the cell."""
    words = set(re.findall(r"[^\W_]+|\?", cell.lower()))
    lobe_words = _LOBES | _INITIALS if column == "lobe" else _LOBES
    groups = {_GROUPS[word] for word in words & _GROUPS.keys()} | {"patient" for _ in words & _SYNDROMES.keys()}
    sides = {_SIDES[word] for word in words & _SIDES.keys()}
    lobes = {lobe_words[word] for word in words & lobe_words.keys()}
    unknown = words.difference(_GROUPS, _SIDES, lobe_words, _NO_PLACE, _FILLERS, _PARTS_OF_LOBES if lobes else ())
    names_an_arm = column == "group" and sides and not lobes  # "Patient B" is not bilateral
    doubted = names_an_arm or ("?" in words and (groups or sides or lobes))
    says_its_own = {"group": groups, "side": sides, "lobe": lobes}[column] or "control" in groups or words & _NO_PLACE
    if cell and (unknown or doubted or len(groups) > 1 or len(sides) > 1 or not says_its_own):
        raise DataError(f"{where}, {column}: '{cell}' is not a known value. Use one of: {_ALLOWED[column]}.")
    return Diagnosis("".join(groups), "".join(sides), "+".join(lobe for lobe in LOBES if lobe in lobes))


def read_diagnosis(group: str, side: str, lobe: str, where: str) -> Diagnosis:
    """Read a row's three cells. A side or a lobe may come from any of them, but they must agree on the side."""
    by_group, by_side, by_lobe = (
        _read_cell(cell, column, where) for cell, column in ((group, "group"), (side, "side"), (lobe, "lobe"))
    )
    sides = sorted({own.side for own in (by_group, by_side, by_lobe)} - {""})
    if len(sides) > 1:
        raise DataError(f"{where} gives two sides, {' and '.join(sides)}. Keep one.")
    known_side = sides[0] if sides else "unknown" if side else ""
    return Diagnosis(by_group.group, known_side, by_lobe.lobe or by_side.lobe or by_group.lobe)


def is_seizure_free(outcome: str, column: str) -> bool | None:
    """Read Engel I, ILAE 1 or "seizure-free" as True. A bare number counts only if the column names its scale."""
    text = " ".join(re.split(r"[\s_-]+", outcome.lower().strip()))
    if text[:1].isdigit() and (scale := re.search("engel|ilae", column)):
        text = f"{scale[0]} {text}"
    if _FREE.fullmatch(text):
        return True
    return False if _NOT_FREE.fullmatch(text) else None
