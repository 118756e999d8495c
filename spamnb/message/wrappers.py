"""Finds the message inside a filter's report or a forward, for training to learn in its place.

A sender can forge either, so a verdict always comes from the outer message.
"""

from spamnb.message import transfer
from spamnb.message.limits import Budget, PastLimit
from spamnb.message.mime import FORWARDED, Part, parts_of
from spamnb.message.parsing import Message, parse


def original_of(message: Message, forwarded: bool) -> bytes | None:
    """The raw message that SpamAssassin wrapped or, with `forwarded`, the first that is attached."""
    if not forwarded and b"x-spam-type" not in message.body:
        return None
    whole, budget = Part.of(message.first, message.body, 0, len(message.body)), Budget()
    try:
        parts = parts_of(whole, budget, []) if whole.form.kind.startswith("multipart/") else [whole]
    except PastLimit:
        return None
    for part in parts:
        if part.form.options.get(b"x-spam-type") == b"original":
            return _content(part, budget)
    for part in parts if forwarded else ():
        if part.form.kind in FORWARDED or part.file_name.lower().endswith(".eml"):
            raw = _content(part, budget)
            return original_of(parse(raw), forwarded=False) or raw
    return None


def _content(part: Part, budget: Budget) -> bytes:
    return transfer.decoded(part.data[part.start : part.end], part.form.encoding, budget)[0]
