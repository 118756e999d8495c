"""Labelled mail, read once and handed back in arrival order. It waits in a temporary file."""

import marshal
import os
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from typing import Self

import numpy as np

from spamnb.batch.copies import Copy, Reading, read_copies, with_bags
from spamnb.batch.intake import Intake
from spamnb.batch.reading import Problems, read_each
from spamnb.bayes.arrays import Ints, bounds_of, run_starts, span_positions
from spamnb.bayes.weighted.learn import dealt_out
from spamnb.errors import InputOutputError
from spamnb.features.language import check_language
from spamnb.mailboxes import Mail, Standing
from spamnb.settings import Settings

_CHUNK_BYTES = 100_000_000
_CHUNK_MESSAGES = 40_000
# A copy's load is the bytes of its text and the number of its tokens. Its shelf is its folder, if filed.
_INDEX = np.dtype(
    [
        ("identity", "<i8", 2),
        ("turn", "f8"),
        ("size", "i8"),
        ("load", "i8", 2),
        ("label", "u4"),
        ("shelf", "u4"),
    ]
)


def _read_batch(mails: list[Mail], reading: Reading) -> tuple[tuple[bytes, bytes, set[str]], Problems]:
    settings = reading.settings
    each, problems = read_each(mails, lambda mail, message: (mail, read_copies(mail, message, reading)))
    read = [(mail, found) for mail, several in each for found in several]
    copies = with_bags([found for _, found in read], settings)
    records = [marshal.dumps(tuple(copy)) for copy in copies]
    index = np.empty(len(copies), _INDEX)
    index["identity"] = np.frombuffer(b"".join([copy.identity for copy in copies]), "<i8").reshape(-1, 2)
    index["turn"] = [
        copy.arrival if mail.order is None else mail.order
        for (mail, _), copy in zip(read, copies, strict=True)
    ]
    index["size"] = list(map(len, records))
    index["load"][:, 0] = [len(copy.text) for copy in copies]
    index["load"][:, 1] = [len(copy.bag) // 8 // (1 + settings.counts_repeats) for copy in copies]
    index["label"] = [_number_of(copy.label) for copy in copies]
    index["shelf"] = [_number_of(copy.folder) if copy.standing == Standing.FILED else 0 for copy in copies]
    return (b"".join(records), index.tobytes(), {copy.label for copy in copies if copy.label}), problems


@lru_cache
def _number_of(name: str | None) -> int:
    return zlib.crc32(os.fsencode(name or ""))


class Corpus:
    """The distinct messages of some mail, each with all of its copies, earliest first."""

    def __init__(
        self,
        mails: Iterable[Mail],
        settings: Settings,
        intake: Intake,
        folder: str | None = None,
        *,
        every_view: bool = False,
        formers: bool = True,
    ) -> None:
        check_language(settings)
        self.settings = settings
        self.labels: set[str] = set()
        self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.close = weakref.finalize(self, self._spool.raw.close)
        indexes = []
        for records, index, labels in intake.read(
            partial(_read_batch, reading=Reading(settings, every_view, formers)), mails
        ):
            try:
                self._spool.write(records)
                self._spool.flush()
            except OSError as error:
                where = folder or tempfile.gettempdir()
                raise InputOutputError(
                    f"cannot write a temporary file in {where}: {error.strerror}"
                ) from None
            indexes.append(index)
            self.labels |= labels
        self._arrange(np.frombuffer(b"".join(indexes), _INDEX))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def chunks(self) -> Iterator[list[list[Copy]]]:
        """The messages in order of arrival, so many at a time as fit in bounded memory."""
        return map(self.load, self._cut(np.arange(len(self)), self.settings))

    def mixed_chunks(self) -> Iterator[tuple[list[list[Copy]], dict[str, int]]]:
        """As chunks(), but each has its share of every label, and comes with how many of each will follow."""
        for messages, to_come in self.mixed(np.arange(len(self)), self.settings):
            yield self.load(messages), to_come

    def mixed(self, messages: Ints, settings: Settings) -> Iterator[tuple[Ints, dict[str, int]]]:
        """The rising numbers in each such chunk, had only these messages been read, with these settings."""
        labels = self._labels[self._bounds[:-1]]
        _, classes, sizes = np.unique(labels[messages], return_inverse=True, return_counts=True)
        order = messages[dealt_out(classes, sizes, sizes)]
        done = 0
        for rows in [order] if settings.needs_all_mail else self._cut(order, settings):
            later = labels[order[(done := done + len(rows)) :]]
            to_come = {label: int(np.count_nonzero(later == _number_of(label))) for label in self.labels}
            yield np.sort(rows), to_come if len(later) else {}

    def labelled(self, label: str) -> Ints:
        """The rows of the copies that bear a label. Rows rise in order of arrival."""
        return np.flatnonzero(self._labels == _number_of(label))

    def filed_in(self, folder: str) -> Ints:
        """The rows of the copies that are ham only because they lie in this folder."""
        return np.flatnonzero(self._shelves == _number_of(folder))

    def sample(self, rows: Ints, most: int) -> list[Copy]:
        """Evenly spread, so that the same mail gives the same sample."""
        return self._copies(rows[np.linspace(0, len(rows) - 1, min(most, len(rows)), dtype=np.int64)])

    def _cut(self, order: Ints, settings: Settings) -> list[Ints]:
        """Pieces of about the same number of bytes. Paths are not counted, so that they sway no model."""
        loads = self._loads @ [1, 8 * (1 + settings.counts_repeats)]
        ends = np.cumsum(np.diff(bounds_of(loads)[self._bounds])[order] + _CHUNK_BYTES // _CHUNK_MESSAGES)
        pieces = ends * (ends[-1:] // _CHUNK_BYTES + 1) // (ends[-1:] + 1)
        return np.split(order, np.flatnonzero(run_starts(pieces))[1:]) if len(order) else []

    def _arrange(self, index: np.ndarray) -> None:
        # Ties go by identity, so that the order depends on neither labels nor paths.
        high, low = index["identity"].T
        by_identity = np.lexsort((index["turn"], low, high))
        firsts = run_starts(high[by_identity]) | run_starts(low[by_identity])
        earliest = index["turn"][by_identity[firsts]][np.cumsum(firsts) - 1]
        by_arrival = np.argsort(earliest, kind="stable")
        order = by_identity[by_arrival]
        self._bounds = np.append(np.flatnonzero(firsts[by_arrival]), len(order))
        self._offsets, self._sizes = bounds_of(index["size"])[order], index["size"][order]
        self._labels, self._loads = index["label"][order], index["load"][order]
        self._shelves = index["shelf"][order]

    def leave_out(self, rows: Ints) -> None:
        owners = np.delete(np.arange(len(self)).repeat(np.diff(self._bounds)), rows)
        self._bounds = np.append(np.flatnonzero(run_starts(owners)), len(owners))
        columns = self._offsets, self._sizes, self._labels, self._loads, self._shelves
        self._offsets, self._sizes, self._labels, self._loads, self._shelves = (
            np.delete(column, rows, axis=0) for column in columns
        )

    def load(self, messages: Ints) -> list[list[Copy]]:
        """The messages with these numbers, which count from 0 in order of arrival."""
        starts = self._bounds[messages]
        counts = self._bounds[messages + 1] - starts
        copies = self._copies(span_positions(starts, counts))
        return [copies[start:stop] for start, stop in pairwise(bounds_of(counts).tolist())]

    def _copies(self, rows: Ints) -> list[Copy]:
        spool = self._spool.fileno()
        places = zip(self._sizes[rows].tolist(), self._offsets[rows].tolist(), strict=True)
        return [Copy._make(marshal.loads(os.pread(spool, size, offset))) for size, offset in places]
