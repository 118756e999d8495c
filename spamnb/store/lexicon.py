"""The readable text of the model's words. Other tokens are stored as keys alone."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from spamnb.bayes.arrays import Ints, bounds_of, run_starts
from spamnb.bayes.bags import HASH_BITS
from spamnb.features.words import PLAIN, Words
from spamnb.store.database import Database

_SHELF_SHIFT = HASH_BITS - 10
_BYTES_AT_ONCE = 3_000_000


def shelved(texts: list[bytes], keys: Ints) -> list[tuple[int, bytes]]:
    """The words of the texts that have these sorted keys, each once, as rows of (shelf, words)."""
    rows: list[tuple[int, bytes]] = []
    pieces = bounds_of(np.fromiter(map(len, texts), np.int64, len(texts)))[:-1] // _BYTES_AT_ONCE
    for first, end in _runs(pieces):
        words = Words(texts[first:end], PLAIN)
        found, which = words.distinct(keys)
        keys = np.delete(keys, keys.searchsorted(found))
        spellings, shelves = words.spellings(which), found >> _SHELF_SHIFT
        rows += [(int(shelves[start]), b" ".join(spellings[start:stop])) for start, stop in _runs(shelves)]
    return rows


def _runs(values: Ints) -> Iterator[tuple[int, int]]:
    return pairwise([*np.flatnonzero(run_starts(values)).tolist(), len(values)])


class Lexicon:
    """Words stand on shelves by the top bits of their keys, which are worked out anew from the text."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, rows: list[tuple[int, bytes]]) -> None:
        self._database.sql.executemany("INSERT INTO words VALUES (?, ?)", rows)

    def remove(self, keys: Ints) -> None:
        for start, stop in _runs(keys >> _SHELF_SHIFT):
            shelf = int(keys[start]) >> _SHELF_SHIFT
            rows = self._database.sql.execute("SELECT spellings FROM words WHERE shelf = ?", (shelf,))
            words = Words([row[0] for row in rows])
            self._database.sql.execute("DELETE FROM words WHERE shelf = ?", (shelf,))
            if kept := words.spellings(np.flatnonzero(~np.isin(words.keys(), keys[start:stop]))):
                self.add([(shelf, b" ".join(kept))])

    def spell(self, keys: Ints) -> dict[int, bytes]:
        """The text of those of the keys that are stored words."""
        shelves = np.unique(keys[keys < 1 << HASH_BITS] >> _SHELF_SHIFT).tolist()
        rows = self._database.select_in(
            "SELECT CAST(spellings AS BLOB) FROM words WHERE shelf IN ({})", shelves
        )
        words = Words([row[0] or b"" for row in rows])
        found, which = words.distinct(np.unique(keys))
        return dict(zip(found.tolist(), words.spellings(which), strict=True))
