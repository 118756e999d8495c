"""Reads a table's column of dates."""

import re
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import partial

from spamnb.errors import DataError

_EARLIEST = datetime(1980, 1, 2, tzinfo=UTC).timestamp()
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_DAY = 86_400
_NUMERIC = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})\b[ T]*(.*)")


def dates_in(cells: Sequence[str]) -> list[float]:
    """Gives each row's time, in UTC unless it says otherwise. A row without one gets that of the row above.

    Raises DataError unless most rows have a date, or if all could be day first or month first.
    """
    readings = [_times(cells, parse) for parse in (_standard, partial(_numeric, 0), partial(_numeric, 1))]
    (second, other), (most, times) = sorted(
        ((len(cells) - each.count(None), each) for each in readings), key=lambda pair: pair[0]
    )[-2:]
    if most <= len(cells) / 2:
        example = next(
            (f", such as {cell[:40]!r}" for cell, at in zip(cells, times, strict=True) if not at), ""
        )
        raise DataError(f"too many are missing, unreadable, before 1980 or in the future{example}")
    if second == most and other != times:
        example = next(cell for cell, one, two in zip(cells, times, other, strict=True) if one != two)
        raise DataError(f"{example[:40]!r} could have the day or the month first")
    last = next(filter(None, times))
    return [last := moment or last for moment in times]


def _times(cells: Sequence[str], parse: Callable[[str], datetime]) -> list[float | None]:
    """Gives each cell's time, or None if it has none that mail could have arrived at."""
    latest = time.time() + _DAY

    def time_of(cell: str) -> float | None:
        try:
            moment = parse(cell)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            return None
        return seconds if _EARLIEST <= seconds <= latest else None

    return list(map(time_of, cells))


def _standard(cell: str) -> datetime:
    """Parses a date that starts with its year, or is written as in mail, or is a count of days or seconds."""
    if re.fullmatch(r"\d{5}(\.\d+)?", cell):
        return _SPREADSHEET_EPOCH + timedelta(days=float(cell))
    if re.fullmatch(r"\d{9,10}(\.\d+)?", cell):
        return datetime.fromtimestamp(float(cell), UTC)
    if cell[:4].isdecimal():
        return datetime.fromisoformat(cell.replace("/", "-"))
    return parsedate_to_datetime(cell if ":" in cell else f"{cell} 00:00")


def _numeric(day_at: int, cell: str) -> datetime:
    """Parses a date such as 25/3/2024, whose day is at index 0 or 1. With dots, the day is always first."""
    if not (found := _NUMERIC.fullmatch(cell)) or (day_at and found[2] == "."):
        raise ValueError(cell)
    day, month = found.group(3, 1) if day_at else found.group(1, 3)
    clock, _, half = found[5].lower().partition(" ")
    hour, minute, second = (*map(int, re.findall(r"\d+", clock)), 0, 0, 0)[:3]
    hour = hour % 12 + 12 * (half == "pm") if half in ("am", "pm") else hour
    return datetime(int(found[4]), int(month), int(day), hour, minute, second)
