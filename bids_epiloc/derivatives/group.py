"""The group folder: its records, and reading and writing them. All of its files come from one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pandas as pd
from msgspec.structs import asdict

from bids_epiloc.derivatives.outputs import name_of, sidecar_of
from bids_epiloc.derivatives.records import read_record, write_record
from bids_epiloc.derivatives.released_group import results_of_release_1, tests_of_release_1
from bids_epiloc.derivatives.staging import replacing, writing
from bids_epiloc.errors import DataError
from bids_epiloc.evaluation.agreement import Agreement, agreement
from bids_epiloc.evaluation.demographics import Demographics
from bids_epiloc.evaluation.objectives import ComponentTest, Objectives
from bids_epiloc.evaluation.performance import Performance
from bids_epiloc.evaluation.rows import RESULT_COLUMNS, ConcordanceRow, OutcomeRow, Result, Row
from bids_epiloc.evaluation.statistics import McNemar
from bids_epiloc.inputs.names import entities_of
from bids_epiloc.inputs.tables import read_table, write_table
from bids_epiloc.methods.registry import report_order
from bids_epiloc.records import Record
from bids_epiloc.settings import Settings

REVIEWED = "Reviewed"  # after a method's name: its verdicts after review
RERUN = "Run the group level again, without --reports-only."


class About(Record, frozen=True):
    """The keys that open each of a method's summaries."""

    format_version: int
    method: str
    notice: str
    planted: bool
    trained_on: tuple[str, ...]
    settings: Settings
    models: dict[str, str]
    norms: str | None = None  # their id
    in_norms: int = 0  # how many of the people are controls of those norms


class SourceFile(Record, frozen=True):
    """A file that the figures rest on. Its folder is not kept, since the outputs may be shared."""

    name: str
    sha256: str = msgspec.field(name="SHA256")


class CohortRecord(Record, frozen=True, kw_only=True):
    """What the folder was made from, and what concerns all methods."""

    format_version: int
    date: str
    version: str
    reference: SourceFile | None
    reference_unreadable: bool
    labels: tuple[SourceFile, ...]
    participant_filter: tuple[str, ...]
    session_filter: tuple[str, ...]
    demographics: dict[str, Demographics]
    mcnemar: tuple[McNemar, ...] = msgspec.field(name="McNemar")
    methods_paragraph: str
    references: tuple[str, ...]


class _Totals(Record, frozen=True):
    totals: Agreement


class _Components(Record, frozen=True):
    components: Objectives


class _Tests(Record, frozen=True):
    tests: tuple[ComponentTest, ...]


@dataclass(frozen=True, eq=False)
class MethodTables:
    """All that the folder holds of one method's automatic verdicts, or of those after review."""

    desc: str
    about: About
    concordance: Sequence[ConcordanceRow]
    results: Sequence[Result]
    outcomes: Sequence[OutcomeRow] = ()
    performance: Performance | None = None
    objectives: Objectives | None = None
    component_scores: pd.DataFrame | None = None  # by person and objective; written, but not read back

    @property
    def is_reviewed(self) -> bool:
        """Whether these are the verdicts after review."""
        return self.desc.endswith(REVIEWED)

    @property
    def title(self) -> str:
        """The name that readers see."""
        return self.desc.replace(REVIEWED, ", after review")

    @property
    def totals(self) -> Agreement:
        """The concordance, summed up."""
        return agreement(self.concordance)


@dataclass(frozen=True, eq=False)
class GroupTables:
    """The whole folder."""

    record: CohortRecord | None  # version 0.1 wrote none
    methods: Sequence[MethodTables]
    component_tests: Sequence[ComponentTest]


def _table(rows: Sequence[Row]) -> pd.DataFrame:
    return pd.DataFrame(map(asdict, rows), dtype=object)


def _summary(*records: Record) -> dict[str, object]:
    return {key: value for record in records for key, value in msgspec.to_builtins(record).items()}


