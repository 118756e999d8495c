"""Runs a job on batches of mail with joblib, on local processes or on a Dask cluster.

joblib is slow to import, so this module is imported only when there is enough mail to share out.
"""

import logging
import multiprocessing
import os
import signal
import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, ProcessPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice
from typing import Any, TypeVar

from joblib import Parallel, ParallelBackendBase, delayed, parallel_config

from spamnb.errors import SpamnbError, TemporaryError, UsageError
from spamnb.mailboxes import Mail

Result = TypeVar("Result")
Job = Callable[[list[Mail]], Result]
Results = Generator[Result, None, None]

FORK_IS_SAFE = sys.platform == "linux"
# For each worker. Two rounds are half a second of work, to get on with while the caller is busy.
BATCHES_PER_ROUND = 6
CLUSTER_CONNECT_SECONDS = 10
# joblib never hears of a task that Dask gave up on, so without a limit it would wait for ever.
CLUSTER_STALL_SECONDS = 120

_STREAMING = {"return_as": "generator", "pre_dispatch": "all", "batch_size": 1}


def _in_rounds(
    batches: Iterator[list[Mail]],
    count_workers: Callable[[], int],
    start: Callable[[list[list[Mail]]], Results[Result]],
) -> Iterator[Result]:
    """Starts the batches a round at a time, and yields their results in order.

    Given all the batches, joblib would run ahead of the caller without limit, and would fetch mail from
    another thread. So at most two rounds are under way.
    """
    # When a run is cut short, joblib warns of the results that nobody read.
    warnings.filterwarnings("ignore", module=r"joblib\.")
    rounds: deque[Results[Result]] = deque()
    try:
        while next_round := list(islice(batches, count_workers() * BATCHES_PER_ROUND)):
            rounds.append(start(next_round))
            if len(rounds) == 2:
                yield from rounds.popleft()
        while rounds:
            yield from rounds.popleft()
    finally:
        for unread in rounds:  # left to the garbage collector, it could abort the workers of a later run
            unread.close()


def on_processes(job: Job[Result], batches: Iterator[list[Mail]], jobs: int) -> Iterator[Result]:
    """Runs the job on each batch in `jobs` worker processes, and yields the results in order."""
    setup: dict[str, Any] = {"initializer": _set_up_worker, "initargs": (os.getpid(),)}

    def start(some: list[list[Mail]]) -> Results[Result]:
        # This may start workers, which must not hear Ctrl-C before they are told to ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            results: Results[Result] = Parallel(jobs, **backend, **_STREAMING)(map(delayed(job), some))
            return results
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    with ExitStack() as stack:
        backend = {"backend": "loky", **setup}
        if FORK_IS_SAFE:
            pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), **setup)
            stack.callback(pool.shutdown, cancel_futures=True)
            backend = {"backend": _PoolBackend(pool)}
        try:
            yield from _in_rounds(batches, lambda: jobs, start)
        except BrokenExecutor:
            raise TemporaryError(
                "a worker process was killed, perhaps for lack of memory; try --jobs 1"
            ) from None


class _PoolBackend(ParallelBackendBase):  # type: ignore[misc]
    """A joblib back end that runs tasks on a pool of forked processes.

    Of joblib's own, "loky" starts a new Python for each worker, and "multiprocessing" waits for ever for a
    worker that was killed.
    """

    supports_retrieve_callback = True

    def __init__(self, pool: ProcessPoolExecutor) -> None:
        super().__init__(nesting_level=0)
        self._pool = pool

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def submit(
        self, func: Callable[[], Result], callback: Callable[[Future[Result]], None]
    ) -> Future[Result]:
        future = self._pool.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future[Result]) -> Result:
        return future.result()


def _set_up_worker(parent: int) -> None:
    """Makes a worker leave Ctrl-C to its parent, and end when the parent does, even if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a broken pool ends its other workers with it

    # A timer, since a second thread would make every allocation take a lock.
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent or os._exit(0))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)


def on_cluster(job: Job[Result], batches: Iterator[list[Mail]], address: str) -> Iterator[Result]:
    """Runs the job on each batch on an existing Dask cluster, and yields the results in order."""
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--cluster needs Dask: pip install 'spamnb[cluster]'") from None
    # Dask logs a traceback for each lost connection; the errors below say what matters.
    for logger in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CLUSTER_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TemporaryError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def count_threads() -> int:
        threads: int = sum(client.nthreads().values())
        if not threads:
            raise TemporaryError(f"the Dask cluster at {address} has no workers")
        return threads

    def start(some: list[list[Mail]]) -> Results[Result]:
        with parallel_config("dask", client=client):
            parallel = Parallel(timeout=CLUSTER_STALL_SECONDS, **_STREAMING)
        results: Results[Result] = parallel(delayed(job)(list(map(_with_data, batch))) for batch in some)
        return results

    with client:
        try:
            yield from _in_rounds(batches, count_threads, start)
        except (multiprocessing.TimeoutError, CancelledError, OSError):
            raise TemporaryError(
                f"the Dask cluster at {address} stopped giving results; "
                "check that it is running, and that its workers have this version of spamnb"
            ) from None


def _with_data(mail: Mail) -> Mail:
    """Gives the mail with its bytes loaded, since a cluster's workers need not see our files."""
    with suppress(SpamnbError):  # The worker fails to read it too, and reports that.
        return mail._replace(data=mail.read())
    return mail
