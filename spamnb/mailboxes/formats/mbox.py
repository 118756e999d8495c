"""The mbox format (RFC 4155): "From " lines, the messages between them, and their status headers.

The "From " line is called the envelope. An entry is an envelope together with the message below it.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache

from spamnb.mailboxes.folder_names import is_among, is_inbox, meaning_of_name, meaning_of_path
from spamnb.mailboxes.formats import DELETED, StoredMessage
from spamnb.mailboxes.formats.file_types import COMMON_HEADER, why_not_text
from spamnb.mailboxes.labeller import ARCHIVED, IN_INBOX, Flags, flags_from
from spamnb.mailboxes.types import cause_of, not_mail, too_large

_MONTHS = (b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec")
_HEADER = rb"(?:[!-9;-~]{1,80}:|>From )"
_DATE = (
    rb"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? {1,2}(?:\w{3} {1,2}\d\d?|\d\d? \w{3} \d{4})|\d{4}-\d\d-\d\d)"
    rb"[ T]{1,2}\d\d?:\d\d"
)
_DATED_ENVELOPE = rb"From (?:[^\n]{0,320}? )?" + _DATE + rb"[^\n]{0,80}\n"
_UNDATED_ENVELOPE = rb"From [^\s:]{0,320}+[ \r]{0,4}+\n"

# Many writers leave "From " in a body unquoted, so an entry must look like an envelope above a header.
_ENTRY_START = rb"(?:%b%b|%b%b)" % (_DATED_ENVELOPE, _HEADER, _UNDATED_ENVELOPE, COMMON_HEADER)
# `git format-patch` starts each patch with this envelope, which people then paste into their mail.
_PATCH_ENVELOPE = rb"From [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001"

# The first line of a file cannot be part of a body, so less is asked of it.
_FIRST_ENVELOPE = rb"%b|%b%b|From (?! *:)[^\n]{0,400}\n%b" % (
    _DATED_ENVELOPE,
    _UNDATED_ENVELOPE,
    _HEADER,
    COMMON_HEADER,
)
_BOM_AND_BLANK_LINES = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]{0,8}(?=From )")
_ZONE = rb"(?: +(?:([+-]\d\d[0-5]\d)|[A-Z]{1,5}))?"
_CTIME = re.compile(rb" ([A-Z][a-z]{2}) +(\d\d?) +(\d\d?):(\d\d)(?::(\d\d))?%b +(\d{4})%b" % (_ZONE, _ZONE))
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")

_MAX_SEPARATOR_BYTES = 2048
_MAX_LOOKAHEAD_BYTES = 8_000_000  # for the end of a multipart
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"\n[Cc](?i:ontent-length):[ \t]*(\d{1,12})[ \t\r]*\n")
_BOUNDARY = re.compile(rb'[Bb](?i:oundary)=(?:"([^"\n]+)"|([^\s;"]+))')
_LINE_ENDS = re.compile(rb"(?:\r?\n){0,3}")

_FIELD_VALUE = rb"((?:.{0,4000}+)(?:\n[ \t].{0,4000}+){0,200}+)"
_STATUS_HEADER = re.compile(
    rb"\n([Xx]-(?i:Gmail-Labels|Mozilla-Status|Status|IMAP)|[Ss](?i:tatus)):" + _FIELD_VALUE
)
_RECEIVED_OR_LABELS = re.compile(rb"(?im)^(?:received:|\r?$|x-gmail-labels:" + _FIELD_VALUE + rb")")
_MOZILLA_READ, _MOZILLA_ANSWERED, _MOZILLA_STARRED, _MOZILLA_EXPUNGED = 0x1, 0x2, 0x4, 0x8
_LABEL = re.compile(r'"[^"]*"|[^,"]+')
_MAX_LABELS_BYTES = 4000  # decoding takes quadratic time
_LABEL_PRECEDENCE = ("chats", "trash", "drafts", "spam", "sent")
_GMAILS_OWN_LABELS = ("chats", "trash", "drafts", "gmail spam", "sent")


def envelope_start(content: bytes) -> int | None:
    """Returns the offset of the envelope that opens the content, or None if it opens with none."""
    prefix = _BOM_AND_BLANK_LINES.match(content)
    return prefix.end() if prefix and re.compile(_FIRST_ENVELOPE).match(content, prefix.end()) else None


def message_in_entry(entry: bytes) -> bytes:
    """Returns an entry's message, without the envelope, the closing blank line and ">From" quoting."""
    start = entry.find(b"\n") + 1
    gap = 2 if entry.endswith(b"\n\r\n") else 1 if entry.endswith(b"\n\n") else 0
    message = entry[start : len(entry) - gap]
    # A bare "From " shows that the writer does not quote, so any ">From " is the sender's own.
    if message.find(b">From") >= 0 and b"\nFrom " not in message:
        message = _QUOTED_FROM.sub(b"\n", message)
    return message


