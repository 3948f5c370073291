"""How often `eeg` finds a planted focus, and how often it names one in unaltered runs. Prints Markdown tables.

python benchmarks/eeg.py HEALTHY_DATASET --spike-times spike_times.tsv --maps tmap-*.nii.gz
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.glm import compute_contrast
from nilearn.glm.first_level import run_glm
from tables import show
from threadpoolctl import threadpool_limits

from bids_epiloc.analysis.events import Acquisition, Events, marks_of
from bids_epiloc.analysis.measuring import measure_runs
from bids_epiloc.analysis.pipeline import Context, conclude
from bids_epiloc.analysis.runs import Run
from bids_epiloc.anatomy import grid
from bids_epiloc.anatomy.resample import to_grid
from bids_epiloc.evaluation.outcomes import NEAR_MM, distance_mm
from bids_epiloc.evaluation.rates import exact_interval
from bids_epiloc.features.discharges import Discharges
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.methods.conclusion import AMBIGUOUS, LOCALIZED, Conclusion
from bids_epiloc.methods.eeg import Eeg
from bids_epiloc.methods.eeg_search import EegSearch, MarkedRun
from bids_epiloc.methods.evidence import Evidence
from bids_epiloc.methods.findings import Findings, Outline
from bids_epiloc.preprocess.scan import Scan
from bids_epiloc.settings import Settings
from bids_epiloc.simulation.controls import Person, find_people, scans_of
from bids_epiloc.simulation.focus import log_uniform
from bids_epiloc.training import testing

METHOD, SEARCH = Eeg({}), EegSearch()
Row = dict[str, object]


def events_at(onsets_s: np.ndarray, durations_s: np.ndarray | None = None, types: Sequence[str] = ()) -> Events:
    durations_s = np.zeros(len(onsets_s)) if durations_s is None else durations_s
    return Events(tuple(onsets_s), tuple(durations_s), tuple(types) or ("spike",) * len(onsets_s))


def analyse(runs: Sequence[tuple[Scan, Events]]) -> Conclusion:
    """Take the app's path, without the whole-brain ICA, which the verdict does not depend on."""
    given = [replace(Run.of(str(n), scan), events={str(n): events}) for n, (scan, events) in enumerate(runs)]
    measured = measure_runs(given, [METHOD], Settings(), brief=True)
    return conclude(METHOD, measured, Context("")).decision.conclusion


def planted(person: Person, count: int, draw: int) -> Iterator[Row]:
    """Analyse the accuracy benchmark's patients, told their discharge times."""
    for index in range(testing.FIRST_PATIENT, testing.FIRST_PATIENT + count):
        runs = [run for run in testing.draw_case(person, index, draw) if run.active]
        focus = runs[0].active[0][0]
        found = analyse([(run.scan, events_at(own.onsets_s, own.durations_s)) for run in runs for _, own in run.active])
        first, named = found.candidates[0].cluster if found.candidates else None, found.verdict == LOCALIZED
        right = first is not None and distance_mm(first.peak_mm, grid.world(focus.patch.voxels)) <= NEAR_MM
        yield {
            "Correct": named and right,
            "Misleading": named and not right,
            "Wrong side": named and {first.side, focus.patch.side} == {"left", "right"},
            "Ambiguous": found.verdict == AMBIGUOUS,
        }


def made_up(seconds: float, rng: np.random.Generator) -> Events:
    """Draw 1 to 200 discharges, from clustered to regular; some in bursts, and at times of two types."""
    gap_s, regularity = 60 / log_uniform(rng, 0.3, 33), log_uniform(rng, 0.3, 5)
    onsets = rng.uniform(0, min(gap_s, seconds - 10)) + np.cumsum([0, *rng.gamma(regularity, gap_s / regularity, 999)])
    onsets = onsets[onsets < seconds]
    bursts = (rng.random(len(onsets)) < 0.2) & (rng.random() < 0.3)
    types = rng.choice(["a", "b"] if rng.random() < 0.15 else ["a"], len(onsets)).tolist()
    return events_at(onsets, np.where(bursts, rng.uniform(2, 15, len(onsets)), 0), types)


def from_patient(trains: Sequence[np.ndarray], seconds: float, rng: np.random.Generator) -> Events:
    """Cut a stretch that holds at least one spike from a real patient's recording."""
    train = trains[rng.integers(len(trains))]
    onsets = train - rng.choice(train) + rng.uniform(0, seconds - 10)
    return events_at(onsets[(onsets >= 0) & (onsets < seconds)])


def _retimed(run: MarkedRun, events: Events) -> MarkedRun:
    (stretch,) = run.stretches
    (discharges,) = marks_of({"": events}, [Acquisition("", 0, run.volumes)], stretch.tr_s, False).stretches
    return MarkedRun([replace(stretch, discharges=discharges)], run.volumes)


def ready(scan: Scan) -> MarkedRun:
    return SEARCH.prepare(Evidence(scan), [Discharges(0, len(scan.data), (), (), ())])


