"""The readable text of the model's words. Other tokens are stored as keys alone."""

from itertools import pairwise

import numpy as np

from spamnb.bayes.arrays import Ints, run_starts
from spamnb.bayes.bags import HASH_BITS
from spamnb.features.words import PLAIN, Words
from spamnb.store.database import Database

_SHELF_SHIFT = HASH_BITS - 10


def spelled(texts: list[bytes], keys: Ints | None) -> tuple[Ints, list[bytes]]:
    """The sorted keys of the texts' words, if they are among these, and the words."""
    words = Words(texts, PLAIN)
    vocabulary, which = words.distinct(keys)
    return vocabulary, words.spellings(which)


class Lexicon:
    """Words stand on shelves by the top bits of their keys, which are worked out anew from the text."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, texts: list[bytes], keys: Ints | None = None) -> None:
        """Store the words of the texts; if sorted keys are given, only the words that have those."""
        self.shelve(*spelled(texts, keys))

    def shelve(self, vocabulary: Ints, spellings: list[bytes]) -> None:
        """Store words, given in the order of their keys."""
        starts = np.flatnonzero(run_starts(vocabulary >> _SHELF_SHIFT))
        spans = pairwise([*starts.tolist(), len(vocabulary)])
        shelves = (vocabulary[starts] >> _SHELF_SHIFT).tolist()
        rows = zip(shelves, (b" ".join(spellings[start:stop]) for start, stop in spans), strict=True)
        self._database.sql.executemany("INSERT INTO words VALUES (?, ?)", rows)

    def remove(self, keys: Ints) -> None:
        shelves = keys >> _SHELF_SHIFT
        starts = np.flatnonzero(run_starts(shelves))
        for shelf, (start, stop) in zip(
            shelves[starts].tolist(), pairwise([*starts, len(keys)]), strict=True
        ):
            query = "DELETE FROM words WHERE shelf = ? RETURNING spellings"
            words = Words([row[0] for row in self._database.sql.execute(query, (shelf,))])
            if kept := words.spellings(np.flatnonzero(~np.isin(words.keys(), keys[start:stop]))):
                self._database.sql.execute("INSERT INTO words VALUES (?, ?)", (shelf, b" ".join(kept)))

    def spell(self, keys: Ints) -> dict[int, bytes]:
        """The text of those of the keys that are stored words."""
        shelves = np.unique(keys[keys < 1 << HASH_BITS] >> _SHELF_SHIFT).tolist()
        rows = self._database.select_in(
            "SELECT CAST(spellings AS BLOB) FROM words WHERE shelf IN ({})", shelves
        )
        words = Words([row[0] or b"" for row in rows])
        found, which = words.distinct(np.unique(keys))
        return dict(zip(found.tolist(), words.spellings(which), strict=True))
