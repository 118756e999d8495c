"""Runs batches on an existing Dask cluster, through joblib."""

import logging
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress

from spamnb.batch.rounds import Result, in_rounds
from spamnb.errors import SpamnbError, TemporaryError, UsageError
from spamnb.mailboxes import Mail

_CONNECT_SECONDS = 10
# joblib never hears of a task that Dask gave up on, so without a limit it would wait for ever.
_STALL_SECONDS = 120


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
            yield from in_rounds(job, loaded, max(jobs, 2), lambda: Backend(client=client), _STALL_SECONDS)
        except (multiprocessing.TimeoutError, CancelledError):
            raise TemporaryError(
                f"the Dask cluster at {address} stopped giving results; "
                "check that it is running, and that its workers have this version of spamnb"
            ) from None


def _loaded(mail: Mail) -> Mail:
    """The mail with its bytes, since a cluster's workers need not see our files."""
    with suppress(SpamnbError):  # The worker fails to read it too, and reports that.
        return mail._replace(data=mail.read())
    return mail
