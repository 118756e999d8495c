"""Finds the message inside a filter's report or a forward, for training to learn in its place.

A sender can forge either, so a verdict always comes from the outer message.
"""

from spamnb.message.mime import attached_messages
from spamnb.message.parsing import Message, parse


def original_of(message: Message, forwarded: bool) -> bytes | None:
    """The raw message that SpamAssassin wrapped or, with `forwarded`, the first that is attached."""
    if not forwarded and b"x-spam-type" not in message.body:
        return None
    attached = attached_messages(message.first, message.body)
    for is_reported, raw in attached:
        if is_reported:
            return raw
    if not forwarded or not attached:
        return None
    raw = attached[0][1]
    return original_of(parse(raw), forwarded=False) or raw
