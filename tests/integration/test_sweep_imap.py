import itertools
import json
import subprocess
import threading

import pytest

from spamnb.errors import TemporaryError
from spamnb.mailboxes.mailbox import open_mailbox
from tests.delivery.review_rules import junk_mail
from tests.delivery.sweep_rules import SweepRules
from tests.delivery.sweep_support import ham, spam
from tests.integration.dovecot import USUAL_FOLDERS, running_dovecot, special_folder
from tests.integration.imap_support import ImapAccount, at, capabilities, relay_to
from tests.support import SPAMNB, spamnb

FOLDERS = USUAL_FOLDERS + special_folder("Archive", "Archive") + special_folder("Everything", "All")
CONFIGS = {"move": "", "uidplus": capabilities("UIDPLUS", "IDLE"), "bare": capabilities()}
QUOTA = (
    "mail_plugins = quota\nplugin {\nquota = count:all\nquota_vsizes = yes\nquota_rule = *:messages=2\n}\n"
)

on_each_server = pytest.mark.parametrize("server", CONFIGS, indirect=True)


def on(*kinds):
    return pytest.mark.parametrize("server", kinds, indirect=True)


@pytest.fixture(scope="module")
def servers():
    with (
        running_dovecot(CONFIGS["move"], folders=FOLDERS) as move,
        running_dovecot(CONFIGS["uidplus"], folders=FOLDERS) as uidplus,
        running_dovecot(CONFIGS["bare"], folders=FOLDERS) as bare,
    ):
        yield {"move": move, "uidplus": uidplus, "bare": bare}


@pytest.fixture
def server(servers, request):
    return servers[getattr(request, "param", "move")]


@pytest.fixture
def account_on(tmp_path_factory):
    return lambda server: ImapAccount(server, tmp_path_factory.mktemp("account"))


@pytest.fixture
def account(server, account_on):
    return account_on(server)


def through(relay, account):
    return [relay.url(account.user), *account.arguments[1:]]


@on("move", "uidplus")
class TestImap(SweepRules):
    pass


@on_each_server
def test_no_other_message_is_expunged_or_marked_as_read(account):
    for raw in (ham("doomed"), ham("lunch"), spam("prize")):
        account.deliver(raw)
    account.mark_deleted("doomed", "INBOX")
    assert (account.sweep(), account.sweep()) == (["moved"], [])
    assert account.flags("INBOX")[:2] == [("doomed", {b"\\Deleted"}), ("lunch", set())]
    assert (account.names("INBOX"), account.flags("Junk")) == (
        ["lunch"],
        [("prize", {b"$Junk", b"spamnb-moved"})],
    )


def test_unsure_mail_gets_a_keyword_but_not_in_a_dry_run(server, account):
    account.deliver(spam("doubt"))
    with relay_to(server) as relay:
        account.sweep(relay.url(account.user), cost=1e300, dry_run=True)
    assert not relay.sent(b" SELECT ")
    account.sweep(cost=1e300)
    assert account.flags("INBOX") == [("doubt", {b"spamnb-unsure"})]


def test_a_rescue_takes_off_the_junk_keywords_and_not_junk_stops_a_move(account):
    account.deliver(spam("rescued"))
    account.sweep()
    account.drag("rescued", "Junk", "INBOX")
    with account.opened() as client:
        client.append("INBOX", spam("wanted"), ["$NotJunk"])
    assert account.sweep() == ["ham"]
    assert account.flags("INBOX") == [("rescued", {b"spamnb-rescued"}), ("wanted", {b"$NotJunk"})]


def test_a_sweep_with_nothing_new_fetches_nothing(server, account):
    for raw in (ham("lunch"), spam("prize")):
        account.deliver(raw)
    account.sweep()
    with relay_to(server) as relay:
        account.sweep(relay.url(account.user))
    assert relay.sent(b"EXAMINE") and not relay.sent(b"FETCH")


def test_a_copy_in_all_mail_is_no_rescue(account):
    account.deliver(spam("prize"))
    account.sweep()
    account.drag("prize", "Junk", "Everything")
    assert account.sweep() == []


def test_new_uids_confuse_nothing(account):
    account.deliver(spam("old"), read=True)
    for name in ("prize", "rescued", "wanted"):
        account.deliver(spam(name))
    account.deliver(ham("sly"))
    account.sweep()
    account.drag("rescued", "Junk", "INBOX")
    account.sweep()
    account.drag("wanted", "Junk", "INBOX")
    account.drag("sly", "INBOX", "Junk")
    account.deliver(junk_mail("new"))  # from another sender than the one whom the rescues made trusted
    account.renumber("INBOX", "Junk")
    assert account.sweep(cost=1e-300) == ["spam", "ham", "moved"]
    assert account.names("INBOX") == ["old", "rescued", "wanted"]
    assert account.label_of(spam("prize")) is None


@on("move", "uidplus")
def test_after_a_connection_is_lost_at_any_command_the_next_sweep_finishes_the_job(server, account_on):
    def survives(number, when):
        """False once the sweep has fewer commands than the number."""
        account = account_on(server)
        with account.opened() as client:
            for raw in (spam("prize"), spam("twin"), spam("twin"), ham("lunch")):
                client.append("INBOX", raw)
        sent = itertools.count()
        with relay_to(server, lambda line: next(sent) == number and when) as relay:
            try:
                account.sweep(relay.url(account.user))
                return False
            except TemporaryError:
                assert set(account.sweep()) <= {"moved"}
        assert account.flags("INBOX") == [("lunch", set())]
        assert account.names("Junk") == ["prize", "twin", "twin"]
        return True

    # Losing a command is the same as losing the answer to the one before it.
    assert len(list(itertools.takewhile(lambda number: survives(number, "after"), itertools.count()))) > 15