def envelope_time(entry: bytes) -> float | None:
    """Returns the time on an entry's envelope in seconds since 1970, or None if it has no valid one."""
    found = _CTIME.search(entry, 0, entry.find(b"\n") + 1)
    if not found:
        return None
    month, day, hour, minute, second, zone, year, late_zone = found.groups(b"")
    midnight = _midnight(year, month, day, zone or late_zone)
    if midnight is None:
        return None
    return midnight + int(hour) * 3600 + int(minute) * 60 + int(second or 0)


@lru_cache(maxsize=64)
def _midnight(year: bytes, month: bytes, day: bytes, zone: bytes) -> float | None:
    """Returns the timestamp at which a day starts in a zone such as +0100, or None for an invalid date."""
    try:
        moment = datetime(int(year), _MONTHS.index(month) + 1, int(day), tzinfo=UTC)
    except ValueError:
        return None
    if moment.year <= 1970:  # what exporters write when they do not know
        return None
    hours, minutes = divmod(abs(int(zone or 0)), 100)
    return moment.timestamp() - (hours * 3600 + minutes * 60) * (-1 if zone.startswith(b"-") else 1)


def read_mbox(blocks: Iterator[bytes], limit: int) -> Iterator[StoredMessage]:
    """Yields the messages of an mbox, holding only one in memory at a time.

    The first block must start at an envelope. A message over `limit` bytes is yielded as a fault, without
    data.
    """
    reader = _EntryReader(blocks, limit)
    default_flags = None
    while reader.fill(1):
        entry, header_end = reader.take_entry()
        if not entry:
            yield StoredMessage(b"", in_mbox=True, fault=cause_of(too_large(limit)))
            continue
        data, stamp = message_in_entry(entry), envelope_time(entry)
        description = why_not_text(data)
        mark, flags = _status_in(entry[:header_end])
        if flags is not None:
            default_flags = Flags.UNREAD  # a later message without status headers came after the client ran
        fault = description and not_mail(description)
        yield StoredMessage(data, stamp, mark, True, fault, default_flags if flags is None else flags)


class _EntryReader:
    """Cuts a stream of blocks into mbox entries. Its buffer always starts at an envelope."""

    def __init__(self, blocks: Iterator[bytes], limit: int) -> None:
        self._blocks, self._limit = blocks, limit
        self._buffer = bytearray()
        # These are compiled here, since that would slow every start.
        self._separator = re.compile(rb"\n" + _ENTRY_START)
        self._patch = re.compile(_PATCH_ENVELOPE)

    def fill(self, size: int) -> bool:
        """Reads until the buffer holds `size` bytes. Returns False if the file ends first."""
        while len(self._buffer) < size:
            block = next(self._blocks, None)
            if block is None:
                return False
            self._buffer += block
        return True

    def take_entry(self) -> tuple[bytes, int]:
        """Removes the first entry, and returns it (empty if too large) with the offset of its body."""
        end, fits = self._next_separator()
        entry, header_end = b"", end
        if fits:
            if blank_line := _BLANK_LINE.search(self._buffer, 0, end):
                header_end = blank_line.end()
                if declared_end := self._end_by_content_length(header_end, end):
                    end = declared_end
                elif closing := self._closing_boundary_past(header_end, end):
                    end, fits = self._next_separator(closing)
            entry = bytes(memoryview(self._buffer)[:end]) if fits else b""
        del self._buffer[:end]
        return entry, header_end

    def _next_separator(self, searched: int = 0) -> tuple[int, bool]:
        """Returns the offset of the first entry past `searched`, and whether the current one fits the limit.

        An entry that does not fit is discarded as it is read, so that memory stays bounded.
        """
        buffer, fits = self._buffer, True
        self.fill(_MAX_SEPARATOR_BYTES)
        is_patch = self._patch.match(buffer)
        while True:
            candidate = buffer.find(b"\nFrom ", searched)
            if candidate >= 0 and (separator := self._separator.search(buffer, candidate)):
                end = searched = separator.start() + 1
                if is_patch or not self._patch.match(buffer, end):
                    break
                continue
            searched = max(searched, len(buffer) - _MAX_SEPARATOR_BYTES)
            if searched > self._limit or not fits:
                del buffer[:searched]
                searched, fits = 0, False
            if not self.fill(len(buffer) + 1):
                end = len(buffer)
                break
        return end, fits and end <= self._limit

    def _end_by_content_length(self, header_end: int, separator: int) -> int | None:
        """Returns where the entry ends by its Content-Length, or None if that is not to be used.

        It is used only if it points past `separator`, exactly at a later envelope or at the end of the file.
        """
        buffer = self._buffer
        if not (length := _CONTENT_LENGTH.search(buffer, 0, header_end)):
            return None
        end = header_end + int(length[1])
        if not separator < end <= self._limit:
            return None
        self.fill(end + _MAX_SEPARATOR_BYTES)
        if end > len(buffer) or not (gap := _LINE_ENDS.match(buffer, end)):
            return None
        end = gap.end()
        return end if end == len(buffer) or self._separator.match(buffer, end - 1) else None

    def _closing_boundary_past(self, header_end: int, separator: int) -> int | None:
        """Returns where the entry's multipart closes, if `separator` is only an attached message's envelope.

        An attached message is older than its carrier. A multipart that was cut short never closes, though
        another message may declare the same boundary.
        """
        buffer = self._buffer
        own, following = (envelope_time(bytes(buffer[at : at + 512])) for at in (0, separator))
        if (own and following and own <= following) or not (named := _BOUNDARY.search(buffer, 0, header_end)):
            return None
        closing = b"\n--%b--" % (named[1] or named[2])
        if buffer.rfind(closing, 0, separator) >= 0:
            return None
        self.fill(stop := min(separator + _MAX_LOOKAHEAD_BYTES, self._limit))
        end = buffer.find(closing, separator, stop)
        return None if end < 0 or named.groups(b"") in _BOUNDARY.findall(buffer, separator, end) else end


