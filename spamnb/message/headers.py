"""Splits a header block into fields, and finds where the body starts."""

import re

from spamnb.message.limits import HEADER_BYTES

Fields = list[tuple[bytes, bytes]]

_USUAL_NAMES = (
    b"from to cc subject date message-id received return-path delivered-to reply-to sender status "
    b"mime-version content-type content-transfer-encoding content-disposition"
).split()
_USUAL = frozenset(_USUAL_NAMES)
_MOST_STRAY_LINES = 3
_MOST_REPAIRS = 5

# The second branch takes all that is left, so that one pass both splits the block and checks it.
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:(?!//)[ \t]*+(.*+(?:\n[ \t].*+)*)\n?|((?s:.+))")
_ENVELOPE = rb">?From (?![ \t]*:)(?:.{0,400} \d\d?:\d\d.{0,80}\n|.{0,400}\n(?=[!-9;-~]+:))"
_OPENING = rb"(?:\xef\xbb\xbf|%b){1,4}" % _ENVELOPE
_BOM = b"\xef\xbb\xbf"


def read_fields(data: bytes, start: int, end: int) -> tuple[Fields, int]:
    """The fields at `start`, and the offset of the first line after them."""
    if data.startswith(b"\n", start):
        return [], start
    reach = min(end, start + HEADER_BYTES.most + 2)
    stop = data.find(b"\n\n", start, reach) + 1 or reach
    fields: Fields = []
    position = start
    for _ in range(_MOST_REPAIRS):
        found = _FIELD.findall(data, position, stop)
        rest = found.pop()[2] if found and found[-1][2] else b""
        fields += [(name.lower(), value) for name, value, _ in found]
        position = stop - len(rest)
        stray = _stray_lines(rest) if rest and any(name in _USUAL for name, _ in fields) else b""
        if not stray:
            break
        name, value = fields[-1]
        fields[-1] = name, value + b"\n " + stray[:-1].replace(b"\n", b"\n ")
        position += len(stray)
    HEADER_BYTES.check(position - start)
    return fields, position


def _stray_lines(rest: bytes) -> bytes:
    """The lines of a badly folded field, known by the usual header that follows them."""
    lines = rest.split(b"\n", _MOST_STRAY_LINES + 1)[: _MOST_STRAY_LINES + 1]
    for count, line in enumerate(lines[1:], 1):
        name, colon, _ = line.partition(b":")
        if colon and (name.lower() in _USUAL or name.startswith(b"X-")):
            return b"\n".join(lines[:count]) + b"\n"
    return b""


def read_message_head(data: bytes, start: int, end: int) -> tuple[Fields, int]:
    """Like `read_fields`, for a whole message: it may have an envelope line, or be text with no headers."""
    start = _past_opening(data, start, end)
    fields, position = read_fields(data, start, end)
    if not _USUAL.isdisjoint(name for name, _ in fields):
        return fields, position
    # "Note: ..." at the top of a bare text is no header, though what a filter put above it is.
    added = re.compile(rb"(?i:X-Spam(?:nb)?-[!-9;-~]*:.*\n|X-[!-9;-~]*:.*(?:\n[ \t].*)*\n)*")
    match = added.match(data, start, position)
    position = match.end() if match else start
    if position == start:
        return [], start
    fields = read_fields(data, start, position)[0]
    below = _past_opening(data, position, end)
    if below > position:
        more, position = read_fields(data, below, end)
        fields += more
    return fields, position


def _past_opening(data: bytes, start: int, end: int) -> int:
    if not data.startswith((_BOM, b"From ", b">From "), start):
        return start
    opening = re.compile(_OPENING).match(data, start, end)
    return opening.end() if opening else start
