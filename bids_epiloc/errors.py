"""Errors that a user can mend. Each carries its exit code from the BIDS execution draft."""

import importlib
from types import ModuleType


class EpilocError(Exception):
    """The message gives the file, the finding and the fix."""

    exit_code = 1


class NotBidsError(EpilocError):
    exit_code = 16


class NoMatchError(EpilocError):
    exit_code = 18


class UsageError(EpilocError):
    exit_code = 64


class DataError(EpilocError):
    exit_code = 65


class LabelError(DataError):
    """The labels do not fit. The results that they were meant for stay as they are."""


class NormsError(DataError):
    """The norms do not fit. The results that they were meant for stay as they are."""


class UnreadableRunError(DataError):
    """One run's own files cannot be used. The runs beside it may be sound."""

    def __init__(self, message: str, run: str = "", exit_code: int = DataError.exit_code) -> None:
        super().__init__(message)
        self.run, self.exit_code = run, exit_code


class MissingInputError(EpilocError):
    exit_code = 66


class WriteError(EpilocError):
    exit_code = 73


def optional_module(name: str, extra: str) -> ModuleType:
    """Import what only an extra installs, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"This needs {error.name}. In a clone of bids_epiloc, run: pip install '.[{extra}]'"
        ) from error


def as_user_error(error: BaseException) -> EpilocError:
    """Put any error into words that a user can act on."""
    if isinstance(error, EpilocError):
        return error
    if isinstance(error, MemoryError):
        return EpilocError("There was not enough memory. Ask for more, or use fewer processes (--nprocs).")
    if isinstance(error, OSError) and error.filename:
        return DataError(f"{error.filename} cannot be read ({error.strerror}). Check that file and its permissions.")
    return EpilocError(f"An unexpected {type(error).__name__} ({error}). Run again with -v, and report it.")
