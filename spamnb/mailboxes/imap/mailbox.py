"""An IMAP account as a Mailbox. CLOSE and a bare EXPUNGE are never sent, as they remove other messages."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from spamnb.errors import SpamnbError
from spamnb.mailboxes.imap.failures import Refused
from spamnb.mailboxes.imap.fetch import Extent, uid_groups, uid_set
from spamnb.mailboxes.imap.folders import ServerFolder
from spamnb.mailboxes.imap.listing import ListedFolder, list_folder
from spamnb.mailboxes.imap.session import SelectedFolder, Session
from spamnb.mailboxes.imap.url import parse_url
from spamnb.mailboxes.labeller import INBOX, Flags, FolderRole, GivenLabels, folder_role
from spamnb.mailboxes.mail import Mail
from spamnb.mailboxes.mailbox import (
    JUNK,
    MAX_MAIL_WAIT_SECONDS,
    Listing,
    MailFolder,
    MoveOutcome,
    can_receive_spam,
    junk_preference,
)


class ImapMailbox:
    """Implements Mailbox over one IMAP session. The methods are described there."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._folders: dict[MailFolder, ServerFolder] = {}
        self._labels: GivenLabels = {}
        self._listed: dict[str, ListedFolder] = {}

    @property
    def name(self) -> str:
        return self._session.url.account

    @property
    def location(self) -> str:
        return self._session.url.of_folder("")

    def folders(self, labels: GivenLabels) -> list[MailFolder]:
        self._labels = labels
        roles = ((folder, _role_of(folder, labels)) for folder in self._session.folders())
        self._folders = {MailFolder(folder.name, role): folder for folder, role in roles if role}
        return list(self._folders)

    def listing(self, folder: MailFolder) -> Listing:
        # A message dragged out of Junk may only be marked as deleted there, which changes no count.
        earlier = None if folder.role == "junk" else self._listed.get(folder.name)
        try:
            self._listed[folder.name] = listed = list_folder(self._session, self._folders[folder], earlier)
        except Refused:
            if folder.role in ("inbox", "junk"):
                self._session.drop()  # no sweep can do without it, and a new login may fare better
            raise
        uidnext = listed.selected.uidnext or max(listed.uids, default=0) + 1
        return Listing(list(map(str, listed.uids)), str(listed.selected.uidvalidity), uidnext)

    def latest(self, folder: MailFolder, count: int) -> Sequence[str]:
        return list(map(str, self._listed[folder.name].uids[-count:]))

    def flags(self, folder: MailFolder) -> Mapping[str, Flags]:
        return {str(uid): flags for uid, flags in self._listed[folder.name].flags().items()}

    def read(self, folder: MailFolder, keys: Sequence[str]) -> Iterator[tuple[str, Mail | SpamnbError]]:
        extent: Extent = "header" if folder.role == "sent" else "whole"
        return (
            (str(uid), mail) for uid, mail in self._listed[folder.name].read(list(map(int, keys)), extent)
        )

    def source(self, folder: MailFolder, key: str) -> str:
        return self._listed[folder.name].source(int(key))

    def copy_keys(
        self, folder: MailFolder, key: str, location: str, labels: Iterable[str | None]
    ) -> list[int]:
        url = parse_url(location)
        return [self._listed[folder.name].copy_key(int(key), label, url) for label in labels]

    def junk_folder(self) -> MailFolder | None:
        candidates = (
            folder
            for folder, listed in self._folders.items()
            if can_receive_spam(folder, listed.levels) and not listed.skipped
        )
        return min(
            candidates,
            key=lambda folder: (b"\\junk" not in self._folders[folder].flags, junk_preference(folder)),
            default=None,
        )

    def create_junk_folder(self) -> None:
        name = next(iter(self._session.namespaces().own), b"") + JUNK.encode()
        with self._session.command(storing=True) as client:
            client.create_folder(name)
        with suppress(Refused), self._session.command() as client:
            client.subscribe_folder(name)  # some mail programs show nothing else
        self.folders(self._labels)

    def move(self, folder: MailFolder, key: str, target: MailFolder, keyword: str) -> MoveOutcome:
        # A server answers OK to the move of a message that has gone.
        if not self._session.search(self._open_to_write(folder), f"UID {key} UNDELETED"):
            return "gone"
        self.set_keywords(folder, [key], [keyword])
        try:
            with self._session.command(storing=True) as client:
                can_move = client.has_capability("MOVE")
                (client.move if can_move else client.copy)(key, self._folders[target].wire_name)
        except Refused:
            self.set_keywords(folder, [key], [keyword], on=False)
            raise
        return "moved" if can_move else "copied"

    def remove(self, folder: MailFolder, keys: Sequence[str]) -> None:
        selected = self._open_to_write(folder)
        # Without a UIDNEXT, it will be listed afresh.
        self._listed[folder.name] = self._listed[folder.name]._replace(
            selected=selected._replace(uidnext=None)
        )
        for uids in uid_groups(list(map(int, keys))):
            present = self._session.search(selected, f"UID {uid_set(uids)}")
            with self._session.command() as client:
                client.delete_messages(present, silent=True)
                if present and client.has_capability("UIDPLUS"):
                    client.uid_expunge(present)

    def set_keywords(
        self, folder: MailFolder, keys: Sequence[str], keywords: Sequence[str], *, on: bool = True
    ) -> None:
        """Sets or clears those of the keywords that the folder can store. A refusal is ignored."""
        with suppress(Refused):
            permanent = self._open_to_write(folder).permanent_flags
            if keywords := [each for each in keywords if not permanent.isdisjoint(("\\*", each))]:
                for uids in uid_groups(list(map(int, keys))):
                    with self._session.command(storing=True) as client:
                        (client.add_flags if on else client.remove_flags)(uids, keywords, silent=True)

    def wait(self) -> None:
        before = self._selected(INBOX)
        now = self._session.select(before.folder)
        if before.uidnext and now.uidnext != before.uidnext:
            return  # mail came since the last listing
        if self._session.has_capability("IDLE"):
            with suppress(Refused), self._session.command() as client:
                client.wait_for_change(MAX_MAIL_WAIT_SECONDS)
                return
        time.sleep(MAX_MAIL_WAIT_SECONDS)

    def _selected(self, name: str) -> SelectedFolder:
        """Gives the state that a folder had when it was last listed."""
        return self._listed[name].selected

    def _open_to_write(self, folder: MailFolder) -> SelectedFolder:
        """Selects a listed folder for writing."""
        return self._session.resume(self._selected(folder.name), writable=True)


def _role_of(folder: ServerFolder, labels: GivenLabels) -> FolderRole | None:
    """Gives a folder's role. A public folder or another user's has one only if it was given a label."""
    if folder.name == INBOX:
        return "inbox"
    if folder.skipped and folder.name not in labels:
        return None
    return folder_role([("", ()), (folder.name, folder.levels)], labels)
