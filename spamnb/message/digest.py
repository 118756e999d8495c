"""The identity of a message: a digest of what no mailbox, filter or client changes."""

from xxhash import xxh3_128

from spamnb.message.parsing import Message
from spamnb.message.subject import subject_for_identity

_STABLE_HEADERS = (b"from", b"to", b"cc", b"date", b"message-id")


def identity(message: Message) -> bytes:
    """16 bytes that are the same for every copy of a message."""
    header, body = message.as_stored or (message.first, message.body)
    values = [header.get(name, b"") for name in _STABLE_HEADERS]
    digest = xxh3_128(b"\0".join(values).translate(None, b" \t\r\n"))
    digest.update(b"\0%b\0" % subject_for_identity(header.get(b"subject", b"")).encode())
    # Mailboxes put ">" before "From ", and can't always tell which ones to take off again.
    digest.update(body.replace(b"\r", b"").replace(b">", b"").strip())
    return digest.digest()
