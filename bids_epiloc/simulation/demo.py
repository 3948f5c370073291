"""`epiloc demo`: a small synthetic cohort, through both levels."""

from collections.abc import Iterator
from pathlib import Path

from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.derivatives.description import is_planted
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.derivatives.verdicts import read_verdicts
from bids_epiloc.errors import EpilocError
from bids_epiloc.inputs.dataset import Dataset
from bids_epiloc.inputs.files import read_json
from bids_epiloc.inputs.hypotheses import read_questions
from bids_epiloc.inputs.reference import read_reference
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.inputs.tables import read_table
from bids_epiloc.settings import Settings
from bids_epiloc.simulation.simulate import Simulation, simulate
from bids_epiloc.workflow.executor import Resources
from bids_epiloc.workflow.group import GroupJob, run_group
from bids_epiloc.workflow.job import Job
from bids_epiloc.workflow.participants import run_participants

METHODS = ("epiloc", "hunyadi")
COHORT = Simulation(
    patients=3,
    controls=2,
    volumes=110,
    dose={"amplitude_percent": 2, "rate_per_min": 4},
    forms=("spreading", "compact", "lesion"),
    look_alikes=("hand", "late-perfusion"),
)
HYPOTHESES = ("left-frontal",)


def _story(verdict: Verdict, planted: str) -> Iterator[str]:
    """Say what was planted in one person, and what `epiloc` made of it."""
    yield f"\nsub-{verdict.participant}. Planted: {planted}."
    yield f"  {verdict.verdict}: {verdict.reason}"
    for follower in (verdict.candidates[0].spread or ()) if verdict.focus else ():
        yield f"  It spreads to: {follower.side} {follower.region}"
    for hypothesis in verdict.hypotheses or ():
        yield f"  Hypothesis, {hypothesis.name}: {hypothesis.support}"


def _stories(data: Path, output: Path) -> Iterator[str]:
    people = read_table(data / "participants.tsv", ["participant_id"]).set_index("participant_id")
    for verdict in read_verdicts(output):
        if verdict.method == "epiloc":
            row = people.loc[f"sub-{verdict.participant}"]
            focus = f"a focus ({row['form']}), {row['side']} {row['lobe']}"
            yield from _story(verdict, focus if row["group"] == "patient" else f"a look-alike ({row['look_alike']})")


def demo(folder: Path) -> Iterator[str]:
    """Yields the lines to print."""
    data, output = folder / "data", folder / "derivatives"
    yield "The demo's scans are synthetic and its foci are planted. They show the software, not its accuracy."
    if not is_planted(data):
        simulate(data, COHORT)
    job = Job(output.absolute(), Settings(), load_methods(METHODS, []), questions=read_questions(HYPOTHESES, []))
    if run_participants(Dataset.open(data), Filters(), job, Resources()):
        raise EpilocError("The demo's participant level failed. See the errors above.")
    report = run_group(GroupJob(output, reference=read_reference(data / "participants.tsv", {}, True)))
    yield from _stories(data, output)
    yield ""
    for method in METHODS:
        counts = read_json(output / name_of("group_summary", desc=method, what="performance"))
        yield f"{method}, on synthetic scans: " + ", ".join(f"{key} {counts[key]}" for key in ("TP", "FN", "TN", "FP"))
    yield f"\nOpen the report: {report}"
