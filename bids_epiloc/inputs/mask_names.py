"""What the name of an image in anat/ says that it marks."""

import re
from enum import Enum

from bids_epiloc.inputs.names import entities_of


class Marks(Enum):
    TISSUE = "a lesion that is tissue"
    RESECTION = "a resection or cavity"
    UNKNOWN = "what may be a lesion"


_TISSUE = (
    r"lesion|les|tumou?r|glioma|ganglioglioma|dnet|dysplasia|fcd|cavernoma|malformation|mcd|heterotopia|"
    r"polymicrogyria|tuber|hamartoma|sclerosis|stroke|infarct|gliosis|o?edema"
)
_RESECTION = r"resection|resected|resect|cavity|cavities|lacuna|ablation|ablated|[a-z]*ectomy"
_QUALIFIER = r"(?:focal|cortical|brain|whole|surgical|postop|manual|left|right|resection|tumou?r|lesion)*"
_ENDING = r"(?:s|mask|roi|seg|zone|area|core|left|right|[0-9]|i+[abc]?)*"
_HINT = re.compile(r"lesion|tumou?r|glioma|dysplas|fcd|resect|cavit|ectomy|ablat|stroke|infarct|surg")
_MASK_WORD = re.compile(r"mask|roi|voi|seg$|labels?$")
# What pipelines mark in every head, and what is neither that nor a lesion.
_ROUTINE = re.compile(r"(brain|head|skull|ribbon|cortex|gm|wm|csf|bg|deface|defacing|face|aseg|aparcaseg)(mask)?")
_NO_LESION = re.compile(r"hippo|amyg|thalam|soz|focus|onset|seed|target|hypothesis|electrode|^(non?|inv|peri|contra)")


def _is(kinds: str, word: str) -> bool:
    return bool(re.fullmatch(f"{_QUALIFIER}(?:{kinds}){_ENDING}", word))


def what_it_marks(stem: str) -> Marks | None:
    """Reads a file's name, without its extension. None for an image that is no mask, or only a routine one."""
    entities = entities_of(stem)
    labels = [entities[key].lower() for key in ("label", "desc", "seg") if key in entities]
    loose = [part.lower() for part in stem.split("_") if "-" not in part]  # the suffix, and what stands like one
    suffix = loose[-1] if loose else ""
    words = [piece for word in (*labels, *loose) for piece in re.split(r"[-+ ]", word)]
    if not (_MASK_WORD.search(suffix) or _HINT.search(suffix) or not loose):
        return None
    if any(_NO_LESION.search(word) for word in words if not _is(_RESECTION, word)):
        return Marks.UNKNOWN
    if any(_is(_RESECTION, word) for word in words):
        return Marks.RESECTION
    if any(_is(_TISSUE, word) for word in words) or labels == ["l"]:  # L is BIDS's own label for a lesion
        return Marks.TISSUE
    if any(_HINT.search(word) for word in words):
        return Marks.UNKNOWN
    if any(_ROUTINE.fullmatch(word) for word in words) or (suffix in ("dseg", "probseg") and not labels):
        return None
    return Marks.TISSUE if suffix == "roi" else Marks.UNKNOWN  # fMRIPrep takes any roi for a lesion
