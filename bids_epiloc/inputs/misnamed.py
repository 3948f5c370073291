"""Saying what is wrong with the name of a participant's folder or of a run, and what it should be."""

import os
import re
from pathlib import Path

from bids_epiloc.inputs.names import BidsName

_NOT_PARTICIPANTS = ("code", "derivatives", "log", "logs", "phenotype", "rawdata", "sourcedata", "stimuli")
_IMAGE = re.compile(r"\.(nii|img|mgz|mnc|nrrd)\b|\.gz$", re.IGNORECASE)
_RUN_WORD = re.compile(r"(?<![a-z])(bold|rest|resting|restingstate|(rs)?fmri)(?![a-z])", re.IGNORECASE)
_OTHER_SUFFIXES = {
    *("boldref", "sbref", "mask", "dseg", "probseg", "roi", "xfm", "phase", "cbv", "noRF", "epi", "fieldmap"),
    *("T1w", "T2w", "FLAIR", "T2starmap", "components", "statmap", "boldmap", "aseg", "aparcaseg", "brainmask"),
}
# The entities of a run, in the order that BIDS asks for.
_ENTITIES = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run", "echo", "part", "space", "cohort", "res", "desc")
_PAIR = re.compile(
    rf"(?:^|_)({'|'.join(_ENTITIES)})-"  # a key with its dash,
    r"|[_-](task|run|echo)[-_]"  # or with the wrong separators,
    r"|[_-](run|echo|ses)(?=\d)|_(task)",  # or with none
    re.IGNORECASE,
)


def is_label(text: str) -> bool:
    """Tell whether BIDS allows a label."""
    return re.fullmatch(r"[a-zA-Z0-9+]+", text) is not None


def as_label(text: str) -> str:
    """Drop the characters that a label may not have."""
    return re.sub(r"[^a-zA-Z0-9+]", "", text)


def _holds_scans(folder: Path) -> bool:
    return os.access(folder, os.R_OK | os.X_OK) and any(folder.glob("func")) | any(folder.glob("ses*/func"))


def misnamed_participants(root: Path) -> dict[str, str]:
    """Say, for each entry of a dataset that looks like a participant or a run but is not read, how to mend it."""
    found = {}
    for path in sorted(root.iterdir()):
        name = path.name
        well_named = name.startswith("sub-") and is_label(name[4:])
        if name.startswith(".") or name in _NOT_PARTICIPANTS:
            continue
        if well_named and path.is_symlink() and not path.exists():
            found[name] = f"{name} is not used: it is a link to a folder that is not here. Fetch or mount that folder."
        elif not path.is_dir():
            if looks_like_run(path):
                found[name] = f"{name} is not used: it is in no participant's folder. Move it to sub-<label>/func/."
        elif not well_named and (re.match(r"sub[-_ \d]", name, re.IGNORECASE) or _holds_scans(path)):
            label = as_label(re.sub(r"^sub(ject)?", "", name, flags=re.IGNORECASE))
            found[name] = (
                f"{name} is not used: a participant's folder is named sub-, then letters and digits only. "
                f"Rename it, and the files in it, to sub-{label}."
            )
    return found


def looks_like_run(path: Path) -> bool:
    """Tell whether a file seems meant as a BOLD run, whatever is wrong with its name."""
    suffix = path.name.partition(".")[0].rpartition("_")[2]
    if not _IMAGE.search(path.name) or re.search(r"\.(tsv|tar|d[a-z]+\.nii)\b", path.name) or suffix in _OTHER_SUFFIXES:
        return False
    return path.parent.name.lower() == "func" or bool(_RUN_WORD.search(path.name))


def _folder_session(path: Path) -> str | None:
    """Give the label of the session folder that a file is in, if it is in one."""
    return next((folder[4:] for folder in path.parts[1:-1] if folder.startswith("ses-")), None)


def fault_of_run(path: Path) -> str | None:
    """Say why a run cannot be read under its path, which starts at the participant's folder. None if it can."""
    name, participant = BidsName.parse(path.name), path.parts[0]
    if name is None:
        return "its name is not key-value pairs of letters and digits, joined by _"
    if name.suffix != "bold" or not name.is_image:
        return "its name does not end in _bold.nii.gz or _bold.nii"
    if f"sub-{name.get('sub')}" != participant:
        return f"its name does not start with {participant}, whose folder it is in"
    if name.get("task") is None:
        return "its name has no task"
    if path.parent.name not in ("func", "anat"):
        return "it is not in a func folder"
    return None


def _entities_meant(stem: str) -> dict[str, str]:
    """Read entities from a name as leniently as can be: `_run2` is run-2, and `task-a-b` is task-ab."""
    pairs = list(_PAIR.finditer(stem))
    ends = [pair.start() for pair in pairs[1:]] + [len(stem)]
    return {
        pair[pair.lastindex or 0].lower(): as_label(stem[pair.end() : end])
        for pair, end in zip(pairs, ends, strict=False)
    }


def advice_for_run(path: Path, root: Path) -> str:
    """Say what to rename a run to. Never offer a name that is taken, or another person's scan as this one's."""
    stem = re.sub(r"[_-]?bold.*", "", path.name.partition(".")[0], flags=re.IGNORECASE)
    meant, participant = _entities_meant(stem), path.parts[0][4:]
    if not re.fullmatch(rf"{re.escape(participant)}(\D.*)?", meant.get("sub", participant), re.IGNORECASE):
        return "Check whose scan it is, then move or rename it."
    if not path.name.lower().endswith((".nii", ".nii.gz")):
        return "Convert it to .nii.gz, under a BIDS name."
    session = as_label(_folder_session(path) or meant.get("ses", ""))
    entities = {"task": "rest"} | meant | {"sub": participant, "ses": session}
    name = "_".join(f"{key}-{entities[key]}" for key in _ENTITIES if entities.get(key))
    extension = ".nii.gz" if path.suffix.lower() == ".gz" else ".nii"
    right = Path(path.parts[0], session and f"ses-{session}", "func", f"{name}_bold{extension}")
    if taken := sorted((root / right.parent).glob(f"{name}_bold.nii*")):
        return f"If it is another run than {taken[0].name}, name it like that one, with its own run-<number>."
    return f"If it is a run, rename it, with its JSON file, to {right.as_posix()}."
