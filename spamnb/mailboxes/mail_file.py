"""A file or pipe that may hold one message, an mbox, or no mail at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, islice

from spamnb.mailboxes import layout, mail, maildir
from spamnb.mailboxes.faults import BOOKKEEPING, cause_of
from spamnb.mailboxes.framing import messages_in
from spamnb.mailboxes.sniffing import EMPTY, has_mail_headers, not_mail
from spamnb.mailboxes.source import STDIN
from spamnb.mailboxes.stored import Stored


class MailFile:
    """Reads ahead as far as the second message, which settles what the file is."""

    def __init__(self, path: str, *, in_program_store: bool = False) -> None:
        self.path = path
        self._rest = _messages_at(path)
        self._ahead = list(islice(self._rest, 2))
        self.first = self._ahead[0]
        self.stamp = maildir.delivery_time(os.path.basename(path)) or self.first.stamp
        self._is_empty = self.first.fault == not_mail(EMPTY) and not self.first.in_mbox
        self.is_folder = len(self._ahead) > 1 or (
            (self.first.in_mbox or self._is_empty) and layout.is_named_like_mbox(path)
        )
        needs_headers = in_program_store or layout.is_bookkeeping_file(os.path.basename(path))
        self.fault = self.first.fault
        if needs_headers and not self.fault and not has_mail_headers(self.first.data):
            self.fault = BOOKKEEPING

    def messages(self) -> Iterator[tuple[str, Stored]]:
        """Each message of a folder, with the name that it is reported by."""
        if len(self._ahead) > 1:
            for number, stored in enumerate(chain(self._ahead, self._rest), 1):
                yield f"{self.path}#{number}", stored
        elif not self._is_empty:
            yield self.path, self.first


def _messages_at(path: str) -> Iterator[Stored]:
    single = path != STDIN and (layout.is_message_file(path) or maildir.owner_of(os.path.dirname(path)))
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as stream:
            yield from messages_in(stream, mail.MAX_MESSAGE_BYTES, may_be_mbox=not single)
    except OSError as error:
        yield Stored(b"", fault=cause_of(error))
