"""Runs batches on local worker processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from itertools import islice
from typing import TypeVar

from spamnb.errors import TemporaryError
from spamnb.mailboxes import Mail

Result = TypeVar("Result")

_FIRST_BATCHES_A_JOB = 6


def on_processes(
    job: Callable[[list[Mail]], Result], batches: Iterator[list[Mail]], jobs: int
) -> Iterator[Result]:
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    first_round = list(islice(batches, jobs * _FIRST_BATCHES_A_JOB))
    pool = ProcessPoolExecutor(min(jobs, len(first_round)), context, initializer=_follow_parent)
    try:
        # This starts the workers, which must not hear Ctrl-C before they are told to ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            running = pool.map(job, first_round)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        del first_round
        # Importing joblib takes as long as a thousand messages, so the workers have those to get on with.
        from spamnb.batch.rounds import PoolBackend, in_rounds

        yield from in_rounds(job, batches, jobs, lambda: PoolBackend(pool), running=running)
    except BrokenExecutor:
        raise TemporaryError(
            "a worker process was killed, perhaps for lack of memory; try --jobs 1"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
