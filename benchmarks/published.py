"""How `hunyadi` and `epik` do on compact foci in a person whom they never saw, and why. Prints Markdown tables.

python benchmarks/published.py HEALTHY_DATASET --labels NOISE_LABELS --patients 100 --draw 2031
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from outcomes import alarms, fit_without_each, share, table_of, trials_of
from tables import show
from threadpoolctl import threadpool_limits

from bids_epiloc.anatomy import grid
from bids_epiloc.evaluation.outcomes import NEAR_MM, distance_mm
from bids_epiloc.evaluation.roc import area
from bids_epiloc.ica.components import WHOLE_BRAIN
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.methods import epik, hunyadi
from bids_epiloc.methods.findings import SOZ
from bids_epiloc.methods.registry import method_named
from bids_epiloc.simulation.controls import find_people
from bids_epiloc.training import planting, testing
from bids_epiloc.training.examples import Example, stack
from bids_epiloc.training.request import Training, Workers


def has_component_at_focus(case: Example, method: str) -> bool:
    """Say whether any of a method's components peaks at the focus. No ranking can find one that has none."""
    places = [own.places.values() for run in case.usable_runs for own in run.findings[method].outlines.values()]
    focus = grid.world(case.patches[0].voxels)
    return any(distance_mm(place.main.peak_mm, focus) <= NEAR_MM for own in places for place in own)


def verdict_figures(table: pd.DataFrame, kind: np.ndarray, visible: np.ndarray) -> dict[str, object]:
    own, obvious = table[kind == testing.FIRST_PATIENT], table[kind == testing.OBVIOUS_PATIENT]
    return {
        "Correct": share(own, "correct"),
        "Misleading": int(own["misleading"].sum()),
        "Wrong side": int(own["wrong_side"].sum()),
        "Among the first five": share(own, "first_five"),
        "Of foci with a component: correct, first five": "{}, {} of {}".format(
            own["correct"][visible].sum(), own["first_five"][visible].sum(), visible.sum()
        ),
        "False alarms": alarms(table[kind == testing.CONTROL]),
        "Obvious focus: localized, listed": f"{obvious['correct'].sum()}, {obvious['listed'].sum()} of {len(obvious)}",
    }


def feature_areas(patients: list[Example], method: str, kind: str, signs: dict[str, float]) -> dict[str, object]:
    """Give each feature's ROC area, for the focus's components against all others, on the side that the paper names."""
    rows = stack(patients, method, kind)
    values, epileptic = rows[list(signs)] * list(signs.values()), rows["label"] == SOZ
    return {
        f"`{name}`": f"{area(own[epileptic].to_numpy(), own[~epileptic].to_numpy()):.2f}"
        for name, own in values.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="healthy runs in an adult MNI space")
    parser.add_argument("--labels", type=Path, nargs="*", default=[], help="signed noise labels of its components")
    parser.add_argument("--method", nargs="+", choices=["hunyadi", "epik"], default=["hunyadi", "epik"])
    parser.add_argument("--patients", type=int, default=100)
    parser.add_argument("--draw", type=int, default=1, help="seeds the test patients; keep a fresh one for the end")
    parser.add_argument("--nprocs", type=int, default=1)
    parser.add_argument("--cache", type=Path)
    args = parser.parse_args()
    threadpool_limits(1)
    workers, people = Workers(args.nprocs, args.cache), find_people(args.dataset, Filters())
    request = Training("hunyadi", None, args.dataset, args.labels, kernels=["linear"], workers=workers)
    untrained = {own.label: {} for own in people}
    models = {name: untrained if name == "epik" else fit_without_each(people, request, name) for name in args.method}
    indices = range(testing.FIRST_PATIENT + -(-args.patients // len(people)))
    cases = planting.draw(testing.test_case, people, indices, workers, args.draw, tuple(map(method_named, models)))
    kind = np.tile(np.minimum(indices, testing.FIRST_PATIENT), len(people))
    patients = [case for case, own in zip(cases, kind, strict=True) if own == testing.FIRST_PATIENT]
    visible = {name: np.array([has_component_at_focus(case, name) for case in patients]) for name in models}
    tables = {name: table_of(trials_of(name, own, cases)) for name, own in models.items()}
    show(
        f"{len(patients)} compact foci",
        {f"`{name}`": verdict_figures(own, kind, visible[name]) for name, own in tables.items()},
    )
    if "hunyadi" in models:
        by_person = tables["hunyadi"].groupby("person")[["correct", "misleading", "false_alarm"]].sum()
        show("`hunyadi` by person, the obvious focus included", by_person.to_dict("index"))
        signs = dict.fromkeys(hunyadi.FEATURES, 1.0) | {"sine_sparsity": -1.0}
        show("Hunyadi's features", {"ROC area": feature_areas(patients, "hunyadi", WHOLE_BRAIN, signs)})
    if "epik" in models:
        show("EPIK's markers", {"ROC area": feature_areas(patients, "epik", epik.FineIca.kind, epik.MARKERS)})


if __name__ == "__main__":
    main()
