"""Finding the resting runs of the chosen participants, and naming those that are passed over. No file is opened."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bids_epiloc.errors import NoMatchError
from bids_epiloc.inputs.anatomy_files import anatomy_files
from bids_epiloc.inputs.companions import Listing, run_files
from bids_epiloc.inputs.dataset import Dataset, RunFiles, Session
from bids_epiloc.inputs.misnamed import advice_for_run, as_label, fault_of_run, looks_like_run, misnamed_participants
from bids_epiloc.inputs.names import BidsName, entities_of, is_adult_mni, is_child_template
from bids_epiloc.inputs.queries import excluded_by
from bids_epiloc.inputs.selection import Filters, choose_participants
from bids_epiloc.inputs.tables import label_of

log = logging.getLogger(__name__)
_OTHER_FOLDERS = ("figures", "log", "dwi", "fmap", "eeg", "ieeg", "meg", "pet", "perf")
_FORM_ENTITIES = ("space", "cohort", "res", "desc", "echo")  # files that differ in these are plainly one run
_MAX_DEPTH = 4  # below a participant's folder; links are followed, and may form a loop
_Note = tuple[str | None, str]  # a session, or None for all of them, and what was passed over in it


@dataclass(frozen=True)
class _Survey:
    """What one participant's folder holds."""

    listing: Listing  # the well-named files that the filter file lets through
    runs: list[RunFiles]
    notes: list[_Note]


def _list_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """List a participant's files, links that are not fetched among them, and the folders that cannot be read."""
    found: list[Path] = []
    errors: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=errors.append, followlinks=True):
        too_deep = len(Path(parent).parts) - len(folder.parts) >= _MAX_DEPTH
        folders[:] = [name for name in folders if not (too_deep or name.startswith(".") or name in _OTHER_FOLDERS)]
        found += [Path(parent, name) for name in files if not name.startswith(".")]
    return sorted(found), sorted(Path(error.filename) for error in errors)


def _preference(copy: tuple[BidsName, Path]) -> tuple[object, ...]:
    """Rank the copies of an acquisition: lowest is the one that needs the least work, and has lost the least."""
    name, path = copy
    space = name.space
    return (
        name.get("desc") not in ("preproc", None),
        not is_adult_mni(space),
        not is_child_template(space),
        space not in ("T1w", "anat"),
        space != "MNI152NLin2009cAsym",
        name.get("desc") is None,
        name.get("echo") is not None,
        name.get("res") not in (None, "2"),
        name.get("rec") is not None,
        name.extension != ".nii.gz",
        len(path.parts),
    )


def _is_magnitude_run(name: BidsName) -> bool:
    return name.suffix == "bold" and name.is_image and name.get("part") in (None, "mag")


def _in_natural_order(run: RunFiles) -> str:
    """Make a sort key by which run-2 comes before run-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), run.name)


def _choose_runs(dataset: Dataset, listing: Listing, filters: Filters) -> Iterator[tuple[RunFiles, list[Path]]]:
    """Yield one run for each recording, with the files that could be other runs, but count as its copies."""
    recordings = defaultdict(list)
    for name, path in listing:
        if _is_magnitude_run(name) and filters.admits(name):
            recordings[name.recording].append((name, path))
    for copies in recordings.values():
        copies.sort(key=_preference)
        run, best = run_files(dataset, copies, listing), copies[0][0]
        alike = [path for name, path in copies if all(name.get(key) == best.get(key) for key in _FORM_ENTITIES)]
        yield run, [path for path in alike if path not in run.bolds]


def _unusable_runs(root: Path, files: list[Path], named: Listing, filters: Filters) -> Iterator[_Note]:
    """Name the runs that are misnamed, and those that left only a sidecar, confounds, a phase image or a surface."""
    usable = [name for name, _ in named if _is_magnitude_run(name)]
    told_of = {name.recording for name in usable}
    for path in filter(looks_like_run, files):
        name, inside = BidsName.parse(path.name), path.relative_to(root)
        if name and name.get("task"):
            derived_from_a_run = name.suffix.lower() != "bold" and name.recording in told_of
            if derived_from_a_run or not filters.admits_task(name):
                continue
        if fault := fault_of_run(inside):
            yield None, f"{inside} is not used: {fault}. {advice_for_run(inside, root)}"
            told_of |= {name.recording} if name else set()
    for name, _ in named:
        is_trace = name.suffix == "bold" or name.get("desc") == "confounds"
        is_inherited = name.extension == ".json" and any(name.applies_to(run) for run in usable)
        if is_trace and not is_inherited and filters.admits(name) and name.recording not in told_of:
            finding = "it has no magnitude image that ends in _bold.nii.gz or _bold.nii"
            yield name.get("ses"), f"{name.stem} is not used: {finding}. Convert or preprocess it again."
            told_of.add(name.recording)


def _dropped_t1ws(named: Listing, excluded: set[Path]) -> Iterator[_Note]:
    """Say so if the filter file leaves out every T1w."""
    t1ws = [path for name, path in named if name.suffix == "T1w" and name.is_image and name.space in (None, "T1w")]
    if t1ws and excluded.issuperset(t1ws):
        names = ", ".join(path.name for path in t1ws)
        yield None, f'No T1w is used: the "t1w" query of --bids-filter-file leaves out {names}.'


def _survey(dataset: Dataset, participant: str, filters: Filters) -> _Survey:
    """Sort a participant's files into runs, their companions, and what needs a word."""
    folder = dataset.root / f"sub-{participant}"
    files, unreadable = _list_files(folder)
    parsed = [(BidsName.parse(path.name), path) for path in files if path.parent.name in ("func", "anat")]
    named = [(name, path) for name, path in parsed if name and name.get("sub") == participant]
    excluded = excluded_by(filters.queries, folder, unreadable) if files else set()
    listing = [(name, path) for name, path in named if path not in excluded]
    notes: list[_Note] = [
        *((None, f"{path.relative_to(dataset.root)} cannot be read. Check its permissions.") for path in unreadable),
        *_unusable_runs(dataset.root, [path for path in files if path not in excluded], listing, filters),
        *_dropped_t1ws(named, excluded),
    ]
    runs = []
    for run, copies in _choose_runs(dataset, listing, filters):
        runs.append(run)
        for path in copies:
            used, copy = run.bolds[0].relative_to(dataset.root), path.relative_to(dataset.root)
            fix = "If it is another run, give it its own ses- or run- entity."
            notes.append(
                (entities_of(run.name).get("ses"), f"{copy} is not used: it counts as a copy of {used}. {fix}")
            )
    return _Survey(listing, sorted(runs, key=_in_natural_order), notes)


