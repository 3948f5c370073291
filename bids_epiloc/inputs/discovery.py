"""Finding the resting runs of the chosen participants with pybids. No image or sidecar is opened."""

import re
import warnings
from collections import defaultdict
from pathlib import Path

from bids import BIDSLayout, BIDSLayoutIndexer
from bids.layout import Query

from bids_epiloc.errors import NoMatchError, UsageError
from bids_epiloc.inputs.companions import Listing, anatomy_files, run_files
from bids_epiloc.inputs.dataset import Dataset, RunFiles, Session
from bids_epiloc.inputs.names import BidsName, entities_of, is_adult_mni, is_child_template
from bids_epiloc.inputs.selection import Filters, choose_participants
from bids_epiloc.inputs.tables import label_of

_IGNORED = [re.compile(r"/\."), re.compile(r"/(figures|log|dwi|fmap|eeg|ieeg|meg|pet|perf)(/|$)")]
_NO_ENTITIES = {"name": "paths", "entities": []}  # setting up pybids' own is most of its time; only queries need them


def _listing(root: Path, participant: str, filters: Filters) -> Listing:
    """One participant is indexed at a time, without metadata, so nobody else's files matter."""
    indexer = BIDSLayoutIndexer(validate=False, index_metadata=False, ignore=_IGNORED)
    with warnings.catch_warnings(action="ignore"):
        config = ["bids", "derivatives"] if filters.queries else [_NO_ENTITIES]
        layout = BIDSLayout(root / f"sub-{participant}", validate=False, config=config, indexer=indexer)
    paths = set(layout.get(return_type="file"))
    for kind, suffix in (("bold", "bold"), ("t1w", "T1w")) if filters.queries else ():
        query = {key: Query.ANY if value == "*" else value for key, value in filters.queries.get(kind, {}).items()}
        try:
            chosen = layout.get(return_type="file", **query | {"suffix": suffix})
        except (ValueError, TypeError) as error:
            finding = str(error).split(" If you're sure")[0]
            raise UsageError(f'The "{kind}" query of --bids-filter-file is not valid: {finding}') from error
        paths -= set(layout.get(return_type="file", suffix=suffix)) - set(chosen)
    layout.connection_manager.session.close()
    layout.connection_manager.engine.dispose()
    inside = [Path(path).relative_to(layout.root) for path in sorted(paths)]
    named = [(BidsName.parse(path.name), root / f"sub-{participant}" / path) for path in inside]
    return [
        (name, path)
        for name, path in named
        if name and name.get("sub") == participant and path.parent.name in ("func", "anat")
    ]


def _preference(name: BidsName) -> tuple[object, ...]:
    """Lowest first: the copy of an acquisition that needs the least work, and has lost the least."""
    space = name.space
    return (
        name.get("desc") not in ("preproc", None),
        [is_adult_mni(space), is_child_template(space), space in ("T1w", "anat"), True].index(True),
        space != "MNI152NLin2009cAsym",
        name.get("desc") is None,
        name.get("echo") is not None,
        name.get("res") not in (None, "2"),
        name.get("rec") is not None,
        name.extension != ".nii.gz",
    )


def _runs(dataset: Dataset, listing: Listing, filters: Filters) -> list[RunFiles]:
    copies = defaultdict(list)
    for name, path in listing:
        if name.suffix == "bold" and name.is_image and name.get("part") in (None, "mag") and filters.admits(name):
            copies[name.recording].append((name, path))
    runs = [run_files(dataset, sorted(c, key=lambda f: _preference(f[0])), listing) for c in copies.values()]
    return sorted(runs, key=lambda run: re.sub(r"\d+", lambda digits: digits[0].zfill(9), run.name))


def _nothing_matches(dataset: Dataset, participants: list[str]) -> NoMatchError:
    listing = [name for label in participants[:20] for name, _ in _listing(dataset.root, label, Filters())]
    bolds = [name for name in listing if name.suffix == "bold" and name.is_image]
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
    """A participant with no run gets one empty session, unless the filters match nothing in the dataset."""
    known, sessions = dataset.participants, []
    chosen = choose_participants(known, filters.participants)
    for participant in chosen:
        listing = _listing(dataset.root, participant, filters)
        groups: dict[str | None, list[RunFiles]] = defaultdict(list)
        for run in _runs(dataset, listing, filters):
            groups[None if pool else entities_of(run.name).get("ses")].append(run)
        asked = label_of(filters.sessions[0], "ses") if len(filters.sessions) == 1 and not pool else ""
        for label, runs in (groups or {asked if asked.isalnum() else None: []}).items():
            visits = {entities_of(run.name).get("ses") for run in runs}
            anatomy = {visit: anatomy_files(dataset, participant, visit, listing) for visit in visits}
            sessions.append(Session(dataset, participant, label, tuple(runs), anatomy))
    filtered = filters != Filters(filters.participants)
    if not any(session.runs for session in sessions) and (filtered or not filters.participants):
        others = (label for label in known if label not in chosen)
        if not any(_runs(dataset, _listing(dataset.root, label, filters), filters) for label in others):
            raise _nothing_matches(dataset, chosen)
    return sessions
