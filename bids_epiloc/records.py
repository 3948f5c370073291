"""The base of every typed record that is stored as JSON."""

import msgspec


class Record(msgspec.Struct, frozen=True, rename="pascal", omit_defaults=True):
    """A frozen record. The field `dropped_volumes` is the key `DroppedVolumes`; one at its default is left out."""


def null() -> None:
    """Give None. As a field's `default_factory`, it makes a key that older files may lack, but is always written."""


def to_text(record: object) -> str:
    """Encode a record, or plain lists and dictionaries, as indented JSON. NaN becomes null."""
    return msgspec.json.format(msgspec.json.encode(record), indent=2).decode() + "\n"
