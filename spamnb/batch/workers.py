"""Cuts a stream of mail into batches, and runs a job on each, in order and in bounded memory."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from spamnb.mailboxes import Mail

Result = TypeVar("Result")

BATCH_MESSAGES = 128
_BATCH_BYTES = 4_000_000
_BATCHES_WORTH_PROCESSES = 8
_MOST_DEFAULT_JOBS = 8


class Workers(NamedTuple):
    """Who reads and tokenises. The result is the same for all of them."""

    jobs: int | None = 1  # processes; None is one a core, if there is enough mail to repay starting them
    cluster: str | None = None  # the address of a Dask scheduler

    def run(self, job: Callable[[list[Mail]], Result], mails: Iterable[Mail]) -> Iterator[Result]:
        batches = _batches(mails)
        head = list(islice(batches, 2 if self.jobs else _BATCHES_WORTH_PROCESSES))
        batches = chain(head, batches)
        jobs = self.jobs or (_cores() if len(head) == _BATCHES_WORTH_PROCESSES else 1)
        if self.cluster and head:
            from spamnb.batch.cluster import on_cluster

            return on_cluster(job, batches, self.cluster)
        if jobs > 1 and len(head) > 1:
            from spamnb.batch.processes import on_processes

            return on_processes(job, batches, jobs)
        return map(job, batches)


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_DEFAULT_JOBS)


def _batches(mails: Iterable[Mail]) -> Iterator[list[Mail]]:
    batch: list[Mail] = []
    size = 0
    for mail in mails:
        batch.append(mail)
        size += mail.size
        if len(batch) == BATCH_MESSAGES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
