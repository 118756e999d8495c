"""A process that a worker starts to read messages in, with a pipe between them.

Threads would not do: a regular expression holds Python's lock until it ends, and a crash takes all with it.
The worker itself opens no model, as SQLite's connections must not cross a fork.
"""

import gc
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from spamnb.delivery.log import cause_of, log
from spamnb.delivery.spamd.service import Answer, Asked, Service

HUNG_SECONDS = 120


class Child:
    def __init__(self, work: Callable[[Connection], None], service: Service, *shared_files: int) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            self._process = os.fork()
            if not self._process:
                _work_and_exit(work, service, theirs, shared_files)

    def end(self) -> str:
        """Waits for it, and tells how it ended."""
        self.pipe.close()
        status = os.waitstatus_to_exitcode(os.waitpid(self._process, 0)[1])
        if status == -signal.SIGALRM:
            return f"gave no answer within {HUNG_SECONDS} s"
        return f"ended with status {status}"


def answer_or_die(service: Service, batch: list[Asked]) -> list[Answer]:
    signal.alarm(HUNG_SECONDS)
    answers = service.answer(batch)
    signal.alarm(0)
    return answers


def _work_and_exit(
    work: Callable[[Connection], None], service: Service, pipe: Connection, shared_files: tuple[int, ...]
) -> NoReturn:
    try:
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it ends with its pipe, after the open requests
        gc.freeze()  # or a collected socket would close its number again
        # A client sees no end of its reply while a copy of its socket is open.
        for low, high in pairwise(sorted([2, pipe.fileno(), *shared_files, os.sysconf("SC_OPEN_MAX")])):
            os.closerange(low + 1, high)
        with suppress(EOFError, ConnectionError):
            work(pipe)
        service.models.close()
        os._exit(os.EX_OK)
    except Exception as error:
        log(cause_of(error))
    finally:
        os._exit(os.EX_SOFTWARE)
