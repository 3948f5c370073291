"""The healthy people in whose runs foci are planted."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from bids_epiloc.errors import DataError
from bids_epiloc.inputs.ages import read_age
from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.files import digest, digest_file
from bids_epiloc.inputs.names import is_adult_mni
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.preprocess.quality import judge
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings
from bids_epiloc.workflow.reading import read_preprocessed


@dataclass(frozen=True)
class Person:
    label: str
    content: str  # a digest of their runs, so that a cache notices a change
    age: float | None
    runs: tuple[RunFiles, ...]
    dataset: Dataset = field(compare=False)


@lru_cache(maxsize=2)
def scans_of(person: Person) -> dict[str, Scan]:
    """Their runs that pass the quality checks, by name."""
    scans = {run.name: read_preprocessed(person.dataset, run, Settings()).scan for run in person.runs}
    return {name: scan for name, scan in scans.items() if not judge(scan, Settings()).faults}


def find_people(root: Path, filters: Filters) -> list[Person]:
    dataset, people = Dataset.open(root), []
    for session in find_sessions(dataset, filters, pool=True):
        runs = tuple(run for run in session.runs if is_adult_mni(run.space))
        content = digest([digest_file(path) for run in runs for path in run.paths])
        age = read_age(dataset.roots, session.participant, None)
        person = Person(session.participant, content, age, runs, dataset)
        if scans_of(person):
            people.append(person)
    if not people:
        raise DataError(
            f"{root} has no usable run in an adult MNI space. Run bids-epiloc on raw data first, "
            "and give its output folder, which holds the preprocessed runs."
        )
    return people
