"""Hands batches to joblib a round at a time, since it would run ahead of its reader without limit."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from itertools import islice
from typing import Any, TypeVar

from joblib import Parallel, ParallelBackendBase, delayed

from spamnb.mailboxes import Mail

Result = TypeVar("Result")

_ROUND_BATCHES_A_JOB = 3


def in_rounds(
    job: Callable[[list[Mail]], Result],
    batches: Iterator[list[Mail]],
    jobs: int,
    backend: Callable[[], object],
    timeout: int | None = None,
    running: Iterator[Result] | None = None,
) -> Iterator[Result]:
    """The results in order, after those of a round that is running already. Two rounds run at a time."""
    # When a run is cut short, joblib warns of the results that nobody read.
    warnings.filterwarnings("ignore", module=r"joblib\.parallel")
    while batches_of_round := list(islice(batches, jobs * _ROUND_BATCHES_A_JOB)):
        parallel = Parallel(
            jobs, backend(), return_as="generator", pre_dispatch="all", batch_size=1, timeout=timeout
        )
        started = parallel(map(delayed(job), batches_of_round))
        yield from running or ()
        running = started
    yield from running or ()


class PoolBackend(ParallelBackendBase):  # type: ignore[misc]
    """Lets joblib use forked workers. Its own start a new Python each, which doubles a short run."""

    supports_retrieve_callback = True

    def __init__(self, pool: Executor) -> None:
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
