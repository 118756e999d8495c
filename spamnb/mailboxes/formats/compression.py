"""Reads a stream in blocks, through gzip, bzip2 or xz where it starts like one."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import IO

from spamnb.errors import DataError
from spamnb.mailboxes.types import too_large

BLOCK_BYTES = 1 << 18

# Each group is named after the standard module that reads the format.
_MAGIC = re.compile(rb"(?P<gzip>\x1f\x8b\x08)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))|(?P<lzma>\xfd7zXZ\x00)")


def is_compressed(head: bytes) -> bool:
    return _MAGIC.match(head) is not None


def blocks(stream: IO[bytes]) -> Iterator[bytes]:
    block = stream.read(BLOCK_BYTES)
    if magic := _MAGIC.match(block):
        yield from _decompressed(str(magic.lastgroup), _Rewound(block, stream))
        return
    while block:
        yield block
        block = stream.read(BLOCK_BYTES)


def join(pieces: Iterable[bytes], limit: int) -> bytes:
    """All the pieces as one message. Stops reading as soon as they pass the limit."""
    kept, size = [], 0
    for piece in pieces:
        size += len(piece)
        if size > limit:
            raise too_large(limit)
        kept.append(piece)
    return b"".join(kept)


class _Rewound:
    """A stream with its first bytes put back, which a pipe cannot do by seeking."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = head, rest

    def read(self, size: int) -> bytes:
        taken, self._head = self._head[:size], self._head[size:]
        return taken + self._rest.read(size - len(taken))


def _decompressed(module: str, stream: _Rewound) -> Iterator[bytes]:
    import lzma
    import zlib

    try:
        with import_module(module).open(stream) as plain:
            # read1 hands over all that precedes any damage; read would drop the last block.
            while block := plain.read1(BLOCK_BYTES):
                yield block
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise DataError(f"damaged compressed file: {error}") from error
