"""The identity of a message: a digest of what no mailbox, filter or client changes."""

import re

from xxhash import xxh3_128

from spamnb.message.parsing import Message

_STABLE_HEADERS = (b"from", b"to", b"cc", b"date", b"message-id")


def identity(message: Message) -> bytes:
    """16 bytes that are the same for every copy of a message."""
    values = [message.first.get(name, b"") for name in _STABLE_HEADERS]
    digest = xxh3_128(b"\0".join(values).translate(None, b" \t\r\n"))
    digest.update(b"\0%b\0" % message.subject.encode())
    body = message.body
    if b"\r" in body:
        body = body.replace(b"\r", b"")
    body = body.strip()
    if b">" in body and b">From " in body:
        body = re.sub(rb"\n>++(?=From )", b"\n", b"\n" + body)[1:]
    digest.update(body)
    return digest.digest()
