"""The Dovecot recipe, in versions 2.3 and 2.4."""

import itertools
import pwd
import smtplib
import subprocess
from contextlib import contextmanager
from email import message_from_bytes

import pytest

from spamnb.classify.filter import Filter
from spamnb.classify.users import learned_as
from tests.delivery.sample import FLAGGED_HAM, FORGED_HAM, HAM, SPAM, sample_model
from tests.delivery.server import wait_for
from tests.delivery.sweep_support import spam
from tests.integration.dovecot import (
    HOST,
    MAIL_OWNER,
    PASSWORD,
    USUAL_FOLDERS,
    running_dovecot,
    special_folder,
)
from tests.integration.imap_support import ImapAccount
from tests.integration.recipes import running_unit, snippets
from tests.integration.unpacked import launcher
from tests.support import spamnb

# Root stands in for the model's owner, as other users may be unable to reach this Python.
USERS = {"user = spamnb": "user = root", "user = vmail": f"user = {MAIL_OWNER}"}
BASE_OF_2_4 = """
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
base_dir = {root}/run
state_dir = {root}/state
log_path = {root}/log
listen = {host}
protocols = imap lmtp
ssl_server_cert_file = {root}/certificate.pem
ssl_server_key_file = {root}/key.pem
mail_driver = maildir
mail_path = ~/Maildir
sieve_script personal {{
  path = ~/sieve
  active_path = ~/.dovecot.sieve
}}
passdb static {{
  password = {password}
}}
userdb static {{
  allow_all_users = yes
  fields {{
    uid = {owner.pw_uid}
    gid = {owner.pw_gid}
    home = {root}/home/%{{user}}
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
service anvil {{
  chroot =
}}
namespace inbox {{
  inbox = yes
  separator = /
}}
"""
ODD_FOLDERS = "".join(
    special_folder(*each) for each in [("Dross", "Junk"), ("Heap", "Trash"), ("Attic", "Archive")]
)
_numbers = itertools.count()


@pytest.fixture(scope="module", params=["2.3", "2.4"])
def dovecot(request):
    def prepare(server):
        services, for_2_3, for_2_4, *scripts = snippets("Dovecot", server.root, USERS)
        if request.param == "2.3":
            config = f"{server.config.read_text()}protocols = imap lmtp\n{services}{for_2_3}"
        else:
            base = BASE_OF_2_4.format(
                **vars(server), host=HOST, password=PASSWORD, owner=pwd.getpwnam(MAIL_OWNER)
            )
            config = base + USUAL_FOLDERS + services + for_2_4
        server.config.write_text(config + ODD_FOLDERS)
        sample_model(server.root, "spamnb.model")
        for name, script in zip(["filter", "junk", "moved"], scripts, strict=True):
            (server.root / f"{name}.sieve").write_text(script)
            subprocess.run([*start, "sievec", "-c", server.config, server.root / f"{name}.sieve"], check=True)

    start = launcher("dovecot-2.4") if request.param == "2.4" else []
    with running_dovecot(prepare=prepare, launcher=start) as server:
        assert f"Dovecot v{request.param}" in wait_for(lambda: server.log)
        yield server


class Account:
    def __init__(self, dovecot, name, client):
        self.dovecot, self.name, self.client = dovecot, name, client

    def receive(self, message):
        with smtplib.LMTP(str(self.dovecot.root / "run/lmtp"), local_hostname="localhost") as lmtp:
            lmtp.sendmail("sender@example.org", self.name, message.replace(b"\n", b"\r\n"))

    def only_message(self, folder):
        self.client.select_folder(folder)
        [fetched] = self.client.fetch(self.client.search(), ["BODY.PEEK[]"]).values()
        return fetched[b"BODY[]"].replace(b"\r\n", b"\n")

    def drag(self, source, target):
        self.client.select_folder(source)
        self.client.move(self.client.search(), target)

    def upload(self, source, target):
        """Moves a message as Outlook does: uploads it again, and deletes the original."""
        self.client.append(target, self.only_message(source))
        self.client.delete_messages(self.client.search())
        self.client.expunge()

    def taught(self, message):
        if not (path := self.dovecot.root / f"users/{self.name}.model").exists():
            return None
        with Filter.open(path) as model:
            return learned_as(model, message)


@contextmanager
def new_account(dovecot):
    name = f"user{next(_numbers)}@example.org"
    with dovecot.client(name) as client:
        yield Account(dovecot, name, client)


@pytest.fixture(scope="class")
def server(dovecot):
    with running_unit(dovecot.root) as server:
        yield server
        print(server.log)


@pytest.fixture
def ann(dovecot):
    with new_account(dovecot) as account:
        yield account
    print(dovecot.log)


@pytest.fixture
def swept(dovecot, tmp_path):
    """An account as a sweep and as its user reach it, and the spam that the sweep has moved."""
    account, message = ImapAccount(dovecot, tmp_path), spam("prize")
    with dovecot.client(account.user) as client:
        client.append("INBOX", message)
        assert account.sweep() == ["moved"]
        yield account, Account(dovecot, account.user, client), message


