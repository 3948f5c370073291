"""Writes that a kill or a full disk cannot leave half done."""

import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from bids_epiloc.errors import EpilocError, WriteError
from bids_epiloc.inputs.files import read_json, write_json


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(
            f"Cannot write to {place} ({error.strerror or error}). Free some space or check the permissions, "
            "and run again. Earlier results are intact."
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name beside a file or folder, which becomes it once it is whole."""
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


def read_own(path: Path) -> dict[str, Any]:
    """One of our JSON files; empty if it is missing or damaged, which only means that the work is redone."""
    try:
        return read_json(path)
    except EpilocError:
        return {}


class Stage:
    """One participant's new files, held aside until all are whole.

    Files come in sets. A set's JSON file lists the others and is written after them; on commit it is removed
    first and moved in last. So wherever a JSON file exists, everything it lists is whole and current.
    """

    def __init__(self, output: Path, folder: Path, reuse: bool) -> None:
        self.output, self.folder, self.reuse = output, folder, reuse
        self.written: dict[Path, None] = {}
        self.obsolete: list[Path] = []

    def new(self, name: Path) -> Path:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        self.written.pop(name, None)
        self.written[name] = None
        return self.folder / name

    def find(self, name: Path) -> Path:
        return (self.folder if name in self.written else self.output) / name

    def _members(self, record: dict[str, Any], name: Path) -> list[Path]:
        listed = [Path(member) for member in record.get("Files", [])]
        return [member for member in listed if member.parts[:1] == name.parts[:1] and ".." not in member.parts]

    def current(self, name: Path, fingerprint: str) -> dict[str, Any] | None:
        """The set's record, if it was made from the same inputs and none of its files is missing."""
        record = read_own(self.find(name))
        if not self.reuse or record.get("Fingerprint") != fingerprint:
            return None
        listed = [*record.get("Files", []), *record.get("Needs", [])]
        return record if all(self.find(Path(member)).exists() for member in listed) else None

    def drop(self, name: Path) -> None:
        self.obsolete += [name, *self._members(read_own(self.output / name), name)]

    def seal(
        self, name: Path, record: dict[str, Any], fingerprint: str, files: list[Path], needs: Sequence[Path] = ()
    ) -> dict[str, Any]:
        """Replace a set. Files of the old set that are not in the new one go. It `needs` those of other sets."""
        self.obsolete += [old for old in self._members(read_own(self.output / name), name) if old not in files]
        record = record | {"Fingerprint": fingerprint, "Files": [path.as_posix() for path in files]}
        record |= {"Needs": [path.as_posix() for path in needs]} if needs else {}
        write_json(self.new(name), record)
        return record

    def commit(self) -> None:
        for name in self.written:  # what a full disk can refuse is done before anything old is touched
            (self.output / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.folder / name).open("rb") as stream:
                os.fsync(stream.fileno())
        records = [name for name in reversed(self.written) if name.suffix == ".json"]
        order = sorted(
            records + self.obsolete, key=lambda n: (not n.name.endswith("verdict.json"), n.suffix != ".json")
        )
        for name in sorted(order, key=lambda name: name.suffix != ".html"):
            (self.output / name).unlink(missing_ok=True)
        for name in sorted(self.written, key=lambda name: name.name.endswith("verdict.json")):
            (self.folder / name).replace(self.output / name)
        self.written, self.obsolete = {}, []

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.written, self.obsolete = {}, []


@contextmanager
def staging(output: Path, participant: str, reuse: bool = True) -> Iterator[Stage]:
    """Holds the participant's lock, so that many jobs can share one output folder."""
    stage = Stage(output, output / "log" / f".staging-{participant}", reuse)
    with writing(output), FileLock(output / "log" / f".sub-{participant}.lock", mode=0o666):
        stage.discard()  # what a killed job left
        try:
            yield stage
        finally:
            stage.discard()
