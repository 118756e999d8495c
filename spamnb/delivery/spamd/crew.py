"""Processes that read messages for a worker, so that a slow or fatal message costs no one else a reply."""

import asyncio
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from spamnb.delivery.spamd.child import Child, answer_or_die
from spamnb.delivery.spamd.client import SMALL_MESSAGE_BYTES
from spamnb.delivery.spamd.service import Answer, Asked, Service
from spamnb.errors import SpamnbError

_PATIENCE_SECONDS = 0.1
_IDLE_SECONDS = 30


@dataclass(slots=True)
class _Job:
    asked: Asked
    answer: asyncio.Future[Answer]
    alone: bool


@dataclass(slots=True)
class _Reader:
    child: Child
    jobs: list[_Job] = field(default_factory=list)
    since: float = 0  # when it last took or finished jobs
    overdue: bool = False


class Crew:
    """One reader takes all that waits as a batch. Another is called in only if that one is overdue."""

    def __init__(self, service: Service, *, most_readers: int, most_together: int) -> None:
        self._service = service
        self._most_readers, self._most_together = most_readers, most_together
        self._loop = asyncio.get_running_loop()
        self._readers: list[_Reader] = []
        self._waiting: deque[_Job] = deque()
        self._timer: asyncio.TimerHandle | None = None

    def answer(self, asked: Asked) -> asyncio.Future[Answer]:
        job = _Job(asked, self._loop.create_future(), alone=len(asked.message) > SMALL_MESSAGE_BYTES)
        self._waiting.append(job)
        self._hand_out()
        return job.answer

    def dismiss_idle(self) -> None:
        for reader in list(self._readers):
            if not reader.jobs and self._loop.time() - reader.since > _IDLE_SECONDS:
                self._dismiss(reader)

    def close(self) -> None:
        while self._readers:
            self._dismiss(self._readers[-1])

    def _hand_out(self) -> None:
        while self._waiting and all(reader.overdue for reader in self._readers if reader.jobs):
            reader = next((reader for reader in self._readers if not reader.jobs), None)
            if not (reader or len(self._readers) < self._most_readers):
                break
            if not (jobs := self._next_batch()):
                break
            try:
                reader = reader or self._start_reader()
            except OSError as error:
                self._give_up(jobs, f"cannot start a process: {error.strerror}")
                continue
            reader.jobs, reader.since, reader.overdue = jobs, self._loop.time(), False
            with suppress(OSError):  # it has died, which _collect will see
                reader.child.pipe.send([job.asked for job in jobs])
        # A lone request needs no clock, as nobody waits behind it.
        for reader in self._readers:
            if reader.jobs and not (reader.overdue or self._timer) and (self._waiting or reader.jobs[1:]):
                self._timer = self._loop.call_at(
                    reader.since + _PATIENCE_SECONDS, self._lose_patience, reader
                )

    def _next_batch(self) -> list[_Job]:
        jobs: list[_Job] = []
        while self._waiting and len(jobs) < self._most_together:
            if jobs and (jobs[0].alone or self._waiting[0].alone):
                break
            if not (job := self._waiting.popleft()).answer.done():
                jobs.append(job)
        return jobs

    def _lose_patience(self, reader: _Reader) -> None:
        self._timer, reader.overdue = None, True
        if reader.jobs[1:]:
            self._retry_singly(reader.jobs)
        self._hand_out()

    def _retry_singly(self, jobs: list[_Job]) -> None:
        """One message spoiled its batch. Judging twice does no harm: the first answer counts."""
        for job in reversed(jobs):
            job.alone = True
            self._waiting.appendleft(job)

    def _collect(self, reader: _Reader) -> None:
        jobs, reader.jobs, reader.since = reader.jobs, [], self._loop.time()
        if self._timer and jobs and not reader.overdue:
            self._timer.cancel()
            self._timer = None
        try:
            _settle(jobs, reader.child.pipe.recv())
        except (EOFError, OSError):
            ending = self._dismiss(reader)
            if not jobs[1:]:
                self._give_up(jobs, f"the process that read the message {ending}")
            elif not reader.overdue:
                self._retry_singly(jobs)
        self._hand_out()

    def _give_up(self, jobs: list[_Job], cause: str) -> None:
        _settle(jobs, [self._service.failure(job.asked, SpamnbError(cause)) for job in jobs])

    def _start_reader(self) -> _Reader:
        self._readers.append(reader := _Reader(Child(self._read_batches, self._service)))
        self._loop.add_reader(reader.child.pipe.fileno(), self._collect, reader)
        return reader

    def _read_batches(self, pipe: Connection) -> None:
        while True:
            pipe.send(answer_or_die(self._service, pipe.recv()))

    def _dismiss(self, reader: _Reader) -> str:
        self._readers.remove(reader)
        self._loop.remove_reader(reader.child.pipe.fileno())
        return reader.child.end()


def _settle(jobs: list[_Job], answers: list[Answer]) -> None:
    for job, answer in zip(jobs, answers, strict=True):
        if not job.answer.done():
            job.answer.set_result(answer)
