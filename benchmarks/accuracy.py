"""How often each method finds a planted focus in a person whom it never saw. Prints Markdown tables.

python benchmarks/accuracy.py HEALTHY_DATASET --labels NOISE_LABELS --cache DIR
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import conditions
import joblib
import numpy as np
import pandas as pd
from tables import show
from threadpoolctl import threadpool_limits

from bids_epiloc.evaluation import components
from bids_epiloc.evaluation.rates import exact_interval, interval_over_people
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.methods.model import Model
from bids_epiloc.methods.registry import method_named
from bids_epiloc.simulation.controls import Person, find_people
from bids_epiloc.training import planting, testing, train, validation
from bids_epiloc.training.examples import Example
from bids_epiloc.training.request import CnnSearch, Training, Workers
from bids_epiloc.training.trainer import trainer_for

REDUCED_SEARCH = CnnSearch(trials=3, max_epochs=9, max_filters=32)
Models = dict[str, dict[str, dict[str, Model]]]  # by method, then by the person left out


def share(cases: pd.DataFrame, column: str) -> str:
    interval = interval_over_people(list(cases[column]), list(cases["person"]))
    return f"{cases[column].mean():.1%}" + (f" ({interval[0]:.0%} to {interval[1]:.0%})" if interval else "")


def alarms(cases: pd.DataFrame) -> str:
    count = int(cases["false_alarm"].sum())
    return f"{count} of {len(cases)} (true rate up to {exact_interval(count, len(cases))[1]:.0%})"


def fit_without_each(people: list[Person], request: Training) -> dict[str, dict[str, Model]]:
    trainer = trainer_for(request)
    return train.left_out(trainer, trainer.planted_examples(people))


def outcomes(name: str, models: Models, cases: list[Example]) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    method, trials = method_named(name), []
    for case in cases:
        own = models[name][case.person]
        measured = trainer_for(Training(name)).measured_with(own, case) if method.model_kinds else case
        trials.append(validation.try_on(method(own), measured))
    return pd.DataFrame([trial.outcome for trial in trials]), [trial.components for trial in trials]


def main_cohort(people: list[Person], models: Models, args: argparse.Namespace, workers: Workers) -> None:
    indices = range(testing.FIRST_PATIENT + -(-args.patients // len(people)))
    cases = planting.draw(testing.test_case, people, indices, workers, args.draw, tuple(map(method_named, models)))
    ceiling = planting.draw(conditions.ceiling, people, indices[testing.FIRST_PATIENT :], workers, args.draw)
    kind = np.tile(np.minimum(indices, testing.FIRST_PATIENT), len(people))
    ordinary, headline, by_component, patients = kind == testing.FIRST_PATIENT, {}, {}, {}
    for name in models:
        table, classes = outcomes(name, models, cases)
        patients[name] = own = table[ordinary].reset_index(drop=True)
        obvious, runs = table[kind == testing.OBVIOUS_PATIENT][["correct", "listed"]].sum(), own["runs"].sum()
        headline[f"`{name}`"] = {
            "Correct": share(own, "correct"),
            "Misleading": f"{own['misleading'].mean():.1%}",
            "Wrong side": int(own["wrong_side"].sum()),
            "Among the first five": share(own, "first_five"),
            "False alarms": alarms(table[kind == testing.CONTROL]),
            "Obvious focus: localized, listed": f"{obvious['correct']}, {obvious['listed']} of {len(people)}",
        }
        rows = pd.concat([part for part, used in zip(classes, ordinary, strict=True) if used]).filter(
            regex="^ica_", axis=0
        )
        if rows.empty:  # alone, `epiloc` is measured without the whole-brain ICA
            continue
        scores = components.score_objective(rows, "SOZ")
        by_component[f"`{name}`"] = {metric: f"{scores[metric]:.1%}" for metric in components.METRICS} | {
            "ROC area": f"{components.roc(rows)['Area']:.2f}",
            "Listed in a run": f"{(rows['class'] == 'soz').sum() / runs:.1f} of {len(rows) / runs:.0f}",
        }
    patients["GLM"] = told = pd.DataFrame(ceiling).assign(person=patients["epiloc"]["person"])
    headline["GLM, told the discharge times"] = {
        "Correct": share(told, "correct"),
        "Misleading": f"{told['misleading'].mean():.1%}",
    }
    show(f"{ordinary.sum()} planted patients", headline)
    show("Whole-brain components of those patients: epileptic against the rest", by_component)
    breakdowns(patients, [case for case, used in zip(cases, ordinary, strict=True) if used])


def breakdowns(patients: dict[str, pd.DataFrame], cases: list[Example]) -> None:
    doses, ours = pd.DataFrame([vars(case.dose) for case in cases]), patients["epiloc"]
    traits = [
        ours["person"],
        pd.cut(doses["amplitude_percent"], [0, 0.8, 1.25, 9], labels=["0.5 to 0.8%", "0.8 to 1.25%", "1.25 to 2%"]),
        pd.cut(
            doses["rate_per_min"], [0, 3, 10, 99], labels=["under 3 a minute", "3 to 10 a minute", "over 10 a minute"]
        ),
        pd.cut(doses["volume_mm3"], [0, 3400, 5800, 1e6], labels=["2 to 3.4 cm³", "3.4 to 5.8 cm³", "5.8 to 10 cm³"]),
        pd.Series(
            [
                f"{case.patch.lobe} lobe" if case.patch.lobe in ("temporal", "frontal") else "other lobes"
                for case in cases
            ]
        ),
        ours["runs"].map(lambda runs: "one run" if runs == 1 else "several runs"),
    ]
    rows = {
        str(value): {
            "Patients": len(part),
            "`epiloc` correct": share(part, "correct"),
            "misleading": int(part["misleading"].sum()),
            "first five": f"{part['first_five'].mean():.0%}",
            **{
                f"{name} correct": f"{patients[name]['correct'][part.index].mean():.0%}"
                for name in ("hunyadi", "GLM")
                if name in patients
            },
        }
        for trait in traits
        for value, part in ours.groupby(trait, observed=True)
    }
    show("By person and by focus", rows)
    lost = ours[~ours["correct"]]
    cause = np.select(
        [lost["first"], lost["found"] | lost["listed"]], ["first, but under the threshold", "outranked"], "no candidate"
    )
    show("Where `epiloc` loses the rest", {"Patients": pd.Series(cause).value_counts().to_dict()})


def other_conditions(people: list[Person], models: Models, draw: int, workers: Workers) -> None:
    groups = {
        name: planting.draw(conditions.protocol_case, people, range(9), workers, draw, name)
        for name in conditions.PROTOCOLS
    }
    groups["a cavity, and no focus"] = planting.draw(conditions.cavity_case, people, range(8), workers, draw)
    for name in conditions.SYNTHETIC:
        groups[f"synthetic, {name}"] = planting.draw(conditions.synthetic_case, people, range(3), workers, draw, name)
    rows = {}
    for name, cases in groups.items():
        table = outcomes("epiloc", models, [case for case in cases if case])[0]
        own, controls = table[table["patient"]], table[~table["patient"]]
        counts = {"Correct": f"{own['correct'].sum()} of {len(own)}", "Misleading": int(own["misleading"].sum())}
        rows[name] = (counts if len(own) else {}) | {
            "False alarms": f"{controls['false_alarm'].sum()} of {len(controls)}"
        }
    show("`epiloc` under other protocols", rows)
    seeded = [planting.draw(conditions.reseeded_case, people, range(2, 5), workers, draw, seed) for seed in (1, 2)]
    first, second = (outcomes("epiloc", models, cases)[0][["verdict", "best_score"]] for cases in seeded)
    changed = (first != second).any(axis=1)
    print(f"\nAnother seed changed the verdict or its score in {changed.sum()} of {len(changed)} patients.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="healthy runs in an adult MNI space")
    parser.add_argument(
        "--labels", type=Path, help="signed noise labels of its components; default: the shipped noise stage"
    )
    parser.add_argument("--method", nargs="*", default=["hunyadi", "epik", "cnn"], help="to put beside epiloc")
    parser.add_argument("--patients", type=int, default=200)
    parser.add_argument("--draw", type=int, default=1, help="seeds the test patients; keep a fresh one for the end")
    parser.add_argument("--nprocs", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="empty it when the code changes")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    threadpool_limits(1)
    workers, people = Workers(args.nprocs, args.cache), find_people(args.dataset, Filters())
    base = Training(
        "",
        None,
        args.dataset,
        [args.labels] if args.labels else [],
        kernels=["linear"],
        search=REDUCED_SEARCH,
        workers=workers,
    )
    fit = joblib.Memory(args.cache, verbose=0).cache(fit_without_each)
    stages = fit(people, replace(base, kind="hunyadi"))
    ours = fit(people, replace(base, kind="epiloc", labels=[]))
    models: Models = {"epiloc": {person: stages[person] | own for person, own in ours.items()}}
    for name in args.method:
        models[name] = {person: {} for person in ours} if name == "epik" else fit(people, replace(base, kind=name))
    main_cohort(people, models, args, workers)
    other_conditions(people, models, args.draw, workers)


if __name__ == "__main__":
    main()