def unaltered(person: Person, count: int, trains: Sequence[np.ndarray], rng: np.random.Generator) -> Iterator[Row]:
    """Try many sets of times on runs that are prepared once. A person with several has all in one trial of four."""
    prepared = [ready(scan) for scan in scans_of(person).values()]
    for trial in range(count):
        chosen = prepared if trial % 8 < 2 else [prepared[rng.integers(len(prepared))]]
        lengths_s, real = [run.volumes * run.stretches[0].tr_s for run in chosen], bool(trains) and trial % 2 == 1
        events = [from_patient(trains, seconds, rng) if real else made_up(seconds, rng) for seconds in lengths_s]
        found = SEARCH.pool([_retimed(*pair) for pair in zip(chosen, events, strict=True)], Settings())
        runs = [
            METHOD.classify_run(Findings(str(n), {SEARCH.kind: table}, {SEARCH.kind: Outline.of(sources)}))
            for n, (sources, table) in enumerate(found)
        ]
        yield {
            "times": "real patients' times" if real else "made-up times",
            "few": "under 4 discharges" if sum(len(own.onsets_s) for own in events) < 4 else "4 or more",
            "False alarm": METHOD.conclude(runs).verdict in (LOCALIZED, AMBIGUOUS),
            "Any significant cluster": bool((found[0][1]["p_fwe"] < 0.05).any()),
        }


def whole_map(person: Person, path: Path, rng: np.random.Generator) -> Row:
    """Plant a patient's t-map with all of its network, which every discharge drives. Its name gives the side."""
    image, side = nib.load(path), "left" if "left" in path.name else "right"
    scan = next(iter(scans_of(person).values()))
    t, xyz = to_grid(np.nan_to_num(image.get_fdata()), image.affine)[scan.mask], grid.world(np.flatnonzero(scan.mask))
    weight = np.sign(t) * np.maximum(np.abs(t) - 2.3, 0)
    peak = np.argmax(weight * ((xyz[:, 0] < 0) == (side == "left")) * (xyz[:, 1] > -50))
    onsets = np.sort(rng.uniform(0, scan.minutes * 60, int(scan.minutes * 5)))
    lags = (np.arange(len(scan.data))[:, None] * scan.tr_s - onsets).clip(0) / 5
    change = 0.015 * np.outer(np.sum(lags**5 * np.exp(5 * (1 - lags)), axis=1), weight / weight[peak] * scan.baseline)
    found = analyse([(replace(scan, data=scan.data + change.astype(np.float32)), events_at(onsets))])
    first, named = found.candidates[0].cluster, found.verdict == LOCALIZED
    right = np.linalg.norm(first.peak_mm - xyz[peak]) <= 20
    return {
        "Correct": named and right,
        "Misleading": named and not right,
        "Wrong side": named and first.side not in (side, "midline"),
        "Ambiguous": found.verdict == AMBIGUOUS,
    }


def against_nilearn(scan: Scan, rng: np.random.Generator) -> Row:
    """Compare the map of the 5 s response, as the method makes it beside three others, with nilearn's."""
    (stretch,) = _retimed(ready(scan), events_at(np.sort(rng.uniform(0, scan.minutes * 60, 25)))).stretches
    glm, responses = stretch.glm, stretch.discharges.responses(scan.tr_s)
    design = np.column_stack([responses[:, 1], glm.confounds])
    fitted = run_glm(glm.series[::10].T.astype(float), design, noise_model="ar1", bins=20)
    theirs, ours = compute_contrast(*fitted, np.eye(design.shape[1])[0], "t").stat(), glm.t_maps(responses)[::10, 1]
    return {"r": np.corrcoef(ours, theirs)[0, 1], "difference": np.abs(ours - theirs).mean()}


def counts(cases: pd.DataFrame) -> Row:
    flags = cases.select_dtypes(bool)
    return {"Cases": len(cases)} | {name: f"{own.sum()} ({own.mean():.1%})" for name, own in flags.items()}


def tabulate(title: str, rows: list[Row], *groupings: str) -> None:
    if rows:
        cases = pd.DataFrame(rows)
        groups = {str(name): counts(own) for column in groupings for name, own in cases.groupby(column)}
        show(title, {"All": counts(cases)} | groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="healthy runs in an adult MNI space")
    parser.add_argument("--spike-times", type=Path, help="a table whose column onsets_s lists each patient's spikes")
    parser.add_argument("--maps", type=Path, nargs="*", default=[], help="patients' t-maps, with the side in the name")
    parser.add_argument("--patients", type=int, default=100)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--draw", type=int, default=1, help="seeds everything; keep a fresh one for the end")
    args = parser.parse_args()
    threadpool_limits(1)
    listed = pd.read_csv(args.spike_times, sep="\t")["onsets_s"].dropna() if args.spike_times else []
    trains, people = [np.array(str(own).split(), float) for own in listed], find_people(args.dataset, Filters())
    patients, trials, maps, matches = [], [], [], []
    for number, person in enumerate(people):
        rng, who = np.random.default_rng([args.draw, number]), {"person": person.label}
        patients += [row | who for row in planted(person, -(-args.patients // len(people)), args.draw)]
        trials += [row | who for row in unaltered(person, -(-args.trials // len(people)), trains, rng)]
        maps += [whole_map(person, path, rng) | {"map": path.name} for path in args.maps]
        matches.append(against_nilearn(next(iter(scans_of(person).values())), rng))
    tabulate("Planted patients", patients, "person")
    tabulate("Patients' maps, planted whole", maps, "map")
    tabulate("Unaltered runs", trials, "times", "few", "person")
    if trials:
        print(f"\nThe true rate is up to {exact_interval(sum(r['False alarm'] for r in trials), len(trials))[1]:.1%}.")
    worst = pd.DataFrame(matches).agg({"r": "min", "difference": "max"})
    print(f"Against nilearn, at worst: r = {worst['r']:.5f}, and t differs by {worst['difference']:.3f} on average.")


if __name__ == "__main__":
    main()
