"""Model files: the shipped ones, and a site's own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bids_epiloc.derivatives.records import check_version, write_record
from bids_epiloc.derivatives.staging import replacing
from bids_epiloc.errors import DataError, UsageError
from bids_epiloc.inputs.files import digest, read_json, require
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.card import Card
from bids_epiloc.methods.model import Model, ModelKind
from bids_epiloc.methods.registry import method_named, methods, model_kinds
from bids_epiloc.records import Record
from bids_epiloc.settings import FORMAT_VERSION

MAX_MODEL_BYTES = 300_000_000


class ModelFile(Record, frozen=True):
    format_version: int
    method: str  # the model's kind
    card: Card
    threshold: float
    parameters: dict[str, float]
    features: tuple[str, ...]
    classifier: dict[str, Any]


def _check(model: Model, path: Path) -> None:
    if (kind := model_kinds().get(model.kind)) is None:
        raise DataError(f"{path} is a model for '{model.kind}', which takes none. Check the file.")
    if unknown := [name for name in model.features if name not in kind.features]:
        raise DataError(
            f"{path} is a model for other features ({', '.join(unknown[:5])}) than {model.kind} "
            "measures. Train it again with this release."
        )
    if not np.isfinite([model.threshold, *model.parameters.values()]).all():
        raise ValueError("its threshold or a parameter is not finite")
    kind.check(model)


def read_model(path: Path) -> Model:
    if require(path).stat().st_size > MAX_MODEL_BYTES:
        raise DataError(f"{path} is over {MAX_MODEL_BYTES // 10**6} MB, so it is not a model. Check the path.")
    content = read_json(path)
    check_version(content.get("FormatVersion"), path)
    try:
        file = msgspec.convert(content, ModelFile)
        model = Model(file.method, file.features, file.classifier, file.threshold, file.parameters, file.card)
        _check(model, path)
    except (KeyError, IndexError, TypeError, ValueError, msgspec.ValidationError) as error:
        finding = f"it lacks {error}" if isinstance(error, KeyError) else str(error).splitlines()[0][:100]
        raise DataError(f"{path} is a damaged model ({finding}). Copy or train it again.") from error
    numbers = {"Threshold": file.threshold, "Parameters": file.parameters}  # so that 1 and 1.0 give one id
    return replace(model, identity=digest(content | numbers))


def write_model(path: Path, model: Model) -> None:
    parameters = {name: float(value) for name, value in model.parameters.items()}
    threshold, weights = float(model.threshold), dict(model.weights)
    with replacing(path) as temporary:
        write_record(
            temporary, ModelFile(FORMAT_VERSION, model.kind, model.card, threshold, parameters, model.features, weights)
        )


def _shipped(kind: ModelKind) -> Model:
    if kind.shipped is None:
        raise UsageError(
            f"No {kind.name} model is shipped. Make one with 'epiloc train {kind.name}', and give it to --model."
        )
    return read_model(kind.shipped)


def load_methods(names: Sequence[str], paths: Sequence[Path]) -> list[Method]:
    """Set up methods with the given models, and the shipped ones for the rest. An unused model is refused."""
    chosen = [method_named(name) for name in dict.fromkeys(names)]
    needed = {kind.name: kind for method in chosen for kind in method.model_kinds}
    models: dict[str, Model] = {}
    for path in paths:
        model = read_model(path)
        if model.kind in models:
            raise UsageError(f"{path} is a second {model.kind} model. Give one of each kind.")
        if model.kind not in needed:
            users = [name for name, method in methods().items() if model_kinds()[model.kind] in method.model_kinds]
            raise UsageError(
                f"{path} is a {model.kind} model, which no chosen method uses. Add --method {' or '.join(users)}."
            )
        models[model.kind] = model
    models |= {name: _shipped(kind) for name, kind in needed.items() if name not in models}
    return [method({kind.name: models[kind.name] for kind in method.model_kinds}) for method in chosen]
