"""Turns the rows of a CSV or TSV table into messages of plain text."""

import os
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from spamnb.errors import DataError, UsageError
from spamnb.mailboxes.class_names import ListedLabels
from spamnb.mailboxes.formats.table_cells import Row, read_cells, read_text, single_column, split_cells
from spamnb.mailboxes.formats.table_columns import (
    MAX_TITLE_ROWS,
    SPAM_HEADINGS,
    Columns,
    has_table_headings,
    labelled_columns,
    text_columns,
)
from spamnb.mailboxes.formats.table_dates import dates_in
from spamnb.mailboxes.formats.table_labels import classes_of, normalised, stray_labels
from spamnb.mailboxes.labeller import Known, LabelSource
from spamnb.mailboxes.mail import Mail, copy_key_of
from spamnb.mailboxes.types import Source, Survey, TableOptions

# Without it, a cell that looks like a header or a web page would be read as one.
_AS_PLAIN_TEXT = b"Content-Type: text/plain; charset=utf-8\n\n"
_MICROSECOND = 1e-6


class _Example(NamedTuple):
    """A labelled text, with the line of the table on which it starts."""

    line: int
    label: str
    text: str
    date: float | None = None


class TableToClassify(NamedTuple):
    """The headings of a table, and the message and the cells of each row."""

    headings: list[str]  # a column without one of its own has its number
    mails: list[Mail]
    cells: dict[str, list[str]]  # by the message's source, with one for each heading


def plain_message(text: str) -> bytes:
    """Gives a message that holds a text, which is read as plain text whatever it looks like."""
    return _AS_PLAIN_TEXT + text.encode(errors="replace")


def as_repeat(message: bytes, name: object) -> bytes:
    """Marks a row's message, so that it is not merged with another that has the same text."""
    return f"X-Spamnb-Repeat: {name}\n".encode() + message


def scan_table(
    source: Source, survey: Survey, labelled: bool, known: Known, positions: Iterator[int]
) -> Iterator[Mail]:
    """Yields each row as a plain-text message, except those already `known`, and counts all in the survey.

    `positions` numbers the rows across all the tables of a run. That is their order, unless they have dates.
    """
    path = source.location
    mtime = os.path.getmtime(path) if os.path.isfile(path) else time.time()
    examples = _given_examples(source) if source.texts else _read_examples(source, survey)
    repeats: Counter[bytes] = Counter()
    for line, label, text, date in examples:
        row = survey.folder(f"{path} [{label}]", label if labelled else None)
        row.messages += 1
        data = plain_message(text)
        repeat_key = data.translate(None, b"> \t\r\n")  # at least all that message identity ignores
        if earlier := repeats[repeat_key]:
            data = as_repeat(data, earlier)
        repeats[repeat_key] += 1
        copy_key, position = copy_key_of(row.label, data), next(positions)
        order = date + position * _MICROSECOND if date else position
        if not known(copy_key, LabelSource.NAMED):
            yield Mail(
                f"{path}:{line}", row.label, row.name, len(data), date, mtime, data, copy_key, order=order
            )


def table_to_classify(path: str, options: TableOptions) -> TableToClassify:
    """Reads a table that needs no labels. Every row gives a message, even one without any text."""
    text = read_text(path, options.encoding)
    rows, delimiter, columns = single_column(text), "", None
    is_headed = bool(rows) and rows[0].cells[0].isalnum() and has_table_headings(rows[0].cells)
    if not is_headed and (found := split_cells(path, text)).delimiter != " ":
        cells = [row for row in found.rows if not row.is_comment]
        if columns := text_columns(path, cells, options):
            rows, delimiter = cells, found.delimiter
    if not columns and options.text_columns not in ((), ("1",)):
        is_headed = bool(rows) and [normalised(rows[0].cells[0])] == list(
            map(normalised, options.text_columns)
        )
        if not is_headed:
            raise UsageError(f"{path} has only one column, so it needs no --text-column")
    columns = columns or Columns(None, [0], int(is_headed), rows[0].cells if is_headed else [])
    data = list(_data_rows(rows, columns, delimiter, options))
    width = max((len(row.cells) for row in data), default=0)
    headings: list[str] = []
    for number, heading in zip_longest(range(1, max(width, len(columns.header)) + 1), columns.header):
        headings.append(heading if heading and heading not in headings else str(number))
    table = TableToClassify(headings, [], {})
    for row in data:
        source, message = f"{path}:{row.line}", plain_message(_text_of(row, columns))
        table.mails.append(Mail(source, None, path, len(message), None, 0, message))
        table.cells[source] = list(map(row.cell, range(len(headings))))
    return table


