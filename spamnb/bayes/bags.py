"""Bags of words: which tokens each message holds, and how often, in flat arrays for many messages at once.

A token is known by a 53-bit key: three bits for its group, and then a 50-bit hash of its text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spamnb.bayes.arrays import Bools, Ints, bounds_of, run_starts, span_positions
from spamnb.bayes.vocabulary import KEYS_PER_PIECE, build_vocabulary


class Group(IntEnum):
    """The kinds of token. Keys sort by group first."""

    WORD = 0
    PAIR = 1
    OPENING = 2
    PUNCTUATION = 3
    ROUTE = 4
    HEADER = 5


GROUPS = len(Group)
# How many of the groups each feature set has, from the first.
GROUPS_OF = {"words": 1, "phrases": 2, "all": GROUPS}

HASH_BITS = 50
KEY_BITS = HASH_BITS + 3
GROUP_EDGES = np.arange(GROUPS + 1) << HASH_BITS

Packed = bytes | memoryview  # one message, as Bags.pack() gives it
_SIZES_BYTES = GROUPS * 8


@dataclass(frozen=True)
class Bags:
    """The bags of words of some messages, one after another."""

    tokens: Ints  # each message's distinct tokens in rising order: keys, or indexes into a vocabulary
    counts: Ints | None  # how often each occurs; None where only presence matters
    sizes: Ints  # (messages, groups): how many of the tokens belong to each
    keys: Ints | None = None  # of the tokens, where one index stands for all that a vocabulary lacks

    @classmethod
    def collect(cls, found: Ints, messages: int, *, counted: bool) -> "Bags":
        """Makes bags from sorted occurrences, each a key with its message's number in the bits above it."""
        starts = run_starts(found)
        counts = np.diff(np.flatnonzero(starts), append=len(found)) if counted else None
        found = found.compress(starts)
        bounds = found.searchsorted(np.arange(messages)[:, None] << KEY_BITS | GROUP_EDGES)
        sizes = bounds[:, 1:] - bounds[:, :-1]
        found &= (1 << KEY_BITS) - 1
        return cls(found, counts, sizes)

    @classmethod
    def joined(cls, parts: Sequence["Bags"]) -> "Bags":
        """Concatenates the messages of one or more Bags."""
        if len(parts) == 1:
            return parts[0]
        return cls.unpack([bag for part in parts for bag in part.pack()], counted=parts[0].counts is not None)

    @classmethod
    def unpack(cls, packed: Sequence[Packed], *, counted: bool) -> "Bags":
        """Makes bags from what pack() gave. `counted` tells whether they were packed with counts."""
        values = _values_of(packed, counted)
        return cls(
            np.ascontiguousarray(values[:, 0]), values[:, 1].copy() if counted else None, _sizes_of(packed)
        )

    @classmethod
    def unpack_indexed(cls, packed: Sequence[Packed], *, counted: bool) -> tuple[Ints, "Bags"]:
        """Does unpack() and then indexed(), in a fraction of the memory."""
        if len(packed) == 1:
            return cls.unpack(packed, counted=counted).indexed()
        sizes = _sizes_of(packed)
        bounds = bounds_of(sizes.sum(axis=1))
        rows = [*run_starts(bounds[:-1] // KEYS_PER_PIECE).nonzero()[0].tolist(), len(packed)]
        vocabulary, positions = build_vocabulary(
            lambda piece: _values_of(packed[rows[piece] : rows[piece + 1]], counted)[:, 0],
            bounds[rows].tolist(),
        )
        counts = _values_of(packed, counted)[:, 1].copy() if counted else None
        return vocabulary, cls(positions, counts, sizes)

    def pack(self) -> list[bytes]:
        """Serialises each message as little-endian int64s: group sizes, then keys or (key, count) pairs."""
        values = self.tokens if self.counts is None else np.stack([self.tokens, self.counts], axis=1)
        values = np.ascontiguousarray(values, "<i8")
        spans = pairwise(self.bounds[::GROUPS].tolist())
        return [
            b"".join((sizes.data, values[start:stop].data))
            for sizes, (start, stop) in zip(self.sizes.astype("<i8"), spans, strict=True)
        ]

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def bounds(self) -> Ints:
        """Where each group of each message starts in `tokens`, and then where the last ends."""
        return bounds_of(self.sizes.ravel())

    def per_token(self, values: NDArray[Any]) -> NDArray[Any]:
        """Repeats each message's value once for each of its tokens."""
        return values.repeat(self.sizes.sum(axis=1))

    def group_sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sums values shaped (..., tokens) within each group of each message, to (..., messages, groups)."""
        filled = self.sizes.ravel().nonzero()[0]
        sums = np.zeros(
            (*values.shape[:-1], self.sizes.size), np.float64 if values.dtype.kind == "f" else np.int64
        )
        sums[..., filled] = np.add.reduceat(values, self.bounds[filled], axis=-1, dtype=sums.dtype)
        return sums.reshape(*values.shape[:-1], len(self), GROUPS)

    def message_sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sums values shaped (..., tokens) within each message, to (messages, ...)."""
        sums: NDArray[Any] = self.group_sums(values).sum(axis=-1).T
        return sums

    def indexed(self) -> tuple[Ints, "Bags"]:
        """Gives the vocabulary of these bags, and the bags with indexes into it in place of keys."""
        keys = self.tokens
        if len(self) == 1:
            return keys, self.with_tokens(np.arange(len(keys)))
        bounds = [*range(0, len(keys), KEYS_PER_PIECE), len(keys)]
        vocabulary, positions = build_vocabulary(
            lambda piece: keys[piece * KEYS_PER_PIECE :][:KEYS_PER_PIECE], bounds
        )
        return vocabulary, self.with_tokens(positions)

    def with_tokens(self, tokens: Ints) -> "Bags":
        """Gives the same bags with their keys replaced by indexes, or their indexes by keys."""
        return Bags(tokens, self.counts, self.sizes)

    def as_keys(self, vocabulary: Ints) -> "Bags":
        """Gives the same bags with their keys in place of indexes into the vocabulary."""
        return self.with_tokens(vocabulary[self.tokens] if self.keys is None else self.keys)

    def between(self, start: int, stop: int) -> "Bags":
        """Gives the messages from `start` up to `stop`, without copying them."""
        span = slice(self.bounds[start * GROUPS], self.bounds[min(stop, len(self)) * GROUPS])
        return self._select(span, self.sizes[start:stop])

    def take(self, rows: Ints) -> "Bags":
        """Gives a copy of the messages at these rows."""
        starts, stops = self.bounds[rows * GROUPS].tolist(), self.bounds[(rows + 1) * GROUPS].tolist()

        def gathered(values: Ints) -> Ints:
            return np.concatenate([values[:0], *map(values.__getitem__, map(slice, starts, stops))])

        counts = None if self.counts is None else gathered(self.counts)
        keys = None if self.keys is None else gathered(self.keys)
        return Bags(gathered(self.tokens), counts, self.sizes[rows], keys)

    def tokens_of(self, group: Group, rows: Ints) -> Ints:
        """Gives all the tokens of one group that the messages at these rows hold."""
        return self.tokens.take(span_positions(self.bounds[rows * GROUPS + group], self.sizes[rows, group]))

    def keep(self, wanted: Bools) -> "Bags":
        """Gives the same messages with only the tokens that are marked as wanted."""
        return self._select(wanted, self.group_sums(wanted))

    def only_groups(self, start: int, stop: int, rows: Ints | slice = slice(None)) -> "Bags":
        """Gives all messages, or those at some rows, with only the groups from `start` up to `stop`."""
        sizes = np.zeros_like(self.sizes[rows])
        sizes[:, start:stop] = self.sizes[rows, start:stop]
        return self._select(span_positions(self.bounds[start:-1:GROUPS][rows], sizes.sum(axis=1)), sizes)

    def followed_by(self, other: "Bags") -> "Bags":
        """Adds to each message its tokens in `other`, which are all of later groups."""
        both, rows = Bags.joined([self, other]), np.tile(np.arange(len(self)), 2)
        return both._select(both.per_token(rows).argsort(kind="stable"), self.sizes + other.sizes)

    def _select(self, which: slice | Ints | Bools, sizes: Ints) -> "Bags":
        counts, keys = (None if values is None else values[which] for values in (self.counts, self.keys))
        return Bags(self.tokens[which], counts, sizes, keys)


def _sizes_of(packed: Sequence[Packed]) -> Ints:
    return np.frombuffer(b"".join([bag[:_SIZES_BYTES] for bag in packed]), "<i8").reshape(-1, GROUPS)


def _values_of(packed: Sequence[Packed], counted: bool) -> Ints:
    """Gives a row for each token of packed bags: its key, and its count if there is one."""
    values = b"".join([memoryview(bag)[_SIZES_BYTES:] for bag in packed])
    return np.frombuffer(values, "<i8").reshape(-1, 1 + counted)
