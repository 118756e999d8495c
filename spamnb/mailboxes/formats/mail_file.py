"""A file or pipe that may hold one message, an mbox, or no mail at all."""

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, islice
from typing import IO

from spamnb.errors import DataError
from spamnb.locks import open_unguarded
from spamnb.mailboxes.formats import Stored, compression, emlx, envelope, layout, maildir
from spamnb.mailboxes.formats.sniffing import EMPTY, HEAD_BYTES, has_mail_headers, refuse_unless_text
from spamnb.mailboxes.types import BOOKKEEPING, STDIN, cause_of, not_mail


class MailFile:
    """Reads ahead as far as the second message, which settles what the file is."""

    def __init__(self, path: str, limit: int, *, in_program_store: bool = False) -> None:
        self.path = path
        self._rest = _messages_at(path, limit)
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


def _messages_at(path: str, limit: int) -> Iterator[Stored]:
    single = path != STDIN and (layout.is_message_file(path) or maildir.owner_of(os.path.dirname(path)))
    try:
        with (
            nullcontext(sys.stdin.buffer)
            if path == STDIN
            else open(path, "rb", opener=open_unguarded) as stream
        ):
            yield from messages_in(stream, limit, may_be_mbox=not single)
    except OSError as error:
        yield Stored(b"", fault=cause_of(error))


def unframe(content: bytes, *, timed: bool = True) -> Stored:
    """The one message in the content of a file."""
    stored = emlx.unwrap(content) or Stored(content)
    if (start := envelope.start_of(stored.data)) is not None:
        entry = stored.data[start:]
        data, stamp = envelope.open_envelope(entry) if timed else (envelope.message_in(entry), None)
        stored = Stored(data, stored.stamp or stamp, stored.mark)
    refuse_unless_text(stored.data)
    return stored


def messages_in(stream: IO[bytes], limit: int, *, may_be_mbox: bool) -> Iterator[Stored]:
    """At least one item. A failure to read is the last item's fault, and is never raised."""
    try:
        blocks = compression.blocks(stream)
        head = b""
        while len(head) < HEAD_BYTES and (block := next(blocks, None)):
            head += block
        start = envelope.start_of(head)
        if may_be_mbox and start is not None:
            from spamnb.mailboxes.formats import mbox  # its patterns would slow every start

            yield from mbox.messages(chain([head[start:]], blocks), limit)
            return
        if start is None and not head.isspace():
            refuse_unless_text(head)  # before reading the rest of a huge .pst
        yield unframe(compression.join(chain([head], blocks), limit))
    except (OSError, DataError) as error:
        yield Stored(b"", fault=cause_of(error))
