"""Labelled mail, read once and handed back in arrival order. It waits in a temporary file."""

import marshal
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from spamnb.batch.intake import Intake
from spamnb.batch.reading import Problems, read_each
from spamnb.bayes.arrays import Ints, bounds_of, run_starts
from spamnb.errors import InputOutputError
from spamnb.features.language import check_language
from spamnb.features.tokens import Texts, Tokens, texts_of
from spamnb.mailboxes import Mail
from spamnb.message import Message, arrival_time, identity
from spamnb.settings import Settings

_CHUNK_BYTES = 60_000_000
_CHUNK_MESSAGES = 40_000
_HEADING_LENGTH = 300
_INDEX = np.dtype([("identity", "<i8", 2), ("turn", "f8"), ("size", "i8")])


class Copy(NamedTuple):
    """One copy of a message, as it was found."""

    identity: bytes
    label: str
    arrival: float
    alone: bool  # named by itself, as a correction is
    place: int | None
    source: str
    subject: str
    sender: bytes  # the From field, not decoded
    text: bytes  # its subject and body, from which its words can be spelled
    bag: bytes  # as Bags.pack() gives it


def read_copy(mail: Mail, message: Message, settings: Settings) -> tuple[Copy, Texts]:
    """The copy without its bag, which is quicker to make for many at once."""
    texts = texts_of(message, settings)
    copy = Copy(
        identity(message),
        mail.label or "",
        arrival_time(message, mail.stamp, mail.mtime),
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
    return (b"".join(records), index.tobytes(), {copy.label for copy in copies}), problems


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

    def chunks(self, *, whole: bool = False) -> Iterator[list[list[Copy]]]:
        """The messages, so many at a time as fit in bounded memory, or all at once."""
        ends = bounds_of(self._sizes)[self._bounds[1:]]
        start = 0
        while start < len(self):
            reach = ends[start] + _CHUNK_BYTES
            stop = len(self) if whole else min(int(np.searchsorted(ends, reach)), start + _CHUNK_MESSAGES)
            yield self._load(self._bounds[start : stop + 1])
            start = stop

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

    def _load(self, bounds: Ints) -> list[list[Copy]]:
        span, spool = slice(bounds[0], bounds[-1]), self._spool.fileno()
        places = zip(self._sizes[span].tolist(), self._offsets[span].tolist(), strict=True)
        copies = [Copy._make(marshal.loads(os.pread(spool, size, offset))) for size, offset in places]
        return [copies[start:stop] for start, stop in pairwise((bounds - bounds[0]).tolist())]
