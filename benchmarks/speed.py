"""The time and memory of every command, each as a whole process on one thread. Prints Markdown tables.

python benchmarks/speed.py DATA [PART...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import inputs
import patient_inputs
import realignment
from tables import show
from threadpoolctl import threadpool_limits

from bids_epiloc.workflow.executor import BASE_MB, MB_PER_VOLUME

BIN, CONTENDERS = Path(sys.executable).parent, Path(__file__).with_name("contenders.py")
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A child inherits its parent's peak memory, so a small process starts it.
LAUNCHER = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.perf_counter() - start, used.ru_maxrss * 1024e-6)"""


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float

    @property
    def row(self) -> dict[str, object]:
        return {"CPU s": f"{self.cpu_s:.1f}", "Wall s": f"{self.wall_s:.2f}", "Peak MB": round(self.peak_mb)}


def cost(*words: object) -> Cost:
    command = [sys.executable, "-c", LAUNCHER, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD)
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def app(source: Path, output: Path, *options: object, level: str = "participant") -> Cost:
    return cost(BIN / "bids-epiloc", source, output, level, "--nprocs", 1, *options)


def tool(*words: object) -> Cost:
    return cost(BIN / "epiloc", *words)


def python(call: str) -> Cost:
    return cost(sys.executable, "-c", f"import bids_epiloc; print(bids_epiloc.{call})")


def show_costs(title: str, costs: dict[str, Cost]) -> None:
    show(title, {name: own.row for name, own in costs.items()})


def baseline(data: Path, work: Path) -> None:
    inputs.real_run(run := work / "run", data / "real-mni/sub-rtcloud")
    files = (run / inputs.BOLD, run / inputs.MASK, inputs.TR_S, work / "maps.nii.gz")
    costs = {
        "Baseline: nilearn and scikit-learn, the ICA alone": cost(sys.executable, CONTENDERS, "baseline", *files),
        "Our ICA alone": cost(sys.executable, CONTENDERS, "ours", *files),
    }
    for methods in (["hunyadi"], ["epiloc"], ["epik"], ["hunyadi", "epik"]):
        name = f"Participant level, report included: `{' '.join(methods)}`"
        costs[name] = app(run, work / "-".join(methods), "--method", *methods)
    costs["`bids_epiloc.analyse`, with `epiloc`"] = python(f"analyse({str(files[0])!r}, tr_s={inputs.TR_S})")
    costs["Raw run and T1w to verdict and report"] = app(data / "real-raw", work / "raw", "--task-id", "oneback")
    costs["The first with `epiloc` again, with nothing changed"] = app(run, work / "epiloc")
    costs["`--reports-only`, with `epiloc`"] = app(run, work / "epiloc", "--reports-only")
    usual = next(iter(costs.values())).cpu_s
    rows = {name: own.row | {"Times faster": f"{usual / own.cpu_s:.1f}"} for name, own in costs.items()}
    show("A real run: 270 volumes at 2 mm", rows)


def raw(data: Path, work: Path) -> None:
    folder = next((data / "melodic").glob("*/*.ica"))
    costs = {
        "`epiloc classify`, one MELODIC folder": tool("classify", folder, "--tr", 2, "-o", work / "classified"),
    }
    show_costs("Real raw scans: 156 volumes at 3 mm, and a T1w at 1.1 mm", costs)
    show("Realignment of known motion", realignment.compare(next((data / "real-raw").rglob("*_bold.nii.gz"))))


def _bytes_of(output: Path) -> dict[Path, bytes]:
    return {path.relative_to(output): path.read_bytes() for path in output.glob("sub-*/**/*.*")}


def cores(data: Path, work: Path) -> None:
    patient_inputs.raw_patient(source := work / "data", data / "real-raw", runs=4)
    costs = {
        f"Four raw runs and a T1w, `--nprocs {count}`": app(
            source, work / f"on-{count}", "--task-id", "oneback", "--nprocs", count
        )
        for count in (1, 2)
    }
    show_costs("One patient on one core and on two", costs)
    print(f"The same bytes: {_bytes_of(work / 'on-1') == _bytes_of(work / 'on-2')}")


def questions(data: Path, work: Path) -> None:
    patient_inputs.raw_patient(source := work / "data", data / "real-raw", runs=1)
    patient_inputs.dicom_series(data / "t1w-dicom.tar.xz", work / "whole", work / "thinned")
    given = (source, work / "out", "--task-id", "oneback")
    costs = {
        "A raw run with a planted focus": app(*given),
        "Then `--hypothesis left-temporal`": app(*given, "--hypothesis", "left-temporal"),
        "Then `--method eeg`": app(*given, "--method", "eeg"),
    }
    for series, size in (("thinned", 5), ("whole", 40)):
        costs[f"`epiloc export`, {size} million voxels"] = tool(
            *("export", work / "out", "--participant-label", "forrest", "--method", "epiloc", "--leads"),
            *("--dicom", work / series, "-o", work / f"{series}-exported"),
        )
    costs["`bids_epiloc.load`, 1 person"] = python(f"load({str(work / 'out')!r})")
    show_costs("The conference's questions", costs)


