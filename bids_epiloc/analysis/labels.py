"""A reviewer's labels, and which of the present components each applies to."""

from collections.abc import Sequence

from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.analysis.signatures import Signature, signatures_of, successors
from bids_epiloc.analysis.verdict import AppliedLabel, LabelName
from bids_epiloc.ica.components import kind_of
from bids_epiloc.records import Record


class Label(Record, frozen=True):
    """What a reviewer set for one component, in one method's results."""

    method: str
    run: str
    component: str
    decomposition: str  # the id of the one in which the component had that name
    label: LabelName
    signature: Signature


def _match_in_run(labels: Sequence[Label], method: str, run: MeasuredRun) -> dict[str, Label]:
    """Give each component of a run the label that fits it best, if any does."""
    outlines = run.findings[method].outlines
    present: dict[str, Signature] = {}
    for outline in outlines.values():
        present |= signatures_of(outline, run.check.dropped_volumes)
    fits: list[tuple[float, str, Label]] = []
    for label in labels:
        outline_now = outlines.get(kind_of(label.component))
        if outline_now and outline_now.identity == label.decomposition:
            fits.append((2.0, label.component, label))  # better than any correlation
        else:
            fits += [(r, name, label) for name, r in successors(label.component, label.signature, present).items()]
    return {name: label for _, name, label in sorted(fits, key=lambda fit: fit[0])}


def match_labels(labels: Sequence[Label], method: str, runs: Sequence[MeasuredRun]) -> tuple[AppliedLabel, ...]:
    """Find the components that each of a method's labels applies to. One that fits none is listed with none."""
    own = [label for label in labels if label.method == method]
    matched = {
        run.name: _match_in_run(of_run, method, run)
        for run in runs
        if run.findings and (of_run := [label for label in own if label.run == run.name])
    }
    return tuple(
        AppliedLabel(
            run=label.run,
            component=label.component,
            decomposition=label.decomposition,
            label=label.label,
            place=label.signature.place,
            matched=tuple(sorted(name for name, best in matched.get(label.run, {}).items() if best is label)),
        )
        for label in own
    )
