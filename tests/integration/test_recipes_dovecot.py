import smtplib
from email import message_from_bytes

import pytest

from tests.delivery.sample import FORGED_HAM, HAM, SPAM, sample_model
from tests.integration.dovecot import MAIL_OWNER, running_dovecot
from tests.integration.recipes import snippets
from tests.support import spamnb_json

# Root stands in for the model's owner, as other users may be unable to reach this Python.
USERS = {"user = spamnb": "user = root", "user = vmail": f"user = {MAIL_OWNER}"}


@pytest.fixture
def dovecot():
    config, *scripts = snippets("Dovecot", "@ROOT@", USERS)

    def prepare(server):
        sample_model(server.root, "spamnb.model")
        for name, script in zip(["filter", "learn-spam", "learn-ham"], scripts, strict=True):
            (server.root / f"{name}.sieve").write_text(script)

    with running_dovecot(f"protocols = imap lmtp\n{config}", prepare=prepare) as server:
        yield server


def deliver(dovecot, message):
    with smtplib.LMTP(str(dovecot.root / "run/lmtp"), local_hostname="localhost") as lmtp:
        lmtp.sendmail("sender@example.org", "ann", message.replace(b"\n", b"\r\n"))


def only_message(client, folder):
    client.select_folder(folder)
    [fetched] = client.fetch(client.search(), ["BODY.PEEK[]"]).values()
    return fetched[b"BODY[]"].replace(b"\r\n", b"\n")


def test_sieve_files_spam_in_junk_and_ignores_a_forged_verdict(dovecot):
    deliver(dovecot, SPAM)
    deliver(dovecot, FORGED_HAM)
    with dovecot.client("ann") as client:
        junk, good = only_message(client, "Junk"), only_message(client, "INBOX")
    assert junk.endswith(SPAM) and good.endswith(HAM)
    assert message_from_bytes(good).get_all("X-Spamnb-Verdict") == ["ham"], dovecot.log


def test_without_a_model_mail_reaches_the_inbox(dovecot):
    (dovecot.root / "spamnb.model").unlink()
    deliver(dovecot, SPAM)
    with dovecot.client("ann") as client:
        assert only_message(client, "INBOX").startswith(b"X-Spamnb-Verdict: error\n")


def test_dragging_to_and_from_junk_teaches_but_trash_is_no_vote(dovecot):
    def counts():
        [info] = spamnb_json("info", "--model", dovecot.root / "spamnb.model")
        return info["messages"]["ham"], info["messages"]["spam"]

    def drag(source, target):
        client.select_folder(source)
        client.move(client.search(), target)
        return counts()

    ham, spam = counts()
    deliver(dovecot, HAM)
    with dovecot.client("ann") as client:
        assert drag("INBOX", "Junk") == (ham, spam + 1), dovecot.log
        assert drag("Junk", "INBOX") == (ham + 1, spam)
        assert drag("INBOX", "Junk") == (ham, spam + 1)
        assert drag("Junk", "Trash") == (ham, spam + 1)
        assert only_message(client, "Trash").endswith(HAM)