def session(_: Path, work: Path) -> None:
    count = 440
    patient_inputs.long_session(source := work / "data", 6, count)
    given, planned = (source, work / "out"), round(BASE_MB + MB_PER_VOLUME * count)
    costs = {
        "Six runs of 11 minutes, with a T1w and its transform": app(*given),
        "Then three hypotheses": app(*given, "--hypothesis", "left-temporal", "right-frontal", "left-hippocampus"),
        "Then `--method eeg`": app(*given, "--method", "eeg"),
    }
    show_costs(f"A long session, for which `--mem-mb` plans {planned} MB without `eeg`", costs)


def volumes(_: Path, work: Path) -> None:
    costs = {}
    for count in (120, 1200):
        inputs.synthetic_run(run := work / f"{count}-volumes", count)
        costs[f"{count} volumes, 30 components"] = app(run, work / f"fixed-{count}", "--n-components", 30)
    costs["1200 volumes, all three methods, order estimated"] = app(
        *(run, work / "long", "--method", "epiloc", "hunyadi", "epik", "--export-melodic")
    )
    folder = next((work / "long/melodic").glob("*hunyadi.ica"))
    costs["`epiloc classify` on its components"] = tool("classify", folder, "--tr", inputs.TR_S, "-o", work / "again")
    show_costs("Longer runs: synthetic, at 2 mm", costs)


def cohorts(_: Path, work: Path) -> None:
    costs = {}
    for count in (3, 30):
        data, output, labels = (work / f"{name}-{count}" for name in ("cohort", "results", "labels"))
        size = ["--patients", count, "--controls", 0, "--runs", 1, "--volumes", 100, "--amplitude", 3, "--rate", 4]
        steps = {
            "`epiloc simulate`": tool("simulate", data, *size),
            "participant level": app(data, output),
            "group level": app(data, output, level="group"),
            "`epiloc label --events`": tool("label", output, "--events", data, "-o", labels),
            "`epiloc train epiloc`": tool(
                "train", "epiloc", "--derivatives", output, "--labels", labels, "-o", work / f"m{count}"
            ),
        }
        healthy = work / f"healthy-{count}.tsv"
        healthy.write_text((data / "participants.tsv").read_text().replace("\tpatient", "\tcontrol"))
        steps["`epiloc norms`"] = tool("norms", output, "--reference", healthy, "-o", work / f"norms-{count}")
        costs |= {f"{count} people: {name}": own for name, own in steps.items()}
    costs["30 people: participant level, `--nprocs 2`"] = app(data, work / "two", "--nprocs", 2)
    inputs.copied_outputs(work / "500", output, "sub-planted01", next(data.glob("sourcedata/foci/*01*")), 500)
    costs["500 people: group level"] = app(data, work / "500", "--reference", work / "500/reference.tsv", level="group")
    costs["500 people: `bids_epiloc.load`"] = python(f"load({str(work / '500')!r})")
    inputs.own_traces(work / "500")
    (work / "healthy.tsv").write_text((work / "500/reference.tsv").read_text().replace("\tpatient", "\tcontrol"))
    costs["500 people: `epiloc norms`"] = tool(
        "norms", work / "500", "--reference", work / "healthy.tsv", "-o", work / "norms"
    )
    inputs.empty_tree(work / "1000", 1000)
    costs["1000 people: finding one"] = app(work / "1000", work / "none", "--participant-label", 777, "--dry-run")
    costs["1000 people: finding all"] = app(work / "1000", work / "none", "--dry-run")
    costs |= {"`bids-epiloc --help`": cost(BIN / "bids-epiloc", "--help"), "`epiloc demo`": tool("demo", work / "demo")}
    show_costs("Cohorts: synthetic, one run of 100 volumes at 3 mm each", costs)


def main() -> None:
    parts = {part.__name__: part for part in (baseline, raw, cores, questions, session, volumes, cohorts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with real-mni, real-raw, melodic and the DICOM series")
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"of {', '.join(parts)}; default: all")
    args = parser.parse_args()
    threadpool_limits(1)
    for name in args.parts:
        with tempfile.TemporaryDirectory() as work:
            parts[name](args.data, Path(work))


if __name__ == "__main__":
    main()
