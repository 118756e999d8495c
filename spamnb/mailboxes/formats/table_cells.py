"""Splits a CSV or TSV file into cells, as people type it and spreadsheets save it."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

from spamnb.errors import DataError, MissingError, UsageError
from spamnb.mailboxes.formats.file_types import HEAD_BYTES, read_blocks, why_not_text
from spamnb.mailboxes.types import STDIN, not_mail

MAX_TABLE_BYTES = 500_000_000
TABLE = not_mail("a table; give it with --table")

_DELIMITERS = "\t;,|"  # on a tie the earlier wins, as it is rarer inside a cell
_SAMPLE_CHARACTERS = 100_000
_TABLE_SUFFIXES = tuple(f".{kind}sv{packed}" for kind in "ct" for packed in ("", ".gz", ".bz2", ".xz"))
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_HEADER_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\w.-]+:")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
# Around a table that was copied from a README or a chat. The groups keep each line's number.
_CODE_FENCE = re.compile(r"(\s*+)```\w* *(\n.*\n)```\s*", re.DOTALL)
_MIN_ROWS = 4


class Row(NamedTuple):
    """One row of a table, with the number of the line on which it starts."""

    line: int
    cells: list[str]  # without the empty ones at its end

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def is_comment(self) -> bool:
        return len(self.cells) == 1 and self.cells[0].startswith("#")


class Cells(NamedTuple):
    """The rows of a table, and the delimiter that was found between their cells."""

    rows: list[Row]  # without blank rows
    delimiter: str


def is_table(path: str, data: bytes) -> bool:
    """Tells whether a file with this content is a table, and neither a message nor a document.

    Its name may say so. Otherwise nearly all of its rows must be split alike, and have a label in one column.
    """
    if path.lower().endswith(_TABLE_SUFFIXES):
        return True
    if _HEADER_FIELD.match(data):
        return False
    text = _with_lf(data[:_SAMPLE_CHARACTERS].decode("utf-8-sig", "replace"))
    if (delimiter := _delimiter_of(text)) == " ":
        return False
    rows = [row for row in _parse_rows(text, delimiter, quoted=delimiter != "\t") if not row.is_comment]
    if len(rows) < _MIN_ROWS or sum(len(row.cells) > 1 for row in rows) < 0.9 * len(rows):
        return False
    from spamnb.mailboxes.formats.table_columns import has_table_headings

    for column in (0, 1, -1):
        values = Counter(row.cell(column).casefold() for row in rows)
        counts = [count for value, count in values.most_common(2) if 0 < len(value.split()) <= 2]
        if sum(counts) >= 0.9 * (len(rows) - 1) and len(counts) == 2 and min(counts) > 1:
            return True
    return has_table_headings(rows[0].cells)


def read_cells(path: str, encoding: str | None = None) -> Cells:
    """Reads a CSV or TSV file, or standard input for "-", and detects its delimiter."""
    return split_cells(path, read_text(path, encoding))


def split_cells(path: str, text: str) -> Cells:
    """Splits the text of a table. The delimiter is a space if no other splits at least half of the rows."""
    delimiter = _delimiter_of(text[: 10 * _SAMPLE_CHARACTERS])
    rows: list[Row] = []
    try:
        rows.extend(_parse_rows(text, delimiter, strict=True))
    except _BadQuotes as error:
        if delimiter not in "\t ":
            cause = 'a quotation mark opens a cell and does not close it; inside a cell, write it as ""'
            raise DataError(f"{path}:{error}: {cause}") from None
        rows = []
    # Most TSV is written with no quoting at all, so that a stray quote would swallow the rows after it.
    if not rows or (delimiter == "\t" and any(_swallows_rows(cell) for row in rows for cell in row.cells)):
        rows = list(_parse_rows(text, delimiter, quoted=False))
    return Cells(rows, delimiter)


def single_column(text: str) -> list[Row]:
    """Gives each line of a text as a row of one cell. If quotation marks pair up, a cell may span lines."""
    try:
        return list(_parse_rows(text, "\x1f", strict=True))
    except _BadQuotes:
        return list(_parse_rows(text, "\x1f", quoted=False))


def read_text(path: str, encoding: str | None = None) -> str:
    """Gives the decompressed text of a file, with LF line ends. The default encoding is UTF-8."""
    content = bytearray()
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
            for block in read_blocks(file):
                content += block
                if len(content) > MAX_TABLE_BYTES:
                    raise DataError(f"a table may be at most {MAX_TABLE_BYTES / 1e6:g} MB")
    except FileNotFoundError:
        raise MissingError(f"no such file: {path}") from None
    except IsADirectoryError:
        raise UsageError(f"{path} is a folder, not a table; name each table that it holds") from None
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise UsageError(f"--encoding {encoding} is unknown; try latin-1, cp1252 or utf-16") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise _not_text(path, content, encoding, line) from None
    if text.strip() and why_not_text(text[:HEAD_BYTES].encode(errors="replace")):
        raise _not_text(path, content, encoding, 1)
    text = _with_lf(text.removeprefix("\ufeff"))
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1] + fenced[2]
    if _JSON.match(text):
        raise DataError(f"{path} is JSON; save it as CSV, or give its texts to the Python API")
    return text


def _not_text(path: str, content: bytearray, encoding: str | None, line: int) -> DataError:
    """Gives the error for a file that is not text in this encoding, which says what it is if that shows."""
    if path.lower().endswith(_SPREADSHEET_SUFFIXES):
        return DataError(f"{path} is a spreadsheet; save it as CSV in UTF-8")
    kind = why_not_text(bytes(content[:HEAD_BYTES]))
    if kind and not (kind.startswith("UTF-16") or content[:4].count(0) == 2):
        return DataError(f"{path} is {kind}")
    return DataError(
        f"{path} is not {encoding or 'UTF-8'} text, from line {line}; "
        f"name its encoding, as in --encoding {'utf-16' if kind else 'latin-1'}"
    )


class _BadQuotes(Exception):
    """A row's quotation marks do not pair up. The argument is the line on which the row starts."""


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse_rows(text: str, delimiter: str, *, strict: bool = False, quoted: bool = True) -> Iterator[Row]:
    """Yields the rows of the text with their cells stripped, leaving out blank rows."""
    csv.field_size_limit(MAX_TABLE_BYTES)
    # Spaces after a closing quotation mark are harmless, but would be an error to a strict reader.
    lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
    quote = '"' if quoted else None
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error:
        raise _BadQuotes(line) from None


def _delimiter_of(text: str) -> str:
    """Gives the delimiter that splits the most rows, or a space if none splits half of them."""
    shares = {each: _share_split_by(each, text) if each in text else 0 for each in _DELIMITERS}
    return max(shares, key=shares.__getitem__) if max(shares.values()) >= 0.5 else " "


def _share_split_by(delimiter: str, text: str) -> float:
    """Gives the fraction of the rows that this delimiter splits into several cells."""
    shares = []
    for quoted in (True, False) if delimiter == "\t" else (True,):
        rows = _parse_rows(text, delimiter, quoted=quoted)
        splits = [len(row.cells) > 1 for row in rows if not row.is_comment]
        shares.append(sum(splits) / max(len(splits), 1))
    return max(shares)


def _swallows_rows(cell: str) -> bool:
    """Tells whether the later lines of a cell look like TSV rows that a stray quote pulled into it."""
    later_lines = [line for line in cell.split("\n")[1:] if line]
    return bool(later_lines) and all("\t" in line.strip() for line in later_lines)
