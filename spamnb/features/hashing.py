"""Hashes the tokens of many messages at once, with numpy and no Python loop over words.

A model knows a token by its key: the number of its group in the top bits, and its hash in the rest.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from spamnb.bayes.arrays import Ints, bounds_of, span_positions
from spamnb.bayes.bags import HASH_BITS, KEY_BITS, Bags, Group
from spamnb.bayes.signs import FIRST_SIGN_KEY
from spamnb.bayes.vocabulary import KeyIndex
from spamnb.features.origins import ORIGINS, TokenText

Hashes = NDArray[np.uint64]

MAX_WORD_BYTES = 48  # a longer word is cut to this
OPENING_LENGTH, _NGRAM_LENGTH = 160, 4
MAX_ROWS = 1 << 63 - KEY_BITS  # a row's number must fit above the key, in one integer

_PREFIXES = [origin.prefix for origin in ORIGINS]
_SALTS = np.array([xxh3_64_intdigest(prefix) if prefix else 0 for prefix in _PREFIXES], np.uint64)
# The top bits of the keys of each origin's words, and of its pairs. Shaped (2, origins).
_GROUP_BITS = np.array([(it.group, it.pair_group) for it in ORIGINS], np.int64).T.copy() << HASH_BITS
_OPENING_GROUP_BITS = Group.OPENING << HASH_BITS
_MAX_PAIRS = np.array([origin.max_pairs for origin in ORIGINS], np.int64)
_NGRAM_STARTS = np.arange(OPENING_LENGTH - _NGRAM_LENGTH + 1)


# Arrays, since numpy would convert a number at every use.
_MULTIPLIER = np.array(0x9E3779B97F4A7C15, np.uint64)
_SECOND_MULTIPLIER = np.array(0xD6E8FEB86659FD93, np.uint64)
_HALF = np.array(32, np.uint64)
_FIRST_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


class Words:
    """The words of many texts, split at spaces and control characters after any `translate` table.

    The words of text i are those from `bounds[i]` to `bounds[i + 1]`, and `per_text` counts them.
    """

    def __init__(self, texts: Sequence[bytes | memoryview], table: bytes | None = None) -> None:
        # The padding lets eight bytes be read at the start of any word.
        buffer = b" ".join([b"", *texts, b" " * 8])
        self._buffer = buffer.translate(table) if table else buffer
        inside = np.frombuffer(self._buffer, np.uint8) > 32
        edges = (inside[1:] != inside[:-1]).nonzero()[0]
        self._starts = edges[::2] + 1
        self._sizes = np.minimum(edges[1::2] - edges[::2], MAX_WORD_BYTES)
        text_bounds = bounds_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
        self.bounds: Ints = self._starts.searchsorted(text_bounds, "right")
        self.per_text: Ints = self.bounds[1:] - self.bounds[:-1]

    def hashes(self) -> Hashes:
        """Gives a 64-bit hash of each word, taking in eight of its bytes at a time."""
        eights = np.ndarray(len(self._buffer) - 7, "<u8", self._buffer, strides=(1,))
        hashes = _mix(eights[self._starts] & _FIRST_BYTES.take(self._sizes, mode="clip"))
        longer, done = (self._sizes > 8).nonzero()[0], 8
        while len(longer):
            left = self._sizes[longer] - done
            more = eights[done:][self._starts[longer]] & _FIRST_BYTES.take(left, mode="clip")
            hashes[longer] = _hash_pairs(hashes[longer], more)
            longer, done = longer[left > 8], done + 8
        return hashes

    def keys(self) -> Ints:
        """Gives the key that each word has as a word of the subject or the body."""
        return _truncate(self.hashes())

    def distinct(self, wanted: Ints) -> tuple[Ints, Ints]:
        """Gives those of the sorted `wanted` keys that occur, and for each the index of a word with it."""
        examples = np.full(len(wanted) + 1, -1)
        examples[KeyIndex.with_unknown(wanted).find(self.keys())] = np.arange(len(self._starts))
        occurs = examples[1:] >= 0
        return wanted[occurs], examples[1:][occurs]

    def token_texts(self, which: Ints | slice = slice(None)) -> list[bytes]:
        """Gives the bytes of the words at these indexes, or of all words."""
        starts, buffer = self._starts[which], self._buffer
        ends = starts + self._sizes[which]
        return [buffer[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]


def hash_tokens(texts: Sequence[TokenText], *, counted: bool, with_text: bool) -> tuple[Bags, dict[int, str]]:
    """Gives a bag of keys for each of at most MAX_ROWS texts, and if asked for, each key's token as text."""
    pieces = list(chain.from_iterable([text.pieces for text in texts]))
    origins = np.array([piece[0] for piece in pieces], np.int64)
    words = Words([piece[1] for piece in pieces])

    hashes = words.hashes()
    hashes ^= _SALTS[origins].repeat(words.per_text)
    pair_counts = np.minimum(np.maximum(words.per_text - 1, 0), _MAX_PAIRS[origins])
    firsts = span_positions(words.bounds[:-1], pair_counts)  # the first word of each pair
    ngrams, ngram_counts = _ngrams([text.opening for text in texts])
    pairs = _hash_pairs(hashes.take(firsts), hashes[1:].take(firsts))
    entries = _truncate(np.concatenate([hashes, pairs, ngrams]))

    # With its row and its group above each hash, one sort puts the tokens of all the bags in order.
    rows = np.arange(len(texts)) << KEY_BITS
    piece_rows = rows.repeat([len(text.pieces) for text in texts])
    top_bits = np.concatenate([*(_GROUP_BITS.take(origins, axis=1) | piece_rows), rows | _OPENING_GROUP_BITS])
    entries |= top_bits.repeat(np.concatenate([words.per_text, pair_counts, ngram_counts]))
    signs = [
        row | FIRST_SIGN_KEY + sign
        for row, text in zip(rows.tolist(), texts, strict=True)
        for sign in text.signs
    ]
    entries = np.concatenate([entries, np.array(signs, np.int64)])
    keys = (entries & (1 << KEY_BITS) - 1).tolist() if with_text else []
    entries.sort()
    bags = Bags.collect(entries, len(texts), counted=counted)
    if not with_text:
        return bags, {}
    sign_texts = [sign.token.encode() for text in texts for sign in text.signs]
    named = dict(zip(keys, _as_text(words, origins, firsts, ngrams) + sign_texts, strict=True))
    return bags, {key: text.decode(errors="backslashreplace") for key, text in named.items()}