@pytest.mark.usefixtures("server")
class TestWithTheServer:
    def test_spam_is_filed_in_junk_and_a_forged_verdict_is_ignored(self, ann, server):
        ann.receive(SPAM)
        ann.receive(FORGED_HAM)
        junk, good = ann.only_message("Junk"), ann.only_message("INBOX")
        assert junk.endswith(SPAM) and good.endswith(HAM)
        assert message_from_bytes(good).get_all("X-Spamnb-Verdict") == ["ham"]
        wait_for(lambda: server.log.count(f"PROCESS user={ann.name} ") == 2)

    def test_an_earlier_filters_spam_is_junked_and_can_be_rescued(self, ann):
        ann.receive(FLAGGED_HAM)
        ann.upload("Junk", "INBOX")
        assert ann.taught(HAM) == "ham"

    @pytest.mark.parametrize(("action", "folder"), [('fileinto "INBOX"', "INBOX"), ("keep", "Junk")])
    def test_a_users_own_script_sees_the_verdict_and_decides_first(self, ann, dovecot, action, folder):
        script = f'require "fileinto"; if header :is "X-Spamnb-Verdict" "spam" {{ {action}; }}'
        ann.client.select_folder("INBOX")  # which makes the home folder
        (dovecot.home(ann.name) / ".dovecot.sieve").write_text(script)
        ann.receive(SPAM)
        counts = {name: ann.client.select_folder(name)[b"EXISTS"] for name in ("INBOX", "Junk")}
        assert ann.only_message(folder).endswith(SPAM)
        assert counts == {"INBOX": 0, "Junk": 0, folder: 1}

    @pytest.mark.parametrize("move", [Account.drag, Account.upload])
    @pytest.mark.parametrize("junk", ["Junk", "Dross", "Courrier indésirable", "迷惑メール"])
    def test_moves_to_and_from_junk_teach_that_users_model(self, ann, dovecot, move, junk):
        if not ann.client.folder_exists(junk):
            ann.client.create_folder(junk)
        ann.receive(HAM)
        move(ann, "INBOX", junk)
        assert ann.taught(HAM) == "spam"
        move(ann, junk, "INBOX")
        assert ann.taught(HAM) == "ham"
        with Filter.open(dovecot.root / "spamnb.model") as shared:
            assert learned_as(shared, HAM) is None

    @pytest.mark.parametrize("move", [Account.drag, Account.upload])
    @pytest.mark.parametrize(
        ("folder", "label"),
        [
            ("Deleted Messages", None),
            ("Deleted Items", None),
            ("Papierkorb", None),
            ("Heap", None),
            ("Büro/2025", "ham"),
        ],
    )
    def test_junked_mail_is_ham_if_it_is_filed_and_not_if_it_is_deleted(self, ann, move, folder, label):
        if not ann.client.folder_exists(folder):
            ann.client.create_folder(folder)
        ann.receive(SPAM)
        move(ann, "Junk", folder)
        assert ann.only_message(folder).endswith(SPAM)
        assert ann.taught(SPAM) == label

    def test_a_drag_out_of_a_special_use_junk_teaches_ham_whoever_put_it_there(self, ann):
        ann.client.select_folder("Dross")
        (ann.dovecot.home(ann.name) / "Maildir/.Dross/new/1").write_bytes(HAM)
        ann.drag("Dross", "INBOX")
        assert ann.taught(HAM) == "ham"

    def test_a_sweeps_moves_teach_nothing_but_the_users_later_ones_do(self, swept):
        account, user, message = swept
        assert user.taught(message) is None
        spamnb("sweep", *account.arguments, "--undo")
        assert (account.names("INBOX"), user.taught(message)) == (["prize"], None)
        user.client.select_folder("INBOX")
        user.client.add_flags(user.client.search(), ["\\Flagged", "$Work"])
        user.drag("INBOX", "Junk")
        assert user.taught(message) == "spam"
        assert account.flags("Junk") == [("prize", {b"\\Flagged", b"$Work"})]
        user.drag("Junk", "INBOX")
        assert user.taught(message) == "ham"

    def test_a_drag_of_swept_mail_out_of_junk_teaches_ham(self, swept):
        _, user, message = swept
        user.drag("Junk", "INBOX")
        assert user.taught(message) == "ham"

    def test_archiving_deleting_and_importing_never_reach_the_server(self, ann, server):
        ann.client.create_folder("Archives/2026")
        for folder in ("Archives/2026", "Attic", "Trash"):
            ann.client.append("INBOX", HAM)
            ann.drag("INBOX", folder)
        ann.client.append("Dross", SPAM)
        wait_for(lambda: "correction=spam" in server.log.partition(f"TELL user={ann.name} ")[2])
        assert server.log.count(f"TELL user={ann.name} ") == 1

    def test_filing_and_importing_teach_nothing(self, ann):
        ann.client.create_folder("Work")
        ann.receive(FORGED_HAM)
        ann.drag("INBOX", "Work")
        ann.client.create_folder("Archive")
        ann.receive(HAM)
        ann.drag("INBOX", "Archive")
        ann.upload("Archive", "INBOX")
        ann.client.append("INBOX", SPAM)
        assert (ann.taught(HAM), ann.taught(SPAM)) == (None, None)


def test_while_the_server_is_down_mail_reaches_the_inbox_and_can_be_moved(ann):
    ann.receive(FORGED_HAM)
    ann.drag("INBOX", "Junk")
    assert ann.only_message("Junk").endswith(FORGED_HAM)
    assert ann.taught(HAM) is None
    wait_for(
        lambda: "no answer from the server" in ann.dovecot.log and "failed to execute" in ann.dovecot.log
    )
