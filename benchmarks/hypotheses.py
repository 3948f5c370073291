"""How often a true hypothesis is supported where the blind verdict misses, and a false one at all. Prints Markdown.

python benchmarks/hypotheses.py HEALTHY_DATASET
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from tables import show
from threadpoolctl import threadpool_limits

from bids_epiloc.analysis.hypotheses import Brain, Searched, widened
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.pipeline import Context, conclude
from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.verdict import Verdict
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.clusters import Cluster
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.evaluation.outcomes import NEAR_MM, distance_mm
from bids_epiloc.features.prominence import pooled
from bids_epiloc.inputs.region_names import region_named
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.methods.base import Method
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings
from bids_epiloc.simulation.controls import Person, find_people, scans_of
from bids_epiloc.simulation.focus import draw_site
from bids_epiloc.training import testing

RADIUS_MM, OFF_CENTRE_MM, CLEAR_MM = 20.0, 10.0, 35.0
LOBES = [f"{side} {lobe}" for side in ("left", "right") for lobe in ("frontal", "temporal", "parietal", "occipital")]
XYZ = grid.world(np.arange(np.prod(grid.SHAPE))).reshape(*grid.SHAPE, 3)
LOBE, SPHERE = "The lobe and side", "A sphere"
Row = dict[str, object]


def sphere(centre: np.ndarray) -> np.ndarray:
    return np.linalg.norm(XYZ - centre, axis=-1) <= RADIUS_MM


def lobe(name: str) -> np.ndarray:
    return region_named(name, "").mask()


def analyse(scans: Sequence[Scan], method: Method) -> tuple[Verdict, Brain]:
    runs = [Run.of(str(number), scan) for number, scan in enumerate(scans)]
    measured = measure_runs(runs, [method], Settings(), brief=True, is_asked=True)
    brain = Brain(pooled([own for run in measured for own in run.prominence]))
    return conclude(method, measured, Context("")).verdict, brain


def is_supported(mask: np.ndarray, verdict: Verdict, brain: Brain) -> bool:
    """Ask about one place alone, as the app would."""
    region = widened(mask)
    return Searched("", region, brain.search(region, 1)).beside(verdict).support == "supported"


def about(patch: Cluster, seen: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, str, np.ndarray]]:
    """Make true and false hypotheses about a focus. The true sphere's centre is up to 10 mm off."""
    direction = rng.standard_normal(3)
    centre = patch.peak_mm + direction / np.linalg.norm(direction) * rng.uniform(0, OFF_CENTRE_MM)
    own = lobe(f"{'left' if patch.peak_mm[0] < 0 else 'right'} {patch.lobe}")
    yield "true", LOBE, own
    yield "true", SPHERE, sphere(centre)
    yield "opposite", LOBE, grid.mirrored(own)
    if not sphere(centre * [-1, 1, 1]).flat[patch.voxels].any():
        yield "opposite", SPHERE, sphere(centre * [-1, 1, 1])
    others = (lobe(name) for name in rng.permutation(LOBES))
    yield "other", LOBE, next(mask for mask in others if not mask.flat[patch.voxels].any())
    sites = (grid.world(draw_site(rng, seen)) for _ in range(999))
    yield "other", SPHERE, sphere(next(at for at in sites if distance_mm(at, grid.world(patch.voxels)) > CLEAR_MM))


def patient(person: Person, index: int, draw: int, method: Method) -> Iterator[Row]:
    runs = testing.draw_case(person, index, draw)
    patch = next(focus for run in runs for focus, _ in run.active).patch
    verdict, brain = analyse([run.scan for run in runs], method)
    found = verdict.focus is not None and distance_mm(verdict.focus.peak_mni, grid.world(patch.voxels)) <= NEAR_MM
    cases = {
        "true": "True, and the blind verdict " + ("finds it" if found else "misses it"),
        "opposite": "False: opposite the focus",
        "other": "False: elsewhere in a patient",
    }
    for truth, kind, mask in about(patch, runs[0].scan.mask, np.random.default_rng([draw, index, patch.peak])):
        yield {"case": cases[truth], "kind": kind, "supported": is_supported(mask, verdict, brain)}


def healthy(person: Person, draw: int, method: Method) -> Iterator[Row]:
    """Ask about each unaltered run, and all of a person's together: eight lobes, and 40 spheres where foci lie."""
    scans, rng = list(scans_of(person).values()), np.random.default_rng([draw, int(person.content, 16)])
    for own in [[scan] for scan in scans] + ([scans] if len(scans) > 1 else []):
        verdict, brain = analyse(own, method)
        spheres = [(SPHERE, sphere(grid.world(draw_site(rng, own[0].mask)))) for _ in range(40)]
        for kind, mask in [(LOBE, lobe(name)) for name in LOBES] + spheres:
            yield {"case": "False: in a healthy run", "kind": kind, "supported": is_supported(mask, verdict, brain)}


def rates(rows: pd.DataFrame) -> Row:
    parts = {**{str(kind): own for kind, own in rows.groupby("kind")["supported"]}, "Both": rows["supported"]}
    return {kind: f"{own.sum()} of {len(own)} ({own.mean():.1%})" for kind, own in parts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="healthy runs in an adult MNI space")
    parser.add_argument("--patients", type=int, default=100)
    parser.add_argument("--draw", type=int, default=1, help="seeds everything; keep a fresh one for the end")
    parser.add_argument(
        "--models", type=Path, help="a folder with <label>.json, fitted without each person; default: the shipped model"
    )
    args = parser.parse_args()
    threadpool_limits(1)
    people, rows = find_people(args.dataset, Filters()), []
    for person in people:
        (method,) = load_methods(["epiloc"], [args.models / f"{person.label}.json"] if args.models else [])
        indices = range(testing.FIRST_PATIENT, testing.FIRST_PATIENT + -(-args.patients // len(people)))
        own = [row for index in indices for row in patient(person, index, args.draw, method)]
        rows += [row | {"person": person.label} for row in (*own, *healthy(person, args.draw, method))]
    table = pd.DataFrame(rows)
    show("Hypotheses that are supported", {str(case): rates(own) for case, own in table.groupby("case")})
    for title, word in (("True, where the blind verdict misses", "misses"), ("False", "False")):
        chosen = table[table["case"].str.contains(word)]
        show(f"{title}, by person", {str(label): rates(own) for label, own in chosen.groupby("person")})


if __name__ == "__main__":
    main()
