"""Splits a header block into fields, finds where the body starts, and reads the subject."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from spamnb.message.decoding import decode_header
from spamnb.message.limits import HEADER_BYTES, MB, start_and_end

Header = dict[bytes, bytes]

_USUAL = frozenset(
    b"from to cc subject date message-id received return-path delivered-to reply-to sender status "
    b"mime-version content-type content-transfer-encoding content-disposition".split()
)
_MAX_STRAY_LINES = 3
_MAX_REPAIRS = 5
_MAX_SEARCHED, _MAX_FIELD_LENGTH = 16 * MB, 50_000

# The second branch takes all that is left, so that one pass both splits the block and checks it.
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:(?!//)[ \t]*+(.*+(?:\n[ \t].*+)*+)\n?|((?s:.+))")
_BLANK_LINE = re.compile(rb"\n\n")  # twice as fast as bytes.find
_DATED_ENVELOPE = rb">?From (?![ \t]*:).{0,400} \d\d?:\d\d.{0,80}\n"
_ENVELOPE = rb"%b|>?From (?![ \t]*:).{0,400}\n(?=(?:\xef\xbb\xbf)?[!-9;-~]+:)" % _DATED_ENVELOPE
_OWN_VERDICT = (
    rb"(?m)^X-Spamnb-Verdict: .*\n(?:X-Spam(?:nb-Probability|-Status|-Flag|nb-Cut-Short): .*\n){0,4}"
)
_INDENTED = rb"(?:[ \t].*\n){1,50}(?=[!-9;-~]+[ \t]*:)"
_OPENING = rb"(?:\xef\xbb\xbf|%b|%b){1,4}" % (_ENVELOPE, _INDENTED)
_FILTER_FIELDS = rb"(?i:X-[!-9;-~]*:.*(?:\n[ \t].*)*\n)*"
_BOM = b"\xef\xbb\xbf"


@dataclass(slots=True)
class Fields:
    """A header's fields in order, with lower-case names and raw values. Two lists are quicker than pairs."""

    names: list[bytes]
    values: list[bytes]

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        return zip(self.names, self.values, strict=True)

    def __add__(self, more: "Fields") -> "Fields":
        return Fields(self.names + more.names, self.values + more.values)

    def first(self) -> Header:
        """Gives the first value of each field name."""
        return dict(zip(self.names[::-1], self.values[::-1], strict=True))

    def values_of(self, name: bytes) -> list[bytes]:
        """Gives the values of all the fields with this name, in order."""
        places = [-1]
        for _ in range(self.names.count(name)):  # quicker than comparing each name in Python
            places.append(self.names.index(name, places[-1] + 1))
        return [self.values[at] for at in places[1:]]

    def any_usual(self) -> bool:
        """Tells whether any field has a common name, such as From, which shows that this is a real header."""
        return not _USUAL.isdisjoint(self.names)


def read_fields(data: bytes, start: int, end: int) -> tuple[Fields, int]:
    """Reads the fields that begin at `start`. Gives them, and the offset of the line after them."""
    fields = Fields([], [])
    if data.startswith(b"\n", start):
        return fields, start
    reach = min(end, start + HEADER_BYTES.maximum + 2)
    blank = _BLANK_LINE.search(data, start, reach)
    stop = blank.start() + 1 if blank else reach
    position = start
    for _ in range(_MAX_REPAIRS):
        found = _FIELD.findall(data, position, stop)
        rest = found.pop()[2] if found and found[-1][2] else b""
        if found:
            names, values, _ = zip(*found, strict=True)
            fields.names += b" ".join(names).lower().split()
            fields.values += values
        position = stop - len(rest)
        stray = _stray_lines(rest) if rest and fields.any_usual() else b""
        if not stray:
            break
        fields.values[-1] += b"\n " + stray[:-1].replace(b"\n", b"\n ")
        position += len(stray)
    if position - start <= HEADER_BYTES.maximum:
        return fields, position
    stop = data.find(b"\n\n", start, end) + 1 or end
    return _usual_fields(start_and_end(data[start:stop], _MAX_SEARCHED)), stop


def _usual_fields(block: bytes) -> Fields:
    """Finds the first field of each common name in a header block that is too long to read whole."""
    block = b"\n" + block
    lowered = block.lower()
    places = sorted((lowered.find(b"\n%b:" % name), name) for name in _USUAL)
    found = [(name, _FIELD.match(block, at + 1, at + _MAX_FIELD_LENGTH)) for at, name in places if at >= 0]
    values = {name: field[2] or b"" for name, field in found if field}
    return Fields(list(values), list(values.values()))


