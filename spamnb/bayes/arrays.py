"""Array steps that numpy lacks, or does too slowly for millions of hashed keys."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Records = NDArray[Any]  # with named fields
Flags = NDArray[np.bool_]

_PIECE = 1 << 19


def run_starts(values: Ints) -> Flags:
    """Marks the first of each run of equal values."""
    starts = np.empty(len(values), np.bool_)
    starts[:1] = True
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def bounds_of(sizes: Ints) -> Ints:
    """Where each of these consecutive spans starts, and where the last one ends."""
    bounds = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=bounds[1:])
    return bounds


def span_positions(starts: Ints, sizes: Ints) -> Ints:
    """Every position within the spans, in order."""
    bounds = bounds_of(sizes)
    positions: Ints = (starts - bounds[:-1]).repeat(sizes) + np.arange(bounds[-1])
    return positions


def unique_inverse(keys: Ints, key_bits: int) -> tuple[Ints, Ints]:
    """np.unique with return_inverse, several times as fast on well-spread keys."""
    if len(keys) < 2 * _PIECE:
        return _unique_inverse(keys, key_bits)
    from concurrent.futures import ThreadPoolExecutor

    # Pieces fit the processor's cache, and numpy lets threads work on them side by side.
    inverse = np.empty_like(keys)
    spans = [slice(start, start + _PIECE) for start in range(0, len(keys), _PIECE)]

    def index(span: slice) -> Ints:
        distinct, inverse[span] = _unique_inverse(keys[span], key_bits)
        return distinct

    with ThreadPoolExecutor(2) as pool:
        pieces = list(pool.map(index, spans))
        vocabulary, merged = _unique_inverse(np.concatenate(pieces), key_bits)
        starts = bounds_of(np.array(list(map(len, pieces))))
        list(pool.map(lambda span, at: merged[at:].take(inverse[span], out=inverse[span]), spans, starts))
    return vocabulary, inverse


def _unique_inverse(keys: Ints, key_bits: int) -> tuple[Ints, Ints]:
    """Sorting values is far quicker than sorting indexes, so each index rides in the low bits of its key."""
    index_bits = len(keys).bit_length()
    order = keys >> max(0, key_bits + index_bits - 63)
    order <<= index_bits
    order |= np.arange(len(keys))
    order.sort()
    order &= (1 << index_bits) - 1
    ordered = keys.take(order)
    # The rare keys that differ only in the dropped bits may be left interleaved.
    for fault in np.flatnonzero(ordered[1:] < ordered[:-1]).tolist():
        if ordered[fault + 1] < ordered[fault]:
            low = ordered[fault] >> index_bits << index_bits
            tie = slice(*np.searchsorted(ordered, [low, low + (1 << index_bits)]))
            repair = np.argsort(ordered[tie], kind="stable")
            order[tie], ordered[tie] = order[tie][repair], ordered[tie][repair]
    starts = run_starts(ordered)
    vocabulary = ordered.compress(starts)
    ranks = np.cumsum(starts, out=ordered)
    ranks -= 1
    inverse = np.empty_like(order)
    inverse[order] = ranks
    return vocabulary, inverse


def find_sorted(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The positions, in each of two sorted arrays of distinct keys, of the keys that they share."""
    if len(left) > len(right):
        return find_sorted(right, left)[::-1]
    at = right.searchsorted(left)
    shared = (right.take(at, mode="clip") == left).nonzero()[0]
    return shared, at[shared]


def counts_among(keys: Ints, stored_keys: Ints, stored_counts: Ints) -> Ints:
    """The counts of sorted keys, shaped (columns, keys) as the stored ones are; zero for those not stored."""
    counts = np.zeros((len(stored_counts), len(keys)), np.int64)
    wanted, found = find_sorted(keys, stored_keys)
    for column, stored in zip(counts, stored_counts, strict=True):
        column[wanted] = stored[found]
    return counts
