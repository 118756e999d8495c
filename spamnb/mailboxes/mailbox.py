"""The interface for listing, reading and moving the mail of one Maildir or IMAP account, folder by folder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple, Protocol

from spamnb.errors import MissingError, SpamnbError, UsageError
from spamnb.mailboxes.folder_names import SKIPPED_MEANINGS, meaning_of_path
from spamnb.mailboxes.imap import Login
from spamnb.mailboxes.labeller import INBOX, Flags, FolderRole, GivenLabels
from spamnb.mailboxes.mail import Mail
from spamnb.mailboxes.types import is_url

JUNK = "Junk"  # the name of the spam folder that is created if there is none
# IDLE covers only the inbox. Ending it each minute finds the user's other moves, and keeps routers awake.
MAX_MAIL_WAIT_SECONDS = 60

MoveOutcome = Literal["moved", "copied", "gone"]  # gone: another program took the message first


class MailFolder(NamedTuple):
    """A folder of a mailbox, and what it is for."""

    name: str
    role: FolderRole


class Listing(NamedTuple):
    """The messages in a folder. A message's key is its UID or, in a Maildir, the unique part of its name."""

    keys: Sequence[str]  # without the messages that are marked as deleted
    uidvalidity: str = ""  # a key means the same message only while this stays the same
    uidnext: int = 0  # the least UID that a later message can get; zero in a Maildir


class Mailbox(Protocol):
    """One account. Keys refer to a folder's latest listing. Trouble with a folder is an InputOutputError."""

    @property
    def name(self) -> str:
        """The name under which the account is reported, locked and remembered."""

    @property
    def location(self) -> str:
        """The account's path or URL."""

    def folders(self, labels: GivenLabels) -> list[MailFolder]:
        """Lists the folders that have a role, with the inbox first. Trash, Drafts and views have none."""

    def listing(self, folder: MailFolder) -> Listing:
        """Lists the messages that a folder holds now."""

    def latest(self, folder: MailFolder, count: int) -> Sequence[str]:
        """Gives the keys of the messages that were put in a folder last."""

    def flags(self, folder: MailFolder) -> Mapping[str, Flags]:
        """Gives the flags of each listed message, by its key."""

    def read(self, folder: MailFolder, keys: Sequence[str]) -> Iterator[tuple[str, Mail | SpamnbError]]:
        """Yields each key with its message, or with the error that reading it met.

        A message that has gone is left out. Of sent mail, only the header is given.
        """

    def source(self, folder: MailFolder, key: str) -> str:
        """Gives a message's path or URL."""

    def copy_keys(
        self, folder: MailFolder, key: str, location: str, labels: Iterable[str | None]
    ) -> list[int]:
        """Gives the copy key that training from `location` would record for a message, under each label."""

    def junk_folder(self) -> MailFolder | None:
        """Gives the folder to move spam to. That is never Trash or a public folder, whatever their labels."""

    def create_junk_folder(self) -> None:
        """Creates a folder named Junk."""

    def move(self, folder: MailFolder, key: str, target: MailFolder, keyword: str) -> MoveOutcome:
        """Moves a message in one step or, if the server cannot, only copies it.

        It arrives with the keyword, one of a sweep's, so that nobody can see it there without.
        """

    def remove(self, folder: MailFolder, keys: Sequence[str]) -> None:
        """Takes these messages, and no others, out of a folder. Some may have gone already."""

    def set_keywords(
        self, folder: MailFolder, keys: Sequence[str], keywords: Sequence[str], *, on: bool = True
    ) -> None:
        """Sets or clears keywords on messages, if the mailbox can store them."""

    def wait(self) -> None:
        """Returns when there may be something new, and after a minute at the latest."""


@contextmanager
def open_mailbox(location: str, login: Login) -> Iterator[Mailbox]:
    """Opens the account at a path or URL. A server is not contacted until the mailbox is used."""
    if not is_url(location):
        from spamnb.mailboxes.maildir_mailbox import MaildirMailbox

        if "://" in location:  # not quoted, as it may hold a password
            raise UsageError("a URL must start with imaps:// or imap://")
        yield MaildirMailbox(location)
        return
    from spamnb.mailboxes.imap.mailbox import ImapMailbox
    from spamnb.mailboxes.imap.session import Session
    from spamnb.mailboxes.imap.url import parse_url

    url = parse_url(location)
    if url.folder.upper() not in ("", INBOX) or url.uid is not None:
        raise UsageError("this works on a whole account; leave the folder out of the URL")
    with Session(url, login) as session:
        yield ImapMailbox(session)


def is_account(location: str) -> bool:
    """Tells whether a path or URL names a whole Maildir or IMAP account."""
    try:
        with open_mailbox(location, Login()):
            return True
    except (UsageError, MissingError):
        return False


def can_receive_spam(folder: MailFolder, levels: Sequence[str]) -> bool:
    """Tells whether spam may be moved to a folder. Trash is no such folder, even if it was given as spam."""
    return folder.role == "junk" and meaning_of_path(levels) not in SKIPPED_MEANINGS


def junk_preference(folder: MailFolder) -> tuple[bool, int, str]:
    """Gives a sort key for spam folders, by which "INBOX.Junk" comes before "Phishing" and "Archive/Spam"."""
    plain = folder.name.lower().removeprefix("inbox").lstrip("./")
    return plain not in ("junk", "spam"), len(folder.name), folder.name
