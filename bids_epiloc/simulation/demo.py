"""`epiloc demo`: a small synthetic cohort, through both levels."""

from collections.abc import Iterator
from pathlib import Path

from bids_epiloc.derivatives.description import is_planted
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.derivatives.outputs import name_of
from bids_epiloc.errors import EpilocError
from bids_epiloc.inputs.dataset import Dataset
from bids_epiloc.inputs.files import read_json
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
COHORT = Simulation(patients=3, controls=2, volumes=110, dose={"amplitude_percent": 2, "rate_per_min": 4})


def demo(folder: Path) -> Iterator[str]:
    """Yields the lines to print."""
    data, output = folder / "data", folder / "derivatives"
    yield "The demo's scans are synthetic and its foci are planted. They show the software, not its accuracy."
    if not is_planted(data):
        simulate(data, COHORT)
    if run_participants(
        Dataset.open(data), Filters(), Job(output.absolute(), Settings(), load_methods(METHODS, [])), Resources()
    ):
        raise EpilocError("The demo's participant level failed. See the errors above.")
    report = run_group(GroupJob(output, reference=read_reference(data / "participants.tsv", {}, True)))
    for method in METHODS:
        counts = read_json(output / name_of("group_summary", desc=method, what="performance"))
        yield f"\n{method}, on synthetic scans: " + ", ".join(
            f"{key} {counts[key]}" for key in ("TP", "FN", "TN", "FP")
        )
        for row in read_table(output / name_of("group_table", desc=method, what="outcomes"), ["outcome"]).itertuples():
            yield f"  {row.participant_id:15} {row.verdict:10} {row.reading}"
    yield f"\nOpen the report: {report}"
