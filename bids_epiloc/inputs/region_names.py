"""Regions of the brain, as people name them: `left-temporal`, `R hippocampus`, `Left TLE`."""

import difflib
import re
from dataclasses import dataclass

import numpy as np

from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.atlas import LOBES, MESIAL_TEMPORAL
from bids_epiloc.anatomy.naming import HYPOTHALAMUS, naming
from bids_epiloc.anatomy.template import template
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.diagnoses import read_diagnosis

_SIDES = {"left": "left", "l": "left", "lh": "left", "right": "right", "r": "right", "rh": "right"}
_FILLERS = {"lobe", "hemisphere", "side", "sided", "gyrus", "cortex", "division", "part", "zone"}
_SPELLINGS = {"medial": "mesial", "mesio": "mesial", "precuneus": "precuneous", "cuneus": "cuneal"}
_NARROWING = {"mesial", "lateral", "neocortical", "anterior", "posterior", "multifocal", "multilobar", "extratemporal"}


@dataclass(frozen=True)
class NamedRegion:
    """Some of the atlas's regions or lobes, on one side. With neither, it is the hemisphere."""

    name: str
    side: str | None  # None for the hypothalamus, which lies on the midline
    regions: tuple[str, ...] = ()
    lobes: tuple[str, ...] = ()

    def mask(self) -> np.ndarray:
        names, x = naming(), grid.world(np.arange(np.prod(grid.SHAPE)))[:, 0]
        inside = np.isin(names.region, [names.names.index(name) for name in self.regions])
        inside |= np.isin(names.lobe, [LOBES.index(lobe) for lobe in self.lobes])
        if self.side:
            inside &= x < 0 if self.side == "left" else x > 0
        return inside.reshape(grid.SHAPE) & template().brain


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+|\?", re.sub("['\N{RIGHT SINGLE QUOTATION MARK}]", "", text.lower()))
    return [_SPELLINGS.get(word, word) for word in words if word not in _FILLERS]


def _regions_called(words: list[str]) -> tuple[str, tuple[str, ...]]:
    """Find the regions of this name, or all divisions of a gyrus; and their name as the atlas spells it."""
    if words == ["mesial", "temporal"]:
        return "mesial temporal lobe", MESIAL_TEMPORAL
    for name in naming().names:
        if _words(name) == words:
            return name, (name,)
    wholes = {name: re.sub(r" (\w+ (division|part)|pars \w+)$", "", name) for name in naming().names}
    parts = tuple(name for name, whole in wholes.items() if _words(whole) == words)
    return (wholes[parts[0]] if parts else ""), parts


def _lobes_called(words: list[str]) -> tuple[str, ...]:
    """Read lobes as a reference table may name them, but never take a part of one for the whole."""
    try:
        lobes = "" if _NARROWING & set(words) else read_diagnosis("", "", " ".join(words), "").lobe
    except DataError:
        return ()
    return tuple(filter(None, lobes.split("+")))


def region_named(text: str, where: str) -> NamedRegion:
    """Read a side with a lobe, a region of the atlas, or nothing more."""
    sides = {_SIDES[word] for word in _words(text) if word in _SIDES}
    words = [word for word in _words(text) if word not in _SIDES]
    name, regions = _regions_called(words)
    lobes = () if regions else _lobes_called(words)
    if words and not (regions or lobes):
        known = [own.lower() for own in (*LOBES, "mesial temporal", *naming().names)]
        alike = difflib.get_close_matches(" ".join(words), known)
        fix = f"Did you mean {' or '.join(alike)}?" if alike else "Give a side and a lobe, as in left-temporal."
        raise DataError(f"{where}: '{text}' is not a lobe, a region of the atlas, a mask or a table. {fix}")
    if regions == (HYPOTHALAMUS,) and not sides:
        return NamedRegion(name, None, regions)
    if len(sides) != 1 or {"bilateral", "both", "bi", "bilat", "b"} & set(words):
        raise DataError(f"{where}: '{text}' needs one side, as in left-temporal. For both, give two hypotheses.")
    (side,) = sides
    if not words:
        return NamedRegion(f"{side} hemisphere", side, lobes=tuple(lobe for lobe in LOBES if lobe != "cerebellum"))
    return NamedRegion(f"{side} {name or ' and '.join(lobes)}", side, regions, lobes)
