"""An account on the test Dovecot, and a relay that watches and breaks the connection to it."""

import itertools
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

from spamnb.mailboxes.imap import Login
from tests.delivery.sweep_support import Account, name_of
from tests.integration.dovecot import HOST, PASSWORD

_users = (f"user{number}" for number in itertools.count(1))


def capabilities(*extensions):
    """Configuration for a server that admits to these extensions only."""
    return f"imap_capability = IMAP4rev1 {' '.join(extensions)}\n"


class ImapAccount(Account):
    """Each action takes a connection of its own, as another mail program would."""

    def __init__(self, server, folder):
        self.server, self.user = server, next(_users)
        super().__init__(server.url(self.user), folder)
        self.login = Login(f"echo {PASSWORD}", str(server.ca_file))

    @contextmanager
    def opened(self, folder="INBOX"):
        with self.server.client(self.user) as client:
            client.select_folder(folder)
            yield client

    def create(self, folder):
        with self.opened() as client:
            client.create_folder(folder)

    def deliver(self, raw, folder="INBOX", *, read=False, time=None):
        with self.opened() as client:
            client.append(folder, raw, ["\\Seen"] if read else [], time)

    def flags(self, folder):
        """The name and lasting flags of each message, deleted ones included."""
        with self.opened(folder) as client:
            found = client.fetch(client.search(), ["FLAGS", "BODY.PEEK[]"]).values()
        return sorted((name_of(each[b"BODY[]"]), set(each[b"FLAGS"]) - {b"\\Recent"}) for each in found)

    def names(self, folder):
        return [name for name, flags in self.flags(folder) if b"\\Deleted" not in flags]

    def copy(self, name, source, target):
        with self.opened(source) as client:
            client.copy(_uid(client, name), target)

    def mark_deleted(self, name, folder):
        with self.opened(folder) as client:
            client.delete_messages(_uid(client, name))

    def expunge(self, name, folder):
        with self.opened(folder) as client:
            client.delete_messages(uid := _uid(client, name))
            client.expunge(uid)

    def path(self, folder):
        return self.server.home(self.user) / "Maildir" / ("" if folder == "INBOX" else f".{folder}")

    def renumber(self, *folders):
        """Without its records, Dovecot gives a folder a new UIDVALIDITY and new UIDs."""
        for folder in folders:
            for record in [*self.path(folder).glob("dovecot.index*"), self.path(folder) / "dovecot-uidlist"]:
                record.unlink()
        for record in self.path("INBOX").glob("dovecot.list.index*"):
            record.unlink()


class ScriptedAccount(Account):
    def __init__(self, service, url, folder):
        super().__init__(url, folder)
        self.service, self.deliver = service, service.deliver
        self.login = Login(f"echo {PASSWORD}", str(folder / "certificate.pem"))

    def names(self, folder):
        return sorted(name_of(message.raw) for message in self.service.boxes[folder].messages.values())


def _uid(client, name):
    return client.search(["UNDELETED", "HEADER", "Message-ID", f"<{name}="])[:1]


class Relay(socketserver.ThreadingTCPServer):
    """Speaks TLS to spamnb and clear text to Dovecot.

    `cut(line)` sees each line that spamnb sends. It may return "before", to drop the connection at once, or
    "after", to let Dovecot carry the command out and drop the answer. `on_cut` runs just before the drop.
    Bytes that it returns go to spamnb, as if Dovecot had said them first.
    """

    daemon_threads = True

    def __init__(self, server, cut, on_cut):
        super().__init__((HOST, 0), _Connection)
        self.dovecot, self.cut, self.on_cut = server, cut, on_cut
        self.lines = []
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(server.ca_file, server.root / "key.pem")

    def url(self, user):
        return f"imaps://{user}@{HOST}:{self.server_address[1]}"

    def sent(self, word):
        return [line for line in self.lines if word in line]


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            suppress(OSError),
            relay.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection((HOST, relay.dovecot.port)) as dovecot,
        ):
            line = b""
            while True:
                sender = select.select([client, dovecot], [], [])[0][0]
                if not (data := sender.recv(1 << 16)):
                    return
                if sender is dovecot:
                    client.sendall(data)
                elif (line := line + data).endswith(b"\n"):
                    if not self._pass_on(line, client, dovecot):
                        relay.on_cut()
                        return
                    line = b""

    def _pass_on(self, line, client, dovecot):
        self.server.lines.append(line)
        when = self.server.cut(line)
        if isinstance(when, bytes):
            client.sendall(when)
            when = None
        if when != "before":
            dovecot.sendall(line)
        if when == "after":
            for answer in dovecot.makefile("rb"):
                if not answer.startswith(b"* "):
                    break
        return not when


def at(word, when):
    return lambda line: word in line and when


@contextmanager
def relay_to(server, cut=lambda line: None, on_cut=lambda: None):
    with Relay(server, cut, on_cut) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        try:
            yield relay
        finally:
            relay.shutdown()
