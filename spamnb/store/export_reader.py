"""Reads the lines of an export as records of the right form, and says where and why one is not."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from typing import IO, Any

from spamnb.errors import DataError
from spamnb.store.exporting import EXPORT_VERSION
from spamnb.store.migration import USABLE_FEATURE_VERSIONS, message_from_1, summary_from_1

Record = dict[str, Any]

_LONGEST_LINE = 100_000_000
_TEXT_OR_NULL = (str, None)
# A form is a type, None for null, a tuple of alternatives, a list of one form, or a dict of forms.
# A field that may be null may be left out.
_FORMS: dict[str, dict[str, Any]] = {
    "source": {"location": str, "label": _TEXT_OR_NULL, "kind": str},
    "token": {"key": int, "counts": [int], "word": _TEXT_OR_NULL},
    "message": {
        "identity": str,
        "label": _TEXT_OR_NULL,
        "arrival": float,
        "credence": str,
        "weight": int,
        "copies": [{"place": str, "home": int, "standing": str}],
        "tokens": ([int], None),
        "repeats": ([int], None),
    },
    "words": {"words": str},
    "correction": {
        "identity": str,
        "label": _TEXT_OR_NULL,
        "filed": bool,
        "arrival": (float, None),
        "sender": _TEXT_OR_NULL,
        "subject": _TEXT_OR_NULL,
    },
    "correspondent": {"digest": str, "role": str, "detail": str, "moment": float},
    "note": {"notebook": str, "name": str, "value": str},
    "end": {"sha256": str},
}


class ExportReader:
    """Reads the first line at once, as `heading`. Iterating gives the type and the fields of each other."""

    def __init__(self, file: IO[str], name: str) -> None:
        self._file, self._name = file, name
        self._digest = hashlib.sha256()
        self.line = 0
        first = self._next_line()
        if "spamnb_export" not in first:
            raise self.refusal("this is not a spamnb export, which is UTF-8 text from `spamnb export`")
        self.heading = self._parse(first)
        self._digest.update(f"{first}\n".encode())
        for field, known in (
            ("spamnb_export", (1, EXPORT_VERSION)),
            ("feature_version", USABLE_FEATURE_VERSIONS),
        ):
            self.check(self.heading, {field: int})
            if self.heading[field] > max(known):
                raise self.refusal(f"{field} is {self.heading[field]}, from a newer spamnb; upgrade this one")
            if self.heading[field] not in known:
                raise self.refusal(f"no spamnb has written {field} {self.heading[field]}")
        self.is_version_1 = self.heading["spamnb_export"] == 1
        if self.is_version_1:
            self.heading = self._converted(summary_from_1, self.heading)

    def __iter__(self) -> Iterator[tuple[str, Record]]:
        while line := self._next_line():
            record = self._parse(line)
            kind = str(record.get("type"))
            if kind not in _FORMS:
                raise self.refusal(f"the type {kind[:40]} has no place here")
            if kind == "message" and self.is_version_1:
                record = self._converted(message_from_1, record)
            self.check(record, _FORMS[kind])
            if kind == "end":
                return self._finish(record["sha256"])
            self._digest.update(f"{line}\n".encode())
            yield kind, record
        raise self.refusal("the export is cut off: its `end` line is missing")

    def check(self, record: Record, forms: dict[str, Any]) -> None:
        for field, form in forms.items():
            if not _fits(record.get(field), form):
                raise self.refusal(f"`{field}` is {'not valid' if field in record else 'missing'}")

    def refusal(self, cause: str) -> DataError:
        return DataError(f"{self._name}, line {max(self.line, 1)}: {cause}")

    def _converted(self, convert: Callable[[Record], Record], record: Record) -> Record:
        try:
            return convert(record)
        except (LookupError, TypeError):
            raise self.refusal("this is not a valid line of a version 1 export") from None

    def _finish(self, checksum: str) -> None:
        if checksum != self._digest.hexdigest():
            raise self.refusal("the checksum does not match: a line above was changed, added or removed")
        if self._next_line():
            raise self.refusal("there is more after the `end` line")

    def _next_line(self) -> str:
        while line := self._file.readline(_LONGEST_LINE):
            self.line += 1
            if line := line.strip():
                return line
        return ""

    def _parse(self, line: str) -> Record:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise self.refusal("this is not a whole JSON object; the line is cut off or damaged")
        return record


def form_of(example: Any) -> Any:
    """The form of values like this one."""
    if isinstance(example, dict):
        return {field: form_of(value) for field, value in example.items()}
    return _Row(map(form_of, example)) if isinstance(example, list) else type(example)


class _Row(list[Any]):
    """The form of a list of fixed length: that of each item."""


def _fits(value: Any, form: Any) -> bool:
    if form is int:
        return type(value) is int and 0 <= value < 1 << 62
    if form is float:
        return type(value) in (int, float) and abs(value) < math.inf
    if isinstance(form, type):
        return type(value) is form
    if isinstance(form, tuple):
        return any(_fits(value, choice) for choice in form)
    if isinstance(form, _Row):
        return type(value) is list and len(value) == len(form) and all(map(_fits, value, form))
    if isinstance(form, list):
        return type(value) is list and all(_fits(item, form[0]) for item in value)
    if isinstance(form, dict):
        return (
            type(value) is dict
            and value.keys() == form.keys()
            and all(_fits(value[k], form[k]) for k in form)
        )
    return value is None
