"""The "From " line that precedes a message in an mbox, and the quoting that comes with it."""

import re
from datetime import UTC, datetime

from spamnb.mailboxes.sniffing import COMMON_HEADER

LONGEST_SEPARATOR = 2048

_MONTHS = (b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec")
_HEADER = rb"(?:[!-9;-~]{1,80}:|>From )"
_DATE = (
    rb"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? {1,2}(?:\w{3} {1,2}\d\d?|\d\d? \w{3} \d{4})|\d{4}-\d\d-\d\d)"
    rb"[ T]{1,2}\d\d?:\d\d"
)
_DATED = rb"From (?:[^\n]{0,320}? )?" + _DATE + rb"[^\n]{0,80}\n"
_UNDATED = rb"From [^\s:]{0,320}+[ \r]{0,4}+\n"

# Many writers leave "From " in a body unquoted, so a separator must look like an envelope above a header.
SEPARATOR = re.compile(rb"\n(?:%b%b|%b%b)" % (_DATED, _HEADER, _UNDATED, COMMON_HEADER))

_OPENING = re.compile(
    rb"(?:\xef\xbb\xbf)?[\r\n]{0,8}(?=%b|%b%b|From (?! *:)[^\n]{0,400}\n%b)"
    % (_DATED, _UNDATED, _HEADER, COMMON_HEADER)
)
_ZONE = rb"(?: +(?:([+-]\d\d)([0-5]\d)|[A-Z]{1,5}))"
_CTIME = re.compile(
    rb" (%b) +(\d\d?) +(\d\d?):(\d\d)(?::(\d\d))?%b* +(\d{4})%b?" % (b"|".join(_MONTHS), _ZONE, _ZONE)
)
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")


def start_of(content: bytes) -> int | None:
    """Where the envelope line starts, if the content opens with one."""
    opening = _OPENING.match(content)
    return opening.end() if opening else None


def open_envelope(entry: bytes) -> tuple[bytes, float | None]:
    """The message in an mbox entry, and the time on its envelope."""
    start = entry.find(b"\n") + 1
    gap = 2 if entry.endswith(b"\n\r\n") else 1 if entry.endswith(b"\n\n") else 0
    message = entry[start : len(entry) - gap]
    # A bare "From " shows that the writer does not quote, so any ">From " is the sender's own.
    if b">From " in message and b"\nFrom " not in message:
        message = _QUOTED_FROM.sub(b"\n", message)
    return message, _time_on(entry[:start])


def _time_on(line: bytes) -> float | None:
    found = _CTIME.search(line)
    if not found:
        return None
    month, day, hour, minute, second, *zone_before, year, zone_hours, zone_minutes = found.groups(b"0")
    if found[6]:
        zone_hours, zone_minutes = zone_before
    try:
        moment = datetime(
            int(year), _MONTHS.index(month) + 1, int(day), int(hour), int(minute), int(second), tzinfo=UTC
        )
    except ValueError:
        return None
    offset = int(zone_hours) * 3600 + int(zone_minutes) * (-60 if zone_hours.startswith(b"-") else 60)
    stamp = moment.timestamp() - offset
    return stamp if stamp > 0 else None  # exporters write 1970 when they do not know
