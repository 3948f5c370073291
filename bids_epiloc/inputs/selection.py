"""Which participants, sessions and runs the user asked for."""

import difflib
import re
from dataclasses import dataclass, field
from pathlib import Path

from bids_epiloc.errors import NoMatchError, UsageError
from bids_epiloc.inputs.files import read_json
from bids_epiloc.inputs.names import BidsName
from bids_epiloc.inputs.queries import Queries
from bids_epiloc.inputs.tables import label_of


@dataclass(frozen=True)
class Filters:
    """The options that choose runs. An empty one chooses all, except that tasks default to those of rest."""

    participants: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    space: str | None = None
    queries: Queries = field(default_factory=dict)  # of a --bids-filter-file

    def has_session(self, session: str | None) -> bool:
        """Tell whether a session was asked for."""
        return not self.sessions or session in [label_of(label, "ses") for label in self.sessions]

    def admits_task(self, name: BidsName) -> bool:
        """Tell whether a file's task was asked for, or is left to the filter file."""
        if (task := name.get("task")) is None:
            return False
        if self.tasks:
            return task in [label_of(label, "task") for label in self.tasks]
        return "rest" in task.lower() or "task" in self.queries.get("bold", {})

    def _admits_space(self, name: BidsName) -> bool:
        if self.space is None:
            return True
        asked = re.sub(r"[:_]cohort-", "+", self.space).partition(":")[0]  # fMRIPrep's spelling, without its :res-2
        own = name.space or "native"
        return asked in (own, own.partition("+")[0])

    def admits(self, name: BidsName) -> bool:
        """Tell whether a file is of a task, a session and a space that were asked for."""
        return self.admits_task(name) and self.has_session(name.get("ses")) and self._admits_space(name)


def read_filter_file(path: Path) -> Queries:
    """Read fMRIPrep's format: pybids queries under "bold" and "t1w"."""
    content = read_json(path)
    queries = {key.lower(): query for key, query in content.items() if isinstance(query, dict)}
    if not queries.keys() & {"bold", "t1w"} or len(queries) < len(content):
        raise UsageError(f'{path} must hold queries under "bold" or "t1w", such as {{"bold": {{"run": 1}}}}.')
    return queries


def choose_participants(known: list[str], labels: tuple[str, ...]) -> list[str]:
    """Check the labels that were asked for, or take everyone. A miss is refused with the nearest labels."""
    chosen = list(dict.fromkeys(label_of(label, "sub") for label in labels))
    for label in chosen:
        if label not in known:
            near = difflib.get_close_matches(label, known, cutoff=0.4) or known[:3]
            raise NoMatchError(f"There is no participant '{label}'. Did you mean: {', '.join(near)}?")
    return chosen or known