def _given_examples(source: Source) -> list[_Example]:
    """Gives the labelled texts that a program passed, numbered from 0."""
    labels = classes_of("labels", [label for label, _ in source.texts], source.table.spam_label)
    listed = ListedLabels(labels)
    return [_Example(n, listed.name(labels[n]), text) for n, (_, text) in enumerate(source.texts)]


def _read_examples(source: Source, survey: Survey) -> Iterator[_Example]:
    """Yields the labelled texts of a table, and reports the rows that cannot be used."""
    path, options = source.location, source.table
    rows, delimiter = read_cells(path, options.encoding)
    rows = [row for row in rows if not row.is_comment]
    if delimiter == " " or not any(len(row.cells) > 1 for row in rows):
        raise DataError(
            f"{path} needs a label and a text on each line, with a comma, semicolon or tab between"
        )
    columns = labelled_columns(path, rows, options, survey)
    assert columns.label is not None
    usable = []
    for row in _data_rows(rows, columns, delimiter, options):
        if columns.header and len(row.cells) > len(columns.header):
            cause = "more cells than the header has; put quotation marks around the text"
            survey.report(f"{path}:{row.line}", cause)
        elif row.cell(columns.label) and _text_of(row, columns):
            usable.append(row)
        else:
            survey.report(
                f"{path}:{row.line}", f"no {'text' if row.cell(columns.label) else 'label'} in this row"
            )
    written = [unicodedata.normalize("NFKC", row.cell(columns.label)) for row in usable]
    if len(written) > MAX_TITLE_ROWS and len(set(written)) > len(written) / 2:
        raise DataError(
            f"{path}: most rows have a label of their own; name the right column with --label-column. "
            "A table without labels can only be given to `classify`"
        )
    heading_is_spam = bool(columns.header) and normalised(columns.header[columns.label]) in SPAM_HEADINGS
    strays = stray_labels(written, options.spam_label)
    for row, label in zip(usable, written, strict=True):
        if label in strays:
            survey.report(f"{path}:{row.line}", f"the label {label} is too rare to be a class")
    usable = [row for row, label in zip(usable, written, strict=True) if label not in strays]
    written = [label for label in written if label not in strays]
    labels = classes_of(path, written, options.spam_label, heading_is_spam=heading_is_spam)
    listed = ListedLabels(labels)
    try:
        dates = (
            None
            if columns.date is None or not usable
            else dates_in([row.cell(columns.date) for row in usable])
        )
    except DataError as error:
        dates = None
        survey.advice.append(
            f"{path}: its dates are ignored, and the rows keep their order, since {error}. "
            "Write them as 2024-03-25."
        )
    for number, row in enumerate(usable):
        if fault := listed.fault(label := listed.name(labels[number])):
            survey.report(f"{path}:{row.line}", fault)
        else:
            yield _Example(row.line, label, _text_of(row, columns), dates[number] if dates else None)


def _data_rows(rows: list[Row], columns: Columns, delimiter: str, options: TableOptions) -> Iterator[Row]:
    """Yields the rows below the header. A text in the last column gets back its unquoted delimiters."""
    last = len(columns.header) - 1 if columns.header else 1
    text_is_last = last in columns.texts and (
        columns.header or not (options.label_column or options.text_columns)
    )
    if not columns.header and min((len(row.cells) for row in rows[columns.first :]), default=0) > 2:
        text_is_last = False
    for line, cells in rows[columns.first :]:
        if cells != columns.header or len(cells) == 1:
            is_split = text_is_last and len(cells) > last + 1
            yield Row(line, [*cells[:last], f"{delimiter} ".join(cells[last:])] if is_split else cells)


def _text_of(row: Row, columns: Columns) -> str:
    return "\n".join(filter(None, map(row.cell, columns.texts)))
