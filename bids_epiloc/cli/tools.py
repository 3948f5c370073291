"""`epiloc`, the tools around the BIDS App."""

import argparse
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from bids_epiloc import RESEARCH_NOTICE
from bids_epiloc.cli import arguments, norms
from bids_epiloc.cli.arguments import Bounded, Parser, add_many
from bids_epiloc.errors import UsageError, optional_module
from bids_epiloc.settings import Settings
from bids_epiloc.simulation.kinds import FORMS, LOOK_ALIKES

COUNT = Bounded(int, 1, 100_000)


def _demo_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="where the data and the results go")


def _demo(args: argparse.Namespace) -> None:
    from bids_epiloc.simulation.demo import demo

    for line in demo(args.folder):
        print(line, flush=True)


def _simulate_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, help="a new folder for the dataset")
    parser.add_argument("--source", type=Path, metavar="BIDS_DIR", help="preprocessed runs; default: synthetic scans")
    parser.add_argument("--patients", type=Bounded(int, 0, 10_000), default=4, metavar="N", help="default: 4")
    parser.add_argument("--controls", type=Bounded(int, 0, 10_000), metavar="N", help="default: each real person, or 4")
    parser.add_argument(
        "--form", nargs="+", choices=FORMS, default=FORMS[:1], help="the patients get these in turn; default: compact"
    )
    parser.add_argument(
        "--look-alike", nargs="+", choices=LOOK_ALIKES, default=(), help="the controls get these in turn; default: none"
    )
    parser.add_argument("--amplitude", type=Bounded(float, 0.01, 20), metavar="PERCENT", help="default: 0.5 to 2")
    parser.add_argument("--rate", type=Bounded(float, 0.1, 60), metavar="PER_MIN", help="default: 0.8 to 33")
    parser.add_argument("--volume", type=Bounded(float, 0.5, 50), metavar="CM3", help="default: 2 to 10")
    parser.add_argument("--runs", type=Bounded(int, 1, 20), default=2, metavar="N", help="if synthetic; default: 2")
    parser.add_argument(
        "--volumes", type=Bounded(int, 30, 5000), default=150, metavar="N", help="if synthetic; default: 150"
    )
    parser.add_argument("--tr", type=Bounded(float, 0.3, 6), default=2.0, metavar="S", help="if synthetic; default: 2")
    parser.add_argument("--seed", type=Bounded(int, 0), default=0, metavar="N")
    arguments.add_raw_dir(parser)
    arguments.add_filters(parser)


def _simulate(args: argparse.Namespace) -> None:
    from bids_epiloc.simulation.simulate import Simulation, simulate

    dose = {
        "amplitude_percent": args.amplitude,
        "rate_per_min": args.rate,
        "volume_mm3": args.volume and 1000 * args.volume,
    }
    fixed = {name: value for name, value in dose.items() if value}
    counts = (args.patients, args.controls, args.runs, args.volumes, args.tr)
    filters, planted = arguments.filters_of(args), (args.form, args.look_alike)
    simulate(args.output, Simulation(args.source, filters, *counts, fixed, args.seed, args.raw_dir, *planted))
    print(f"Wrote {args.output}. Its foci are planted; its participants.tsv is the reference.")


def _add_output_file(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help=f"the {what} to write")
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")


def _refuse_existing(args: argparse.Namespace) -> None:
    if args.output.is_dir() or (args.output.exists() and not args.overwrite):
        raise UsageError(f"{args.output} exists. Give another name, or --overwrite to replace a file.")


def _label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("derivatives", type=Path, help="the OUTPUT_DIR of the participant level")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--events", type=Path, metavar="BIDS_DIR", help="from discharge times in its events.tsv files")
    source.add_argument("--masks", type=Path, metavar="TABLE", help="from the resection masks of a reference table")
    source.add_argument(
        "--fix", nargs=2, action="append", metavar=("RUN", "FILE"), help="from FIX or FSLeyes; repeatable"
    )
    source.add_argument("--table", nargs="+", type=Path, metavar="FILE", help="from columns run, component and label")
    arguments.add_trial_types(parser)
    arguments.add_raw_dir(parser)
    arguments.add_reference_columns(parser)
    _add_output_file(parser, "label table")


