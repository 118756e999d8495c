"""Shortens a text that is too long to tokenise, so that padding can't push the real words out."""

import re
from collections.abc import Iterator
from itertools import filterfalse

from spamnb.message.armour import without_armour
from spamnb.message.limits import TEXT_BYTES, Budget

LONGEST_TEXT = 3_000_000

_CHUNK = 1 << 16
_LONGEST_WORD = 400


def cost(text: str) -> int:
    """Text beyond ASCII takes up to four times the bytes and the work."""
    return len(text) if text.isascii() else 4 * len(text)


def fitted(pieces: list[str], room: int, budget: Budget) -> tuple[str, bool]:
    """The pieces as one text that fits the room, and whether it had to be condensed."""
    if sum(map(cost, pieces)) <= room:
        return without_armour("".join(pieces)), False
    return _condensed(pieces, room, budget), True


def _condensed(pieces: list[str], room: int, budget: Budget) -> str:
    """Each distinct word once. It works inwards from both ends, so what does not fit is the middle."""
    chunks = list(_chunks(pieces, min(_CHUNK, room // 10)))
    kept = [""] * len(chunks)
    seen: set[str] = set()
    steps = room  # lines and words to look at
    for index in sorted(range(len(chunks)), key=lambda index: min(index, len(chunks) - 1 - index)):
        chunk = chunks[index]
        if chunk in seen or chunk.isspace():
            continue
        lines = chunk.split("\n")
        words = without_armour("\n".join(dict.fromkeys(lines))).split()
        distinct = list(dict.fromkeys(words))
        if max(map(len, distinct), default=0) > _LONGEST_WORD:
            words += (broken := re.findall(r"\w+", " ".join(distinct)))
            distinct = list(dict.fromkeys(broken))
        fresh = list(filterfalse(seen.__contains__, distinct))
        seen.update(fresh, (chunk,))
        text = " ".join(fresh)
        room -= cost(text) + 1
        steps -= len(lines) + len(words)
        if room < 0 or steps < 0:
            budget.note(TEXT_BYTES.name)
            break
        kept[index] = text
    return "\n".join(filter(None, kept))


def _chunks(pieces: list[str], size: int) -> Iterator[str]:
    """The text again in even chunks, cut between lines or words."""
    rest = ""
    for piece in pieces:
        text, start = rest + piece, 0
        while len(text) - start > size:
            near, far = start + size // 2, start + size
            end = text.rfind("\n", near, far) + 1 or text.rfind(" ", near, far) + 1 or far
            yield text[start:end]
            start = end
        rest = text[start:]
    yield rest
