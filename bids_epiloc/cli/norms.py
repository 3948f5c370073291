"""`epiloc norms`."""

import argparse
from pathlib import Path

from bids_epiloc.cli import arguments
from bids_epiloc.cli.arguments import add_many


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("derivatives", type=Path, metavar="OUTPUT_DIR", help="of the participant level")
    group = parser.add_argument_group("choosing the controls")
    group.add_argument(
        "--reference", type=Path, metavar="FILE", help="who is a control; default: the input's participants.tsv"
    )
    arguments.add_reference_columns(group)
    add_many(group, "--participant-label", "--participant_label", metavar="LABEL", help="only these")
    add_many(group, "--exclude", metavar="LABEL", help="not these")
    add_many(group, "--session-label", metavar="LABEL", help="default: each person's first usable session")
    add_many(group, "--method", metavar="NAME", help="default: each method that was run on all of them")


def run(args: argparse.Namespace) -> None:
    from bids_epiloc.derivatives.norms import write_norms
    from bids_epiloc.inputs.dataset import Dataset
    from bids_epiloc.inputs.reference import find_reference
    from bids_epiloc.inputs.selection import Filters
    from bids_epiloc.methods.registry import method_named
    from bids_epiloc.report.norms import summary
    from bids_epiloc.workflow.controls import choose_controls, read_control
    from bids_epiloc.workflow.norms import make_norms

    output, methods = args.derivatives, [method_named(name).name for name in args.method]
    filters = Filters(tuple(args.participant_label), tuple(args.session_label))
    reference = find_reference(Dataset.open(output).roots, args.reference, args.reference_columns)
    chosen = choose_controls(output, filters, args.exclude, reference)
    norms, labels = make_norms(
        output, [own for label in chosen if (own := read_control(output, label, filters, methods))]
    )
    write_norms(args.output, norms)
    print(*summary(norms, labels), f"Wrote {args.output}. Give it to bids-epiloc --norms.", sep="\n")
