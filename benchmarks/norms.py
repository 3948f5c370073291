"""What norms do at a made-up site whose healthy people often have a quirk. Prints Markdown tables.

python benchmarks/norms.py --cache DIR
"""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
from msgspec.structs import replace
from tables import show
from threadpoolctl import threadpool_limits

from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.norms.site import Norms
from bids_epiloc.analysis.norms.yardstick import Yardstick
from bids_epiloc.analysis.pipeline import Context, conclude
from bids_epiloc.analysis.run_measures import MeasuredRun
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.verdict import CandidateRecord, Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.evaluation.outcomes import NEAR_MM
from bids_epiloc.settings import Settings
from bids_epiloc.simulation.focus import Dose, draw_dose, draw_site, log_uniform, plant
from bids_epiloc.simulation.grown_foci import grown_focus
from bids_epiloc.simulation.synthetic import synthetic_scan
from bids_epiloc.workflow.controls import StoredControl
from bids_epiloc.workflow.norms import make_norms
from bids_epiloc.workflow.reuse import code_fingerprint

CONTROLS, IN_NORMS, PATIENTS, LONGER, SPLITS = 200, 40, 40, 10, 30
VOLUMES, QUIRK_MM, QUIRK_SHARE, APART_MM = 95, np.array([-48, -60, 36]), 0.3, 40
P_DRAWS, P_TESTED = 600, 8  # people who are tested against the same controls err together, so p needs many draws
LEVELS = (0.05, 0.1, 0.25, 0.5)
(EPILOC,) = load_methods(["epiloc"], [])


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    runs: list[MeasuredRun]
    focus_mm: np.ndarray | None = None  # the positions of its voxels

    def verdict(self, norms: Norms | None = None) -> Verdict:
        return conclude(EPILOC, self.runs, Context(self.name, norms=norms)).verdict

    def stored(self) -> StoredControl:
        """Give the case as `epiloc norms` would read it, but for the whole-brain ICA, which decides nothing."""
        verdict = self.verdict()
        runs = tuple(replace(run, decomposition="skipped") for run in verdict.runs)
        return StoredControl({EPILOC.name: replace(verdict, runs=runs)})

    def is_at_focus(self, place: CandidateRecord) -> bool:
        return bool(np.linalg.norm(self.focus_mm - place.peak_mni, axis=1).min() <= NEAR_MM)


def has_quirk(person: int) -> bool:
    return np.random.default_rng([3, person]).random() < QUIRK_SHARE


def measure(person: int, volumes: int, sick: bool, code: str) -> tuple[MeasuredRun, np.ndarray | None]:
    """Make and measure one run. The quirk is made as a focus is, so only its place gives it away."""
    rng, scan, sources = np.random.default_rng([4, person]), synthetic_scan(1000 + person, 0, volumes), []
    if has_quirk(person):
        dose = Dose(log_uniform(rng, 3000, 7000), log_uniform(rng, 0.8, 2), log_uniform(rng, 3, 10))
        sources.append(grown_focus(rng, scan.mask, dose, int(grid.nearest(QUIRK_MM + rng.normal(0, 3, 3)))))
    if sick:
        apart = np.linalg.norm(grid.world(np.arange(scan.mask.size)) - QUIRK_MM, axis=1) > APART_MM
        site = draw_site(rng, scan.mask & apart.reshape(grid.SHAPE))
        sources.append(grown_focus(rng, scan.mask, draw_dose(rng), site))
    scan = plant(scan, [(source, source.discharge(scan.minutes * 60, rng)) for source in sources])
    (run,) = measure_runs([Run.of(f"run-{person}", scan, 30)], [EPILOC], Settings(), brief=True)
    return run, grid.world(sources[-1].patch.voxels) if sick else None


def count(hits: Sequence[object]) -> str:
    return f"{sum(map(bool, hits))} of {len(hits)}"


def alarms(verdicts: Sequence[Verdict]) -> str:
    return count([verdict.findings for verdict in verdicts])


def in_threes(controls: Sequence[Case]) -> list[Case]:
    """Make people with three runs from those with one. The quirk is in all three runs, or in none."""
    cases = []
    for quirky in (True, False):
        runs = [case.runs[0] for case in controls if has_quirk(int(case.name)) == quirky]
        cases += [Case(f"three{start}", runs[start : start + 3]) for start in range(0, len(runs) - 2, 3)]
    return cases


def one_site(norms: Norms, rest: list[Case], longer: list[Case], patients: list[Case]) -> None:
    rows = {}
    for name, given in (("Without norms", None), (f"With norms from {IN_NORMS}", norms)):
        judged = [(case, case.verdict(given)) for case in patients]
        found = [any(map(case.is_at_focus, verdict.findings)) for case, verdict in judged]
        if given is None:
            found_before = found
        rows[name] = {
            "False alarms in the other controls": alarms([case.verdict(given) for case in rest]),
            "With three runs": alarms([case.verdict(given) for case in in_threes(rest)]),
            "With the quirk, in a run twice as long": alarms([case.verdict(given) for case in longer]),
            "Planted foci among the findings": count(found),
            "Of those found without norms": count(np.compress(found_before, found)),
            "Localized rightly": count([own.focus and case.is_at_focus(own.focus) for case, own in judged]),
            "Localized wrongly": count([own.focus and not case.is_at_focus(own.focus) for case, own in judged]),
        }
    show("One site", {key: {name: row[key] for name, row in rows.items()} for key in rows["Without norms"]})


def many_sites(controls: Sequence[StoredControl], norms: Norms) -> None:
    """Draw the controls again and again, and score the rest by the yardstick alone."""
    scored, rng, rows = [control.scored(EPILOC.name) for control in controls], np.random.default_rng(0), {}
    for size in (5, 19, IN_NORMS, 100):
        rates, p = [], []
        for draw in range(P_DRAWS):
            order = rng.permutation(len(scored))
            yardstick = Yardstick([scored[i] for i in order[:size]], lowest=norms.methods[EPILOC.name].lowest_margin)
            tested = [scored[i].sources for i in order[size:]]
            p += map(yardstick.p, tested[:P_TESTED])
            if draw < SPLITS:
                rates.append(np.mean([any(map(yardstick.passes, sources)) for sources in tested]))
        rows[str(size)] = {
            "False alarms": f"{np.mean(rates):.1%}",
            "Draws over 5%": count(np.greater(rates, 0.05)),
            **{f"p ≤ {level}": f"{np.mean(np.less_equal(p, level)):.1%}" for level in LEVELS},
        }
    show(f"Random draws of the controls, by their number: {SPLITS} for false alarms, and {P_DRAWS} for p", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="measured runs are kept here")
    cache = parser.parse_args().cache
    cached, code = joblib.Memory(cache, verbose=0).cache(measure), code_fingerprint()
    logging.disable(logging.WARNING)  # these runs have no maps, and need none

    def case(person: int, volumes: int = VOLUMES, sick: bool = False) -> Case:
        run, focus_mm = cached(person, volumes, sick, code)
        return Case(str(person), [run], focus_mm)

    patients = [case(CONTROLS + person, sick=True) for person in range(PATIENTS)]
    controls = [case(person) for person in range(CONTROLS)]
    longer = [case(person, 2 * VOLUMES) for person in [*filter(has_quirk, range(IN_NORMS, CONTROLS))][:LONGER]]
    stored = [control.stored() for control in controls]
    norms, _ = make_norms(cache, stored[:IN_NORMS])
    one_site(norms, controls[IN_NORMS:], longer, patients)
    many_sites(stored, norms)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
