"""A message that stalls or kills the process that reads it costs other clients nothing."""

import signal
import sys
import zlib
from contextlib import suppress

import psutil
import pytest

from tests.delivery.sample import FORGED_HAM, HAM, SPAM, sample_model
from tests.delivery.server import Reply, read_to_end, request, running, wait_for

# A stopped process is as deaf as one inside a parser, for as long as the test likes.
SABOTAGED = """
import os, signal
from spamnb.cli import main
from spamnb.delivery.spamd.service import Service

answer = Service.answer

def sabotaged(self, batch):
    for name in ("SIGSTOP", "SIGKILL"):
        if any(name.encode() in asked.message for asked in batch):
            os.kill(os.getpid(), getattr(signal, name))
    return answer(self, batch)

Service.answer = sabotaged
main()
"""


def compressed(verb, message):
    """Such a request always goes to the crew."""
    return request(verb, zlib.compress(message), "Compress: zlib")


def processes(server):
    return psutil.Process(server.process.pid).children(recursive=True)


def stalled(server):
    return [process for process in processes(server) if process.status() == psutil.STATUS_STOPPED]


def resume(server):
    for process in processes(server):
        with suppress(psutil.NoSuchProcess):
            process.resume()


@pytest.fixture
def server(tmp_path):
    arguments = ["serve", "--model", sample_model(tmp_path), "--listen", "0", "--allow-learning"]
    with running([sys.executable, "-c", SABOTAGED, *arguments]) as server:
        try:
            yield server
        finally:
            resume(server)


@pytest.mark.parametrize(
    "slow",
    [
        request("CHECK", HAM + b"SIGSTOP"),
        compressed("CHECK", HAM + b"SIGSTOP"),
        request("CHECK", HAM.ljust(300_000) + b"SIGSTOP"),
        request("TELL", HAM + b"SIGSTOP", "Message-class: ham", "Set: local"),
    ],
    ids=["ordinary", "compressed", "large", "correction"],
)
def test_slow_messages_hold_up_nobody(server, slow):
    connections = [server.connect(slow)]
    wait_for(lambda: stalled(server))
    connections.append(server.connect(slow))
    wait_for(lambda: len(stalled(server)) == 2)
    assert server.ask("CHECK", SPAM).is_spam
    assert server.ask("CHECK", SPAM.ljust(300_000)).is_spam
    assert server.ask("TELL", SPAM, "Message-class: spam", "Set: local").headers == {"DidSet": "local"}
    resume(server)
    assert [Reply.parse(read_to_end(connection)).code for connection in connections] == [0, 0]


def in_one_batch(server, spoiler):
    """Connections that reach the crew at once: three spams, the spoiler, and three more."""
    [worker] = psutil.Process(server.process.pid).children()
    worker.send_signal(signal.SIGSTOP)
    spams = [compressed("PROCESS", SPAM)] * 3
    connections = [server.connect(each) for each in [*spams, compressed("PROCESS", spoiler), *spams]]
    worker.send_signal(signal.SIGCONT)
    return connections.pop(3), connections


def test_a_slow_message_does_not_hold_up_its_batch(server):
    slow, others = in_one_batch(server, HAM + b"SIGSTOP")
    assert all(Reply.parse(read_to_end(connection)).is_spam for connection in others)
    with slow:
        resume(server)


def test_a_fatal_message_is_passed_on_unjudged_and_its_batch_is_judged(server):
    fatal, others = in_one_batch(server, FORGED_HAM + b"SIGKILL")
    assert all(Reply.parse(read_to_end(connection)).is_spam for connection in others)
    assert Reply.parse(read_to_end(fatal)).body.startswith(b"X-Spamnb-Verdict: error\nX-Spam-Incoming-Flag")


def test_the_server_goes_on_after_a_fatal_message_by_the_short_way(server):
    reply = server.ask("CHECK", HAM + b"SIGKILL")
    assert reply.code == 70
    assert "ended with status -9" in reply.status
    wait_for(lambda: "ordinary requests ended" in server.log and len(processes(server)) > 1)
    marked = server.ask("PROCESS", FORGED_HAM + b"SIGKILL").body
    assert marked.startswith(b"X-Spamnb-Verdict: error\nX-Spam-Incoming-Flag")
    assert marked.endswith(HAM + b"SIGKILL")
    assert server.ask("CHECK", SPAM).is_spam
