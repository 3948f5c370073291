"""Writes that a kill or a full disk cannot leave half done."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from bids_epiloc.derivatives.records import read_record, write_record
from bids_epiloc.errors import EpilocError, WriteError
from bids_epiloc.records import Record

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG)


def _cannot_write(place: Path, error: OSError) -> WriteError:
    return WriteError(
        f"Cannot write to {place} ({error.strerror or error}). Free some space or check the permissions, "
        "and run again. Earlier results are intact."
    )


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Report any OSError of a block that only writes."""
    try:
        yield
    except OSError as error:
        raise _cannot_write(place, error) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary name beside a file or folder, which becomes it once it is whole."""
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            temporary.replace(path)
        finally:
            if temporary.is_dir():
                shutil.rmtree(temporary)
            temporary.unlink(missing_ok=True)


def remove_leftovers(output: Path, *patterns: str) -> None:
    """Remove the hidden half-written files that a kill left in `replacing`, by patterns of their final names."""
    for pattern in map(Path, patterns):
        for path in list(output.glob(str(pattern.with_name(f".{'[0-9a-f]' * 8}.{pattern.name}")))):
            with writing(path):
                path.unlink(missing_ok=True)


def is_write_failure(error: BaseException, output: Path) -> bool:
    """Tell a failure to write under a folder from any other error, such as one in reading the input."""
    if not isinstance(error, OSError):
        return False
    return Path(error.filename).is_relative_to(output) if error.filename else error.errno in _DISK_ERRORS


class Seal(Record, frozen=True):
    """What the JSON file of a set holds beside its record."""

    fingerprint: str | None = None  # of what the set was made from
    files: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # files of other sets


def _read_seal(path: Path) -> Seal:
    """Read a seal. One that is missing or damaged is empty, which only means that the work is redone."""
    try:
        return read_record(path, Seal)
    except EpilocError:
        return Seal()


def _is_verdict(name: Path) -> bool:
    return name.name.endswith("verdict.json")


def _depth(name: Path) -> int:
    """Order files so that each is removed before those that it vouches for: reports, verdicts, seals, the rest."""
    return [name.suffix == ".html", _is_verdict(name), name.suffix == ".json", True].index(True)


class Stage:
    """One participant's new files, held aside until all are whole.

    Files come in sets. A set's JSON file lists the others and is written after them; on commit it is removed
    first and moved in last. So wherever a JSON file exists, everything it lists is whole and current.
    """

    def __init__(self, output: Path, folder: Path) -> None:
        self.output, self.folder = output, folder
        self.written: dict[Path, None] = {}
        self.obsolete: list[Path] = []

    def new(self, name: Path) -> Path:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        self.written.pop(name, None)
        self.written[name] = None
        return self.folder / name

    def find(self, name: Path) -> Path:
        return (self.folder if name in self.written else self.output) / name

    def seal_of(self, name: Path) -> Seal:
        return _read_seal(self.find(name))

    def _stored_members(self, name: Path) -> list[Path]:
        """List the files of a stored set. Whatever its seal says, they lie in the participant's own folder."""
        listed = map(Path, _read_seal(self.output / name).files)
        return [member for member in listed if member.parts[:1] == name.parts[:1] and ".." not in member.parts]

    def drop(self, name: Path) -> None:
        """Remove a stored set on commit, before the new files are moved in."""
        self.obsolete += [name, *self._stored_members(name)]

    def seal(self, name: Path, record: object, fingerprint: str, files: list[Path], needs: Sequence[Path] = ()) -> None:
        """Replace a set. Files of the old set that are not in the new one go. It `needs` those of other sets."""
        self.obsolete += [old for old in self._stored_members(name) if old not in files]
        seal = Seal(fingerprint, tuple(path.as_posix() for path in files), tuple(path.as_posix() for path in needs))
        write_record(self.new(name), msgspec.to_builtins(record) | msgspec.to_builtins(seal))

    def commit(self) -> None:
        with writing(self.output):
            for name in self.written:  # what a full disk can refuse is done before anything old is touched
                (self.output / name).parent.mkdir(parents=True, exist_ok=True)
                with (self.folder / name).open("rb") as stream:
                    os.fsync(stream.fileno())
            records = [name for name in reversed(self.written) if name.suffix == ".json"]
            for name in sorted(records + self.obsolete, key=_depth):
                (self.output / name).unlink(missing_ok=True)
            for name in sorted(self.written, key=_is_verdict):
                (self.folder / name).replace(self.output / name)
        self.written, self.obsolete = {}, []

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.written, self.obsolete = {}, []


@contextmanager
def staging(output: Path, participant: str) -> Iterator[Stage]:
    """Hold the participant's lock, so that many jobs can share one output folder."""
    stage = Stage(output, output / "log" / f".staging-{participant}")
    lock = FileLock(output / "log" / f".sub-{participant}.lock", mode=0o666)
    with writing(output):
        lock.acquire()
    try:
        stage.discard()  # what a killed job left
        own = f"sub-{participant}"
        remove_leftovers(output, f"{own}[._]*", f"{own}/*")
        yield stage
    except OSError as error:
        if is_write_failure(error, output):
            raise _cannot_write(output, error) from error
        raise
    finally:
        stage.discard()
        lock.release()