def _label(args: argparse.Namespace) -> None:
    from bids_epiloc.derivatives.staging import replacing
    from bids_epiloc.inputs.reference import find_reference
    from bids_epiloc.inputs.tables import write_table
    from bids_epiloc.training import labelling

    _refuse_existing(args)
    if args.events:
        labels = labelling.from_events(
            args.derivatives, args.events, args.trial_type, args.raw_dir, args.reference_columns
        )
    elif args.masks:
        labels = labelling.from_masks(args.derivatives, find_reference([], args.masks, args.reference_columns) or [])
    elif args.fix:
        labels = labelling.from_fix(args.derivatives, [(run, Path(file)) for run, file in args.fix])
    else:
        labels = labelling.from_table(args.derivatives, args.table)
    with replacing(args.output) as path:
        write_table(path, labels)
    counts = ", ".join(f"{count} {label}" for label, count in labels["label"].value_counts().items())
    print(f"Wrote {args.output}: {counts}, in {labels['run'].nunique()} runs.")


def _train_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", metavar="MODEL", help="noise, hunyadi, epiloc or cnn")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--derivatives", type=Path, metavar="DIR", help="learn from its labelled components")
    source.add_argument("--controls", type=Path, metavar="BIDS_DIR", help="learn from foci planted in its healthy runs")
    add_many(parser, "--labels", type=Path, metavar="FILE", help="from 'epiloc label', or saved from reports")
    _add_output_file(parser, "model")
    group = parser.add_argument_group("hunyadi")
    group.add_argument("--kernel", choices=("linear", "rbf"), help="default: chosen leave-one-patient-out")
    group.add_argument("--noise-model", type=Path, metavar="FILE", help="its first stage; default: the shipped one")
    group = parser.add_argument_group("cnn")
    group.add_argument("--trials", type=COUNT, default=30, metavar="N", help="of the Hyperband search; default: 30")
    group.add_argument("--max-epochs", type=COUNT, default=27, metavar="N", help="default: 27")
    group.add_argument(
        "--max-filters", type=int, choices=range(32, 513, 32), default=512, metavar="N", help="32, 64, ... 512"
    )
    group = parser.add_argument_group("with --controls")
    group.add_argument("--cases", type=Bounded(int, 4, 100_000), metavar="N", help="planted runs for each person")
    group.add_argument("--test-patients", type=COUNT, default=200, metavar="N", help="for the card; default: 200")
    group.add_argument("--draw", type=Bounded(int, 0), default=0, metavar="N", help="seeds those patients")
    group.add_argument("--nprocs", type=COUNT, default=1, metavar="N")
    group.add_argument("--cache", type=Path, metavar="DIR", help="keep the planted cases here, to go on later")
    arguments.add_raw_dir(parser)
    arguments.add_filters(parser)


def _train(args: argparse.Namespace) -> None:
    from bids_epiloc.derivatives.models import write_model
    from bids_epiloc.records import to_text
    from bids_epiloc.training.request import CnnSearch, Training, Workers
    from bids_epiloc.training.train import train

    _refuse_existing(args)
    request = Training(
        *(args.kind, args.derivatives, args.controls, args.labels, arguments.filters_of(args)),
        *(args.cases, args.test_patients, args.draw),
        kernels=[args.kernel] if args.kernel else ["linear", "rbf"],
        noise_model=args.noise_model,
        search=CnnSearch(args.trials, args.max_epochs, args.max_filters),
        workers=Workers(args.nprocs, args.cache),
        raw_dir=args.raw_dir,
    )
    write_model(args.output, model := train(request))
    print(f"Wrote {args.output}. Its card:\n{to_text(model.card)}", end="")


def _norms_options(parser: argparse.ArgumentParser) -> None:
    norms.add_options(parser)
    _add_output_file(parser, "norms")


def _norms(args: argparse.Namespace) -> None:
    _refuse_existing(args)
    norms.run(args)


