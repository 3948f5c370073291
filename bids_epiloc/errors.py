"""Errors that a user can mend. Each carries its exit code from the BIDS execution draft."""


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


class MissingInputError(EpilocError):
    exit_code = 66


class WriteError(EpilocError):
    exit_code = 73
