"""An IMAP account as a sweep sees it. CLOSE and a bare EXPUNGE are never sent: they remove others' mail."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from spamnb.delivery.sweep.mailbox import JUNK, Folder, Listing, junk_preference, kind_of
from spamnb.errors import SpamnbError
from spamnb.mailboxes import is_url
from spamnb.mailboxes.imap.failures import Refused
from spamnb.mailboxes.imap.fetching import fetch, groups, uid_set
from spamnb.mailboxes.imap.folders import INBOX, ServerFolder
from spamnb.mailboxes.imap.session import Selected, Session
from spamnb.mailboxes.imap.url import parse_url

UNSURE_KEYWORD = "spamnb-unsure"
# IDLE tells of the inbox alone. Ending it each minute finds the user's other moves, and keeps routers awake.
LONGEST_WAIT = 60


class ImapMailbox:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._folders: dict[Folder, ServerFolder] = {}
        self._listed: dict[str, tuple[Selected, Listing]] = {}

    @property
    def name(self) -> str:
        return self._session.url.account

    def folders(self) -> list[Folder]:
        self._folders = {
            Folder(folder.name, kind): folder
            for folder in self._session.folders()
            if not folder.skipped and (kind := "inbox" if folder.name == INBOX else kind_of(folder.levels))
        }
        return list(self._folders)

    def listing(self, folder: Folder) -> Listing:
        now = self._session.select(self._folders[folder])
        before, listing = self._listed.get(folder.name, (None, None))
        # A message dragged out of Junk may only be marked as deleted there, which changes no count.
        if not (listing and now == before and now.uid_next and folder.kind != "junk"):
            listing = Listing(str(now.uid_validity), self._search(now, "UNDELETED"))
        self._listed[folder.name] = now, listing
        return listing

    def latest(self, folder: Folder, count: int) -> Sequence[str]:
        return self._listed[folder.name][1].keys[-count:]

    def unread(self, folder: Folder) -> Sequence[str]:
        return self._search(self._selected(folder.name), "UNSEEN")

    def read(self, folder: Folder, keys: Sequence[str]) -> Iterator[tuple[str, bytes | SpamnbError]]:
        for message in fetch(self._session, self._selected(folder.name), list(map(int, keys))):
            yield str(message.uid), message.fault or message.data

    def source(self, folder: Folder, key: str) -> str:
        return self._session.url.of_message(folder.name, self._selected(folder.name).uid_validity, int(key))

    def holds(self, location: str) -> bool:
        return is_url(location) and parse_url(location).account == self.name

    def junk_folder(self) -> Folder | None:
        return min(
            (folder for folder in self._folders if folder.kind == "junk"),
            key=lambda folder: (b"\\junk" not in self._folders[folder].flags, junk_preference(folder.name)),
            default=None,
        )

    def create_junk_folder(self) -> None:
        name = next(iter(self._session.namespaces().own), b"") + JUNK.encode()
        with self._session.talking(storing=True) as client:
            client.create_folder(name)
        with suppress(Refused), self._session.talking() as client:
            client.subscribe_folder(name)  # some mail programs show nothing else
        self.folders()

    def transfer(self, key: str, junk: Folder) -> bool:
        self._open_inbox()
        with self._session.talking(storing=True) as client:
            moves = bool(client.has_capability("MOVE"))
            (client.move if moves else client.copy)(key, self._folders[junk].wire_name)
        return moves

    def remove(self, keys: Sequence[str]) -> None:
        self._open_inbox()
        selected, listing = self._listed[INBOX]
        self._listed[INBOX] = selected._replace(uid_next=None), listing  # to be listed afresh
        for uids in groups(list(map(int, keys))):
            batch = self._session.search(selected, f"UID {uid_set(uids)}")
            with self._session.talking() as client:
                client.delete_messages(batch, silent=True)
                if batch and client.has_capability("UIDPLUS"):
                    client.uid_expunge(batch)

    def mark_unsure(self, key: str) -> None:
        with suppress(Refused):
            if {"\\*", UNSURE_KEYWORD} & self._open_inbox().lasting_flags:
                with self._session.talking() as client:
                    client.add_flags(key, [UNSURE_KEYWORD], silent=True)

    def wait(self) -> None:
        before = self._selected(INBOX)
        now = self._session.select(before.folder)
        if before.uid_next and now.uid_next != before.uid_next:
            return  # mail came during the sweep
        if not self._session.offers("IDLE"):
            time.sleep(LONGEST_WAIT)
            return
        with self._session.talking() as client:
            client.await_news(LONGEST_WAIT)

    def _selected(self, name: str) -> Selected:
        return self._listed[name][0]

    def _open_inbox(self) -> Selected:
        return self._session.resume(self._selected(INBOX), writable=True)

    def _search(self, selected: Selected, criteria: str) -> list[str]:
        return list(map(str, self._session.search(selected, criteria)))
