"""Running sessions here, in a pool of processes, or on a Dask cluster. The task is the same by every route."""

import logging
from collections.abc import Iterator
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits

from bids_epiloc.errors import EpilocError, UsageError, optional_module
from bids_epiloc.inputs.dataset import RunFiles, Session
from bids_epiloc.inputs.images import open_series
from bids_epiloc.methods.base import PooledSearch
from bids_epiloc.workflow import limits
from bids_epiloc.workflow.job import Job, Outcome
from bids_epiloc.workflow.processes import process_pool
from bids_epiloc.workflow.session import analyse_session

log = logging.getLogger(__name__)
BASE_MB, MB_PER_VOLUME = 700, 1.5  # over what benchmarks/speed.py measures, with room to spare


@dataclass(frozen=True)
class Resources:
    """What the user allows the analysis to use."""

    nprocs: int | None = None  # None: every CPU that this job may use
    threads: int = 1
    mem_mb: int | None = None
    scheduler: str | None = None


def _volumes(run: RunFiles) -> int:
    """Count a run's volumes from its header. A damaged run has none: its session will say what is wrong."""
    try:
        return open_series(run.bolds[0]).shape[3]
    except EpilocError:
        return 0


def memory_mb(session: Session, job: Job) -> int:
    """Estimate a session's memory from its headers. Runs are held one at a time, unless they are joined or pooled."""
    volumes = [_volumes(run) for run in session.runs]
    pooled = any(isinstance(search, PooledSearch) for method in job.methods for search in method.searches)
    at_once = sum(volumes) if job.settings.concatenate_runs or pooled else max(volumes, default=0)
    return round(BASE_MB + MB_PER_VOLUME * at_once)


def _available_mb(resources: Resources) -> float:
    return min(resources.mem_mb or limits.installed_mb(), limits.memory_limit_mb())


def worker_count(sessions: list[Session], job: Job, resources: Resources) -> int:
    """Choose how many processes fit the CPUs and the memory, and refuse a session past --mem-mb."""
    workers = min((resources.nprocs or limits.granted_cpus()) // resources.threads, len(sessions))
    need, name = max((memory_mb(session, job), session.name) for session in sessions)
    if resources.mem_mb and need > resources.mem_mb:
        raise UsageError(f"{name} needs about {need} MB, and --mem-mb allows {resources.mem_mb}. Raise it.")
    granted = limits.memory_limit_mb()
    if need > granted:
        log.warning(
            "%s needs about %d MB, and this job may use %d. If it is killed, ask for more.", name, need, granted
        )
    return max(min(workers, int(_available_mb(resources) // need)), 1)


def run_worker_count(sessions: list[Session], job: Job, resources: Resources, workers: int) -> int:
    """Share out the CPUs and memory that `workers` sessions at a time leave, for measuring their runs side by side."""
    cpus = (resources.nprocs or limits.granted_cpus()) // resources.threads // workers
    if cpus < 2:
        return 1
    need = max(memory_mb(session, job) for session in sessions)
    return max(min(cpus, int((_available_mb(resources) / workers - BASE_MB) // need)), 1)


def _task(session: Session, job: Job, threads: int) -> Outcome:
    with threadpool_limits(threads):
        return analyse_session(session, job)


def _died(session: Session) -> Outcome:
    return Outcome(error=f"{session.name}: its process was killed, perhaps for memory. Run again.", exit_code=1)


def _in_pool(sessions: list[Session], job: Job, workers: int, threads: int) -> Iterator[Outcome]:
    """Run sessions in a pool. One killed process breaks it, and each unfinished session then gets its own."""
    lost = []
    with process_pool(workers) as pool:
        futures = {pool.submit(_task, session, job, threads): session for session in sessions}
        try:
            for future in as_completed(futures):
                if isinstance(future.exception(), BrokenProcessPool):
                    lost.append(futures[future])
                else:
                    yield future.result()
        finally:
            pool.shutdown(cancel_futures=True)
    if len(sessions) == 1:
        yield from map(_died, lost)
        return
    for session in lost:
        yield from _in_pool([session], job, 1, threads)


def _failed_on_cluster(session: Session, error: Exception) -> Outcome:
    """Report a task that Dask could not run. The analysis itself raises nothing, so the cause lies in the cluster."""
    return Outcome(
        error=f"{session.name}: Dask could not run it ({type(error).__name__}: {error}). Check that the scheduler "
        "is up, and that its workers have the same bids_epiloc and see the same paths.",
        exit_code=1,
    )


def _on_cluster(sessions: list[Session], job: Job, address: str, threads: int) -> Iterator[Outcome]:
    """Run sessions on Dask, which gives a dead worker's tasks to another. Workers must see the same paths."""
    distributed = optional_module("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=20)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}. Check --scheduler.") from error
    with client:
        futures = {client.submit(_task, session, job, threads, pure=False): session for session in sessions}
        for future in distributed.as_completed(futures):
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = _died(futures[future])
            except Exception as error:
                outcome = _failed_on_cluster(futures[future], error)
            yield outcome


def execute(sessions: list[Session], job: Job, resources: Resources) -> Iterator[Outcome]:
    """Run the sessions by the route that the resources ask for, and yield each outcome as it comes."""
    if resources.scheduler:
        return _on_cluster(sessions, job, resources.scheduler, resources.threads)
    workers = worker_count(sessions, job, resources)
    job = replace(job, run_workers=run_worker_count(sessions, job, resources, workers))
    log.debug("Using %d processes of %d threads.", workers, resources.threads)
    if workers > 1:
        return _in_pool(sessions, job, workers, resources.threads)
    return (_task(session, job, resources.threads) for session in sessions)
