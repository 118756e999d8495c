"""Finds the tokens of a batch of messages. One message is a batch of one."""

import string
from collections.abc import Callable, Sequence
from itertools import chain, compress, pairwise
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from spamnb.bayes.arrays import Ints
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.bayes.groups import Group
from spamnb.features.headers import ORIGINS, RECEIVED, header_texts
from spamnb.features.language import word_reducer
from spamnb.features.normalise import normalise
from spamnb.features.words import PLAIN, Hashes, Words, paired, shortened
from spamnb.message import Message
from spamnb.settings import Settings

_OPENING_BYTES, _GRAM = 200, 4
_PUNCTUATION = bytes(byte if chr(byte) in string.punctuation else 32 for byte in range(256))
_PREFIXES = [origin + b":" for origin in ORIGINS]
_SALTS = np.array([xxh3_64_intdigest(origin) for origin in ORIGINS], np.uint64)


class Texts(NamedTuple):
    """All that is needed of one message. It is far smaller than the message may be."""

    subject: bytes
    body: bytes
    opening: bytes = b""
    marked: bytes = b""  # the subject and body with their punctuation
    origins: Sequence[int] = ()
    fields: Sequence[bytes] = ()
    facts: bytes = b""


class _Found(NamedTuple):
    """Occurrences of one kind of token."""

    keys: Ints
    rows: Ints
    spell: Callable[[], list[bytes]]


def texts_of(message: Message, settings: Settings) -> Texts:
    subject, body = normalise(message.subject), normalise(message.text)
    words = subject, body
    if settings.reduces_words:
        reduce = word_reducer(settings.stopwords, settings.stem)
        words = reduce(subject), reduce(body)
    if settings.features != "all":
        return Texts(*words)
    marked = b"%b %b" % (subject, body)
    opening = b" ".join(marked.split(None, _OPENING_BYTES // 4)[: _OPENING_BYTES // 4])[:_OPENING_BYTES]
    return Texts(*words, opening, marked, *header_texts(message, subject, body))


class Tokens:
    """Every occurrence of a token in some messages, as a key, and on request as readable text."""

    def __init__(self, messages: Sequence[Texts], features: str) -> None:
        self._messages = len(messages)
        rows = np.arange(len(messages))
        content = Words([text for message in messages for text in message[:2]], PLAIN)
        self._found = _words(content, rows.repeat(2), Group.WORD, None if features == "words" else Group.PAIR)
        if features == "all":
            marks = Words([message.marked for message in messages], _PUNCTUATION)
            self._found += _words(marks, rows, Group.PUNCTUATION, Group.PUNCTUATION, b"marks:")
            self._found += _words(Words([message.facts for message in messages]), rows, Group.HEADER, None)
            self._found += _fields(messages, rows)
            self._found.append(_openings([message.opening for message in messages]))

    def bags(self, *, counted: bool) -> Bags:
        keys = np.concatenate([found.keys for found in self._found])
        rows = np.concatenate([found.rows for found in self._found])
        return Bags.collect(keys, rows, self._messages, counted=counted)

    def spellings(self) -> dict[int, str]:
        """The text of each key."""
        named = dict(chain.from_iterable(zip(f.keys.tolist(), f.spell(), strict=True) for f in self._found))
        return {key: text.decode(errors="backslashreplace") for key, text in named.items()}


def _words(
    words: Words,
    rows: Ints,
    group: int | Ints,
    pair_group: int | Ints | None,
    prefix: bytes | Ints = b"",
) -> list[_Found]:
    """Single words, and pairs within each text. A group or a prefix's origin may be given for each word."""
    hashes: Hashes = words.hashes()
    if not isinstance(prefix, bytes):
        hashes ^= _SALTS[prefix]
    word_rows = rows.repeat(words.per_text)

    def prefixed(texts: list[bytes]) -> list[bytes]:
        if isinstance(prefix, bytes):
            return [prefix + text for text in texts]
        return [_PREFIXES[origin] + text for origin, text in zip(prefix.tolist(), texts, strict=False)]

    found = [_Found(shortened(hashes) | group << HASH_BITS, word_rows, lambda: prefixed(words.spellings()))]
    if pair_group is not None:
        followed = np.ones(len(hashes) + 1, np.bool_)
        followed[words.bounds] = False
        followed = followed[1:-1]
        keys = (
            shortened(paired(hashes))
            | (pair_group if isinstance(pair_group, int) else pair_group[:-1]) << HASH_BITS
        )

        def spell() -> list[bytes]:
            return list(compress(prefixed(list(map(b" ".join, pairwise(words.spellings())))), followed))

        found.append(_Found(keys[followed], word_rows[:-1][followed], spell))
    return found


def _fields(messages: Sequence[Texts], rows: Ints) -> list[_Found]:
    words = Words([text for message in messages for text in message.fields], PLAIN)
    origins = np.array([origin for message in messages for origin in message.origins], np.int64)
    groups = np.where(origins == RECEIVED, Group.ROUTE, Group.HEADER).repeat(words.per_text)
    text_rows = rows.repeat([len(message.origins) for message in messages])
    return _words(words, text_rows, groups, groups, origins.repeat(words.per_text))


def _openings(openings: list[bytes]) -> _Found:
    """Each run of four bytes at the start of a message: they survive misspelling, and padding further down."""
    buffer = b"".join([opening.ljust(_OPENING_BYTES) for opening in openings])
    places = _OPENING_BYTES - _GRAM + 1
    sizes = np.array([max(len(opening) - _GRAM + 1, 0) for opening in openings], np.int64)
    grams = np.ndarray((len(openings), places), "<u4", buffer, strides=(_OPENING_BYTES, 1))
    grams = grams[np.arange(places) < sizes[:, None]]
    return _Found(
        shortened(grams.astype(np.uint64)) | Group.OPENING << HASH_BITS,
        np.arange(len(openings)).repeat(sizes),
        lambda: [b'opening:"%b"' % gram.to_bytes(_GRAM, "little") for gram in grams.tolist()],
    )
