"""The Boutiques descriptor, made from the app's parser.

python docker/descriptor.py > docker/bids-epiloc.json
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from bids_epiloc import __version__
from bids_epiloc.cli.app import build_parser
from bids_epiloc.cli.arguments import Bounded

WRITTEN = ("output_dir", "work_dir")  # Boutiques expects a File to exist


def describe(action: argparse.Action) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "id": action.dest,
        "name": action.dest.replace("_", " "),
        "description": action.help or "",
        "value-key": f"[{action.dest.upper()}]",
        "type": "File" if action.type is Path and action.dest not in WRITTEN else "String",
        "optional": not action.required,
    }
    if action.option_strings:
        entry["command-line-flag"] = action.option_strings[0]
    if action.nargs == 0:
        entry["type"] = "Flag"
    if action.nargs == "+":
        entry["list"] = True
    if action.choices:
        entry["value-choices"] = list(action.choices)
    if isinstance(limits := action.type, Bounded):
        entry |= {"type": "Number", "integer": limits.kind is int, "minimum": limits.low}
        entry |= {"maximum": limits.high} if math.isfinite(limits.high) else {}
    return entry


def descriptor() -> dict[str, Any]:
    parser = build_parser()
    inputs = [describe(action) for action in parser._actions if action.dest not in ("help", "version")]
    return {
        "name": parser.prog,
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join([parser.prog, *(entry["value-key"] for entry in inputs)]),
        "inputs": inputs,
        "output-files": [{"id": "derivatives", "name": "Derivatives and reports", "path-template": "[OUTPUT_DIR]"}],
        "tags": {"domain": ["neuroinformatics", "fmri"], "application-type": "bids"},
    }


if __name__ == "__main__":
    print(json.dumps(descriptor(), indent=1))
