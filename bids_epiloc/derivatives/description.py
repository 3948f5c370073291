"""The files at the top of a derivative dataset."""

import os
from pathlib import Path
from typing import Any

from bids_epiloc import RESEARCH_NOTICE, __version__
from bids_epiloc.derivatives.outputs import BIDSIGNORE
from bids_epiloc.derivatives.staging import replacing
from bids_epiloc.errors import EpilocError, UsageError
from bids_epiloc.inputs.dataset import Dataset
from bids_epiloc.inputs.files import read_json, write_json

NAME = "bids_epiloc"
SIMULATOR = "bids_epiloc simulate"
BIDS_VERSION = "1.10.0"
README = f"""Derivatives of {NAME}, which looks for the epileptic focus in resting-state fMRI.

Open sub-<label>.html for a participant, and group/report.html for the cohort.
Each *_verdict.json holds one method's answer for one session.

{RESEARCH_NOTICE}
"""


def check_outside(source: Path, output: Path) -> None:
    source, target = source.resolve(), output.resolve()
    inside = target.relative_to(source).parts if target.is_relative_to(source) else None
    if inside is not None and (len(inside) < 2 or inside[0] != "derivatives"):
        raise UsageError(
            f"OUTPUT_DIR {output} would write into the input. Use a folder outside it, "
            f"or {source / 'derivatives' / NAME}."
        )


def check_output(source: Path, output: Path) -> None:
    """Refuse an output folder that is, or would write into, the input or another tool's dataset."""
    check_outside(source, output)
    described = output / "dataset_description.json"
    if described.exists() and _generators(output)[:1] != [NAME]:
        raise UsageError(f"OUTPUT_DIR {output} holds a dataset that {NAME} did not make. Use another folder.")


def upstream(description: dict[str, Any]) -> list[dict[str, Any]]:
    entries = description.get("GeneratedBy", description.get("PipelineDescription"))
    listed = entries if isinstance(entries, list) else [entries]
    return [entry for entry in listed if isinstance(entry, dict) and "Name" in entry]


def _generators(root: Path) -> list[str]:
    """Name the programs that made a dataset, the last first. There are none if its description cannot be read."""
    try:
        return [entry["Name"] for entry in upstream(read_json(root / "dataset_description.json"))]
    except EpilocError:
        return []


def is_planted(root: Path) -> bool:
    """Say whether a dataset is a simulation, or derives from one."""
    return SIMULATOR in _generators(root)


def _write_description(output: Path, source: Dataset | None) -> None:
    """Link the input by a relative path, so that nothing says where on this machine the data lie."""
    content: dict[str, Any] = {
        "Name": f"{NAME}: candidate epileptic foci from resting-state fMRI",
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": NAME, "Version": __version__, "Description": RESEARCH_NOTICE}],
    }
    if source:
        content["GeneratedBy"] += upstream(source.description)
        content["DatasetLinks"] = {"source": Path(os.path.relpath(source.root.resolve(), output.resolve())).as_posix()}
        if isinstance(doi := source.description.get("DatasetDOI"), str):
            content["SourceDatasets"] = [{"DOI": doi}]
    with replacing(output / "dataset_description.json") as path:
        write_json(path, content)


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def describe(output: Path, source: Dataset | None) -> None:
    """Write the files at the top of the output. With no `source`, the provenance that is there stays."""
    if source or not _generators(output):
        _write_description(output, source)
    if not (output / "README").exists():
        _write_text(output / "README", README)
    ignore = output / ".bidsignore"
    ignored = ignore.read_text(encoding="utf-8").splitlines() if ignore.exists() else []
    if missing := [pattern for pattern in BIDSIGNORE if pattern not in ignored]:
        _write_text(ignore, "\n".join([*ignored, *missing]) + "\n")
