"""The cohort's report, from the written tables alone."""

from pathlib import Path
from typing import Any

from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.staging import remove_leftovers
from bids_epiloc.evaluation.rates import exact_interval
from bids_epiloc.inputs.files import read_json
from bids_epiloc.inputs.names import entities_of, session_stem
from bids_epiloc.inputs.tables import read_table
from bids_epiloc.methods.registry import report_order
from bids_epiloc.report.pages import write_page
from bids_epiloc.report.pictures import data_uri, glass_brain

# Hunyadi 2015, Table 1 and its controls.
PAPER = {"Sensitivity": (4, 18), "Specificity": (12, 13), "Accuracy": (16, 31)}
_MARKS = {"correct": "disc", "misleading": "cross", "false alarm": "cross"}


def _rows(output: Path, desc: str, what: str) -> list[dict[str, Any]]:
    path = output / name_of("group_table", desc=desc, what=what)
    return read_table(path, ["participant_id"]).to_dict("records") if path.exists() else []


def _summary(output: Path, desc: str, what: str) -> dict[str, Any] | None:
    path = output / name_of("group_summary", desc=desc, what=what)
    return read_json(path) if path.exists() else None


def _section(output: Path, desc: str) -> dict[str, Any] | None:
    verdicts = _rows(output, desc, "concordance")
    if not verdicts:
        return None
    outcomes = _rows(output, desc, "outcomes")
    judged = {(row["participant_id"], row["session_id"]): row for row in outcomes}
    for row in verdicts:
        row["judged"] = judged.get((row["participant_id"], row["session_id"]), {})
        row["report"] = name_of("report", session_stem(row["participant_id"][4:], row["session_id"][4:]))
    marks = [
        ([float(row[axis]) for axis in "xyz"], _MARKS.get(row["judged"].get("reading", ""), "ring"))
        for row in verdicts
        if row["x"]
    ]
    return {
        "name": desc.replace("Reviewed", ", after review"),
        "verdicts": verdicts,
        "excluded": [row for row in outcomes if row["outcome"] == "excluded"],
        "about": _summary(output, desc, "concordance"),
        "components": (_summary(output, desc, "components") or {}).get("Components"),
        "performance": _summary(output, desc, "performance"),
        "glass": data_uri(glass_brain(marks)) if marks else None,
    }


def write_group_report(output: Path) -> Path:
    names = [entities_of(path.name)["desc"] for path in output.glob("group/desc-*_concordance.tsv")]
    names.sort(key=lambda name: (report_order(name.removesuffix("Reviewed")), name))
    sections = [_section(output, name) for name in names]
    paper = {name: (hits / cases, exact_interval(hits, cases)) for name, (hits, cases) in PAPER.items()}
    content = {"sections": list(filter(None, sections)), "paper": paper, "tests": _summary(output, "methods", "tests")}
    remove_leftovers(output, "group/*")
    write_page(path := output / name_of("group_report"), "group.html", content)
    return path
