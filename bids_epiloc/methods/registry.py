"""The methods by name: ours, and those that other installed packages add."""

from functools import cache
from importlib.metadata import entry_points

from bids_epiloc.errors import UsageError
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.cnn import Cnn
from bids_epiloc.methods.eeg import Eeg
from bids_epiloc.methods.epik import Epik
from bids_epiloc.methods.epiloc import Epiloc
from bids_epiloc.methods.hunyadi import Hunyadi
from bids_epiloc.methods.model import ModelKind

ENTRY_POINTS = "bids_epiloc.methods"
OURS: tuple[type[Method], ...] = (Epiloc, Hunyadi, Epik, Cnn, Eeg)
DEFAULT = OURS[0].name


@cache
def methods() -> dict[str, type[Method]]:
    """Give every method by its name, in the order in which reports show them."""
    added = [point.load() for point in entry_points(group=ENTRY_POINTS)]
    return {method.name: method for method in (*OURS, *added)}


def method_named(name: str) -> type[Method]:
    if name not in methods():
        raise UsageError(f"'{name}' is not an installed method. Use one of: {', '.join(methods())}.")
    return methods()[name]


def model_kinds() -> dict[str, ModelKind]:
    return {kind.name: kind for method in methods().values() for kind in method.model_kinds}


def report_order(name: str) -> tuple[int, str]:
    """Give a key that sorts methods as reports show them. One that is not installed comes last."""
    known = list(methods())
    return known.index(name) if name in known else len(known), name
