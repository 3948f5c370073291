"""How often `epiloc` finds a planted focus in a person whom it never saw, and how often it is fooled. Prints Markdown.

python benchmarks/accuracy.py HEALTHY_DATASET --maps PATIENT_MAPS --cache DIR
"""

import argparse
import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import comparison
import conditions
import numpy as np
import pandas as pd
import rows
from msgspec import structs
from outcomes import LeftOut, fit_without_each, share, table_of, trials_of
from tables import show
from threadpoolctl import threadpool_limits

from bids_epiloc.derivatives.models import read_model, write_model
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.methods.card import FormFigures
from bids_epiloc.methods.epiloc import Epiloc
from bids_epiloc.simulation.controls import Person, find_people
from bids_epiloc.simulation.kinds import FORMS, LOOK_ALIKES, SEPARABLE
from bids_epiloc.training import planting, testing
from bids_epiloc.training.examples import Example
from bids_epiloc.training.request import Training, Workers

MOST_RUNS = 10  # of one person's own
Tables = dict[str, pd.DataFrame]  # outcomes, by the name of their row


@dataclass(frozen=True)
class Bench:
    people: list[Person]
    models: LeftOut
    request: Training

    @property
    def each(self) -> int:
        """How many patients with a compact focus each person gives. Other rows have a share of this."""
        return -(-self.request.test_patients // len(self.people))

    def cases(self, make: Callable[..., Example | None], indices: Iterable[int], *more: object) -> list[Example]:
        return [case for case in planting.draw(make, self.people, indices, self.request.workers, *more) if case]

    def outcomes(self, cases: list[Example]) -> pd.DataFrame:
        return table_of(trials_of(Epiloc.name, self.models, cases))

    def row(self, make: Callable[..., Example | None], fraction: int, *more: object) -> pd.DataFrame:
        return self.outcomes(self.cases(make, range(-(-self.each // fraction)), self.request.draw, *more))

    def compact(self, make: Callable[..., Example], count: int, *more: object) -> list[Example]:
        indices = range(testing.FIRST_PATIENT, testing.FIRST_PATIENT + count)
        return self.cases(make, indices, self.request.draw, *more)


def show_patients(title: str, tables: Tables) -> None:
    cells = {
        name: {
            "Patients": len(table),
            "Right": share(table, "correct"),
            "First five": f"{table['first_five'].mean():.0%}",
            "Wrong place": int(table["misleading"].sum()),
            "Wrong side": int(table["wrong_side"].sum()),
            "Side named": f"{table['side_named'].mean():.0%}",
            "Named wrongly": int(table["side_wrong"].sum()),
            "Usual pattern": _usual_pattern(table[table["correct"]]),
        }
        for name, table in tables.items()
    }
    show(title, cells)


def _usual_pattern(table: pd.DataFrame) -> str:
    counts = table["pattern"].fillna("none").value_counts()
    return f"{counts.index[0]}, {counts.iloc[0] / len(table):.0%}" if len(table) else ""


def show_healthy(title: str, tables: Tables) -> None:
    columns = {"false_alarm": "False alarms", "lead": "With a lead", "side_named": "Side named"}
    cells = {
        name: {"Cases": len(table), **table[list(columns)].sum().rename(columns)} for name, table in tables.items()
    }
    show(title, cells)


def healthy_people(bench: Bench) -> None:
    draw = bench.request.draw
    real = {
        "each real run alone": bench.cases(rows.real_case, range(MOST_RUNS)),
        "each person's runs pooled": bench.cases(testing.test_case, [testing.CONTROL], draw, (Epiloc,)),
        "each real run, one volume in twelve spoilt": bench.cases(rows.real_case, range(MOST_RUNS), True),
    }
    tables = {name: bench.outcomes(cases) for name, cases in real.items()}
    tables["runs cut, thinned, smoothed or noisier"] = bench.row(rows.varied_case, 5)
    alike = {kind: bench.row(rows.look_alike_case, 10 if kind in SEPARABLE else 20, kind) for kind in LOOK_ALIKES}
    tables |= {kind: alike[kind] for kind in SEPARABLE}
    tables["**all separable look-alikes**"] = pd.concat([alike[kind] for kind in SEPARABLE])
    tables |= {f"{kind} (not separable)": alike[kind] for kind in LOOK_ALIKES if kind not in SEPARABLE}
    tables["a cavity"] = bench.row(conditions.cavity_case, 10)
    show_healthy("People with no focus", tables)


def by_focus(cases: list[Example], table: pd.DataFrame) -> None:
    doses, lobes = pd.DataFrame([vars(case.dose) for case in cases]), pd.Series([c.patches[0].lobe for c in cases])
    rates = ["under 3 a minute", "3 to 10 a minute", "over 10 a minute"]
    traits = [
        table["person"],
        pd.cut(doses["amplitude_percent"], [0, 0.8, 1.25, 9], labels=["0.5 to 0.8%", "0.8 to 1.25%", "1.25 to 2%"]),
        pd.cut(doses["rate_per_min"], [0, 3, 10, 99], labels=rates),
        pd.cut(doses["volume_mm3"], [0, 3400, 5800, 1e6], labels=["2 to 3.4 cm³", "3.4 to 5.8 cm³", "5.8 to 10 cm³"]),
        pd.Series(np.where(lobes == "temporal", "temporal lobe", "other lobes")),
    ]
    cells = {
        str(value): {
            "Patients": len(part),
            "Right": share(part, "correct"),
            "First five": f"{part['first_five'].mean():.0%}",
        }
        for trait in traits
        for value, part in table.groupby(trait, observed=True)
    }
    show("Compact foci, by person and by focus", cells)


def harder_cases(bench: Bench, compact: list[Example]) -> None:
    tables = {f"compact, {name}": bench.row(rows.faint_case, 10, name) for name in rows.FAINT}
    count = -(-bench.each // 3)
    unspoilt = [case for position, case in enumerate(compact) if position % bench.each < count]
    tables["compact, as scanned"] = bench.outcomes(unspoilt)
    tables["the same, one volume in twelve spoilt"] = bench.outcomes(bench.compact(rows.spoilt_case, count))
    if three := bench.cases(rows.three_runs_case, range(count), bench.request.draw):
        for runs, name in enumerate(("compact, one run", "the same, two runs", "the same, three runs"), 1):
            tables[name] = bench.outcomes([replace(case, runs=case.runs[:runs]) for case in three])
    show_patients("Faint foci, spoilt volumes and further runs", tables)


def other_protocols(bench: Bench) -> None:
    draw, cells = bench.request.draw, {}
    groups = {name: bench.cases(conditions.protocol_case, range(4), draw, name) for name in conditions.PROTOCOLS}
    for name in conditions.SYNTHETIC:
        groups[f"synthetic, {name}"] = bench.cases(conditions.synthetic_case, range(2), draw, name)
    for name, cases in groups.items():
        table = bench.outcomes(cases)
        own, controls = table[table["patient"]], table[~table["patient"]]
        cells[name] = {
            "Right": f"{own['correct'].sum()} of {len(own)}",
            "Wrong place": int(own["misleading"].sum()),
            "False alarms": f"{controls['false_alarm'].sum()} of {len(controls)}",
        }
    show("Other protocols", cells)


def add_to_card(path: Path, tables: Tables) -> None:
    """Put rows that training cannot make into a model's card, so that reports quote them."""
    model = read_model(path)
    added = {
        name: FormFigures(len(t), int(t["correct"].sum()), int(t["misleading"].sum())) for name, t in tables.items()
    }
    figures = structs.replace(model.card.figures, forms=model.card.figures.forms | added)
    write_model(path, replace(model, card=structs.replace(model.card, figures=figures)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="healthy runs in an adult MNI space")
    parser.add_argument("--maps", type=Path, help="a folder of patients' t-maps in MNI space: tmap-*_left|right.nii.gz")
    parser.add_argument("--card", type=Path, metavar="MODEL", help="add the maps' figures to this model's card")
    parser.add_argument("--compare", nargs="+", default=[], metavar="METHOD", help="of hunyadi, epik and cnn; slow")
    parser.add_argument("--labels", type=Path, help="signed noise labels of the dataset's components, for --compare")
    parser.add_argument("--patients", type=int, default=200, help="with a compact focus; other rows have fewer")
    parser.add_argument("--draw", type=int, default=1, help="seeds the test cases; keep a fresh one for the end")
    parser.add_argument("--nprocs", type=int, default=1)
    parser.add_argument("--cache", type=Path, help="shared with 'epiloc train'; empty it when the code changes")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    threadpool_limits(1)
    people, workers = find_people(args.dataset, Filters()), Workers(args.nprocs, args.cache)
    request = Training(Epiloc.name, controls=args.dataset, test_patients=args.patients, draw=args.draw, workers=workers)
    bench = Bench(people, fit_without_each(people, request, Epiloc.name), request)

    compact = bench.compact(testing.test_case, bench.each, (Epiloc,))
    tables = {testing.FORM_NAMES[FORMS[0]]: bench.outcomes(compact)}
    tables |= {testing.FORM_NAMES[form]: bench.row(testing.form_case, 4, form) for form in FORMS[1:]}
    if args.maps:
        maps = tuple(sorted(args.maps.glob("tmap-*.nii.gz")))
        mapped = {f"patients' maps, {name}": bench.row(rows.map_case, 4, name, maps) for name in rows.SPREADS}
        tables |= mapped
        if args.card:
            add_to_card(args.card, mapped)
    one_sided = [table for name, table in tables.items() if name != testing.FORM_NAMES["bilateral"]]
    show_patients("Planted patients", tables | {"**all with one focus**": pd.concat(one_sided)})
    healthy_people(bench)
    by_focus(compact, tables[testing.FORM_NAMES[FORMS[0]]])
    harder_cases(bench, compact)
    other_protocols(bench)
    if args.compare:
        labels = [args.labels] if args.labels else []
        comparison.compare(people, bench.models, args.compare, replace(request, labels=labels))


if __name__ == "__main__":
    main()
