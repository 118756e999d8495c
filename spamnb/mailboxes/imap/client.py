"""The IMAP client. Every use of IMAPClient's and imaplib's private names is in this one class."""

import imaplib
import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from imapclient import IMAPClient

from spamnb.mailboxes.imap.url import ImapUrl

TIMEOUT = 120  # seconds of silence after which a connection counts as lost

Piece = bytes | tuple[bytes, bytes]  # imaplib splits a response at each literal, and pairs it with its text

_STATUS = re.compile(rb"(?is)(\*|\w+) (OK|NO|BAD|BYE) ?(?:\[([\w-]+)[^\]]*\] ?)?(.*)")


class Complaint(NamedTuple):
    """A NO, BAD or BYE, with its response code (RFC 5530) if it has one."""

    status: str = ""
    code: str = ""
    text: str = ""


class Client(IMAPClient):  # type: ignore[misc]
    """`complaint` is the server's latest, which the libraries' errors give only as mangled text."""

    def __init__(self, url: ImapUrl, trust: ssl.SSLContext, on_alert: Callable[[str], None]) -> None:
        super().__init__(url.host, url.port, ssl=url.scheme == "imaps", ssl_context=trust, timeout=TIMEOUT)
        self.folder_encode = False
        self.complaint, self._on_alert = Complaint(), on_alert
        # A folder's UIDs come as one line, and the usual limit on a line stops at about 140,000 of them.
        imaplib._MAXLINE = 1 << 27  # type: ignore[attr-defined]
        self._imap.debug = 0  # IMAPClient has every line and message formatted for a log
        read_line = self._imap._get_line
        self._imap._get_line = lambda: self._overheard(read_line())
        self._overheard(self.welcome)

    @property
    def is_logged_in(self) -> bool:
        return bool(self._imap.state != "NONAUTH")

    def login(self, username: str, password: str) -> None:
        super().login(self._imap._quote(username), password)  # imaplib quotes only the password

    def search(self, criteria: str) -> list[int]:
        """Takes a reply of several lines too."""
        lines = self._command_and_check("SEARCH", criteria, uid=True)
        return sorted({int(uid) for line in lines if line for uid in line.partition(b"(")[0].split()})

    def fetch_into(self, pieces: list[Piece], uids: str, items: str) -> None:
        """Adds the unparsed answer, or as much as came of it before a failure.

        IMAPClient's own parser goes byte by byte, and would take longer than learning the message.
        """
        try:
            pieces += filter(None, self._command_and_check("FETCH", uids, f"(UID {items})", uid=True))
        finally:
            pieces += self._imap.untagged_responses.pop("FETCH", ())

    def await_news(self, seconds: float) -> None:
        self._idle_tag = tag = self._imap._command("IDLE")
        had_news = False
        while self._imap._get_response():  # news may come before the server's go-ahead (RFC 2177)
            if answer := self._imap.tagged_commands[tag]:
                self._checkok("IDLE", *answer)
                return
            had_news = True
        if not had_news:
            self.idle_check(seconds)
        self.idle_done()

    def hang_up(self) -> None:
        """Closes the socket without a word, which is safe in the middle of any command."""
        with suppress(OSError):
            self.shutdown()

    def _overheard(self, line: bytes) -> bytes:
        if found := _STATUS.match(line):
            tag, status, code, text = (part.decode(errors="replace") for part in found.groups(b""))
            status, code = status.upper(), code.upper()
            # Before TLS, anyone on the way could have written it (RFC 9051, section 7.1).
            if code == "ALERT" and (self.ssl or self._starttls_done):
                self._on_alert(text)
            if self.complaint.status != "BYE" and (status == "BYE" or (tag != "*" and status != "OK")):
                self.complaint = Complaint(status, code, text)
        return line

    def _normalise_folder(self, name: bytes | str) -> bytes:
        """Sends a folder's name back as it came, even if the server did not write it in UTF-7."""
        wire_name = name.encode() if isinstance(name, str) else name
        if re.search(rb"[\r\n\0]", wire_name):
            raise IMAPClient.Error("its name holds a line break")
        return b'"%b"' % re.sub(rb'(["\\])', rb"\\\1", wire_name)
