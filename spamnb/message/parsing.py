"""Turns the bytes of a message into a `Message`."""

import re
from dataclasses import dataclass

from spamnb.message import limits
from spamnb.message.armour import without_armour
from spamnb.message.condensing import LONGEST_TEXT, condense, cost
from spamnb.message.headers import has_usual_field, read_message_head, without_verdict
from spamnb.message.mime import Walk, body_start
from spamnb.message.subject import read_subject

# Between letters of an alphabet that has no use for them; emoji and Persian need their joiners.
_INVISIBLE_IN_WORD = r"[\xad\u034f\u200b-\u200f\u2060-\u2064\ufeff](?<=[A-Za-z].)\W{0,4}?[A-Za-z]"


@dataclass(slots=True)
class Message:
    fields: list[tuple[bytes, bytes]]
    """The top-level header fields in order: a lower-case name and a raw value, folded with LF."""
    first: dict[bytes, bytes]
    """The first value of each name."""
    subject: str
    """Decoded, and without any spam filter's tag."""
    text: str
    """The visible text of all inline parts, forwarded messages included."""
    links: list[str]
    """The "://host" of each URL in the source of HTML parts."""
    tags: set[str]
    """The names of the elements in HTML parts."""
    traits: list[str]
    """Short distinct facts for the model to weigh, such as "charset=koi8-r" and "hidden=most"."""
    body: bytes
    """Raw, with LF line ends."""


def parse(raw: bytes) -> Message:
    """Reads any bytes as a message. Raises DataError only for one that is past a limit."""
    limits.SIZE.check(len(raw))
    if b"\r" in raw:
        raw = _with_line_feeds(raw)
    fields, fields_end = read_message_head(raw, 0, len(raw))
    # Our own fields would change where a bare text seems to start.
    if not has_usual_field(fields):
        raw = without_verdict(raw)
        fields, fields_end = read_message_head(raw, 0, len(raw))
    first = dict(reversed(fields))
    body = raw[body_start(raw, fields_end, len(raw)) :]
    del raw
    walk = Walk()
    walk.visit(first, body, 0, len(body))
    traits = walk.traits
    if walk.title and first.keys().isdisjoint((b"from", b"subject", b"received")):
        walk.texts.insert(0, walk.title + "\n")  # a web page shows its title, as mail does not
    if sum(map(cost, walk.texts)) > LONGEST_TEXT:
        text = condense(walk.texts)
        traits.append("condensed")
    else:
        text = without_armour("".join(walk.texts))
    subject = read_subject(first.get(b"subject", b""))
    for shown in (subject, text):
        if not shown.isascii():
            traits += _character_traits(shown)
    return Message(fields, first, subject, text, walk.links, walk.tags, list(dict.fromkeys(traits)), body)


def _with_line_feeds(raw: bytes) -> bytes:
    if raw.find(b"\n", 0, len(raw) - 2) < 0:
        return raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    raw = raw.replace(b"\r\n", b"\n")
    return raw.replace(b"\r\n", b"\n") if b"\r" in raw else raw  # some mail was converted twice


def _character_traits(text: str) -> list[str]:
    traits = ["damage=charset"] if "\ufffd" in text else []
    if re.search(_INVISIBLE_IN_WORD, text):
        traits.append("invisible-characters")
    return traits
