import itertools
from collections import defaultdict

import pytest

from spamnb.mailboxes.imap import Login
from tests.integration.dovecot import PASSWORD, running_dovecot
from tests.training.accounts import Account, letter, sent
from tests.training.rules import TrainingRules

_users = (f"user{number}" for number in itertools.count())


class OnServer(Account):
    def __init__(self, server, client, user, folder):
        super().__init__(folder)
        self.location, self.login = server.url(user), Login(f"echo {PASSWORD}", str(server.ca_file))
        self._client, self._uids = client, defaultdict(list)

    def path(self, folder):
        return f"{self.location}/{folder.replace('.', '/')}"

    def put(self, raw, folder="INBOX", *, read=True):
        if not self._client.folder_exists(name := folder.replace(".", "/")):
            self._client.create_folder(name)
        answer = self._client.append(name, raw, ["\\Seen"] * read)
        self._uids[raw, folder].append(int(answer.partition(b"]")[0].split()[-1]))

    def remove(self, raw, folder="INBOX"):
        self._client.select_folder(folder)
        self._client.delete_messages(self._uids[raw, folder].pop(0))
        self._client.expunge()


@pytest.fixture(scope="module")
def server():
    with running_dovecot() as server:
        yield server


class TestOverImap(TrainingRules):
    @pytest.fixture
    def store(self, server, tmp_path):
        with server.client(user := next(_users)) as client:
            yield OnServer(server, client, user, tmp_path)

    def test_the_headers_of_sent_mail_tell_whom_to_trust(self, account):
        account.put(sent("offers@broker.example"), "Sent")
        account.train()
        assert account.judge(letter("offer", "spam", sender="offers@broker.example")).verdict == "ham"
