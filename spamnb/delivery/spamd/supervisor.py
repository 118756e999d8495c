"""Keeps the workers running, and stops them gently."""

import asyncio
import os
import signal
import socket
import time
from contextlib import AbstractContextManager

from spamnb.delivery.log import cause_of, log
from spamnb.delivery.spamd.listening import address_of
from spamnb.delivery.spamd.service import Service
from spamnb.delivery.spamd.worker import Worker
from spamnb.errors import MissingError

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}
# SIGHUP asks a daemon to reload, and there is nothing to do: every request sees the latest model.
_SIGNALS = {*_STOP_SIGNALS, signal.SIGCHLD, signal.SIGHUP}
_RESTART_PAUSE_SECONDS = 0.2


def serve(listening: AbstractContextManager[socket.socket], service: Service, worker_count: int) -> None:
    """Run until SIGTERM or SIGINT."""
    try:
        service.models.check_shared()
    except MissingError as error:
        log(f"no verdicts yet: {error}")
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)  # an ignored signal would never reach sigwait
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    # Workers stop when this pipe closes, so none outlives a supervisor that is killed.
    lifeline = os.pipe()
    workers: set[int] = set()
    try:
        with listening as listener:
            workers.update(_start_worker(listener, service, lifeline) for _ in range(worker_count))
            log(f"listening on {address_of(listener)}")
            while signal.sigwait(_SIGNALS) not in _STOP_SIGNALS:
                workers = set(filter(_is_running, workers))
                while len(workers) < worker_count:
                    time.sleep(_RESTART_PAUSE_SECONDS)
                    workers.add(_start_worker(listener, service, lifeline))
    finally:
        os.close(lifeline[1])
        for worker in workers:
            os.waitpid(worker, 0)


def _is_running(worker: int) -> bool:
    ended, status = os.waitpid(worker, os.WNOHANG)
    if ended:
        log(f"worker {worker} ended with status {os.waitstatus_to_exitcode(status)}")
    return not ended


def _start_worker(listener: socket.socket, service: Service, lifeline: tuple[int, int]) -> int:
    if worker := os.fork():
        return worker
    try:
        os.close(lifeline[1])
        asyncio.run(Worker(listener, service).run(lifeline[0]))
        os._exit(os.EX_OK)
    except Exception as error:
        log(cause_of(error))
    finally:
        os._exit(os.EX_SOFTWARE)
