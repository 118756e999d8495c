"""Takes the messages out of a file, whatever its format."""

from collections.abc import Iterator
from itertools import chain
from typing import IO

from spamnb.errors import DataError
from spamnb.mailboxes import compression, emlx, envelope
from spamnb.mailboxes.faults import cause_of
from spamnb.mailboxes.sniffing import HEAD_BYTES, refuse_unless_text
from spamnb.mailboxes.stored import Stored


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
            from spamnb.mailboxes import mbox  # its patterns would slow every start

            yield from mbox.messages(chain([head[start:]], blocks), limit)
            return
        if start is None and not head.isspace():
            refuse_unless_text(head)  # before reading the rest of a huge .pst
        yield unframe(compression.join(chain([head], blocks), limit))
    except (OSError, DataError) as error:
        yield Stored(b"", fault=cause_of(error))
