"""Labelled mail, read once and handed back in arrival order. It waits in a temporary file."""

import marshal
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from spamnb.batch.intake import Intake
from spamnb.batch.reading import Problems, read_each
from spamnb.bayes.arrays import Ints, bounds_of, run_starts, span_positions
from spamnb.errors import InputOutputError
from spamnb.features.language import check_language
from spamnb.features.tokens import Texts, Tokens, texts_of
from spamnb.mailboxes import Mail
from spamnb.message import Message, arrival_time, identity
from spamnb.settings import Settings

_CHUNK_BYTES = 100_000_000
_CHUNK_MESSAGES = 40_000
_HEADING_LENGTH = 300
_INDEX = np.dtype([("identity", "<i8", 2), ("turn", "f8"), ("size", "i8"), ("label", "i8")])
_NO_TEXTS = Texts([(0, b""), (0, b"")])


class Copy(NamedTuple):
    """One copy of a message, as it was found."""

    identity: bytes
    label: str | None  # None in Trash and Sent, where it has no text or bag either
    standing: int
    arrival: float
    is_stamped: bool  # a mail server gave that time, so moving the message cannot change it
    folder: str
    alone: bool  # named by itself, as a correction is
    place: int | None
    source: str
    subject: str
    sender: bytes  # the From field, not decoded
    text: bytes  # its subject and body, from which its words can be spelled
    bag: bytes  # as Bags.pack() gives it


def read_copy(mail: Mail, message: Message, settings: Settings) -> tuple[Copy, Texts]:
    """The copy without its bag, which is quicker to make for many at once."""
    texts = texts_of(message, settings) if mail.label else _NO_TEXTS
    copy = Copy(
        identity(message),
        mail.label,
        int(mail.standing),
        arrival_time(message, mail.stamp, mail.mtime),
        b"received" in message.first,
        mail.folder,
        mail.alone,
        mail.place,
        mail.source,
        message.subject[:_HEADING_LENGTH],
        message.first.get(b"from", b"")[:_HEADING_LENGTH],
        texts.content,
        b"",
    )
    return copy, texts


def with_bags(read: Sequence[tuple[Copy, Texts]], settings: Settings) -> list[Copy]:
    bags = Tokens([texts for _, texts in read]).bags(counted=settings.counts_repeats)
    return [Copy(*copy[:-1], bag) for (copy, _), bag in zip(read, bags.pack(), strict=True)]


def _read_batch(mails: list[Mail], settings: Settings) -> tuple[tuple[bytes, bytes, set[str]], Problems]:
    read, problems = read_each(mails, lambda mail, message: (mail, read_copy(mail, message, settings)))
    copies = with_bags([found for _, found in read], settings)
    records = [marshal.dumps(tuple(copy)) for copy in copies]
    index = np.empty(len(copies), _INDEX)
    index["identity"] = np.frombuffer(b"".join([copy.identity for copy in copies]), "<i8").reshape(-1, 2)
    index["turn"] = [
        copy.arrival if mail.order is None else mail.order
        for (mail, _), copy in zip(read, copies, strict=True)
    ]
    index["size"] = list(map(len, records))
    index["label"] = [_number_of(copy.label) for copy in copies]
    return (b"".join(records), index.tobytes(), {copy.label for copy in copies if copy.label}), problems


def _number_of(label: str | None) -> int:
    return zlib.crc32(os.fsencode(label or ""))


class Corpus:
    """The distinct messages of some mail, each with all of its copies, earliest first."""

    def __init__(
        self, mails: Iterable[Mail], settings: Settings, intake: Intake, folder: str | None = None
    ) -> None:
        check_language(settings)
        self.labels: set[str] = set()
        self._spool = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        indexes = []
        for records, index, labels in intake.read(partial(_read_batch, settings=settings), mails):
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
        self._spool.raw.close()

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def chunks(self) -> Iterator[list[list[Copy]]]:
        """The messages in order of arrival, so many at a time as fit in bounded memory."""
        return map(self._load, self._cut(np.arange(len(self))))

    def mixed_chunks(self, *, whole: bool = False) -> Iterator[tuple[list[list[Copy]], dict[str, int]]]:
        """As chunks(), but each has its share of every label, and comes with how many of each will follow."""
        labels = self._labels[self._bounds[:-1]]
        progress = np.empty(len(self))
        for label in set(labels.tolist()):
            rows = np.flatnonzero(labels == label)
            progress[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
        order = np.argsort(progress, kind="stable")
        done = 0
        for rows in [order] if whole else self._cut(order):
            later = labels[order[(done := done + len(rows)) :]]
            to_come = {label: int(np.count_nonzero(later == _number_of(label))) for label in self.labels}
            yield self._load(np.sort(rows)), to_come if len(later) else {}

    def _cut(self, order: Ints) -> list[Ints]:
        """Pieces of about the same number of bytes."""
        ends = np.cumsum(
            np.diff(bounds_of(self._sizes)[self._bounds])[order] + _CHUNK_BYTES // _CHUNK_MESSAGES
        )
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
        self._labels = index["label"][order]

    def _load(self, messages: Ints) -> list[list[Copy]]:
        starts, spool = self._bounds[messages], self._spool.fileno()
        counts = self._bounds[messages + 1] - starts
        rows = span_positions(starts, counts)
        places = zip(self._sizes[rows].tolist(), self._offsets[rows].tolist(), strict=True)
        copies = [Copy._make(marshal.loads(os.pread(spool, size, offset))) for size, offset in places]
        return [copies[start:stop] for start, stop in pairwise(bounds_of(counts).tolist())]
