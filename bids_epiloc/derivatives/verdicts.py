"""Reading verdicts back, and their schema."""

from pathlib import Path

import msgspec

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.anatomy.warp import Volume
from bids_epiloc.derivatives.outputs import name_of, verdict_paths
from bids_epiloc.derivatives.records import read_record
from bids_epiloc.errors import MissingInputError
from bids_epiloc.inputs.images import read_volume
from bids_epiloc.inputs.names import entities_of, session_stem
from bids_epiloc.methods.registry import report_order
from bids_epiloc.records import to_text


def read_verdict(path: Path) -> Verdict:
    return read_record(path, Verdict)


def read_verdicts(output: Path) -> list[Verdict]:
    if not (paths := verdict_paths(output)):
        raise MissingInputError(f"{output} holds no verdicts. Run the participant level first.")
    return [read_verdict(path) for path in paths]


def session_verdicts(output: Path, stem: str) -> list[Verdict]:
    """Read each method's verdict for one session, in the order in which reports show them."""
    paths = verdict_paths(output, entities_of(stem)["sub"])
    verdicts = [read_verdict(path) for path in paths if path.name.startswith(f"{stem}_desc-")]
    return sorted(verdicts, key=lambda verdict: report_order(verdict.method))


def read_ranks(output: Path, verdict: Verdict, native: bool = False) -> Volume:
    """Read the image that numbers a verdict's candidates: in the template's space or, if `native`, the T1w's."""
    names = [name for name in verdict.files if name.endswith("_dseg.nii.gz")]
    return Volume(*read_volume(output / next(name for name in names if ("_space-T1w_" in name) == native)))


def hypothesis_names(verdict: Verdict) -> tuple[Path, Path]:
    """Name the images of a verdict's hypotheses: their regions, and the map that they were searched in."""
    run, stem = verdict.analysed_runs[0], session_stem(verdict.participant, verdict.session)
    parts = {"task": entities_of(run.name)["task"], "space": run.space, "desc": verdict.method}
    return name_of("hypotheses", stem, **parts), name_of("prominence", stem, **parts)


def verdict_schema() -> str:
    """Make the JSON Schema of a verdict file."""
    return to_text({"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Verdict)})
