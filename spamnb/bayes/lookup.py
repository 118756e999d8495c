"""Finds hashed keys among others by hash tables in arrays, several times as fast as sorting or searching."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from spamnb.bayes.arrays import Ints, run_starts

Result = TypeVar("Result")

PIECE = 1 << 16  # keys at a time, so that the work stays in the processor's cache
_PIECES_WORTH_A_THREAD = 8
_SLOTS_A_KEY = 3
_REMEMBERED = 1 << 18
_SHARED = -1


class KeyIndex:
    """Each slot holds the position of its key. Keys that share a slot are in a further table."""

    def __init__(self, keys: Ints, positions: Ints | None = None) -> None:
        """The keys are distinct. Only a further table is given positions."""
        positions = np.arange(len(keys)) if positions is None else positions
        bits = (len(keys) * _SLOTS_A_KEY + 1).bit_length()
        # By chance, so that no sender can choose words that share their slots. Results don't depend on it.
        self._factor = np.array(int.from_bytes(os.urandom(8)) | 1, np.uint64)
        self._shift = np.array(64 - bits, np.uint64)
        self.keys, self._table = keys, np.zeros(1 << bits, np.int32)
        slots = self._slots(keys)
        self._table[slots] = positions
        self._table[slots[self._table.take(slots) != positions]] = _SHARED
        shared = (self._table.take(slots) == _SHARED).nonzero()[0]
        self._further = KeyIndex(keys[shared], positions[shared]) if len(shared) else None

    @classmethod
    def with_stand_in(cls, keys: Ints) -> "KeyIndex":
        """Puts a key that no token has before them, so that position 0 stands for every unknown one."""
        return cls(np.insert(keys, 0, -1))

    def find(self, sought: Ints) -> Ints:
        """The position of each key, or 0 if it is not there."""
        found = self.guess(sought).astype(np.int64)
        found *= self.keys.take(found) == sought
        return found

    def guess(self, sought: Ints) -> NDArray[np.int32]:
        """As find(), but a key that is not there gets any position."""
        found = self._table.take(self._slots(sought))
        if self._further and len(shared := (found == _SHARED).nonzero()[0]):
            found[shared] = self._further.guess(sought.take(shared))
        return found

    def _slots(self, keys: Ints) -> Ints:
        slots = keys.view(np.uint64) * self._factor
        slots >>= self._shift
        return slots.view(np.int64)


def unique_inverse(piece_at: Callable[[int], Ints], bounds: Sequence[int]) -> tuple[Ints, Ints]:
    """As np.unique with return_inverse, for keys that are not negative, and need not all be in memory.

    piece_at(n) gives those from bounds[n] to bounds[n + 1]. About PIECE of them at a time is quickest.
    """
    pieces = range(len(bounds) - 1)
    found = np.concatenate(_in_halves(lambda some: _distinct(map(piece_at, some), len(some)), pieces))
    found.sort(kind="stable")  # which merges the halves
    vocabulary = found.compress(run_starts(found))
    index = KeyIndex(vocabulary)
    positions: NDArray[Any] = np.empty(bounds[-1], np.int32)

    def place(some: range) -> None:
        for piece in some:
            positions[bounds[piece] : bounds[piece + 1]] = index.guess(piece_at(piece))

    _in_halves(place, pieces)
    return vocabulary, positions


def _distinct(pieces: Iterator[Ints], count: int) -> Ints:
    """A table of the latest keys reveals most repeats, which then need no sorting."""
    fresh = [next(pieces, np.empty(0, np.int64))]
    latest = np.full(_REMEMBERED if count > 1 else 0, -1)
    for piece in pieces:
        latest[fresh[-1] & _REMEMBERED - 1] = fresh[-1]
        fresh.append(piece.compress(latest.take(piece & _REMEMBERED - 1) != piece))
    found = np.concatenate(fresh)
    found.sort()
    return found.compress(run_starts(found))


def _in_halves(work: Callable[[range], Result], pieces: range) -> list[Result]:
    """numpy lets two threads work side by side."""
    if (half := len(pieces) // 2) < _PIECES_WORTH_A_THREAD:
        return [work(pieces)]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as beside:
        later = beside.submit(work, pieces[half:])
        return [work(pieces[:half]), later.result()]
