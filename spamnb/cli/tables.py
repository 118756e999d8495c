"""Tables for people, and JSON lines for programs."""

import json
import sys
from collections.abc import Iterable, Sequence

from spamnb.text import printable


def write_json(value: object) -> None:
    sys.stdout.write(json.dumps(value) + "\n")


def write_line(text: str = "") -> None:
    sys.stdout.write(printable(text) + "\n")


def write_table(rows: Iterable[Sequence[object]], align: str) -> None:
    """align has a `<` or a `>` for each column."""
    cells = [[printable(f"{cell:,}" if isinstance(cell, int) else str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        write_line("  ".join(map("{:{}{}}".format, row, align, widths)).rstrip())
