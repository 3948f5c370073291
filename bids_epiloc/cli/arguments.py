"""What both commands share: argument types, common options, and turning errors into exit codes.

Nothing heavy is imported here, so that --help is instant.
"""

import argparse
import logging
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from bids_epiloc import __version__
from bids_epiloc.errors import EpilocError, UsageError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(UsageError.exit_code, f"Error: {message}. See '{self.prog} --help'.\n")


class Bounded:
    """An argument type: a number within limits."""

    def __init__(self, kind: type, low: float, high: float = math.inf) -> None:
        self.kind, self.low, self.high, self.__name__ = kind, low, high, kind.__name__

    def __call__(self, text: str) -> Any:
        value = self.kind(text)
        if not (self.low <= value <= self.high and math.isfinite(value)):
            span = f"{self.low:g} or more" if self.high == math.inf else f"from {self.low:g} to {self.high:g}"
            raise argparse.ArgumentTypeError(f"{text} is not {span}")
        return value


def add_many(group: Any, *flags: str, **options: Any) -> None:
    """Add an option that takes several values, and may be repeated."""
    group.add_argument(*flags, nargs="+", action="extend", default=[], **options)


def add_filters(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("choosing runs")
    add_many(group, "--participant-label", "--participant_label", metavar="LABEL", help="with or without sub-")
    add_many(group, "--session-label", metavar="LABEL", help="with or without ses-")
    add_many(group, "--task-id", metavar="TASK", help="default: every task with 'rest' in its label")
    group.add_argument("--space", help="use only runs in this space; default: the best copy of each run")
    group.add_argument("--bids-filter-file", type=Path, metavar="FILE", help="pybids queries, as for fMRIPrep")


def add_raw_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--raw-dir",
        type=Path,
        metavar="DIR",
        help="the raw dataset behind derivatives, for ages, masks and events; "
        "default: DatasetLinks.raw, or the folder above",
    )


def add_reference_columns(group: Any) -> None:
    add_many(group, "--reference-columns", metavar="OURS=YOURS", help="other column names, as in side=TLEside")


def add_trial_types(group: Any) -> None:
    text = "the events that are discharges; default: those with discharge, ied, spike or sharp in their name"
    add_many(group, "--trial-type", metavar="NAME", help=text)


def add_verbosity(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-v", "--verbose", action="count", default=0, help="say more, and show tracebacks")


def add_version(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"bids_epiloc {__version__}")


def filters_of(args: argparse.Namespace) -> Any:
    from bids_epiloc.inputs.selection import Filters, read_filter_file

    queries = read_filter_file(args.bids_filter_file) if args.bids_filter_file else {}
    return Filters(tuple(args.participant_label), tuple(args.session_label), tuple(args.task_id), args.space, queries)


class _Format(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        return prefix + super().format(record)


def run(command: Callable[[], int | None], verbose: int, threads: int = 1) -> int:
    """Run a command, and turn its errors into messages and an exit code."""
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = str(threads)  # before NumPy starts a thread for each core of the node
    log, handler = logging.getLogger("bids_epiloc"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Format())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    try:
        return command() or 0
    except EpilocError as error:
        log.error("%s", error, exc_info=bool(verbose))
        return error.exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        log.error("Interrupted. What was finished is kept, and the same command goes on from there.")
        return 130
    except Exception as error:
        log.error("An unexpected %r. Run again with -v, and report it.", error, exc_info=bool(verbose))
        return 1
