"""procmail and maildrop, with the snippets of the docs."""

import mailbox
import os
import subprocess

import pytest

from tests.delivery.sample import FLAGGED_HAM, FORGED_HAM, HAM, SPAM, sample_model
from tests.integration.recipes import PROGRAM, delivered, snippets
from tests.support import SPAMNB

COMMANDS = {"procmail": ["procmail", "-m"], "maildrop": ["maildrop"]}


@pytest.fixture
def maildir(tmp_path):
    mailbox.Maildir(tmp_path / "Maildir").add_folder("Junk")
    return tmp_path / "Maildir"


@pytest.fixture(params=COMMANDS)
def deliver(request, tmp_path):
    # Both programs clear the environment.
    program = f"/usr/bin/env SPAMNB_MODEL={os.environ['SPAMNB_MODEL']} {SPAMNB}"
    [recipe] = snippets(request.param, tmp_path, {PROGRAM: program})
    (tmp_path / "rules").write_text(recipe)
    (tmp_path / "rules").chmod(0o600)
    command = [*COMMANDS[request.param], tmp_path / "rules"]
    return lambda message: subprocess.run(command, input=message, cwd=tmp_path, check=True)


def test_spam_goes_to_junk_and_ham_with_a_forged_verdict_to_the_inbox(deliver, maildir, tmp_path):
    sample_model(tmp_path, "default.model")
    deliver(b"From sender@example.org Mon Jan  4 10:00:00 2021\n" + SPAM)
    deliver(FORGED_HAM)
    (junk, junk_headers), (good, good_headers) = delivered(maildir / ".Junk"), delivered(maildir)
    assert SPAM in junk and HAM in good
    assert junk_headers["X-Spam-Flag"] == "YES"
    assert good_headers.get_all("X-Spamnb-Verdict") == ["ham"]


def test_an_earlier_filters_spam_goes_to_junk(deliver, maildir, tmp_path):
    sample_model(tmp_path, "default.model")
    deliver(FLAGGED_HAM)
    assert delivered(maildir / ".Junk")[1]["X-Spamnb-Verdict"] == "ham"


def test_without_a_model_mail_reaches_the_inbox(deliver, maildir):
    deliver(SPAM)
    assert delivered(maildir)[0].startswith(b"X-Spamnb-Verdict: error\n" + SPAM)
