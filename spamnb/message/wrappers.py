"""Finds the message inside a filter's report or a forward, for training to learn in its place.

A sender can forge either, so a verdict always comes from the outer message.
"""

from spamnb.message import transfer
from spamnb.message.digest import former_identities, identity
from spamnb.message.limits import Budget, PastLimit
from spamnb.message.mime import FORWARDED, Part, parts_of
from spamnb.message.parsing import Message, parse

_LONGEST_REPORT = 30_000


def original_of(message: Message) -> Message:
    """What SpamAssassin wrapped in this report, or else the message itself."""
    if (
        b"multipart/" not in message.first.get(b"content-type", b"").lower()
        or message.body.find(b"x-spam-type", 0, _LONGEST_REPORT) < 0
    ):
        return message
    # A true report holds nothing else. With more, it is a spam that carries a decoy for us to learn.
    match _parts(message, budget := Budget()):
        case [report, part] if (
            report.form.kind == "text/plain" and part.form.options.get(b"x-spam-type") == b"original"
        ):
            return _opened(part, budget)
    return message


def originals_in(message: Message, forwarded: bool) -> list[Message]:
    """What to learn of a message. With `forwarded`, that is each message attached to it, if there is any."""
    original = original_of(message)
    if not forwarded or original is not message:
        return [original]
    budget = Budget()
    return [
        original_of(_opened(part, budget))
        for part in _parts(message, budget)
        if part.form.kind in FORWARDED or part.file_name.lower().endswith(".eml")
    ] or [message]


def identities_of(original: Message, outer: Message) -> list[bytes]:
    """All under which a model may hold what it learned of a message, today's first."""
    messages = [original] if original is outer else [original, outer]
    return [each for message in messages for each in (identity(message), *former_identities(message))]


def _parts(message: Message, budget: Budget) -> list[Part]:
    whole = Part.of(message.first, message.body, 0, len(message.body))
    try:
        return list(parts_of(whole, budget, [])) if whole.form.kind.startswith("multipart/") else [whole]
    except PastLimit:
        return []


def _opened(part: Part, budget: Budget) -> Message:
    return parse(transfer.decoded(part.data[part.start : part.end], part.form.encoding, budget)[0])
