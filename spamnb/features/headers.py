"""What a message's header, links and markup offer as tokens."""

import re
import string
from operator import itemgetter

from spamnb.features.normalise import normalise
from spamnb.message import Message, decode_header

# Only these fields are read, so that nothing a spam filter or a mail client adds can sway a score.
_WORDED_FIELDS = (
    b"from reply-to to cc sender return-path errors-to list-id list-unsubscribe mailing-list precedence "
    b"auto-submitted x-mailer user-agent x-mimeole organization mime-version content-type "
    b"content-transfer-encoding content-language x-priority x-msmail-priority importance "
    b"authentication-results received-spf"
).split()
_NAMED_FIELDS = b"received dkim-signature message-id date subject in-reply-to references list-post".split()

# The prefixes of the tokens that are words and pairs of words. A text's origin is its position here.
ORIGINS = [b"received", b"subject", b"link", b"message-id", b"dkim-signature", *_WORDED_FIELDS]
RECEIVED, _SUBJECT, _LINK, _MESSAGE_ID, _DKIM = range(5)

_ORIGIN_OF = {name: ORIGINS.index(name) for name in _WORDED_FIELDS}
_NAME_TOKEN = {name: b"has:" + name for name in _WORDED_FIELDS + _NAMED_FIELDS}
_MOST_FIELDS, _MOST_FIELD_BYTES, _MOST_LINKS, _MOST_MARKUP = 200, 400, 300, 30_000

_SHAPES = bytes.maketrans(
    (string.ascii_lowercase + string.ascii_uppercase + string.digits + " \t\n").encode()
    + bytes(range(128, 256)),
    b"a" * 26 + b"A" * 26 + b"0" * 10 + b"___" + b"u" * 128,
)
_NOT_CAPITALS = bytes(set(range(256)) - set(string.ascii_uppercase.encode()))
_ALPHANUMERIC_RUN = re.compile(rb"[aA0u]+")
_HOST = re.compile(rb"://([\w.@-]{1,100})")
_TAG = re.compile(r"<([a-zA-Z][a-zA-Z1-6]{0,11})")
_SIGNER = re.compile(rb"[;\s]d=([\w.-]+)")


def header_texts(message: Message, subject: bytes, body: bytes) -> tuple[list[int], list[bytes], bytes]:
    """Texts to be split into words, with the origin of each; and whole tokens, between spaces."""
    origins, texts = [_SUBJECT], [subject]
    fields = [field for field in message.fields if field[0] in _NAME_TOKEN][:_MOST_FIELDS]
    for name, value in fields:
        if name == b"received":
            origins.append(RECEIVED)
            # The calendar date follows the last semicolon.
            texts.append((value.rpartition(b";")[0] or value)[:_MOST_FIELD_BYTES])
        elif name in _ORIGIN_OF:
            value = value[:_MOST_FIELD_BYTES]
            origins.append(_ORIGIN_OF[name])
            texts.append(value if value.isascii() and b"=?" not in value else normalise(decode_header(value)))
        elif name == b"dkim-signature" and (signer := _SIGNER.search(b" " + value[:2000])):
            origins.append(_DKIM)
            texts.append(signer[1])

    unique_part, _, domain = message.first.get(b"message-id", b"")[:200].partition(b"@")
    hosts = set(_HOST.findall(body + normalise(" ".join(message.links)) if message.links else body))
    origins += [_MESSAGE_ID, *[_LINK] * min(len(hosts), _MOST_LINKS)]
    texts += [domain, *sorted(hosts)[:_MOST_LINKS]]

    names = list(map(itemgetter(0), fields))
    facts = [
        *map(_NAME_TOKEN.__getitem__, names),
        *map(b"order:%b>%b".__mod__, zip(names, names[1:], strict=False)),
    ]
    facts += _shapes(message, unique_part)
    facts.append(_subject_style(subject))
    for markup in message.markup:
        facts += [b"tag:" + tag.lower().encode() for tag in set(_TAG.findall(markup, 0, _MOST_MARKUP))]
    facts.append(" ".join(["is:" + trait for trait in message.traits]).encode(errors="replace"))
    return origins, texts, b" ".join(facts)


def _shapes(message: Message, message_id: bytes) -> list[bytes]:
    """How fields are written, which betrays the program that wrote them."""
    date = message.first.get(b"date", b"")[:60].strip()
    id_shape = message_id.translate(_SHAPES)
    shapes = [b"shape:date:" + date.translate(_SHAPES), b"shape:message-id:" + id_shape]
    shapes.append(b"outline:message-id:" + _ALPHANUMERIC_RUN.sub(b"x", id_shape))
    for name in (b"from", b"to"):
        shape = message.first.get(name, b"")[:80].translate(_SHAPES)
        shapes.append(b"outline:%b:%b" % (name, _ALPHANUMERIC_RUN.sub(b"x", shape)))
    return shapes


def _subject_style(subject: bytes) -> bytes:
    size = len(subject) + 1
    capitals = len(subject.translate(None, _NOT_CAPITALS))
    symbols = len(subject) - len(subject.translate(None, b"!$%*?#"))
    return b"subject-capitals:%d/4 subject-symbols:%d" % (4 * capitals // size, min(symbols, 5))
