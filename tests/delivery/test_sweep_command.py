import json
import signal
import subprocess
import time

import pytest

from spamnb.delivery.sweep.sweeper import watch
from spamnb.errors import AccessError, TemporaryError
from tests.delivery.sweep_support import MaildirAccount, ham, spam
from tests.delivery.test_review import save_accounts
from tests.support import SAMPLE, SPAMNB, spamnb, spamnb_json


@pytest.fixture
def account(tmp_path):
    return MaildirAccount(tmp_path)


def test_each_move_is_printed_with_its_reasons_and_without_control_characters(account):
    account.deliver(spam("prize").replace(b"Subject: ", b"Subject: \x1b[2J"))
    done = spamnb("sweep", *account.arguments, "--cost", 1)
    [line] = done.stdout.decode().splitlines()
    assert line.startswith("moved ") and "URGENT" in line and line.endswith(")")
    assert line.isprintable()
    assert b"1 new message: 1 moved, 0 unsure; 0 corrections learned" in done.stderr


def test_json_has_a_line_for_each_move_and_each_correction(account):
    account.deliver(ham("sly"), "Junk")
    account.deliver(spam("prize"))
    [source] = account.files("INBOX")
    learned, moved = spamnb_json("sweep", *account.arguments, "--dry-run")
    assert (learned["action"], learned["label"], learned["folder"]) == ("learned", "spam", "Junk")
    assert (moved["action"], moved["source"], moved["dry_run"]) == ("moved", str(source), True)
    assert moved["probability"] > 0.99 and moved["evidence"][0]["weight"] > 0


def test_a_watch_sweeps_new_mail_keeps_other_sweeps_out_and_stops_cleanly(account):
    account.deliver(spam("first"))
    command = [SPAMNB, "sweep", *account.arguments, "--watch", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["action"] == "moved"
            assert b"another sweep" in spamnb("sweep", *account.arguments, expect=75).stderr
            spamnb("sweep", *account.arguments, "--dry-run")
            account.deliver(spam("second"), "Trash")
            account.files("Trash")[0].rename(account.path("INBOX") / "new" / "1800000000.test")
            assert json.loads(process.stdout.readline())["action"] == "moved"
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert account.names("Junk") == ["first", "second"]


def test_a_watch_backs_off_while_the_network_is_down_and_gives_up_on_a_refused_login(monkeypatch):
    outcomes = iter([*[TemporaryError("down")] * 11, None, TemporaryError("down"), AccessError("no")])
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)

    def sweep():
        if error := next(outcomes):
            raise error

    with pytest.raises(AccessError):
        watch(sweep, wait=lambda: None)
    assert pauses[:11] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert pauses[-1] == 1


def test_what_is_not_an_account_is_refused(account, tmp_path):
    for location, status, cause in (
        (tmp_path / "absent", 66, b"no such folder"),
        (SAMPLE / "new-spam.eml", 2, b"neither a Maildir"),
        ("imaps://me@127.0.0.1/Junk", 2, b"whole account"),
        ("imaps://me:hunter2@127.0.0.1", 2, b"password in an IMAP URL"),
        ("pop3://me:hunter2@127.0.0.1", 2, b"imaps://"),
    ):
        said = spamnb("sweep", location, "--model", account.model, expect=status).stderr
        assert cause in said and b"hunter2" not in said


def test_a_model_of_other_classes_is_refused(account, tmp_path):
    model = tmp_path / "topics.model"
    classes = [f"--class=work={SAMPLE / 'new-ham.eml'}", f"--class=offers={SAMPLE / 'new-spam.eml'}"]
    spamnb("train", "--model", model, *classes)
    assert b"offers" in spamnb("sweep", account.location, "--model", model, expect=65).stderr


@pytest.fixture
def accounts(tmp_path):
    """Two accounts in the accounts file, beside one that does not exist."""
    accounts = []
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
        accounts.append(MaildirAccount(tmp_path / name))
    mailboxes = ["absent", *(each.root for each in accounts)]
    save_accounts("".join(f'[[account]]\nmailbox = "{each}"\n' for each in mailboxes))
    return accounts


def test_an_undo_takes_back_the_last_sweep_of_all_accounts_and_no_earlier_one(accounts):
    def sweep(*options):
        spamnb("sweep", "--model", accounts[0].model, *options, expect=66)
        return [each.names("Junk") for each in accounts]

    for account in accounts:
        account.deliver(spam("both"))
    assert sweep("--cost", 1e-9) == [["both"], ["both"]]
    assert sweep("--undo") == [[], []]
    sweep("--cost", 1e-9)
    accounts[0].deliver(spam("home"))
    assert sweep("--cost", 1e-9) == [["both", "home"], ["both"]]
    assert sweep("--undo") == sweep("--undo") == [["both"], ["both"]]
    assert sweep("--undo", "--since", "1h") == [[], []]


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130), (signal.SIGKILL, -9)]
)
def test_a_watch_takes_every_account_outlasts_a_failed_one_and_leaves_nothing_running(accounts, stop, status):
    command = [SPAMNB, "sweep", "--model", accounts[0].model, "--watch", "--json", "--cost", "1e-9"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            for account in accounts:
                (account.root / "tmp/next").write_bytes(spam("prize"))
                (account.root / "tmp/next").rename(account.root / "new/1800000000.test")
                assert json.loads(process.stdout.readline())["source"].startswith(str(account.root))
        finally:
            process.send_signal(stop)
        said = process.stderr.read()  # which ends only when every process has
    assert process.returncode == status
    assert b"no longer watching" in said and b"no such folder" in said and b"Traceback" not in said


def test_a_watch_fails_once_every_account_has(account):
    save_accounts('[[account]]\nmailbox = "absent"\n[[account]]\nmailbox = "gone"\n')
    assert spamnb("sweep", "--watch", "--model", account.model, expect=66).stderr.count(b"no such") == 2
