"""Running sessions here, in a pool of processes, or on a Dask cluster. The task is the same by every route."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from bids_epiloc.errors import EpilocError, UsageError, optional_module
from bids_epiloc.inputs.dataset import Session
from bids_epiloc.inputs.images import open_series
from bids_epiloc.workflow.job import Job, Outcome
from bids_epiloc.workflow.session import analyse_session

log = logging.getLogger(__name__)
BASE_MB, MB_PER_VOLUME = 700, 1.5  # over what benchmarks/speed.py measures, with room to spare


@dataclass(frozen=True)
class Resources:
    nprocs: int | None = None  # None: every CPU that this job may use
    threads: int = 1
    mem_mb: int | None = None
    scheduler: str | None = None


def granted_cpus() -> int:
    """By affinity, so that a job with 2 of a node's 128 cores counts 2."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory_mb(session: Session, job: Job) -> int:
    """From the headers. Runs are analysed one at a time, unless they are joined."""
    try:
        volumes = [open_series(run.bolds[0]).shape[3] for run in session.runs]
    except EpilocError:
        return BASE_MB  # the session itself will say what is wrong
    return round(BASE_MB + MB_PER_VOLUME * (sum if job.settings.concatenate_runs else max)([0, *volumes]))


def worker_count(sessions: list[Session], job: Job, resources: Resources) -> int:
    workers = min((resources.nprocs or granted_cpus()) // resources.threads, len(sessions))
    if resources.mem_mb or workers > 1:
        need, name = max((memory_mb(session, job), session.name) for session in sessions)
        if resources.mem_mb and need > resources.mem_mb:
            raise UsageError(f"{name} needs about {need} MB, and --mem-mb allows {resources.mem_mb}. Raise it.")
        installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20
        workers = min(workers, (resources.mem_mb or installed) // need)
    return max(workers, 1)


def _task(session: Session, job: Job, threads: int) -> Outcome:
    with threadpool_limits(threads):
        return analyse_session(session, job)


def _died(session: Session) -> Outcome:
    return Outcome(error=f"{session.name}: its process was killed, perhaps for memory. Run again.", exit_code=1)


def _in_pool(sessions: list[Session], job: Job, workers: int, threads: int) -> Iterator[Outcome]:
    """One killed process breaks the pool. What was unfinished then gets a process to itself."""
    lost = []
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _watch_parent) as pool:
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


def _watch_parent() -> None:
    """A worker whose parent was killed must not go on, nor wait for work for ever."""
    parent = multiprocessing.parent_process()
    assert parent

    def wait() -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def _on_cluster(sessions: list[Session], job: Job, address: str, threads: int) -> Iterator[Outcome]:
    """Dask gives a dead worker's tasks to another. The workers must see the same files, at the same paths."""
    distributed = optional_module("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=20)
    except (OSError, ValueError) as error:
        raise UsageError(f"No Dask scheduler answers at {address}. Check --scheduler.") from error
    with client:
        futures = {client.submit(_task, session, job, threads, pure=False): session for session in sessions}
        for future in distributed.as_completed(futures):
            yield future.result() if future.status == "finished" else _died(futures[future])


def execute(sessions: list[Session], job: Job, resources: Resources) -> Iterator[Outcome]:
    if resources.scheduler:
        return _on_cluster(sessions, job, resources.scheduler, resources.threads)
    workers = worker_count(sessions, job, resources)
    log.debug("Using %d processes of %d threads.", workers, resources.threads)
    if workers > 1:
        return _in_pool(sessions, job, workers, resources.threads)
    return (_task(session, job, resources.threads) for session in sessions)
