"""What a message's header, links and markup offer as tokens."""

import re
import string

from spamnb.features import origins
from spamnb.features.normalise import normalise
from spamnb.features.origins import ORIGIN_OF_FIELD
from spamnb.features.words import PLAIN
from spamnb.message import Message, decode_header

_FIELD_NAMES = frozenset(origins.WORDED_FIELDS + origins.OTHER_FIELDS)
_MOST_FIELDS, _MOST_FIELD_BYTES, _MOST_LINKS = 200, 300, 300

_LETTERS = (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode() + bytes(range(128, 256))
_SHAPES = bytes.maketrans(_LETTERS + b" \t\n", b"a" * 26 + b"A" * 26 + b"0" * 10 + b"u" * 128 + b"___")
_OUTLINES = bytes.maketrans(_LETTERS + b" \t\n", b" " * len(_LETTERS) + b"___")
_NOT_CAPITALS = bytes(range(256)).translate(None, string.ascii_uppercase.encode())
_HOST = re.compile(rb"://([\w.@-]{1,100})")
_SIGNER = re.compile(rb"\bd=([\w.-]+)")


def header_texts(message: Message, subject: bytes, body: bytes) -> list[tuple[int, bytes]]:
    """Texts whose words stand between spaces, each with its origin."""
    texts, names = [(origins.SUBJECT, subject[:_MOST_FIELD_BYTES].translate(PLAIN))], []
    for name, value in [field for field in message.fields if field[0] in _FIELD_NAMES][:_MOST_FIELDS]:
        names.append(name)
        if origin := ORIGIN_OF_FIELD.get(name):
            value = value[:_MOST_FIELD_BYTES]
            if not value.isascii() or value.find(b"=?") >= 0:
                value = normalise(decode_header(value))
            texts.append((origin, value.translate(PLAIN)))
        elif name == b"received":
            texts.append((origins.RECEIVED, _route(value).translate(PLAIN)))
        elif name == b"dkim-signature" and (signer := _SIGNER.search(value, 0, 2000)):
            texts.append((origins.SIGNER, signer[1].translate(PLAIN)))

    unique_part, _, domain = message.first.get(b"message-id", b"")[:200].partition(b"@")
    texts += (origins.MESSAGE_ID, domain.translate(PLAIN)), (origins.FIELD_NAMES, b" ".join(names))
    if hosts := _HOST.findall(body + normalise(" ".join(message.links)) if message.links else body):
        texts += [(origins.LINK, host.translate(PLAIN)) for host in list(dict.fromkeys(hosts))[:_MOST_LINKS]]
    texts.append((origins.FACTS, _facts(message, subject, unique_part)))
    return texts


def _route(received: bytes) -> bytes:
    """Who passed the message to whom. What follows is a serial number, the recipient and the date."""
    route = received[:_MOST_FIELD_BYTES].partition(b";")[0]
    return route.partition(b" id ")[0].partition(b"\tid ")[0]


def _facts(message: Message, subject: bytes, message_id: bytes) -> bytes:
    """Whole tokens: how fields are written, which betrays the program that wrote them, and more."""
    first = message.first.get
    written = (
        b"shape:date:%b shape:message-id:%b outline:message-id:%b outline:from:%b outline:to:%b "
        b"subject-capitals:%d/4 subject-symbols:%d "
    ) % (
        first(b"date", b"")[:60].strip().translate(_SHAPES),
        message_id.translate(_SHAPES),
        _outline(message_id),
        _outline(first(b"from", b"")),
        _outline(first(b"to", b"")),
        4 * len(subject.translate(None, _NOT_CAPITALS)) // (len(subject) + 1),
        min(len(subject) - len(subject.translate(None, b"!$%*?#")), 5),
    )
    seen = [f"is:{trait}" for trait in message.traits] + [f"tag:{tag}" for tag in message.tags]
    return written + " ".join(seen).encode(errors="replace")


def _outline(value: bytes) -> bytes:
    """The punctuation of a value, with an x for each word between."""
    return b"x".join(value[:80].translate(_OUTLINES).split())
