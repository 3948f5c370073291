"""Model files: the shipped ones, and a site's own."""

import json
from collections.abc import Sequence
from pathlib import Path

from bids_epiloc.derivatives.results import check_version
from bids_epiloc.derivatives.staging import replacing
from bids_epiloc.errors import DataError, UsageError
from bids_epiloc.inputs.files import read_json, require
from bids_epiloc.methods import noise
from bids_epiloc.methods.base import Method
from bids_epiloc.methods.model import Model
from bids_epiloc.methods.registry import METHODS

SHIPPED = Path(__file__).parents[1] / "methods" / "models"
MAX_MODEL_BYTES = 300_000_000


def read_model(path: Path) -> Model:
    if require(path).stat().st_size > MAX_MODEL_BYTES:
        raise DataError(f"{path} is over {MAX_MODEL_BYTES // 10**6} MB, so it is not a model. Check the path.")
    content = read_json(path)
    check_version(content, path)
    try:
        model = Model.from_json(content)
        method = METHODS.get(model.method, Method)
        known = noise.FEATURES if model.method == "noise" else method.trainable
        if not known:
            raise DataError(f"{path} is a model for '{model.method}', which takes none. Check the file.")
        if unknown := [name for name in model.features if name not in known]:
            raise DataError(
                f"{path} is a model for other features ({', '.join(unknown[:5])}) than {model.method} "
                "measures. Train it again with this release."
            )
        method.check(model)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        finding = f"it lacks {error}" if isinstance(error, KeyError) else str(error).splitlines()[0][:100]
        raise DataError(f"{path} is a damaged model ({finding}). Copy or train it again.") from error
    return model


def write_model(path: Path, model: Model) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(model.to_json(), indent=1, allow_nan=False) + "\n", encoding="utf-8")


def load_methods(names: Sequence[str], paths: Sequence[Path]) -> list[Method]:
    """Each method with its models. A model that no chosen method would use is refused, not ignored."""
    needed = {kind for name in names for kind in METHODS[name].model_kinds}
    models: dict[str, Model] = {}
    for path in paths:
        model = read_model(path)
        if model.method in models:
            raise UsageError(f"{path} is a second {model.method} model. Give one of each kind.")
        if model.method not in needed:
            fix = "--method hunyadi or epiloc" if model.method == "noise" else f"--method {model.method}"
            raise UsageError(f"{path} is a {model.method} model, which no chosen method uses. Add {fix}.")
        models[model.method] = model
    for kind in sorted(needed - set(models)):
        if not (SHIPPED / f"{kind}.json").exists():
            raise UsageError(
                f"No {kind} model is shipped. Make one with 'epiloc train {kind}', and give it to --model."
            )
        models[kind] = read_model(SHIPPED / f"{kind}.json")
    return [METHODS[name]({kind: models[kind] for kind in METHODS[name].model_kinds}) for name in names]