def _files_of(own: MethodTables) -> dict[Path, object]:
    parts: dict[str, tuple[pd.DataFrame | None, Record]] = {
        "concordance": (_table(own.concordance), _Totals(own.totals))
    }
    if own.objectives:
        parts["components"] = (own.component_scores, _Components(own.objectives))
    files: dict[Path, object] = {}
    for what, (table, record) in parts.items():
        files[name_of("group_table", desc=own.desc, what=what)] = table
        files[name_of("group_summary", desc=own.desc, what=what)] = _summary(own.about, record)
    if own.performance:
        files[name_of("group_table", desc=own.desc, what="outcomes")] = _table(own.outcomes)
        files[name_of("group_summary", desc=own.desc, what="performance")] = _summary(own.about, own.performance)
    return files


def write_group(output: Path, group: GroupTables) -> None:
    """Replace the folder's tables. The record goes first and comes last, so that it never describes a mixture."""
    files = {name: content for own in group.methods for name, content in _files_of(own).items()}
    if group.component_tests:
        files[name_of("group_summary", desc="methods", what="tests")] = _Tests(tuple(group.component_tests))
    results = name_of("group_results")
    files[results] = _table([result for own in group.methods for result in own.results])
    files[sidecar_of(results)] = {column: {"Description": meaning} for column, meaning in RESULT_COLUMNS.items()}
    files[name_of("group_record")] = group.record
    with writing(output):
        for path in [output / name_of("group_record"), *output.glob("group/desc-*")]:
            path.unlink(missing_ok=True)
    for name, content in files.items():
        with replacing(output / name) as path:
            if isinstance(content, pd.DataFrame):
                write_table(path, content)
            else:
                write_record(path, content)


def tabled(output: Path, what: str = "concordance") -> list[str]:
    """List the methods, with their sets after review, that have a table of some kind, in the report's order."""
    names = [entities_of(path.name)["desc"] for path in output.glob(f"group/desc-*_{what}.tsv")]
    return sorted(names, key=lambda name: (report_order(name.removesuffix(REVIEWED)), name))


def _read_rows[AnyRow: Row](path: Path, kind: type[AnyRow]) -> list[AnyRow]:
    if not path.exists():
        return []
    rows = read_table(path, ["participant_id"]).to_dict("records")
    try:
        return [msgspec.convert({key: cell for key, cell in row.items() if cell}, kind, strict=False) for row in rows]
    except msgspec.ValidationError as error:
        raise DataError(f"{path} is damaged ({error}). {RERUN}") from error


def _read_if_there[Kind](path: Path, kind: type[Kind]) -> Kind | None:
    return read_record(path, kind, RERUN) if path.exists() else None


def _read_method(output: Path, desc: str, results: Sequence[Result]) -> MethodTables:
    def table(what: str) -> Path:
        return output / name_of("group_table", desc=desc, what=what)

    concordance, outcomes = _read_rows(table("concordance"), ConcordanceRow), _read_rows(table("outcomes"), OutcomeRow)
    components = _read_if_there(sidecar_of(table("components")), _Components)
    return MethodTables(
        desc,
        read_record(sidecar_of(table("concordance")), About, RERUN),
        concordance,
        [result for result in results if result.method == desc] or results_of_release_1(desc, concordance, outcomes),
        outcomes,
        _read_if_there(sidecar_of(table("performance")), Performance),
        components.components if components else None,
    )


def read_group(output: Path) -> GroupTables:
    """Read the folder, whichever version wrote it."""
    record = _read_if_there(output / name_of("group_record"), CohortRecord)
    results = _read_rows(output / name_of("group_results"), Result) if record else []
    tests = _read_if_there(output / name_of("group_summary", desc="methods", what="tests"), _Tests)
    methods = [_read_method(output, desc, results) for desc in tabled(output)]
    return GroupTables(record, methods, tests_of_release_1(tests.tests) if tests else ())