def _status_in(header: bytes) -> tuple[str | None, Flags | None]:
    """Returns a message's mark and flags, as `StoredMessage` has them, from its status headers.

    These are Status and X-Status, Thunderbird's X-Mozilla-Status, and Google Takeout's X-Gmail-Labels.
    """
    if not (found := _STATUS_HEADER.findall(header)):
        return None, None
    # The mail program writes its fields on top, so they win over any that the sender forged.
    fields = {name.lower(): value.strip() for name, value in reversed(found)}
    mozilla, letters = fields.get(b"x-mozilla-status", b""), fields.get(b"x-status", b"").replace(b" ", b"")
    bits = int(mozilla, 16) if re.fullmatch(rb"[0-9A-Fa-f]{4}", mozilla) else None
    if not re.fullmatch(rb"[ADFT]*", letters):
        letters = b""
    if (bits or 0) & _MOZILLA_EXPUNGED or b"D" in letters:
        return DELETED, None
    if b"x-imap" in fields and b"FOLDER INTERNAL DATA" in header:
        return "folder data", None
    if b"x-gmail-labels" in fields and (labels := gmail_labels(header)) is not None:
        return _gmail_status(labels)
    if bits is not None:
        return None, flags_from(read=bits & _MOZILLA_READ, kept=bits & (_MOZILLA_ANSWERED | _MOZILLA_STARRED))
    if letters or b"status" in fields:
        return None, flags_from(read=b"R" in fields.get(b"status", b""), kept=letters.strip(b"T"))
    return None, None


def gmail_labels(message: bytes) -> tuple[str, ...] | None:
    """Returns the labels of a message in a Takeout, or None if it has no X-Gmail-Labels from Gmail.

    Gmail writes that field above every Received, and a sender can only forge one below.
    """
    first = _RECEIVED_OR_LABELS.search(message)
    return _split_labels(first[1][:_MAX_LABELS_BYTES]) if first and first[1] is not None else None


@lru_cache(maxsize=256)
def _split_labels(value: bytes) -> tuple[str, ...]:
    labels = _LABEL.findall(_decode_rfc2047(" ".join(value.decode(errors="replace").split())))
    return tuple(filter(None, (label.strip('" ') for label in labels)))


@lru_cache(maxsize=256)
def _gmail_status(labels: tuple[str, ...]) -> tuple[str, Flags]:
    """Returns where Gmail filed a message with these labels, such as "spam", and its flags."""
    flags = flags_from(
        read=not any(is_among(label, "unread") for label in labels),
        kept=any(is_among(label, "starred") for label in labels),
    )
    usual = IN_INBOX if any(map(is_inbox, labels)) else ARCHIVED
    if any(meaning_of_name(label) == "ham" for label in labels):
        # Beside Inbox, a label such as "Bulk" or "Templates" is one that the user made up.
        labels = tuple(label for label in labels if is_among(label, *_GMAILS_OWN_LABELS))
    marks = {"chats" if is_among(label, "chats") else meaning_of_path(label.split("/")) for label in labels}
    return next((mark for mark in _LABEL_PRECEDENCE if mark in marks), usual), flags


def _decode_rfc2047(value: str) -> str:
    if "=?" not in value:
        return value
    from email.headerregistry import HeaderRegistry

    try:
        return str(HeaderRegistry()("X-Gmail-Labels", value))
    except UnicodeError:  # a word that decodes to half a surrogate pair
        return value
