import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from spamnb.corpus.intake import MESSAGES_PER_BATCH, Workers
from spamnb.corpus.parallel import BATCHES_PER_ROUND
from spamnb.errors import TemporaryError
from spamnb.mailboxes import Mail

BATCHES = 80
ENDLESS_RUN = """
import itertools, sys
from spamnb import Workers
from tests.corpus.test_workers import mails, process_id
seen = set()
try:
    for process in Workers(2).run(process_id, itertools.cycle(mails())):
        if process not in seen:
            seen.add(process)
            print(process, flush=True)
except KeyboardInterrupt:
    sys.exit(130)
"""


def mails():
    return (Mail(str(number), None, "", 1, None, 0.0, b"") for number in range(BATCHES * MESSAGES_PER_BATCH))


def numbered(folder, batch):
    """Gives the batch's number and the process, and leaves a file to show that it ran."""
    number = int(batch[0].source) // MESSAGES_PER_BATCH
    time.sleep(0.01 * (number % 7 == 1))
    (folder / str(number)).touch()
    return number, os.getpid()


def process_id(batch):
    time.sleep(0.005)
    return os.getpid()


def killed(batch):
    os.kill(os.getpid(), signal.SIGKILL)


def test_results_come_in_order_and_no_worker_stays(tmp_path):
    numbers, processes = zip(*Workers(2).run(partial(numbered, tmp_path), mails()), strict=True)
    assert numbers == tuple(range(BATCHES))
    assert len(workers := set(processes) - {os.getpid()}) == 2
    for worker in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(worker, 0)


def test_workers_go_on_while_the_caller_is_busy_but_only_so_far(tmp_path):
    results, deadline = Workers(2).run(partial(numbered, tmp_path), mails()), time.monotonic() + 60
    round_size = 2 * BATCHES_PER_ROUND
    for taken in range(30):
        next(results)
        allowed = (taken // round_size + 2) * round_size
        while len(os.listdir(tmp_path)) < allowed:
            assert time.monotonic() < deadline, "the workers stand idle"
            time.sleep(0.01)
    results.close()
    assert len(os.listdir(tmp_path)) == allowed


def test_results_come_in_order_where_forking_is_unsafe(set_constant):
    set_constant("FORK_IS_SAFE", False)
    results = Workers(2).run(lambda batch: int(batch[0].source) // MESSAGES_PER_BATCH, mails())
    assert list(results) == list(range(BATCHES))


@pytest.mark.parametrize("forks", [True, False])
def test_a_killed_worker_is_a_temporary_error(set_constant, forks):
    set_constant("FORK_IS_SAFE", forks)
    with pytest.raises(TemporaryError, match="killed"):
        list(Workers(2).run(killed, mails()))


@pytest.mark.parametrize(
    ("send", "number", "status"), [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -9)]
)
def test_workers_end_quietly_on_ctrl_c_and_when_their_parent_is_killed(send, number, status):
    parent = subprocess.Popen(
        [sys.executable, "-c", ENDLESS_RUN],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=Path(__file__).parents[2],
        start_new_session=True,
    )
    try:
        assert parent.stdout.readline() and parent.stdout.readline()
        send(parent.pid, number)
        # The workers hold the pipes too, so this returns only when they have ended.
        errors = parent.communicate(timeout=60)[1]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(parent.pid, signal.SIGKILL)
    assert (parent.returncode, errors) == (status, b"")
