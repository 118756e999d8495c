"""What a sweep needs of the place where mail is kept."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

from spamnb.errors import SpamnbError
from spamnb.mailboxes.formats.layout import levels_of
from spamnb.mailboxes.labels.names import SKIPPED_ROLES, role_of_path
from spamnb.settings import SPAM

JUNK = "Junk"

Kind = Literal["inbox", "junk", "ordinary"]


class Folder(NamedTuple):
    name: str
    kind: Kind


class Listing(NamedTuple):
    epoch: str  # a key means the same message only while this stays the same
    keys: Sequence[str]  # without the messages that are marked as deleted


class Mailbox(Protocol):
    """Keys refer to a folder's latest listing. Trouble with one folder or message is an InputOutputError."""

    @property
    def name(self) -> str: ...

    def folders(self) -> list[Folder]:
        """The inbox first; no Trash, Sent, Drafts or virtual folders."""

    def listing(self, folder: Folder) -> Listing: ...

    def latest(self, folder: Folder, count: int) -> Sequence[str]:
        """The keys of the messages that were put there last."""

    def unread(self, folder: Folder) -> Sequence[str]: ...

    def read(self, folder: Folder, keys: Sequence[str]) -> Iterator[tuple[str, bytes | SpamnbError]]:
        """Each message, or why it cannot be had. One that has gone is left out."""

    def source(self, folder: Folder, key: str) -> str:
        """The message's path or URL."""

    def holds(self, location: str) -> bool:
        """Whether a source of training overlaps this account."""

    def junk_folder(self) -> Folder | None:
        """Where spam goes."""

    def create_junk_folder(self) -> None: ...

    def transfer(self, key: str, junk: Folder) -> bool:
        """Puts a message of the inbox in Junk. False if that made a copy, and the original remains."""

    def remove(self, keys: Sequence[str]) -> None:
        """Takes these messages, and no others, out of the inbox. Some may have gone already."""

    def mark_unsure(self, key: str) -> None: ...

    def wait(self) -> None:
        """Returns when there may be something new, and within a minute."""


def kind_of(path: Sequence[str]) -> Kind | None:
    """What a folder other than the inbox is to a sweep. None if nothing that enters it means anything."""
    role = role_of_path([level for name in path for level in levels_of(name)])
    if role in SKIPPED_ROLES:
        return None
    return "junk" if role == SPAM else "ordinary"


def junk_preference(name: str) -> tuple[bool, int, str]:
    """Orders spam folders so that "INBOX.Junk" comes before "Phishing" and "Archive/Spam"."""
    plain = name.lower().removeprefix("inbox").lstrip("./")
    return plain not in ("junk", "spam"), len(name), name