def _as_text(words: Words, origins: Ints, pair_starts: Ints, ngrams: np.ndarray) -> list[bytes]:
    """Gives the text of every word with its prefix, then of every pair, then of every n-gram."""
    bare = words.token_texts()
    prefixes = map(_PREFIXES.__getitem__, origins.repeat(words.per_text).tolist())
    texts = list(map(bytes.__add__, prefixes, bare))
    texts += [b"%b %b" % (texts[first], bare[first + 1]) for first in pair_starts.tolist()]
    return texts + [b'opening:"%b"' % ngram.to_bytes(_NGRAM_LENGTH, "little") for ngram in ngrams.tolist()]


def _ngrams(openings: list[bytes]) -> tuple[np.ndarray, Ints]:
    """Gives every run of four bytes in the openings as a number, and how many each opening has."""
    buffer = b"".join([opening.ljust(OPENING_LENGTH) for opening in openings])
    counts = np.array([max(len(opening) - _NGRAM_LENGTH + 1, 0) for opening in openings], np.int64)
    ngrams = np.ndarray((len(openings), len(_NGRAM_STARTS)), "<u4", buffer, strides=(OPENING_LENGTH, 1))
    return ngrams[counts[:, None] > _NGRAM_STARTS], counts


def _hash_pairs(firsts: Hashes, seconds: Hashes) -> Hashes:
    """Gives a hash for each first hash followed by its second. It overwrites `firsts`."""
    firsts *= _SECOND_MULTIPLIER
    firsts += seconds
    return _mix(firsts)


def _truncate(hashes: Hashes) -> Ints:
    """Shortens 64-bit hashes to the bits that a key has room for, in place."""
    hashes *= _SECOND_MULTIPLIER
    hashes >>= 64 - HASH_BITS
    return hashes.view(np.int64)


def _mix(values: Hashes) -> Hashes:
    """Spreads each bit of each value over its other bits, in place. No two values give the same result."""
    values *= _MULTIPLIER
    values ^= values >> _HALF
    return values
