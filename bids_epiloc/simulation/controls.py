"""The healthy people in whose runs foci are planted."""

import logging
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from bids_epiloc.analysis.checks import RunCheck, barred_if_copy, check_run, prepare
from bids_epiloc.errors import DataError
from bids_epiloc.inputs.ages import find_age
from bids_epiloc.inputs.dataset import Session, open_input
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.files import digest, digest_file
from bids_epiloc.inputs.names import is_adult_mni
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings
from bids_epiloc.workflow.loading import Loader
from bids_epiloc.workflow.reuse import anatomy_digest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Person:
    label: str
    content: str  # a digest of their runs, so that a cache notices a change
    anatomy: tuple[str, ...]  # and of their anatomy and masks
    age: float | None
    session: Session = field(compare=False)


@lru_cache(maxsize=2)
def scans_of(person: Person) -> dict[str, Scan]:
    """Load a person's runs as the app does, and give those that it would use, by name."""
    checks: dict[str, RunCheck] = {}
    scans = {}
    for run in Loader(person.session, Settings()).runs():
        prepared = prepare(run.load(), Settings())
        checks[run.name] = barred_if_copy(check_run(prepared, Settings()), checks)
        if not checks[run.name].faults:
            scans[run.name] = prepared.scan
    return scans


def find_people(root: Path, filters: Filters, raw_dir: Path | None = None) -> list[Person]:
    dataset, people = open_input(root, raw_dir), []
    for session in find_sessions(dataset, filters, pool=True):
        runs = tuple(run for run in session.runs if is_adult_mni(run.space))
        content = digest([digest_file(path) for run in runs for path in run.paths])
        anatomy = tuple(anatomy_digest(session, visit, None) for visit in sorted(session.anatomy, key=str))
        age = find_age(dataset.roots, session.participant, None)
        for note in age.notes:
            log.warning("%s: %s", session.name, note)
        person = Person(session.participant, content, anatomy, age.years, replace(session, runs=runs))
        if scans_of(person):
            people.append(person)
    if not people:
        raise DataError(
            f"{root} has no usable run in an adult MNI space. Run bids-epiloc on raw data first, "
            "and give its output folder, which holds the preprocessed runs."
        )
    return people
