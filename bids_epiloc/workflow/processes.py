"""Pools of worker processes."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor


def _watch_parent() -> None:
    """End this worker when its parent is killed, so that it neither goes on nor waits for work for ever."""
    parent = multiprocessing.parent_process()
    assert parent

    def wait() -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def process_pool(workers: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _watch_parent)
