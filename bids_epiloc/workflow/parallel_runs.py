"""Measuring one session's runs side by side, where there are more CPUs than sessions."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from pathlib import Path

from bids_epiloc.analysis.runs import Run
from bids_epiloc.analysis.store import Store
from bids_epiloc.derivatives.staging import Stage
from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.settings import Settings
from bids_epiloc.workflow.job import Job
from bids_epiloc.workflow.loading import Loader
from bids_epiloc.workflow.processes import process_pool
from bids_epiloc.workflow.reuse import StoredResults
from bids_epiloc.workflow.tracking import Tracked, track

Staged = tuple[list[Path], list[Path]]  # the names that a worker wrote, and those that it made obsolete


def _warm_up() -> None:
    """Do nothing. To find this function, a worker imports the analysis."""


def _track_all(dataset: Dataset, runs: Sequence[RunFiles], settings: Settings) -> dict[str, Tracked]:
    return {run.name: track(dataset, run, settings) for run in runs}


def _prepare(loader: Loader, names: Sequence[str], pool: Executor, workers: int) -> None:
    """Load the runs' anatomy here, once for all. Meanwhile, the other CPUs find the motion of those that are raw."""
    raw, helpers = [run for run in loader.session.runs if run.raw and run.name in names], workers - 1
    shares = [raw[number::helpers] for number in range(helpers)]
    futures = [pool.submit(_track_all, loader.session.dataset, share, loader.settings) for share in shares]
    pool.submit(_warm_up)
    for name in names:
        loader.anatomy_of(name)
    for future in futures:
        if future.exception() is None:  # a run that failed fails again in its turn
            loader.tracked |= future.result()


def _in_worker[Result](step: Callable[[Run, Store], Result], run: Run, store: StoredResults) -> tuple[Result, Staged]:
    written, obsolete = set(store.stage.written), set(store.stage.obsolete)
    result = step(run, store)
    new = [name for name in store.stage.written if name not in written]
    return result, (new, [name for name in store.stage.obsolete if name not in obsolete])


class ParallelResults(StoredResults):
    """A store whose workers write into the session's staging folder. Their files count once a run is adopted."""

    def __init__(self, stage: Stage, job: Job) -> None:
        super().__init__(stage, job.settings, job.overwrite)
        self.workers = job.run_workers
        self.loader: Loader | None = None
        self._staged: dict[str, Staged] = {}

    def work_ahead[Result](self, runs: Sequence[Run], step: Callable[[Run, Store], Result]) -> dict[str, Result]:
        """Take the new runs through a step. One that fails is left out, so that it fails again in its turn."""
        new = [run for run in runs if self.recall_check(run) is None] if self.workers > 1 else []
        if len(new) < 2 or self.loader is None:
            return {}
        pool = process_pool(workers := min(self.workers, len(new)))
        try:
            _prepare(self.loader, [run.name for run in new], pool, workers)
            futures = {run.name: pool.submit(_in_worker, step, run, self) for run in new}
            done = {name: future.result() for name, future in futures.items() if future.exception() is None}
        finally:
            pool.shutdown(cancel_futures=True)
        self._staged = {name: staged for name, (_, staged) in done.items()}
        return {name: result for name, (result, _) in done.items()}

    def adopt(self, run: Run) -> None:
        written, obsolete = self._staged.pop(run.name)
        self.stage.written |= dict.fromkeys(written)
        self.stage.obsolete += obsolete
