"""The "From " line that precedes a message in an mbox, and the quoting that comes with it."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from spamnb.mailboxes.formats.sniffing import COMMON_HEADER

_MONTHS = (b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec")
_HEADER = rb"(?:[!-9;-~]{1,80}:|>From )"
_DATE = (
    rb"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? {1,2}(?:\w{3} {1,2}\d\d?|\d\d? \w{3} \d{4})|\d{4}-\d\d-\d\d)"
    rb"[ T]{1,2}\d\d?:\d\d"
)
_DATED = rb"From (?:[^\n]{0,320}? )?" + _DATE + rb"[^\n]{0,80}\n"
_UNDATED = rb"From [^\s:]{0,320}+[ \r]{0,4}+\n"

# Many writers leave "From " in a body unquoted, so an entry must look like an envelope above a header.
ENTRY_START = rb"(?:%b%b|%b%b)" % (_DATED, _HEADER, _UNDATED, COMMON_HEADER)

_OPENING = rb"%b|%b%b|From (?! *:)[^\n]{0,400}\n%b" % (_DATED, _UNDATED, _HEADER, COMMON_HEADER)
_LEAD_IN = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]{0,8}(?=From )")
_ZONE = rb"(?: +(?:([+-]\d\d[0-5]\d)|[A-Z]{1,5}))?"
_CTIME = re.compile(rb" ([A-Z][a-z]{2}) +(\d\d?) +(\d\d?):(\d\d)(?::(\d\d))?%b +(\d{4})%b" % (_ZONE, _ZONE))
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")


def start_of(content: bytes) -> int | None:
    """Where the envelope line starts, if the content opens with one."""
    lead_in = _LEAD_IN.match(content)
    return lead_in.end() if lead_in and re.compile(_OPENING).match(content, lead_in.end()) else None


def open_envelope(entry: bytes) -> tuple[bytes, float | None]:
    """The message in an mbox entry, and the time on its envelope."""
    return message_in(entry), _time_on(entry[: entry.find(b"\n") + 1])


def message_in(entry: bytes) -> bytes:
    start = entry.find(b"\n") + 1
    gap = 2 if entry.endswith(b"\n\r\n") else 1 if entry.endswith(b"\n\n") else 0
    message = entry[start : len(entry) - gap]
    # A bare "From " shows that the writer does not quote, so any ">From " is the sender's own.
    if message.find(b">From") >= 0 and b"\nFrom " not in message:
        message = _QUOTED_FROM.sub(b"\n", message)
    return message


def _time_on(line: bytes) -> float | None:
    found = _CTIME.search(line)
    if not found:
        return None
    month, day, hour, minute, second, zone, year, late_zone = found.groups(b"")
    midnight = _midnight(year, month, day, zone or late_zone)
    if midnight is None:
        return None
    return midnight + int(hour) * 3600 + int(minute) * 60 + int(second or 0)


@lru_cache(maxsize=64)
def _midnight(year: bytes, month: bytes, day: bytes, zone: bytes) -> float | None:
    try:
        moment = datetime(int(year), _MONTHS.index(month) + 1, int(day), tzinfo=UTC)
    except ValueError:
        return None
    if moment.year <= 1970:  # what exporters write when they do not know
        return None
    hours, minutes = divmod(abs(int(zone or 0)), 100)
    return moment.timestamp() - (hours * 3600 + minutes * 60) * (-1 if zone.startswith(b"-") else 1)
