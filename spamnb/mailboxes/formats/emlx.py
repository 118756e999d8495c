"""Apple Mail's message file: a line with a byte count, the message, and a property list."""

import re

from spamnb.mailboxes.formats import DELETED, Stored

_COUNT = re.compile(rb"(\d{1,12})[ \t]*\r?\n(?=[!-9;-~]{1,80}:|From )")
_PROPERTY = re.compile(rb"<key>(flags|date-received)</key>\s*<(?:integer|real)>(\d{1,20})")
_DELETED_FLAG = 0x2
_YEAR_10000 = 253402300800


def unwrap(content: bytes) -> Stored | None:
    """The message inside, or None if the content is not an emlx file."""
    count = _COUNT.match(content)
    if not count:
        return None
    start, end = count.end(), count.end() + int(count[1])
    if end != len(content) and not content[end : end + 64].lstrip().startswith((b"<?xml", b"<plist")):
        # Converting line ends leaves the count wrong.
        end = content.rfind(b"<?xml")
        if end < 0 or b"<plist" not in content[end : end + 512]:
            return None
    properties = {key: int(value) for key, value in _PROPERTY.findall(content, end)}
    received = properties.get(b"date-received", 0)
    return Stored(
        content[start:end],
        float(received) if 0 < received < _YEAR_10000 else None,
        DELETED if properties.get(b"flags", 0) & _DELETED_FLAG else None,
    )
