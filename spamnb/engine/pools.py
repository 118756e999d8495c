"""Runs batches through joblib, on local processes or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

from joblib import Parallel, ParallelBackendBase, delayed

from spamnb.errors import SpamnbError, TemporaryError, UsageError
from spamnb.mailboxes import Mail

Result = TypeVar("Result")

_ROUND_BATCHES_A_JOB = 3
_CONNECT_SECONDS = 10
# joblib never hears of a task that Dask gave up on, so without a limit it would wait for ever.
_STALL_SECONDS = 120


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
    from joblib._dask import DaskDistributedBackend

    class Backend(DaskDistributedBackend):  # type: ignore[misc]
        def effective_n_jobs(self, n_jobs: int) -> int:
            """Told of just one worker thread, joblib would quietly do the work here."""
            return n_jobs

    # Dask logs a traceback for each lost connection; the errors below say what matters.
    for logger in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TemporaryError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        jobs = sum(client.nthreads().values())
        if not jobs:
            raise TemporaryError(f"the Dask cluster at {address} has no workers")
        loaded = ([_loaded(mail) for mail in batch] for batch in batches)
        try:
            yield from _in_rounds(job, loaded, max(jobs, 2), lambda: Backend(client=client), _STALL_SECONDS)
        except (multiprocessing.TimeoutError, CancelledError):
            raise TemporaryError(
                f"the Dask cluster at {address} stopped giving results; "
                "check that it is running, and that its workers have this version of spamnb"
            ) from None


def _in_rounds(
    job: Callable[[list[Mail]], Result],
    batches: Iterator[list[Mail]],
    jobs: int,
    backend: Callable[[], object],
    timeout: int | None = None,
) -> Iterator[Result]:
    """joblib runs ahead of its reader without limit, so it gets only two rounds of batches at a time."""
    # When a run is cut short, joblib warns of the results that nobody read.
    warnings.filterwarnings("ignore", module=r"joblib\.parallel")
    running: Iterator[Result] = iter(())
    while batches_of_round := list(islice(batches, jobs * _ROUND_BATCHES_A_JOB)):
        parallel = Parallel(
            jobs, backend(), return_as="generator", pre_dispatch="all", batch_size=1, timeout=timeout
        )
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
        # This may fork a worker, which must not hear Ctrl-C before it is told to ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            future = self._pool.submit(func)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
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
