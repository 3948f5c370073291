"""The queries of a --bids-filter-file, which pybids answers."""

import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from unittest import mock

from bids_epiloc.errors import UsageError

Queries = Mapping[str, Mapping[str, object]]  # entities and their values, under "bold" and "t1w"
_SUFFIXES = {"bold": "bold", "t1w": "T1w"}


def import_pybids() -> ModuleType:
    """Import pybids, which looks for settings in the home folder as it loads, and fails if that is unreadable."""
    with mock.patch.dict(os.environ, HOME=os.devnull):
        import bids.layout
    return bids.layout


def _for_pybids(value: object) -> object:
    """Translate fMRIPrep's spellings of "any value" and "none", alone or in a list."""
    if isinstance(value, list):
        return [_for_pybids(item) for item in value]
    query = import_pybids().Query
    spellings = {"*": query.ANY} | {repr(member): member for member in query}
    return spellings.get(value, value) if isinstance(value, str) else value


def excluded_by(queries: Queries, folder: Path, unreadable: list[Path]) -> set[Path]:
    """Find the runs and T1ws of one participant that the queries leave out.

    Only that participant's names are indexed, without metadata, so nobody else's files matter.
    """
    if not queries:
        return set()
    pybids, excluded = import_pybids(), set()
    ignored = [re.compile(f"/{re.escape(path.relative_to(folder).as_posix())}$") for path in unreadable]
    indexer = pybids.BIDSLayoutIndexer(validate=False, index_metadata=False, ignore=[re.compile(r"/\."), *ignored])
    with warnings.catch_warnings(action="ignore"):
        layout = pybids.BIDSLayout(folder, validate=False, config=["bids", "derivatives"], indexer=indexer)
    try:
        for kind, suffix in _SUFFIXES.items():
            query = {entity: _for_pybids(value) for entity, value in queries.get(kind, {}).items()}
            chosen = layout.get(return_type="file", **query | {"suffix": suffix})
            excluded |= set(layout.get(return_type="file", suffix=suffix)) - set(chosen)
    except (ValueError, TypeError) as error:
        finding = str(error).split(" If you're sure")[0]
        raise UsageError(f'The "{kind}" query of --bids-filter-file is not valid: {finding}') from error
    finally:
        layout.connection_manager.session.close()
        layout.connection_manager.engine.dispose()
    return {folder / Path(path).relative_to(layout.root) for path in excluded}
