"""Finds the parts of a message, whole or damaged. Parts are offsets, so attachments are never copied."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from spamnb.message import limits
from spamnb.message.encoded_words import decode_header
from spamnb.message.headers import Header, body_start, read_fields
from spamnb.message.limits import Budget
from spamnb.message.parameters import main_value, parameters
from spamnb.message.transfer import find_past_base64

FORWARDED = ("message/rfc822", "message/global", "message/news")

_NEAR_MISSES_A_PART = 20  # lines that only start like the boundary cost time too
_ANY_DELIMITERS = rb"(?:\n--[^\s>].*+(?:\s*(?=\n--[^\s>]))?)++\n?"
_LOOSE_BYTES, _LOOSE_PARTS, _LOOSE_AT_EACH_END = 6 * limits.MB, 500, 20


class Form(NamedTuple):
    """What a part's header declares."""

    kind: str
    options: Header
    charset: str
    encoding: str
    traits: list[str]


class Part(NamedTuple):
    header: Header
    form: Form
    data: bytes
    start: int
    end: int

    @classmethod
    def of(cls, header: Header, data: bytes, start: int, end: int) -> "Part":
        content_type, encoding = (
            header.get(b"content-type", b""),
            header.get(b"content-transfer-encoding", b""),
        )
        read = _form if len(content_type) + len(encoding) < 200 else _form.__wrapped__
        return cls(header, read(content_type, encoding), data, start, end)

    @property
    def is_attachment(self) -> bool:
        return main_value(self.header.get(b"content-disposition", b"")) == "attachment"

    @property
    def file_name(self) -> str:
        disposition = parameters(self.header.get(b"content-disposition", b""))
        return decode_header(disposition.get(b"filename") or self.form.options.get(b"name", b""))


@lru_cache(maxsize=512)
def _form(content_type: bytes, transfer_encoding: bytes) -> Form:
    kind, options = main_value(content_type), parameters(content_type)
    charset, encoding = main_value(options.get(b"charset", b"")), main_value(transfer_encoding)
    declared = {"type": kind, "charset": charset, "encoding": encoding}
    traits = [f"{name}={value}" for name, value in declared.items() if value]
    return Form(kind if "/" in kind else "text/plain", options, charset, encoding, traits)


def parts_of(multipart: Part, budget: Budget, traits: list[str]) -> list[Part]:
    """The parts directly inside. Any damage is added to the traits."""
    _, form, data, start, end = multipart
    boundary = form.options.get(b"boundary", b"").rstrip()
    spans = _spans(boundary, multipart, budget, traits) if boundary else []
    if not spans:
        used = re.search(rb"(?im)^--(\S{1,200}+)[ \t]*+\ncontent-", data[start : min(end, start + 4096)])
        traits.append("damage=wrong-boundary" if used else "damage=no-boundary")
        spans = _spans(used[1], multipart, budget, traits) if used else []
    usual = b"message/rfc822" if form.kind == "multipart/digest" else b""
    return [_part_at(data, start, end, usual, budget) for start, end in spans]


def loose_parts(body: bytes) -> Sequence[Part]:
    """What lies between any boundaries, for a body whose structure is past a limit.

    Of too many, the largest are kept: to push the real text out, filler must be larger than it is.
    """
    pieces = list(dict.fromkeys(re.split(_ANY_DELIMITERS, b"\n" + limits.both_ends(body, _LOOSE_BYTES))))
    pieces = [piece for piece in pieces if b"boundary=" not in piece[:200] or len(piece) > 500]
    kept = {
        *sorted(pieces, key=len)[-_LOOSE_PARTS:],
        *pieces[:_LOOSE_AT_EACH_END],
        *pieces[-_LOOSE_AT_EACH_END:],
    }
    return [_part_at(piece, 0, len(piece), b"", None) for piece in pieces if piece in kept]


def _part_at(data: bytes, start: int, end: int, usual_type: bytes, budget: Budget | None) -> Part:
    fields, fields_end = read_fields(data, start, end)
    header = fields.first()
    if not data.startswith(b"\n", fields_end) and not any(name.startswith(b"content-") for name in header):
        fields_end = start  # text straight after the boundary
    if budget:
        budget.spend(limits.HEADER_BYTES, fields_end - start)
    if usual_type:
        header.setdefault(b"content-type", usual_type)
    return Part.of(header, data, body_start(data, fields_end, end), end)


def _spans(boundary: bytes, multipart: Part, budget: Budget, traits: list[str]) -> list[tuple[int, int]]:
    _, _, data, start, end = multipart
    budget.spend(limits.NESTED_BYTES, end - start)
    delimiter = b"\n--" + boundary
    spans: list[tuple[int, int]] = []
    opened = None
    near_misses = 0
    is_first_line = data.startswith(delimiter[1:], start, end)
    found = start - 1 if is_first_line else find_past_base64(data, delimiter, start, end)
    while is_first_line or found >= 0:
        position = found + len(delimiter)
        line_end = data.find(b"\n", position, end)
        line_end = end if line_end < 0 else line_end
        tail = data[position : min(line_end, position + 80)].rstrip()
        if not tail or tail.startswith(b"--") and not tail[2:3].isalnum():
            budget.spend(limits.PARTS, 1)
            if opened is not None:
                spans.append((opened, max(opened, found)))
            if tail and spans:
                return spans
            opened = min(line_end + 1, end)
        else:
            near_misses += 1
            budget.spend(limits.PARTS, near_misses % _NEAR_MISSES_A_PART == 0)
        is_first_line, found = False, find_past_base64(data, delimiter, line_end, end)
    if opened is not None and (spans or data[opened : min(end, opened + 4096)].strip()):
        traits.append("damage=unclosed")
        spans.append((opened, end))
    return spans
