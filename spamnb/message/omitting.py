"""Tells when the rest of an attachment need not be downloaded."""

from spamnb.message import transfer
from spamnb.message.arrival import arrival_time
from spamnb.message.attachments import OPENING_BYTES, Format, format_of
from spamnb.message.digest import bulk_in
from spamnb.message.headers import body_start, read_fields
from spamnb.message.mime import Part
from spamnb.message.parsing import parse

# In base64. A PDF is read when its message says little, but one that carries a spam is seldom larger.
LARGEST_PDF = 200_000


def can_omit(so_far: bytes, rest: int, *, since: float = 0) -> bool:
    """Whether a message that breaks off in an attachment can do without that part's `rest` bytes.

    Never if it arrived before `since`: a model may hold it under a former identity, which needs it whole.
    """
    before, _, last = so_far.replace(b"\r\n", b"\n").rpartition(b"\n--")
    if not any(bulk_in(b"--%b\n--" % last)):
        return False
    fields, fields_end = read_fields(last, last.find(b"\n") + 1, len(last))
    part = Part.of(fields.first(), last, body_start(last, fields_end, len(last)), len(last))
    opening = transfer.opening_of(last[part.start : part.start + OPENING_BYTES], part.form.encoding)
    kind = format_of(opening, part.form.kind, part.file_name.rstrip(". ").lower().rpartition(".")[2])
    is_unread = kind is Format.OTHER or (kind is Format.PDF and rest > LARGEST_PDF)
    if not is_unread or part.form.kind.startswith(("message/", "multipart/")):
        return False
    return not since or arrival_time(parse(before.partition(b"\n\n")[0]), None, 0) >= since
