"""One account's connection, and the commands that read from it. None of them changes a flag."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Self

from imapclient import IMAPClient
from imapclient.exceptions import ProtocolError

from spamnb.errors import InputOutputError, SpamnbError, TemporaryError
from spamnb.mailboxes.imap.connecting import Connector, hang_up, text_of, was_dismissed
from spamnb.mailboxes.imap.folders import ServerFolder, folders_in
from spamnb.mailboxes.imap.login import Login
from spamnb.mailboxes.imap.url import ImapUrl


class Refused(InputOutputError):
    """The server said no to one command. The connection is still good."""


class Dismissed(TemporaryError):
    """The server said goodbye in the middle of a command."""


class Selected(NamedTuple):
    folder: ServerFolder
    writable: bool
    uid_validity: int
    uid_next: int | None
    messages: int
    lasting_flags: tuple[bytes, ...]


class Session:
    """Connects when first used, and again after a connection is lost."""

    def __init__(self, url: ImapUrl, login: Login) -> None:
        self.url = url
        self._connector = Connector(url, login)
        self._client: IMAPClient | None = None
        self._selected: Selected | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        if self._client:
            with suppress(SpamnbError), self.talking() as client:
                client.logout()
        self._drop()

    @contextmanager
    def talking(self) -> Iterator[IMAPClient]:
        """The client, with its failures turned into ours."""
        client = self._client = self._client or self._connector.connect()
        try:
            yield client
        except IMAPClient.ReadOnlyError as error:
            self._selected = None
            raise Refused(text_of(error)) from None
        except (OSError, ValueError, ProtocolError, IMAPClient.AbortError) as error:
            kind = Dismissed if was_dismissed(client) else TemporaryError
            self._drop()
            raise kind(f"lost the connection to {self.url.host}: {text_of(error)}") from None
        except IMAPClient.Error as error:
            raise Refused(text_of(error)) from None
        except BaseException:
            self._drop()  # a command may be half done
            raise

    def check(self) -> None:
        """Lets go of a connection that has died of idleness, so that the next command makes a new one."""
        with suppress(TemporaryError), self.talking() as client:
            client.noop()

    def offers(self, capability: str) -> bool:
        with self.talking() as client:
            return bool(client.has_capability(capability))

    def folders(self) -> list[ServerFolder]:
        with self.talking() as client:
            _, *foreign = client.namespace() if client.has_capability("NAMESPACE") else [None]
            prefixes = [prefix for namespaces in foreign for prefix, _ in namespaces or ()]
            return folders_in(client.list_folders(), prefixes)

    def count(self, folder: ServerFolder) -> int:
        with self.talking() as client:
            return int(client.folder_status(folder.wire_name, ["MESSAGES"]).get(b"MESSAGES", 0))

    def select(self, folder: ServerFolder, *, writable: bool = False) -> Selected:
        self._selected = None
        with self.talking() as client:
            answer = client.select_folder(folder.wire_name, readonly=not writable)
        if b"UIDVALIDITY" not in answer:
            raise Refused("the server keeps no UIDs for this folder")
        self._selected = Selected(
            folder,
            writable,
            answer[b"UIDVALIDITY"],
            answer.get(b"UIDNEXT"),
            answer.get(b"EXISTS", 0),
            answer.get(b"PERMANENTFLAGS", ()),
        )
        return self._selected

    def resume(self, earlier: Selected, *, writable: bool = False) -> Selected:
        """Returns to a folder, and makes sure that its UIDs still mean the same messages."""
        now = self._selected
        if not now or now.folder != earlier.folder or (writable and not now.writable):
            now = self.select(earlier.folder, writable=writable)
        if now.uid_validity != earlier.uid_validity:
            raise TemporaryError(f"the server renumbered {earlier.folder.name} while it was being read")
        return now

    def search(self, criteria: str) -> list[int]:
        """The UIDs in the selected folder that match, oldest first."""
        with self.talking() as client:
            return sorted(client.search(criteria))

    def idle(self, seconds: float) -> None:
        """Waits until the server has news of the selected folder, or the time is up."""
        with self.talking() as client:
            try:
                client.idle()
            except IMAPClient.Error as error:
                # News may come before the server's go-ahead (RFC 2177), which IMAPClient takes for a fault.
                if "Unexpected IDLE response: b'* " not in str(error):
                    raise
                while client._imap._get_response():
                    if client._imap.tagged_commands[client._idle_tag]:
                        return
            else:
                client.idle_check(seconds)
            client.idle_done()

    def _drop(self) -> None:
        hang_up(self._client)
        self._client = self._selected = None
