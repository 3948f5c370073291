"""The cohort's report, its figures and its citations, from the written tables alone."""

from collections.abc import Sequence
from pathlib import Path

from bids_epiloc.derivatives.group import REVIEWED, GroupTables, read_group
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.staging import remove_leftovers, replacing, writing
from bids_epiloc.evaluation.objectives import ComponentTest
from bids_epiloc.evaluation.rates import Rate
from bids_epiloc.evaluation.rows import Result
from bids_epiloc.inputs.names import session_stem
from bids_epiloc.report.bibtex import bibliography
from bids_epiloc.report.group_figures import draw_figures
from bids_epiloc.report.pages import write_page


def _link(result: Result) -> str:
    """Give the name of a row's participant report."""
    session = result.session_id and result.session_id.removeprefix("ses-")
    return str(name_of("report", session_stem(result.participant_id.removeprefix("sub-"), session)))


def _each_pair_once(tests: Sequence[ComponentTest], order: Sequence[str]) -> list[ComponentTest]:
    """Keep the tests that gave a result, in the direction of the methods' order, whichever method won."""
    rank = {method: index for index, method in enumerate(order)}
    return [
        test for test in tests if test.two_sided_p is not None and rank.get(test.first, 0) < rank.get(test.second, 0)
    ]


def _texts(group: GroupTables) -> dict[Path, str]:
    """Make the methods paragraph and its BibTeX, by their files' names."""
    if not (group.record and group.record.methods_paragraph):
        return {}
    record = group.record
    return {
        name_of("group_methods"): "\n\n".join([record.methods_paragraph, *record.references]) + "\n",
        name_of("group_bibtex"): bibliography(record.references, record.version),
    }


def _write_texts(output: Path, texts: dict[Path, str]) -> None:
    earlier = [output / name_of("group_methods"), output / name_of("group_bibtex")]
    with writing(output):
        for path in [*earlier, *output.glob(str(name_of("group_figure", desc="*", what="*")))]:
            path.unlink(missing_ok=True)
    for name, text in texts.items():
        with replacing(output / name) as path:
            path.write_text(text, encoding="utf-8")


def write_group_report(output: Path) -> Path:
    """Write the page, with its figures and citations as files beside it, and give its path."""
    group = read_group(output)
    figures = draw_figures(group.methods)
    remove_leftovers(output, "group/*", "group/figures/*")
    files = {name_of("group_figure", desc=desc, what=what): svg for (desc, what), svg in figures.items()}
    _write_texts(output, files | _texts(group))
    results = sorted((row for own in group.methods for row in own.results), key=lambda row: row.participant_id)
    content = {
        "record": group.record,
        "methods": group.methods,
        "people": len({row.participant_id for own in group.methods for row in own.concordance}),
        "rows": [(row, _link(row), row.method.removesuffix(REVIEWED)) for row in results],
        "tests": _each_pair_once(group.component_tests, [own.desc for own in group.methods]),
        "untested": any(test.p is None for test in group.component_tests),
        "figures": figures,
        "Rate": Rate,
    }
    write_page(path := output / name_of("group_report"), "group.html", content)
    return path
