"""Reads the cells of a CSV or TSV file, as people type it and spreadsheets save it."""

import csv
import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import NamedTuple

from spamnb.errors import DataError, MissingError
from spamnb.mailboxes.formats import compression
from spamnb.mailboxes.types import STDIN

MAX_TABLE_BYTES = 500_000_000

_DELIMITERS = "\t;,|"  # of two that split as many rows, the later is the likelier to be part of a cell
_CHARACTERS_SAMPLED = 1_000_000


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the empty ones at its end


class Cells(NamedTuple):
    rows: list[Row]  # without blank rows and comments
    delimiter: str


def read_cells(path: str) -> Cells:
    text = _text_of(path)
    csv.field_size_limit(MAX_TABLE_BYTES)
    shares = {mark: _share_split_by(mark, text[:_CHARACTERS_SAMPLED]) for mark in _DELIMITERS}
    delimiter = max(shares, key=shares.__getitem__) if max(shares.values()) >= 0.5 else " "
    rows: list[Row] = []
    try:
        rows.extend(_rows(text, delimiter, strict=True))
    except _BadQuotes as error:
        if delimiter != "\t":
            cause = 'a quotation mark opens a cell and does not close it; inside a cell, write it as ""'
            raise DataError(f"{path}:{error}: {cause}") from None
        rows = []
    # Most TSV is written with no quoting at all, so that a stray mark would swallow the rows after it.
    if delimiter == "\t" and (not rows or any(_swallows_rows(cell) for row in rows for cell in row.cells)):
        rows = list(_rows(text, delimiter, quoted=False))
    return Cells(rows, delimiter)


class _BadQuotes(Exception):
    """Its argument is the line on which the row starts."""


def _text_of(path: str) -> str:
    content = bytearray()
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as file:
            for block in compression.blocks(file):
                content += block
                if len(content) > MAX_TABLE_BYTES:
                    raise DataError(f"a table may be at most {MAX_TABLE_BYTES / 1e6:g} MB")
        text = content.decode("utf-8-sig")
    except FileNotFoundError:
        raise MissingError(f"no such file: {path}") from None
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path} is not UTF-8 text, from line {line}; save it as CSV in UTF-8") from None
    if "\0" in text[:2]:  # UTF-16 without a byte order mark
        raise DataError(f"{path} is not UTF-8 text; save it as CSV in UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _rows(text: str, delimiter: str, *, strict: bool = False, quoted: bool = True) -> Iterator[Row]:
    # Spaces after a closing quotation mark are harmless, but would be an error to a strict reader.
    lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text))
    quote = '"' if quoted else None
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if len(cells) > 1 or (cells and not cells[0].startswith("#")):
                yield Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error:
        raise _BadQuotes(line) from None


def _share_split_by(delimiter: str, text: str) -> float:
    shares = []
    for quoted in (True, False) if delimiter == "\t" else (True,):
        splits = [len(row.cells) > 1 for row in _rows(text, delimiter, quoted=quoted)]
        shares.append(sum(splits) / max(len(splits), 1))
    return max(shares)


def _swallows_rows(cell: str) -> bool:
    later_lines = [line for line in cell.split("\n")[1:] if line]
    return bool(later_lines) and all("\t" in line.strip() for line in later_lines)
