"""Chooses the kind of mailbox for what the user named."""

from collections.abc import Iterator
from contextlib import contextmanager

from spamnb.delivery.sweep.mailbox import Mailbox
from spamnb.delivery.sweep.maildir_mailbox import MaildirMailbox
from spamnb.errors import UsageError
from spamnb.mailboxes import is_url
from spamnb.mailboxes.imap import Login
from spamnb.mailboxes.imap.folders import INBOX
from spamnb.mailboxes.imap.url import parse_url


@contextmanager
def open_mailbox(location: str, login: Login) -> Iterator[Mailbox]:
    """Checks the location. A server is not contacted until the mailbox is used."""
    if not is_url(location):
        if "://" in location:  # not quoted, as it may hold a password
            raise UsageError("a URL must start with imaps:// or imap://")
        yield MaildirMailbox(location)
        return
    from spamnb.delivery.sweep.imap_mailbox import ImapMailbox
    from spamnb.mailboxes.imap.session import Session

    url = parse_url(location)
    if url.folder.upper() not in ("", INBOX) or url.uid is not None:
        raise UsageError("sweep works on a whole account; leave the folder out of the URL")
    with Session(url, login) as session:
        yield ImapMailbox(session)
