"""Puts a verdict at the top of a message, renames forged ones, and leaves every other byte alone."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, NamedTuple

from spamnb.delivery.stamp import Stamp

_PIECE_BYTES = 1 << 18
_BOM = rb"(?:\xef\xbb\xbf)?"
_ENVELOPE = re.compile(_BOM + rb"From (?![ \t]*:)[^\n]*\n")
_INDENTED_LINES_BEFORE_A_FIELD = re.compile(rb"(?:[ \t][^\n]*\n)++(?=[!-9;-~]+[ \t]*:)")
# Some parsers begin a field after a lone CR, or accept blanks and a fold before its colon.
_OWN_FIELD = re.compile(
    rb"(?<![^\r\n])" + _BOM + rb"(?:X-Spam-(?=(?:Flag|Status)[ \t]*[:\0\r\n])"
    rb"|X-Spamnb-(?=(?:Verdict|Probability|Cut-Short)[ \t]*[:\0\r\n]))",
    re.IGNORECASE,
)
# procmail reads on past an empty line that ends in CRLF, so in LF mail such a line ends nothing.
_HEADER_END = {b"\n": re.compile(rb"\n\n"), b"\r\n": re.compile(rb"\n\r?\n"), b"\r": re.compile(rb"\r\r")}


class Style(NamedTuple):
    fields: Callable[[Stamp], list[str]]
    forged: re.Pattern[bytes]  # the start of a field that must be renamed

    def renamed(self, header: bytes) -> bytes:
        return self.forged.sub(rb"\g<0>Incoming-", header)


OWN_STYLE = Style(Stamp.fields, _OWN_FIELD)


def pieces_of(source: BinaryIO) -> Iterator[bytes]:
    """Pieces of bounded size that end where lines do, unless a line is longer than a piece."""
    while piece := source.read(_PIECE_BYTES):
        yield piece + source.readline(_PIECE_BYTES) if len(piece) == _PIECE_BYTES else piece


def marked(pieces: Iterable[bytes], stamp: Stamp, style: Style = OWN_STYLE) -> Iterator[bytes]:
    """The marked message, from pieces that end where lines do."""
    pieces = iter(pieces)
    piece = next(pieces, b"")
    envelope = _ENVELOPE.match(piece)
    top = envelope.end() if envelope else 0
    line_end = _first_line_end(piece, top)
    lines = style.fields(stamp)
    # An indented line would continue the last added field.
    if indented := _INDENTED_LINES_BEFORE_A_FIELD.match(piece, top):
        top = indented.end()
    elif piece.startswith((b" ", b"\t"), top):
        lines.append("")
    added = b"".join(line.encode() + line_end for line in lines)
    yield style.renamed(piece[:top]) + added

    before, piece = added[-2:], piece[top:]
    while not (end := _HEADER_END[line_end].search(text := before + piece)):
        yield style.renamed(text)[len(before) :]
        before, piece = text[-2:], next(pieces, b"")
        if not piece:
            return
    yield style.renamed(text[: end.end()])[len(before) :]
    yield text[end.end() :]
    yield from pieces


def _first_line_end(text: bytes, start: int) -> bytes:
    newline = text.find(b"\n", start)
    if newline < 0 and text.find(b"\r", start) >= 0:
        return b"\r"
    return b"\r\n" if newline > 0 and text.endswith(b"\r", start, newline) else b"\n"
