"""What `--hypothesis` takes: regions by name, masks, and tables of those by participant."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.ages import same_label
from bids_epiloc.inputs.images import open_image
from bids_epiloc.inputs.names import entities_of
from bids_epiloc.inputs.region_names import NamedRegion, region_named
from bids_epiloc.inputs.tables import label_of, read_table

log = logging.getLogger(__name__)
IMAGES, TABLES = (".nii", ".nii.gz"), (".tsv", ".csv", ".txt")
MOST = 20  # for one session; the report names each on its first page


@dataclass(frozen=True)
class AskedMask:
    path: Path
    space: str | None  # as its name or its row says; None if neither does


@dataclass(frozen=True)
class Question:
    """One hypothesis, and whom it is about. None stands for everyone, or for all of their sessions."""

    place: NamedRegion | AskedMask
    participant: str | None = None
    session: str | None = None

    def is_about(self, participant: str, visits: Sequence[str | None]) -> bool:
        is_at = self.session is None or any(same_label(self.session, visit or "") for visit in visits)
        return self.participant in (None, participant) and is_at


def _mask(path: Path, space: str, where: str) -> AskedMask:
    """Check that a mask opens, and that its name and its row agree on its space."""
    open_image(path)
    named = entities_of(path.name.partition(".")[0]).get("space")
    if space.lower() != "t1w" and not re.fullmatch(r"(mni(152\w*)?)?", space.lower()):
        raise DataError(f"{where}: the mask_space '{space}' is not known. Use MNI or T1w.")
    given = {"t": "T1w", "m": "MNI152"}.get(space.lower()[:1])
    if named and given and named[:3].lower() != given[:3].lower():
        raise DataError(f"{where}: the mask_space is {space}, but the name of {path.name} says {named}. Mend one.")
    return AskedMask(path.absolute(), named or given)


def _person_meant(label: str, people: Sequence[str], where: str) -> str | None:
    alike = [label] if label in people else [other for other in people if same_label(label, other)]
    if len(alike) > 1:
        raise DataError(f"{where}: '{label}' could be any of {', '.join(alike)}. Write it in full.")
    if not alike:
        log.warning("%s: the dataset has no participant '%s', so this hypothesis is not used.", where, label)
    return next(iter(alike), None)


def _from_table(path: Path, people: Sequence[str]) -> list[Question]:
    table = read_table(path, ["participant_id"])
    if "hypothesis" not in table:
        raise DataError(f"{path} has no column 'hypothesis'. It has: {', '.join(table.columns)}. Add or rename it.")
    questions = []
    for line, row in table[table["hypothesis"] != ""].to_dict("index").items():
        where, text = f"{path}, line {line}", row["hypothesis"]
        if not row["participant_id"]:
            raise DataError(f"{where} has no participant_id. Add it, or remove the row.")
        if participant := _person_meant(label_of(row["participant_id"], "sub"), people, where):
            file = path.parent / text.replace("\\", "/")
            is_mask = text.lower().endswith(IMAGES)
            place = _mask(file, row.get("mask_space", ""), where) if is_mask else region_named(text, where)
            questions.append(Question(place, participant, label_of(row.get("session_id", ""), "ses") or None))
    if not questions:
        raise DataError(f"{path} has no hypothesis about anyone in the dataset. Check its participant_id column.")
    return questions


def _from_mask(path: Path, people: Sequence[str]) -> list[Question]:
    """Ask about a mask. One that is named for a participant is about them alone."""
    mask, label = _mask(path, "", str(path)), entities_of(path.name.partition(".")[0]).get("sub")
    if label and not (label := _person_meant(label, people, str(path))):
        return []
    return [Question(mask, label)]


def read_questions(given: Sequence[str], people: Sequence[str]) -> tuple[Question, ...]:
    """Read the words of --hypothesis, for a dataset with these participants."""
    questions = []
    for text in given:
        if text.lower().endswith(TABLES):
            questions += _from_table(Path(text), people)
        elif text.lower().endswith(IMAGES):
            questions += _from_mask(Path(text), people)
        else:
            questions.append(Question(region_named(text, "--hypothesis")))
    for person in people:
        if (count := len({own.place for own in questions if own.participant in (None, person)})) > MOST:
            raise DataError(f"--hypothesis asks {count} things about sub-{person}, and {MOST} is the limit. Ask fewer.")
    return tuple(questions)
