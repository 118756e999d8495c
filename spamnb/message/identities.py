"""Gives a message its identity: a digest of what no mailbox, filter or client changes.

Models store identities, so this module also holds all that keeps to earlier releases: the identities that
they gave a message, and the way in which they decoded a subject.

Of a large attachment only the opening counts, so the rest of it need not be downloaded.
"""

import re
import string
from collections.abc import Iterator

from xxhash import xxh3_128

from spamnb.message import decoding
from spamnb.message.arrival import arrival_time
from spamnb.message.attachments import OPENING_BYTES, Format, format_of
from spamnb.message.decoding import (
    MAIL_CODECS,
    codec_of_byte_order_mark,
    decode_header,
    decode_with_replacements,
    web_codec,
)
from spamnb.message.headers import Header, body_start, read_fields, without_spam_tag
from spamnb.message.mime import Part
from spamnb.message.parsing import Message, parse

COUNTED_BASE64_BYTES = 8192

_STABLE_HEADERS = (b"from", b"to", b"cc", b"date", b"message-id")
_BASE64 = (string.ascii_letters + string.digits + "+/\n").encode()
_PART_HEADER = re.compile(rb"\n--.*+\n((?:[^\n-].*+\n)++)\n")


def identity(message: Message) -> bytes:
    """Gives 16 bytes that are the same for every copy of a message."""
    header, body = message.unrepaired or (message.first, message.body)
    kept, position = [], 0
    for start, end in _ignored_spans(body):
        kept.append(body[position:start])
        position = end
    return _digest(header, b"".join([*kept, body[position:]]) if kept else body)


def former_identities(message: Message) -> list[bytes]:
    """Gives the identity that release 0.1.0 gave a message, if that differs.

    That release digested attachments whole, so this needs the whole message.
    """
    header, body = message.unrepaired or (message.first, message.body)
    return [_digest(header, body)] if any(_ignored_spans(body)) else []


def identities_of(original: Message, outer: Message) -> list[bytes]:
    """Gives every identity under which a model may hold a message, with the current one first.

    If the message came inside `outer`, an earlier training may have learned that in its place.
    """
    messages = [original] if original is outer else [original, outer]
    return [each for message in messages for each in (identity(message), *former_identities(message))]


def _ignored_spans(body: bytes) -> Iterator[tuple[int, int]]:
    """Yields the spans that an identity ignores: each base64 attachment past its opening."""
    # Base64 has no spaces, and so much of it would fill one of these stretches.
    half = COUNTED_BASE64_BYTES // 2
    if all(body.find(b" ", end - half, end) >= 0 for end in range(half, len(body), half)):
        return
    lines, position = b"\n" + body, 0
    while part := _PART_HEADER.search(lines, position):
        position = part.end() - 1
        ignored_from = part.end() + COUNTED_BASE64_BYTES
        if b"text/" not in part[1].lower() and _is_base64(lines, part.end(), ignored_from):
            position = lines.find(b"-", ignored_from) - 1  # base64 has no hyphen, and a boundary has
            if position < 0:
                return
            yield ignored_from - 1, position


def _is_base64(data: bytes, start: int, end: int) -> bool:
    """Tells whether the data between two offsets is all base64."""
    # Looking for a hyphen first ends at the next boundary, so that many small parts cost little.
    return (
        end <= len(data) and data.find(b"-", start, end) < 0 and not data[start:end].translate(None, _BASE64)
    )


def _digest(header: Header, body: bytes) -> bytes:
    """Hashes the stable header fields, the subject and the body."""
    values = [header.get(name, b"") for name in _STABLE_HEADERS]
    digest = xxh3_128(b"\0".join(values).translate(None, b" \t\r\n"))
    digest.update(b"\0%b\0" % _stable_subject(header.get(b"subject", b"")).encode())
    digest.update(header.get(b"x-spamnb-repeat", b""))  # a table's rows count each, even if they are alike
    # Mailboxes put ">" before "From ", and can't always tell which ones to take off again.
    digest.update(body.replace(b"\r", b"").replace(b">", b"").strip())
    return digest.digest()


def _stable_subject(value: bytes) -> str:
    """Reads a subject as every release has. Better ways of reading belong in `read_subject`."""
    return without_spam_tag(decode_header(value, _stable_decode))


def _stable_decode(data: bytes, label: str) -> str:
    """Decodes bytes as every release has. Stored identities depend on it, so it must never improve."""
    return decode_with_replacements(
        data, codec_of_byte_order_mark(data) or MAIL_CODECS.get(label) or web_codec(label) or "utf-8"
    )


# In base64. A PDF is read when its message says little, but one that carries a spam is seldom larger.
MAX_DOWNLOADED_PDF = 200_000


def can_omit(so_far: bytes, rest: int, *, since: float = 0) -> bool:
    """Tells whether a download that has reached an attachment can skip that part's `rest` bytes.

    It can't if the message arrived before `since`: a model may hold it under a former identity.
    """
    before, _, last = so_far.replace(b"\r\n", b"\n").rpartition(b"\n--")
    if not any(_ignored_spans(b"--%b\n--" % last)):
        return False
    fields, fields_end = read_fields(last, last.find(b"\n") + 1, len(last))
    part = Part.of(fields.first(), last, body_start(last, fields_end, len(last)), len(last))
    opening = decoding.opening_of(last[part.start : part.start + OPENING_BYTES], part.content_type.encoding)
    file_format = format_of(
        opening, part.content_type.media_type, part.file_name.rstrip(". ").lower().rpartition(".")[2]
    )
    is_unread = file_format is Format.OTHER or (file_format is Format.PDF and rest > MAX_DOWNLOADED_PDF)
    if not is_unread or part.content_type.media_type.startswith(("message/", "multipart/")):
        return False
    return not since or arrival_time(parse(before.partition(b"\n\n")[0]), None, 0) >= since