def _classify_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR.ica", help="one person's runs, one folder each")
    parser.add_argument("--tr", type=Bounded(float, 0.05, 15), required=True, metavar="S", help="in seconds")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="for derivatives and a report")
    parser.add_argument("--participant-label", default="01", metavar="LABEL", help="for the names; default: 01")
    parser.add_argument("--age", type=Bounded(float, 0, 125), metavar="YEARS")
    add_many(parser, "--method", metavar="NAME", help="hunyadi (the default), epik or cnn")
    add_many(parser, "--model", type=Path, metavar="FILE")
    add_many(parser, "--motion", type=Path, metavar="FILE", help="MCFLIRT's .par for each folder; default: FEAT's")
    add_many(parser, "--fix-labels", type=Path, metavar="FILE", help="for each folder, in place of our noise stage")
    parser.add_argument("--min-minutes", type=Bounded(float, 0), default=Settings().min_minutes, metavar="MIN")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result for this label")


def _classify(args: argparse.Namespace) -> int:
    from bids_epiloc.derivatives.models import load_methods
    from bids_epiloc.workflow.classify import MelodicRuns, classify
    from bids_epiloc.workflow.job import Job
    from bids_epiloc.workflow.participants import report_outcomes

    methods = load_methods(args.method or ["hunyadi"], args.model)
    job = Job(args.output.absolute(), Settings(min_minutes=args.min_minutes), methods, overwrite=args.overwrite)
    label = args.participant_label.removeprefix("sub-")
    return report_outcomes(
        [classify(MelodicRuns(args.folders, args.tr, label, args.motion, args.fix_labels, args.age), job)]
    )


def _export_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("derivatives", type=Path, metavar="OUTPUT_DIR", help="of the participant level")
    parser.add_argument("--participant-label", required=True, metavar="LABEL", help="with or without sub-")
    parser.add_argument("--session-label", metavar="LABEL", help="needed if there are several")
    parser.add_argument("--method", metavar="NAME", help="default: the one that heads the report")
    parser.add_argument("--dicom", type=Path, required=True, metavar="SERIES_DIR", help="the analysed T1w's series")
    parser.add_argument("--leads", action="store_true", help="outline the leads too, and not only the findings")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")


def _export(args: argparse.Namespace) -> None:
    optional_module("highdicom", "dicom")
    from bids_epiloc.export.dicom.exporting import BURNED, SEG, export_dicom
    from bids_epiloc.export.outlines import choose_verdict, read_outlines

    session = args.session_label and args.session_label.removeprefix("ses-")
    verdict = choose_verdict(args.derivatives, args.participant_label.removeprefix("sub-"), session, args.method)
    export_dicom(outlines := read_outlines(args.derivatives, verdict, args.leads), args.dicom, args.output)
    for warning in outlines.warnings:
        logging.getLogger(__name__).warning("%s", warning)
    print(*(outline.description for outline in outlines.places), sep="\n")
    print(f"Wrote {SEG} and {BURNED}/. They hold the patient's identity, and are for research only.")


def _templates_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="such as MNIInfant or MNIInfant+3; default: all")


def _templates(args: argparse.Namespace) -> None:
    from bids_epiloc.inputs import templates

    for name in [templates.parse_template(name) for name in args.names or templates.COHORTS]:
        print(f"In {templates.home()}: {', '.join(templates.fetch(name))}")


COMMANDS: dict[
    str, tuple[str, Callable[[argparse.ArgumentParser], None], Callable[[argparse.Namespace], int | None]]
] = {
    "demo": ("run both levels on a small synthetic cohort", _demo_options, _demo),
    "simulate": ("write a dataset with planted foci", _simulate_options, _simulate),
    "label": ("label components, for training and for judging", _label_options, _label),
    "train": ("train a model for --model", _train_options, _train),
    "norms": ("make a site's norms for --norms, from the outputs for its controls", _norms_options, _norms),
    "classify": ("run the methods that need only components on MELODIC folders", _classify_options, _classify),
    "export": ("write the findings as DICOM, for a PACS or a navigation system", _export_options, _export),
    "templates": (
        "fetch the children's templates; the only command that uses the network",
        _templates_options,
        _templates,
    ),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser(prog="epiloc", description=f"Tools around bids-epiloc. {RESEARCH_NOTICE}")
    arguments.add_version(parser)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (about, add_options, _) in COMMANDS.items():
        add_options(command := commands.add_parser(name, help=about, description=about[0].upper() + about[1:] + "."))
        arguments.add_verbosity(command)
    args = parser.parse_args(argv)
    return arguments.run(lambda: COMMANDS[args.command][2](args), args.verbose)
