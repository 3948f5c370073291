"""Several processes, a Dask cluster, and kills. The results must be those of one undisturbed process."""

import gzip
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client, KilledWorker, LocalCluster
from support import BIN, app, contents, dataset, read_json, verdict, write

from bids_epiloc.derivatives.images import as_image, gzipped
from bids_epiloc.derivatives.models import load_methods
from bids_epiloc.inputs.dataset import Dataset, Session
from bids_epiloc.inputs.discovery import find_sessions
from bids_epiloc.inputs.selection import Filters
from bids_epiloc.settings import Settings
from bids_epiloc.workflow import limits
from bids_epiloc.workflow.executor import BASE_MB, Resources, execute, memory_mb, worker_count
from bids_epiloc.workflow.job import Job

OPTIONS = ["participant", "--method", "epiloc", "hunyadi", "epik"]


def differences(out, study, pattern="sub-*/**/*"):
    ours, theirs = contents(out, pattern), contents(study / "out", pattern)
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_an_image_has_the_same_bytes_wherever_in_memory_it_is_compressed():
    """ISA-L fails this: about one in 3000 of its streams differs."""
    content = as_image(np.zeros((20, 20, 20), np.float32), np.eye(4)).to_bytes()
    streams = [gzipped([content]) for _ in range(6000)]
    starts = [next(stream) for stream in streams]  # all are open at once, so each lies elsewhere
    outputs = {start + b"".join(stream) for start, stream in zip(starts, streams, strict=True)}
    assert [gzip.decompress(output) for output in outputs] == [content]


def test_processes_are_bounded_by_cpus_threads_and_memory(study, monkeypatch):
    sessions, job = find_sessions(Dataset.open(study / "data"), Filters()) * 10, Job(Path(), Settings(), [])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {5, 9}, raising=False)
    monkeypatch.setattr(limits, "MEMBERSHIP", Path("no-cgroups"))
    need = memory_mb(sessions[0], job)
    asked = [Resources(), Resources(8, 2, 99 * need), Resources(8, 1, 3 * need + 1)]
    assert [worker_count(sessions, job, resources) for resources in asked] == [2, 4, 3]


def test_a_method_that_holds_all_runs_is_planned_memory_for_all(study):
    three_runs = find_sessions(Dataset.open(study / "data"), Filters())[0]
    alone, pooled = (
        memory_mb(three_runs, Job(Path(), Settings(), load_methods([name], []))) for name in ("epiloc", "eeg")
    )
    assert pooled - BASE_MB == pytest.approx(3 * (alone - BASE_MB), abs=2)


