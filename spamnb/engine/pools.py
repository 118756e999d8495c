"""Runs batches through joblib, on local processes or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from joblib import Parallel, ParallelBackendBase, delayed

from spamnb.errors import SpamnbError, TemporaryError, UsageError
from spamnb.mailboxes import Mail

Result = TypeVar("Result")

_ROUND_BATCHES_A_JOB = 3
_CONNECT_SECONDS = 10


def on_processes(
    job: Callable[[list[Mail]], Result], batches: Iterator[list[Mail]], jobs: int
) -> Iterator[Result]:
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(jobs, context, initializer=_follow_parent)
    try:
        yield from _in_rounds(job, batches, jobs, lambda: _PoolBackend(pool))
    except BrokenExecutor:
        raise TemporaryError(
            "a worker process was killed, perhaps for lack of memory; try --jobs 1"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def on_cluster(
    job: Callable[[list[Mail]], Result], batches: Iterator[list[Mail]], address: str
) -> Iterator[Result]:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--cluster needs Dask: pip install 'spamnb[cluster]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise TemporaryError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        jobs = sum(client.nthreads().values())
        if not jobs:
            raise TemporaryError(f"the Dask cluster at {address} has no workers")
        loaded = ([_loaded(mail) for mail in batch] for batch in batches)
        yield from _in_rounds(job, loaded, max(jobs, 2), lambda: "dask")


def _in_rounds(
    job: Callable[[list[Mail]], Result],
    batches: Iterator[list[Mail]],
    jobs: int,
    backend: Callable[[], object],
) -> Iterator[Result]:
    """joblib runs ahead of its reader without limit, so it gets only two rounds of batches at a time."""
    # When a run is cut short, joblib warns of the results that nobody read.
    warnings.filterwarnings("ignore", module=r"joblib\.parallel")
    running: Iterator[Result] = iter(())
    while batches_of_round := list(islice(batches, jobs * _ROUND_BATCHES_A_JOB)):
        parallel = Parallel(jobs, backend(), return_as="generator", pre_dispatch="all", batch_size=1)
        started = parallel(map(delayed(job), batches_of_round))
        yield from running
        running = started
    yield from running


def _loaded(mail: Mail) -> Mail:
    """The mail with its bytes, since a cluster's workers need not see our files."""
    with suppress(SpamnbError):  # The worker fails to read it too, and reports that.
        return mail._replace(data=mail.read())
    return mail


class _PoolBackend(ParallelBackendBase):  # type: ignore[misc]
    """Lets joblib use forked workers. Its own start a new Python each, which doubles a short run."""

    supports_retrieve_callback = True

    def __init__(self, pool: ProcessPoolExecutor) -> None:
        super().__init__()
        self._pool = pool

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Callable[[Future[Any]], None]) -> Future[Any]:
        future = self._pool.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        return future.result()


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
