"""`bids-epiloc`, the BIDS App."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

from bids_epiloc import RESEARCH_NOTICE
from bids_epiloc.cli import arguments
from bids_epiloc.cli.arguments import Bounded, Parser, add_many
from bids_epiloc.errors import UsageError
from bids_epiloc.settings import LIMITS, Settings


def _add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("analysis settings")
    for flag, name, metavar, text in (
        ("--n-components", "n_components", "N", "of the whole-brain ICA; default: estimated"),
        ("--smoothing-fwhm", "smoothing_fwhm_mm", "MM", "for the whole-brain ICA"),
        ("--high-pass", "high_pass_hz", "HZ", "for the whole-brain ICA"),
        ("--dummy-scans", "dummy_scans", "N", "leading volumes to drop; default: detected"),
        ("--max-volumes", "max_volumes", "N", "volumes to keep after those; default: all"),
        ("--random-seed", "random_seed", "N", "the same seed gives the same result"),
        ("--fd-threshold", "fd_threshold_mm", "MM", "a usable volume moved less than this"),
        ("--min-minutes", "min_minutes", "MIN", "of usable volumes that a run needs"),
    ):
        default = getattr(Settings(), name)
        text += "" if default is None else f"; default: {default:g}"
        group.add_argument(flag, dest=name, type=Bounded(*LIMITS[name]), default=default, metavar=metavar, help=text)
    group.add_argument("--pool-sessions", action="store_true", help="one verdict from all sessions")
    group.add_argument("--concatenate-runs", action="store_true", help="join a session's runs before the ICA")
    group.add_argument("--template", metavar="NAME", help="for children's raw scans: MNIPediatricAsym or MNIInfant")
    group.add_argument("--overwrite", action="store_true", help="redo all, and replace results of other settings")


def build_parser() -> argparse.ArgumentParser:
    about = f"Look for the epileptic focus in resting-state fMRI. {RESEARCH_NOTICE}"
    parser = Parser(prog="bids-epiloc", description=about)
    parser.add_argument("bids_dir", type=Path, help="a raw BIDS dataset, or fMRIPrep-style derivatives")
    parser.add_argument("output_dir", type=Path, help="where the derivatives and reports go")
    parser.add_argument("analysis_level", choices=("participant", "group"), help="participant first, then group")
    arguments.add_raw_dir(parser)
    arguments.add_filters(parser)

    group = parser.add_argument_group("methods and review")
    add_many(
        group,
        "--method",
        metavar="NAME",
        help="epiloc (the default), hunyadi, epik, cnn or eeg; at group level, default: all",
    )
    add_many(
        group,
        "--hypothesis",
        metavar="H",
        help="places to ask about: left-temporal, right-amygdala, a mask, or a table",
    )
    arguments.add_trial_types(group)
    add_many(group, "--model", type=Path, metavar="FILE", help="your own models, in place of the shipped ones")
    group.add_argument("--norms", type=Path, metavar="FILE", help="your site's controls, from 'epiloc norms'")
    add_many(
        group, "--labels", type=Path, metavar="FILE", help="component labels: to apply, or at group level to judge by"
    )
    group.add_argument("--drop-reviews", action="store_true", help="forget the stored labels of the chosen methods")
    group.add_argument("--export-melodic", action="store_true", help="also write folders that FSLeyes opens")
    _add_settings(parser)

    group = parser.add_argument_group("group level")
    group.add_argument("--reference", type=Path, metavar="FILE", help="who has what; default: participants.tsv")
    arguments.add_reference_columns(group)

    group = parser.add_argument_group("running")
    group.add_argument(
        "--nprocs",
        "--n_cpus",
        "--n-cpus",
        "--nthreads",
        type=Bounded(int, 1),
        metavar="N",
        help="CPUs to use; default: all that are granted",
    )
    group.add_argument(
        "--omp-nthreads", type=Bounded(int, 1), default=1, metavar="N", help="threads in each process; default: 1"
    )
    group.add_argument("--mem-mb", "--mem_mb", type=Bounded(int, 1), metavar="MB", help="memory for all processes")
    group.add_argument("--scheduler", metavar="ADDRESS", help="send the work to this Dask scheduler")
    group.add_argument("--dry-run", action="store_true", help="list what would be processed, and stop")
    group.add_argument("--reports-only", action="store_true", help="rebuild the reports from the outputs")
    group.add_argument("-w", "--work-dir", type=Path, metavar="DIR", help="accepted; no scratch files are needed")
    group.add_argument(
        "--skip-bids-validation",
        "--skip_bids_validation",
        "--skip_bids_validator",
        action="store_true",
        help="accepted; the input is never validated",
    )
    group.add_argument("--notrack", action="store_true", help="accepted; nothing is ever sent")
    arguments.add_verbosity(parser)
    arguments.add_version(parser)
    return parser


def _participant(args: argparse.Namespace, words: Sequence[str]) -> int:
    from bids_epiloc.derivatives.models import load_methods
    from bids_epiloc.derivatives.norms import read_norms
    from bids_epiloc.inputs.dataset import open_input
    from bids_epiloc.inputs.discovery import find_sessions
    from bids_epiloc.inputs.hypotheses import read_questions
    from bids_epiloc.inputs.labels import read_labels
    from bids_epiloc.inputs.templates import parse_template
    from bids_epiloc.methods import registry
    from bids_epiloc.workflow import participants
    from bids_epiloc.workflow.executor import Resources
    from bids_epiloc.workflow.job import Job

    dataset, filters = open_input(args.bids_dir, args.raw_dir), arguments.filters_of(args)
    args.template = args.template and parse_template(args.template)
    settings = Settings(**{field.name: getattr(args, field.name) for field in fields(Settings)})
    participants.point_to_fmriprep(dataset, words)
    questions = read_questions(args.hypothesis, dataset.participants)
    if args.dry_run:
        print(*participants.dry_run(find_sessions(dataset, filters, settings.pool_sessions)), sep="\n")
        return 0
    labels = read_labels(args.labels) if args.labels else None
    reviewed = [] if labels is None else sorted(set(labels["method"]) - {""}, key=registry.report_order)
    methods = load_methods(args.method or reviewed or [registry.DEFAULT], args.model)
    job = Job(
        args.output_dir.absolute(),
        settings,
        methods,
        labels,
        args.overwrite,
        args.export_melodic,
        args.drop_reviews,
        trial_types=tuple(args.trial_type),
        questions=questions,
    )
    job = replace(job, norms=read_norms(args.norms)) if args.norms else job
    resources = Resources(args.nprocs, args.omp_nthreads, args.mem_mb, args.scheduler)
    return participants.run_participants(dataset, filters, job, resources)


def _group(args: argparse.Namespace) -> int:
    from bids_epiloc.derivatives.norms import read_norms
    from bids_epiloc.inputs.dataset import open_input
    from bids_epiloc.workflow.cohort import read_cohort
    from bids_epiloc.workflow.group import GroupJob, run_group, with_reference

    norms_id = read_norms(args.norms).id if args.norms else None
    job = GroupJob(args.output_dir, arguments.filters_of(args), args.method, labels=args.labels, norms_id=norms_id)
    job = with_reference(job, open_input(args.bids_dir, args.raw_dir).roots, args.reference, args.reference_columns)
    if args.dry_run:
        if job.reference_fault:
            raise job.reference_fault
        cohort = read_cohort(job.output, job.filters, job.methods)
        print(
            *(f"{len(verdicts)} verdicts of {method} would be read." for method, verdicts in cohort.items()), sep="\n"
        )
    else:
        print(f"The report is {run_group(job)}")
    return 0


def _command(args: argparse.Namespace, words: Sequence[str]) -> int | None:
    from bids_epiloc.derivatives.description import check_output, check_outside

    check_output(args.bids_dir, args.output_dir)
    if args.raw_dir:
        check_outside(args.raw_dir, args.output_dir)
    if args.reports_only and (args.labels or args.drop_reviews):
        raise UsageError("--reports-only changes no result, so it cannot apply or drop labels. Leave it out.")
    if args.reports_only and args.norms:
        raise UsageError("--reports-only changes no result, so it cannot apply norms. Leave one out.")
    if args.hypothesis and (args.reports_only or args.analysis_level == "group"):
        raise UsageError("--hypothesis searches the scans, so it needs the participant level, without --reports-only.")
    if args.reports_only and not args.dry_run:
        from bids_epiloc.workflow.rebuilding import rebuild_reports

        return rebuild_reports(args.output_dir, args.analysis_level, arguments.filters_of(args), args.export_melodic)
    return _participant(args, words) if args.analysis_level == "participant" else _group(args)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    args = build_parser().parse_args(words)
    return arguments.run(lambda: _command(args, words), args.verbose, args.omp_nthreads)
