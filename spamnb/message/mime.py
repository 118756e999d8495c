"""Walks the MIME tree of a message, whole or damaged, and collects what a mail client would show."""

import re
from functools import lru_cache

from spamnb.message import limits, transfer
from spamnb.message.charsets import decode_in_pieces
from spamnb.message.encoded_words import decode_header
from spamnb.message.headers import read_fields, read_message_head
from spamnb.message.parameters import main_value, parameters
from spamnb.message.subject import read_subject

Header = dict[bytes, bytes]

_FORWARDED = ("message/rfc822", "message/global", "message/news")
_READABLE = ("text/", "message/delivery-status", "message/disposition-notification")
_UUENCODED = ("x-uuencode", "uuencode", "x-uue")
_ENCODINGS = ("base64", "quoted-printable", *_UUENCODED)
_GAP = "\n\n"
_NEAR_MISSES_A_PART = 20  # lines that only start like the boundary cost time too


def body_start(data: bytes, fields_end: int, end: int) -> int:
    return fields_end + data.startswith(b"\n", fields_end, end)


class Walk:
    """The text, HTML and traits of one message. Parts are offsets, so attachments are never copied."""

    __slots__ = ("budget", "links", "tags", "texts", "title", "traits")

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.title = ""
        self.links: list[str] = []
        self.tags: set[str] = set()
        self.traits: list[str] = []
        self.budget = limits.Budget()

    def visit(self, header: Header, data: bytes, start: int, end: int, depth: int = 0) -> None:
        kind, options, charset, encoding, traits = _describe(
            header.get(b"content-type"), header.get(b"content-transfer-encoding")
        )
        self.traits += traits
        if kind.startswith("multipart/"):
            if self._visit_parts(kind, options.get(b"boundary", b""), data, start, end, depth + 1):
                return
            self.traits.append("damage=no-boundary")
            kind = (
                "text/html"
                if re.search(rb"(?i)<(?:html|body)\b", data[start : start + 512])
                else "text/plain"
            )
        elif kind in _FORWARDED:
            if encoding in _ENCODINGS:
                self.budget.spend(limits.NESTED_BYTES, 8 * (end - start))  # decoding is slower than searching
                data = self._content(data[start:end], encoding).replace(b"\r\n", b"\n")
                start, end = 0, len(data)
            self._visit_forwarded(data, start, end, depth + 1)
            return
        disposition = header.get(b"content-disposition", b"")
        if not kind.startswith(_READABLE) or (depth and main_value(disposition) == "attachment"):
            self._note_attachment(parameters(disposition).get(b"filename") or options.get(b"name"))
        elif kind == "text/html":
            self._read_html(self._content(data[start:end], encoding), charset)
        else:
            self._read_text(self._content(data[start:end], encoding), charset, kind, options)

    def _visit_parts(self, kind: str, boundary: bytes, data: bytes, start: int, end: int, depth: int) -> bool:
        """False if there are none, so that the body is read as text."""
        spans = self._split(boundary.rstrip(), data, start, end) if boundary.strip() else []
        if not spans:
            used = re.search(rb"(?im)^--(\S{1,200}+)[ \t]*+\ncontent-", data[start : min(end, start + 4096)])
            if not used:
                return False
            self.traits.append("damage=wrong-boundary")
            spans = self._split(used[1], data, start, end)
        for part_start, part_end in spans:
            fields, fields_end = read_fields(data, part_start, part_end)
            header = dict(reversed(fields))
            if not data.startswith(b"\n", fields_end) and not any(n.startswith(b"content-") for n in header):
                fields_end = part_start  # text straight after the boundary
            if kind == "multipart/digest":
                header.setdefault(b"content-type", b"message/rfc822")
            self._descend(header, data, part_start, fields_end, part_end, depth)
        return bool(spans)

    def _split(self, boundary: bytes, data: bytes, start: int, end: int) -> list[tuple[int, int]]:
        self.budget.spend(limits.NESTED_BYTES, end - start)
        delimiter = b"\n--" + boundary
        spans: list[tuple[int, int]] = []
        opened = None
        near_misses = 0
        is_first_line = data.startswith(delimiter[1:], start, end)
        found = start - 1 if is_first_line else data.find(delimiter, start, end)
        while is_first_line or found >= 0:
            position = found + len(delimiter)
            line_end = data.find(b"\n", position, end)
            line_end = end if line_end < 0 else line_end
            tail = data[position : min(line_end, position + 80)].rstrip()
            if not tail or tail.startswith(b"--") and not tail[2:3].isalnum():
                self.budget.spend(limits.PARTS, 1)
                if opened is not None:
                    spans.append((opened, max(opened, found)))
                if tail and spans:
                    return spans
                opened = min(line_end + 1, end)
            else:
                near_misses += 1
                self.budget.spend(limits.PARTS, near_misses % _NEAR_MISSES_A_PART == 0)
            is_first_line, found = False, data.find(delimiter, line_end, end)
        if opened is not None and (spans or data[opened : min(end, opened + 4096)].strip()):
            self.traits.append("damage=unclosed")
            spans.append((opened, end))
        return spans

    def _visit_forwarded(self, data: bytes, start: int, end: int, depth: int) -> None:
        fields, fields_end = read_message_head(data, start, end)
        header = dict(reversed(fields))
        self.texts += read_subject(header.get(b"subject", b"")), _GAP
        self._descend(header, data, start, fields_end, end, depth)

    def _descend(
        self, header: Header, data: bytes, start: int, fields_end: int, end: int, depth: int
    ) -> None:
        limits.PART_DEPTH.check(depth)
        self.budget.spend(limits.HEADER_BYTES, fields_end - start)
        self.visit(header, data, body_start(data, fields_end, end), end, depth)

    def _content(self, data: bytes, encoding: str) -> bytes:
        if encoding == "quoted-printable":
            return transfer.quoted_printable(data)
        if encoding not in _ENCODINGS:
            return data
        if encoding == "base64" and (content := transfer.intact_base64(data)) is not None:
            return content
        self.budget.spend(limits.DAMAGED_LINES, data.count(b"\n") + data.count(b"=") + len(data) // 1000)
        if encoding in _UUENCODED:
            return transfer.uudecoded(data)
        self.traits.append("damage=base64")
        return transfer.salvaged_base64(data)

    def _decoded(self, content: bytes, charset: str) -> list[str]:
        pieces = []
        for piece in decode_in_pieces(content, charset):
            if "\ufffd" in piece:
                self.budget.spend(limits.UNDECODABLE_BYTES, piece.count("\ufffd"))
            pieces.append(piece)
        return pieces

    def _note_attachment(self, name: bytes | None) -> None:
        _, dot, extension = decode_header(name or b"").rstrip(". ").lower().rpartition(".")
        is_usual = dot and len(extension) <= 8 and extension.isascii() and extension.isalnum()
        self.traits.append(f"attachment=.{extension}" if is_usual else "attachment=other")

    def _read_text(self, content: bytes, charset: str, kind: str, options: Header) -> None:
        if kind in ("text/enriched", "text/richtext"):
            self.budget.spend(limits.HTML_TAGS, content.count(b"<"))
            content = re.sub(rb"<param>[^<]*+</param>|</?[\w-]{1,60}>", b"", content)
        elif options.get(b"delsp", b"").lower() == b"yes":
            content = content.replace(b"\r\n", b"\n").replace(b" \n", b"")
        self.texts += self._decoded(content, charset)
        self.texts.append(_GAP)

    def _read_html(self, content: bytes, charset: str) -> None:
        from spamnb.message.html import declared_charset, render

        self.budget.spend(limits.HTML_BYTES, len(content))
        source = "".join(self._decoded(content, charset or declared_charset(content)))
        page = render(source, self.budget)
        self.tags |= page.tags
        self.texts += page.text, _GAP
        self.title = self.title or page.title
        self.links += page.links
        self.traits += page.traits


def attached_messages(header: Header, body: bytes) -> list[tuple[bool, bytes]]:
    """The messages among a message's own parts, each after whether SpamAssassin marked it as its original."""
    walk, found = Walk(), []
    boundary = parameters(header.get(b"content-type", b"")).get(b"boundary", b"").rstrip()
    parts = [] if boundary else [(header, body)]
    for start, end in walk._split(boundary, body, 0, len(body)) if boundary else ():
        fields, fields_end = read_fields(body, start, end)
        parts.append((dict(reversed(fields)), body[body_start(body, fields_end, end) : end]))
    for inner, content in parts:
        kind, options, _, encoding, _ = _describe(
            inner.get(b"content-type"), inner.get(b"content-transfer-encoding")
        )
        name = parameters(inner.get(b"content-disposition", b"")).get(b"filename") or options.get(
            b"name", b""
        )
        is_reported = options.get(b"x-spam-type") == b"original"
        if is_reported or kind in _FORWARDED or decode_header(name).lower().endswith(".eml"):
            found.append((is_reported, walk._content(content, encoding)))
    return found


def _describe(
    content_type: bytes | None, transfer_encoding: bytes | None
) -> tuple[str, Header, str, str, list[str]]:
    """A part's media type, parameters, charset and transfer encoding, and those it declares as traits."""
    is_short = len(content_type or b"") + len(transfer_encoding or b"") < 200
    return (_described if is_short else _described.__wrapped__)(content_type, transfer_encoding)


@lru_cache(maxsize=512)
def _described(
    content_type: bytes | None, transfer_encoding: bytes | None
) -> tuple[str, Header, str, str, list[str]]:
    kind = main_value(content_type or b"")
    options = parameters(content_type or b"")
    charset = main_value(options.get(b"charset", b""))
    encoding = main_value(transfer_encoding or b"")
    declared = {"type": kind, "charset": charset, "encoding": encoding}
    traits = [f"{name}={value}" for name, value in declared.items() if value]
    return kind if "/" in kind else "text/plain", options, charset, encoding, traits
