"""Turns the bytes of a message into a `Message`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from spamnb.errors import DataError
from spamnb.message import limits
from spamnb.message.charsets import beyond_ascii, count_undecoded
from spamnb.message.headers import (
    Fields,
    Header,
    body_start,
    head_below_blank_line,
    read_message_head,
    without_verdict,
)
from spamnb.message.mime import Part
from spamnb.message.subject import read_subject
from spamnb.message.views import Passage, Place, View, first_view, further_views
from spamnb.message.walking import Walk

_INVISIBLE = r"[\xad\u034f\u200b-\u200f\u2060-\u2064\ufeff]"
# Between letters of an alphabet that has no use for them; emoji and Persian need their joiners.
_INVISIBLE_IN_WORD = rf"{_INVISIBLE}(?<=[A-Za-z].)\W{{0,4}}?[A-Za-z]"


@dataclass(slots=True)
class Message:
    fields: Fields
    """Those of the top-level header."""
    first: Header
    """The first value of each name."""
    subject: str
    """Decoded, and without any spam filter's tag."""
    view: View
    """What a client most likely shows. This is the view that is learned."""
    file_names: list[str]
    traits: list[str]
    """Short distinct facts for the model to weigh, such as "charset=koi8-r" and "hidden=most"."""
    body: bytes
    """Raw, with LF line ends."""
    as_stored: tuple[Header, bytes] | None
    """The header and body before a stray blank line was mended. Its identity rests on these."""
    _passages: list[Passage]
    _budget: limits.Budget

    @property
    def text(self) -> str:
        return self.view.text

    @property
    def cut_short(self) -> tuple[str, ...]:
        """The names of the limits that kept it from being read in full."""
        return tuple(self._budget.cut_short)

    def further_views(self) -> list[View]:
        """What else its reader might see. Training has no use for these, so they are made on request."""
        return further_views(self._passages, self._budget)


class _Split(NamedTuple):
    fields: Fields
    first: Header
    body: bytes
    as_stored: tuple[Header, bytes] | None
    budget: limits.Budget


def parse(raw: bytes) -> Message:
    """Reads any bytes as a message. Raises DataError only for one that is past the size limit."""
    return parse_all([raw])[0]


def parse_all(raws: Iterable[bytes]) -> list[Message]:
    """As parse(). All take each step together, which keeps its code in the processor's caches."""
    splits = list(map(_split, raws))
    walks = [Walk(Part.of(first, body, 0, len(body)), budget) for _, first, body, _, budget in splits]
    return list(map(_message, splits, walks))


def _split(raw: bytes) -> _Split:
    if len(raw) > limits.LARGEST_MESSAGE:
        raise DataError(f"the message is past the limit of {limits.LARGEST_MESSAGE:,} bytes")
    if raw.find(b"\r") >= 0:
        raw = _with_line_feeds(raw)
    fields, fields_end = read_message_head(raw, 0, len(raw))
    # Our own fields would change where a bare text seems to start.
    if is_bare := not fields.any_usual():
        raw = without_verdict(raw)
        fields, fields_end = read_message_head(raw, 0, len(raw))
    body, as_stored = raw[body_start(raw, fields_end, len(raw)) :], None
    if is_bare and not fields.any_usual() and (below := head_below_blank_line(body)):
        as_stored, fields_end = (fields.first(), body), below[1]
        fields, body = fields + below[0], body[body_start(body, fields_end, len(body)) :]
    budget = limits.Budget()
    if fields_end > limits.HEADER_BYTES.most:
        budget.note(limits.HEADER_BYTES.name)
    return _Split(fields, fields.first(), body, as_stored, budget)


def _message(split: _Split, walk: Walk) -> Message:
    fields, first, body, as_stored, budget = split
    passages = walk.passages
    if walk.title and first.keys().isdisjoint((b"from", b"subject", b"received")):
        passages.insert(0, Passage(Place.SHOWN, [walk.title], stands_alone=False))  # a web page shows it
    view, is_condensed = first_view(passages, budget)
    subject = read_subject(first.get(b"subject", b""))
    traits = walk.traits + [f"cut-short={name}" for name in budget.cut_short]
    if is_condensed:
        traits.append("condensed")
    if count_undecoded(subject):
        traits.append("damage=charset")
    if _has_invisible_characters(subject) or _has_invisible_characters(view.text):
        traits.append("invisible-characters")
    traits = list(dict.fromkeys(traits))
    return Message(fields, first, subject, view, walk.file_names, traits, body, as_stored, passages, budget)


def _has_invisible_characters(text: str) -> bool:
    return bool(
        not text.isascii()
        and re.search(_INVISIBLE, beyond_ascii(text))
        and re.search(_INVISIBLE_IN_WORD, text)
    )


def _with_line_feeds(raw: bytes) -> bytes:
    if raw.find(b"\n", 0, len(raw) - 2) < 0:
        return raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    raw = raw.replace(b"\r\n", b"\n")
    return raw.replace(b"\r\n", b"\n") if b"\r" in raw else raw  # some mail was converted twice
