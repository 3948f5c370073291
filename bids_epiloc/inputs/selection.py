"""Which participants, sessions and runs the user asked for."""

import difflib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bids_epiloc.errors import NoMatchError, UsageError
from bids_epiloc.inputs.files import read_json
from bids_epiloc.inputs.names import BidsName
from bids_epiloc.inputs.tables import label_of


@dataclass(frozen=True)
class Filters:
    participants: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    space: str | None = None
    queries: dict[str, dict[str, Any]] = field(default_factory=dict)  # of a --bids-filter-file

    def has_session(self, session: str | None) -> bool:
        return not self.sessions or session in [label_of(label, "ses") for label in self.sessions]

    def admits(self, name: BidsName) -> bool:
        task = name.get("task") or ""
        if self.tasks:
            wanted = task in [label_of(label, "task") for label in self.tasks]
        else:
            wanted = "rest" in task.lower() or "task" in self.queries.get("bold", {})
        space = self.space and re.sub(r"[:_]cohort-", "+", self.space).partition(":")[0]
        return (
            wanted
            and self.has_session(name.get("ses"))
            and space in (None, name.space, name.get("space"), (name.space or "native").partition("+")[0])
        )


def read_filter_file(path: Path) -> dict[str, dict[str, Any]]:
    """fMRIPrep's format: pybids queries under "bold" and "t1w"."""
    queries = {key.lower(): value for key, value in read_json(path).items()}
    if not queries.keys() & {"bold", "t1w"} or not all(isinstance(query, dict) for query in queries.values()):
        raise UsageError(f'{path} must hold queries under "bold" or "t1w", such as {{"bold": {{"run": 1}}}}.')
    return queries


def choose_participants(known: list[str], labels: tuple[str, ...]) -> list[str]:
    chosen = list(dict.fromkeys(label_of(label, "sub") for label in labels))
    for label in chosen:
        if label not in known:
            near = difflib.get_close_matches(label, known, cutoff=0.4) or known[:3]
            raise NoMatchError(f"There is no participant '{label}'. Did you mean: {', '.join(near)}?")
    return chosen or known
