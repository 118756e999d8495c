"""The identity of a message: a digest of what no mailbox, filter or client changes.

Of a large attachment only the opening counts, so a copy that was downloaded without the rest is the same
message.
"""

import re
import string
from collections.abc import Iterator

from xxhash import xxh3_128

from spamnb.message.headers import Header
from spamnb.message.parsing import Message
from spamnb.message.subject import subject_for_identity

OPENING = 8192  # bytes of base64

_STABLE_HEADERS = (b"from", b"to", b"cc", b"date", b"message-id")
_BASE64 = (string.ascii_letters + string.digits + "+/\n").encode()
_PART_HEADER = re.compile(rb"\n--.*+\n((?:[^\n-].*+\n)++)\n")


def identity(message: Message) -> bytes:
    """16 bytes that are the same for every copy of a message."""
    header, body = message.as_stored or (message.first, message.body)
    kept, position = [], 0
    for start, end in bulk_in(body):
        kept.append(body[position:start])
        position = end
    return _digest(header, b"".join([*kept, body[position:]]) if kept else body)


def former_identities(message: Message) -> list[bytes]:
    """Any other identity under which a model of format 1 holds this message. It needs the whole message."""
    header, body = message.as_stored or (message.first, message.body)
    return [_digest(header, body)] if any(bulk_in(body)) else []


def bulk_in(body: bytes) -> Iterator[tuple[int, int]]:
    """The spans that do not count: from past the opening of an attachment in base64 to the next boundary."""
    if len(body) <= OPENING:
        return
    lines, position = b"\n" + body, 0
    while part := _PART_HEADER.search(lines, position):
        position = part.end() - 1
        bulk = part.end() + OPENING
        if b"text/" not in part[1].lower() and _is_base64(lines, part.end(), bulk):
            position = lines.find(b"-", bulk) - 1  # base64 has no hyphen, and a boundary has
            if position < 0:
                return
            yield bulk - 1, position


def _is_base64(data: bytes, start: int, end: int) -> bool:
    # Looking for a hyphen first ends at the next boundary, so that many small parts cost little.
    return (
        end <= len(data) and data.find(b"-", start, end) < 0 and not data[start:end].translate(None, _BASE64)
    )


def _digest(header: Header, body: bytes) -> bytes:
    values = [header.get(name, b"") for name in _STABLE_HEADERS]
    digest = xxh3_128(b"\0".join(values).translate(None, b" \t\r\n"))
    digest.update(b"\0%b\0" % subject_for_identity(header.get(b"subject", b"")).encode())
    digest.update(header.get(b"x-spamnb-repeat", b""))  # a table's rows count each, even if they are alike
    # Mailboxes put ">" before "From ", and can't always tell which ones to take off again.
    digest.update(body.replace(b"\r", b"").replace(b">", b"").strip())
    return digest.digest()