@pytest.mark.parametrize(
    ("server", "command"),
    [
        ("move", b"MOVE"),
        ("uidplus", b"COPY"),
        ("uidplus", b"STORE"),
        ("uidplus", b"EXPUNGE"),
        ("bare", b"COPY"),
    ],
    indirect=["server"],
)
def test_after_a_kill_in_the_middle_of_a_move_the_next_sweep_finishes_the_job(server, account, command):
    for name in ("one", "two"):
        account.deliver(spam(name))
    with relay_to(server, at(command, "after"), on_cut=lambda: sweep.kill()) as relay:
        sweep = subprocess.Popen([SPAMNB, "sweep", *through(relay, account)], stdout=subprocess.DEVNULL)
        assert sweep.wait() == -9
    assert set(account.sweep()) <= {"moved"}
    assert (account.names("INBOX"), account.names("Junk")) == ([], ["one", "two"])


def interrupt_after_copy(server, account):
    account.deliver(spam("prize"))
    with relay_to(server, at(b"COPY", "after")) as relay, pytest.raises(TemporaryError):
        account.sweep(relay.url(account.user))
    assert "prize" in account.names("INBOX") and account.names("Junk") == ["prize"]


@on("uidplus")
def test_a_half_done_move_is_finished_under_new_uids(server, account):
    account.deliver(ham("gone"))
    interrupt_after_copy(server, account)
    account.expunge("gone", "INBOX")
    account.deliver(ham("lunch"))
    account.renumber("INBOX", "Junk")
    assert account.sweep() == ["moved"]
    assert (account.names("INBOX"), account.names("Junk")) == (["lunch"], ["prize"])


@on("uidplus")
def test_an_original_is_not_removed_once_its_copy_is_gone(server, account):
    interrupt_after_copy(server, account)
    account.expunge("prize", "Junk")
    assert account.sweep() == ["moved"]
    assert (account.names("INBOX"), account.names("Junk")) == ([], ["prize"])


@on("uidplus")
def test_rescuing_the_copy_of_a_half_done_move_calls_it_off(server, account):
    interrupt_after_copy(server, account)
    account.drag("prize", "Junk", "INBOX")
    assert account.sweep() == ["ham"]
    assert (account.names("INBOX"), account.names("Junk")) == (["prize", "prize"], [])


def test_a_full_quota_leaves_spam_in_the_inbox_until_there_is_room(account_on):
    with running_dovecot(CONFIGS["uidplus"] + QUOTA) as server:
        account = account_on(server)
        for raw in (ham("lunch"), spam("prize")):
            account.deliver(raw)
        assert b"Quota exceeded" in spamnb("sweep", *account.arguments, expect=75).stderr
        assert account.names("INBOX") == ["lunch", "prize"]
        account.expunge("lunch", "INBOX")
        assert account.sweep() == ["moved"]


def test_a_missing_junk_folder_is_created_where_the_server_keeps_folders(account_on):
    with running_dovecot("namespace inbox {\nprefix = INBOX/\n}", folders="") as server:
        account = account_on(server)
        account.deliver(spam("prize"))
        assert account.sweep() == ["note", "moved"]
        assert account.names("INBOX/Junk") == ["prize"]


def test_a_flagged_folder_gets_the_spam_whatever_its_name(account_on):
    with running_dovecot(folders=special_folder("Größe & *", "Junk")) as server:
        account = account_on(server)
        account.create("Spam")
        account.deliver(spam("prize"))
        account.sweep()
        assert account.names("Größe & *") == ["prize"]


def test_a_watch_wakes_from_idle_reconnects_and_stops_cleanly(server, account):
    idling, drop = threading.Event(), iter(["before"])

    def cut(line):
        if b"IDLE" in line and not (when := next(drop, None)):
            idling.set()
        return b"IDLE" in line and when

    with relay_to(server, cut) as relay:
        command = [SPAMNB, "sweep", *through(relay, account), "--watch", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
            try:
                assert idling.wait(30)
                idling.clear()
                account.deliver(spam("prize"))
                assert json.loads(watch.stdout.readline())["action"] == "moved"
                assert idling.wait(30)
            finally:
                watch.terminate()
            assert b"trying again in 1 s" in watch.stderr.read()
    assert (watch.returncode, account.names("Junk")) == (0, ["prize"])


@on("move", "bare")
def test_a_wait_ends_by_itself_with_or_without_idle(server, account, set_constant):
    set_constant("MAX_MAIL_WAIT_SECONDS", 0.01)
    with relay_to(server) as relay, open_mailbox(relay.url(account.user), account.login) as mailbox:
        for _ in range(2):
            mailbox.listing(mailbox.folders({})[0])
            mailbox.wait()
    assert len(relay.sent(b"DONE")) == (0 if "imap_capability" in server.config.read_text() else 2)


def test_news_that_comes_before_the_go_ahead_for_idle_ends_the_wait(server, account):
    with (
        relay_to(server, at(b"IDLE", b"* 0 RECENT\r\n")) as relay,
        open_mailbox(relay.url(account.user), account.login) as mailbox,
    ):
        mailbox.listing(mailbox.folders({})[0])
        mailbox.wait()
        assert mailbox.folders({})
    assert len(relay.sent(b"AUTHENTICATE")) == len(relay.sent(b"DONE")) == 1


def test_a_watch_tries_a_wrong_password_once(server, account):
    with relay_to(server) as relay:
        spamnb("sweep", *through(relay, account), "--watch", "--password-command", "echo wrong", expect=77)
    assert len(relay.sent(b"AUTHENTICATE")) == 1