def _sessions(dataset: Dataset, participant: str, survey: _Survey, filters: Filters, pool: bool) -> Iterator[Session]:
    """Group a participant's runs by session. Without any, the participant gets one empty session."""
    groups: dict[str | None, list[RunFiles]] = defaultdict(list)
    for run in survey.runs:
        groups[None if pool else entities_of(run.name).get("ses")].append(run)
    if not groups:
        asked = label_of(filters.sessions[0], "ses") if len(filters.sessions) == 1 and not pool else ""
        groups[asked if asked.isalnum() else None] = []
    for label, runs in groups.items():
        visits = {entities_of(run.name).get("ses") for run in runs}
        anatomy = {visit: anatomy_files(dataset, participant, visit, survey.listing) for visit in visits}
        notes = [note for visit, note in survey.notes if label is None or visit in (None, label)]
        yield Session(dataset, participant, label, tuple(runs), anatomy, tuple(notes))


def _choose_participants(dataset: Dataset, filters: Filters) -> list[str]:
    """Choose the participants, and name the misnamed folders: all of them, or those that were asked for."""
    known = dataset.participants
    asked = {as_label(label_of(label, "sub")) for label in filters.participants}
    unknown = {label_of(label, "sub") for label in filters.participants} - set(known)
    for name, note in misnamed_participants(dataset.root).items():
        label = as_label(label_of(name, "sub"))
        if label in map(as_label, unknown):
            raise NoMatchError(note)
        if not asked or label in asked:
            log.warning("%s", note)
    return choose_participants(known, filters.participants)


def _name_other_tasks(surveys: list[_Survey], filters: Filters) -> None:
    """Say which tasks the default leaves out, since a resting run may go by another name."""
    if filters.tasks or "task" in filters.queries.get("bold", {}):
        return
    left_out = {
        name.recording: name.get("task")
        for survey in surveys
        for name, _ in survey.listing
        if _is_magnitude_run(name) and name.get("task") and not filters.admits_task(name)
    }
    counts = [f"task-{task} ({count})" for task, count in Counter(left_out.values()).most_common()]
    if counts:
        log.info("Runs without 'rest' in their task are not used: %s. See --task-id.", ", ".join(counts))


def _nothing_matches(dataset: Dataset, participants: list[str]) -> NoMatchError:
    """Make the error that says what the dataset does hold."""
    surveys = [_survey(dataset, label, Filters()) for label in participants[:20]]
    bolds = [name for survey in surveys for name, _ in survey.listing if _is_magnitude_run(name) and name.get("task")]
    if not bolds and (notes := [note for survey in surveys for _, note in survey.notes]):
        return NoMatchError(f"{dataset.root} holds no BOLD run that can be read. {notes[0]}")
    if not bolds:
        return NoMatchError(
            f"{dataset.root} holds no BOLD runs. fMRIPrep writes them only with --level full; raw data work too."
        )
    held = {
        "--task-id": {name.get("task") for name in bolds},
        "--session-label": {name.get("ses") for name in bolds},
        "--space": {name.space for name in bolds},
    }
    hints = [f"{option} {' | '.join(sorted(filter(None, found)))}" for option, found in held.items() if any(found)]
    return NoMatchError(f"No resting run in {dataset.root} matches the filters. It has: {'; '.join(hints)}.")


def find_sessions(dataset: Dataset, filters: Filters, pool: bool = False) -> list[Session]:
    """Find the sessions to analyse, and warn of each thing that looks like a participant or a run but is not used.

    A participant with no run gets one empty session, unless the filters match nothing in the whole dataset.
    """
    surveys = {label: _survey(dataset, label, filters) for label in _choose_participants(dataset, filters)}
    for survey in surveys.values():
        for _, note in survey.notes:
            log.warning("%s", note)
    _name_other_tasks(list(surveys.values()), filters)
    only_people_chosen = filters.participants and filters == Filters(filters.participants)
    if not (only_people_chosen or any(survey.runs for survey in surveys.values())):
        others = (label for label in dataset.participants if label not in surveys)
        if not any(_survey(dataset, label, filters).runs for label in others):
            raise _nothing_matches(dataset, list(surveys))
    return [
        session for label, survey in surveys.items() for session in _sessions(dataset, label, survey, filters, pool)
    ]
