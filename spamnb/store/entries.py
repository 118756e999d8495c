"""What the ledger records of a message."""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice, starmap
from typing import NamedTuple

UNKNOWN_HOME = 0
# The standing of a copy that lost to another label, and is recorded only so that it need not be read again.
OUTVOTED = -1

FILING = struct.Struct("<qIb")
_MOST_FILINGS = 16


class Entry(NamedTuple):
    identity: bytes
    label: str | None  # None: it was met, in Trash or Sent for instance, and teaches nothing
    arrival: float
    credence: int
    weight: int = 0
    filings: bytes = b""  # see pack_filings
    serial: int = 0  # zero until it is stored


class Filing(NamedTuple):
    """A copy that was read, which a later run need not open."""

    place: int
    home: int  # its folder, by home_of
    standing: int


class Correction(NamedTuple):
    """What the user insisted on for one message."""

    label: str | None  # None: to forget it
    filed: bool = False  # its folder has since agreed, so a later move may change the label again
    # Just enough for its owner to tell which message it is, once it has been read.
    arrival: float | None = None
    sender: str = ""
    subject: str = ""


def home_of(folder: str | None) -> int:
    return UNKNOWN_HOME if folder is None else zlib.crc32(os.fsencode(folder))


def pack_filings(filings: Iterable[Filing]) -> bytes:
    return b"".join(starmap(FILING.pack, islice(filings, _MOST_FILINGS)))


def unpack_filings(packed: bytes) -> Iterator[Filing]:
    return map(Filing._make, FILING.iter_unpack(packed))