@pytest.mark.parametrize(
    ("membership", "files", "workers"),
    [
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "max"}, 3),
        ("0::/job/step", {"job/cpu.max": "200000 100000", "job/step/cpu.max": "max 100000"}, 2),
        ("0::/job/step", {"job/memory.max": f"{4.5 * BASE_MB * 2**20:.0f}", "job/step/memory.max": "max"}, 4),
        ("3:cpu,cpuacct:/docker/x", {"cpu/cpu.cfs_quota_us": "500000", "cpu/cpu.cfs_period_us": "100000"}, 5),
        ("4:memory:/slurm/job\n0::/", {"memory/slurm/job/memory.limit_in_bytes": f"{2 * BASE_MB * 2**20}"}, 2),
        ("4:memory:/mine\n3:cpu:/", {"memory/theirs/memory.limit_in_bytes": "1", "cpu/cpu.cfs_quota_us": "-1"}, 8),
        ("0::/", {"memory.max": "1000000"}, 1),
    ],
)
def test_processes_are_bounded_by_control_groups(tmp_path, monkeypatch, membership, files, workers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(limits, "MEMBERSHIP", write(tmp_path / "membership", membership))
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    for name, text in files.items():
        write(tmp_path / name, text + "\n")
    sessions = [Session(None, "01", None, (), {})] * 20
    assert worker_count(sessions, Job(Path(), Settings(), []), Resources(mem_mb=99 * BASE_MB)) == workers


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_dask_tasks_error_is_named_and_only_a_kill_is_called_one(monkeypatch):
    def fail(session, job):
        if session.participant == "killed":
            raise KilledWorker("task", SimpleNamespace(address="worker"), 3)
        raise ModuleNotFoundError("No module named 'isal'")

    monkeypatch.setattr("bids_epiloc.workflow.executor.analyse_session", fail)
    sessions = [Session(None, label, None, (), {}) for label in ("broken", "killed")]
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        outcomes = execute(sessions, Job(Path(), Settings(), []), Resources(scheduler=cluster.scheduler_address))
        broken, killed = sorted(outcome.error for outcome in outcomes)
    assert "No module named 'isal'" in broken and "memory" not in broken
    assert "killed, perhaps for memory" in killed


def test_one_persons_runs_are_measured_side_by_side_with_the_same_bytes(study, tmp_path):
    words = [study / "data", tmp_path, *OPTIONS, "--participant-label", "01", "--nprocs", "2"]
    worker = subprocess.Popen([BIN / "bids-epiloc", *words])
    children = Path(f"/proc/{worker.pid}/task/{worker.pid}/children")
    wait_for(lambda: len(children.read_text().split()) >= 3)  # two workers, and multiprocessing's own helper
    assert worker.wait() == 0 and not differences(tmp_path, study, "sub-01/**/*")
    assert not differences(tmp_path, study, "sub-01.html")


def test_a_pool_and_a_job_array_write_one_folder_at_once(study, tmp_path):
    command = [BIN / "bids-epiloc", study / "data", tmp_path, *OPTIONS]
    jobs = [subprocess.Popen([*command, *more]) for more in (["--nprocs", "2"], ["--participant-label", "02"])]
    assert [job.wait() for job in jobs] == [0, 0]
    assert not differences(tmp_path, study) and not differences(tmp_path, study, "*.html")


@pytest.mark.parametrize(
    ("data", "links", "more", "mounted"),
    [
        ("my $data", {}, [], False),
        ("my $data", {}, ["--raw-dir", "my raw"], True),
        ("my $data", {"raw": "../my raw"}, [], True),
        ("my raw/derivatives/fmriprep", {"raw": "gone"}, [], True),
    ],
)
def test_the_slurm_script_submits_each_participant_and_then_the_group(tmp_path, data, links, more, mounted):
    """The stand-in for sbatch runs each job at once, and the one for apptainer notes its arguments."""
    stand_ins = {
        "sbatch": 'job=$(cat); echo "$*" >>submitted; [[ $* =~ --array\\ 1-([0-9]+) ]]\n'
        'for n in $(seq "${BASH_REMATCH[1]:-1}"); do SLURM_ARRAY_TASK_ID=$n bash -c "$job"; done; echo "77;site"',
        "apptainer": 'IFS="|"; echo "$*" >>ran',
    }
    for name, text in stand_ins.items():
        write(tmp_path / "bin" / name, f"#!/usr/bin/env bash\n{text}\n").chmod(0o755)
    for folder in (f"{data}/sub-a", f"{data}/sub-b", "my raw/sub-a"):
        (tmp_path / folder).mkdir(parents=True)
    write(tmp_path / data / "dataset_description.json", {"DatasetLinks": links})
    dataset(tmp_path / "my raw", "raw")
    command = [Path(__file__).parents[1] / "examples/slurm.sh", "app.sif", data, "out", *more, "--task-id", "x y"]
    subprocess.run(command, cwd=tmp_path, env={"PATH": f"{tmp_path}/bin:{os.defpath}"}, check=True)
    ran, raw = (tmp_path / "ran").read_text().splitlines(), "|--raw-dir|/raw" if mounted else ""
    assert [line.partition("|/data|/out|")[2] for line in ran] == [
        *(f"participant|--participant-label|sub-{label}|--mem-mb|3000{raw}|--task-id|x y" for label in "ab"),
        f"group{raw}",
    ]
    assert f"|{tmp_path}/{data}:/data:ro|" in ran[0] and (f"|-B|{tmp_path}/my raw:/raw:ro|" in ran[0]) == mounted
    assert (tmp_path / "submitted").read_text().endswith("--dependency afterany:77\n")


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_dask_cluster_survives_a_killed_worker(study, tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, memory_limit=0) as cluster, Client(cluster) as client, ThreadPoolExecutor() as thread:
        pids, words = client.run(os.getpid), [study / "data", tmp_path, *OPTIONS]
        running = thread.submit(subprocess.run, [BIN / "bids-epiloc", *words, "--scheduler", cluster.scheduler_address])
        wait_for(lambda: list(tmp_path.glob("log/.staging-*/sub-*")))
        os.kill(pids[next(worker for worker, tasks in client.processing().items() if tasks)], signal.SIGKILL)
        assert running.result().returncode == 0
    assert not differences(tmp_path, study)


def assert_whole(out):
    for path in out.glob("sub-*/func/*_verdict.json"):
        record = read_json(path)
        assert all((out / name).exists() for name in record["Files"] + record["Needs"])
        ids = {read_json(path)["Id"] for path in out.glob("sub-02/func/*ica_decomposition.json")}
        assert {run["Decomposition"] for run in record["Runs"]} == ids


def test_kills_at_random_moments_leave_nothing_half_written(study, tmp_path):
    words = [study / "data", tmp_path, *OPTIONS, "--participant-label", "02"]
    for delay in np.random.default_rng(0).uniform(0, 3, 3):
        shutil.rmtree(tmp_path / "log", ignore_errors=True)
        with subprocess.Popen([BIN / "bids-epiloc", *words, "--overwrite"]) as job:
            wait_for(lambda: list(tmp_path.glob("log/.staging-*/sub-*")))
            time.sleep(delay)
            job.kill()
        assert_whole(tmp_path)
    app(*words)
    assert not differences(tmp_path, study, "sub-02/**/*") and not list(tmp_path.rglob(".staging*"))


def test_a_stop_at_any_step_of_replacing_results_mixes_no_old_with_new(study, tmp_path, monkeypatch):
    """Replacing takes milliseconds, so a kill at a random time would never land in it."""
    out = tmp_path / "out"
    shutil.copytree(study / "out", out, ignore=shutil.ignore_patterns("sub-01*", "sub-03*"))
    states = []

    def watched(original):
        def step(path, *args, **options):
            original(path, *args, **options)
            assert_whole(out)
            seeds = {read_json(own)["Settings"]["random_seed"] for own in out.glob("sub-02/func/*_verdict.json")}
            states.append((seeds, (out / "sub-02.html").exists()))

        return step

    for name in ("replace", "unlink"):
        monkeypatch.setattr(Path, name, watched(getattr(Path, name)))
    app(study / "data", out, "participant", "--participant-label", "02", "--random-seed", 1, "--overwrite")
    assert len(states) > 30 and all(len(seeds) <= 1 for seeds, _ in states)
    assert not any(report for seeds, report in states if not seeds) and verdict(out, "sub-02")["Verdict"] == "none"