def _stray_lines(rest: bytes) -> bytes:
    """Gives the unindented lines of a badly folded field, known by a common field after them."""
    lines = rest.split(b"\n", _MAX_STRAY_LINES + 1)[: _MAX_STRAY_LINES + 1]
    for count, line in enumerate(lines[1:], 1):
        name, colon, _ = line.partition(b":")
        if colon and (name.lower() in _USUAL or name.startswith(b"X-")):
            return b"\n".join(lines[:count]) + b"\n"
    return b""


def read_message_head(data: bytes, start: int, end: int) -> tuple[Fields, int]:
    """Does `read_fields` for a whole message, which may have an envelope line or no header."""
    top = _past_opening(data, start, end)
    fields, position = read_fields(data, top, end)
    if fields.any_usual():
        return fields, position
    # A filter may have put its fields above a byte order mark or an envelope line.
    if top < position < (below := _past_opening(data, position, end)):
        more, after = read_fields(data, below, end)
        if more.any_usual():
            return fields + more, after
    # "Note: ..." at the top of a bare text is no header, though what a filter put above it is.
    added = re.compile(_FILTER_FIELDS).match(data, top, position)
    if added and added[0]:
        return read_fields(data, top, added.end())
    opening = re.compile(rb"(?:\xef\xbb\xbf)?(?:%b)?" % _DATED_ENVELOPE).match(data, start, end)
    return Fields([], []), opening.end() if opening else start


def head_below_blank_line(body: bytes) -> tuple[Fields, int] | None:
    """Finds a header that a stray blank line above it has pushed into the body, if any."""
    fields, position = read_message_head(body, 0, len(body))
    return (fields, position) if len(_USUAL.intersection(fields.names)) > 1 else None


def body_start(data: bytes, fields_end: int, end: int) -> int:
    """Gives the offset of the body, which is past the blank line after the fields if there is one."""
    return fields_end + data.startswith(b"\n", fields_end, end)


def without_verdict(data: bytes) -> bytes:
    """Removes the header fields that `spamnb filter` added to a message."""
    verdict = re.compile(_OWN_VERDICT).search(data, 0, HEADER_BYTES.maximum)
    return data[: verdict.start()] + data[verdict.end() :] if verdict else data


def _past_opening(data: bytes, start: int, end: int) -> int:
    """Gives the offset past any byte order mark, envelope line or indented lines above the header."""
    if not data.startswith((_BOM, b"From ", b">From ", b" ", b"\t"), start):
        return start
    opening = re.compile(_OPENING).match(data, start, end)
    return opening.end() if opening else start


_TAG_SEARCH_LENGTH = 2000
_SPAM_WORD = (
    r"(?:(?:possible|possibly|probable|probably|suspected|suspect|likely|maybe)[ _-])?"
    r"(?:spam|junk)(?:[ _-](?:suspected|detected|mail|low|medium|high))?"
    r"(?:[ :=(]{0,3}(?:score[ :=]{0,2})?[-+]?\d[\d./%]{0,12}\)?)?[?!]{0,3}"
)
_TAG = rf"(?i)(?:[*+#]{{1,10}}|[\[{{(<]{{1,2}}) ?{_SPAM_WORD} ?(?:[*+#]{{1,10}}|[\]}})>]{{1,2}}):?"
# A bare word is a tag only in capitals: "Spam: a history" is a real subject.
_BARE_TAG = rf"^(?: ?(?=[A-Z _-]{{0,10}}(?:SPAM|JUNK))(?i:{_SPAM_WORD}):){{1,8}}"
# Providers word their tags in their own languages, but most fence them in stars and keep the word "spam".
_FENCED_TAG = r"(?i)\*{2,10} ?(?=[^*]{0,30}(?:spam|junk|спам))[^*]{4,40}\*{2,10}:? ?"


def read_subject(value: bytes) -> str:
    """Decodes a subject, with single spaces and without the tag that a spam filter may have added."""
    subject = without_spam_tag(decode_header(value))
    if "**" not in subject:
        return subject
    return (re.sub(_FENCED_TAG, "", subject[:_TAG_SEARCH_LENGTH]) + subject[_TAG_SEARCH_LENGTH:]).strip()


def without_spam_tag(subject: str) -> str:
    """Removes tags such as "[SPAM 7.1]" from a subject.

    Stored identities depend on this, so a new kind of tag belongs in `read_subject`.
    """
    subject = " ".join(subject.split())
    lowered = subject.lower()
    if "spam" not in lowered and "junk" not in lowered:
        return subject
    opening = re.sub(_BARE_TAG, "", re.sub(_TAG, " ", subject[:_TAG_SEARCH_LENGTH]).lstrip())
    return " ".join((opening + subject[_TAG_SEARCH_LENGTH:]).split())
