"""The record of what was learned: each message, each correction, and where the mail came from."""

import math
import os
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from spamnb.store.database import Database
from spamnb.store.summary import read_summary

_COLUMNS = "identity, label, arrival, trusted, weight, held_out, places"
_PLACES_KEPT = 16
_BAG_BYTES_AT_ONCE = 32_000_000


class Entry(NamedTuple):
    """One learned message."""

    identity: bytes
    label: str
    arrival: float
    trusted: bool  # the user vouched for its label
    weight: int
    held_out: bytes  # its scores from just before it was learned
    places: bytes  # the copies already read, which a later run need not open


class Correction(NamedTuple):
    """What the user insisted on for one message."""

    label: str | None  # None: to forget it
    filed: bool = False  # its folder has since agreed, so a later move may change the label again


def pack_places(places: Iterable[int]) -> bytes:
    return array("q", list(dict.fromkeys(places))[:_PLACES_KEPT]).tobytes()


def unpack_places(packed: bytes) -> Sequence[int]:
    return array("q", packed)


class Ledger:
    """Every method runs within a transaction of the database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, identities: Sequence[bytes]) -> dict[bytes, Entry]:
        rows = self._database.select_in(f"SELECT {_COLUMNS} FROM ledger WHERE identity IN ({{}})", identities)
        return {entry.identity: entry for entry in self._entries(rows)}

    def bags(self, identities: Sequence[bytes]) -> dict[bytes, bytes]:
        """What each message added to the counts. One that added nothing has no bag."""
        query = "SELECT identity, checksum, bag FROM ledger JOIN bags USING (serial) WHERE identity IN ({})"
        rows = list(self._database.select_in(query, identities))
        return dict(
            zip((row[0] for row in rows), self._database.verified(row[1:] for row in rows), strict=True)
        )

    def entries_with_bags(self) -> Iterator[tuple[Entry, bytes | None]]:
        """Every message, in the order it was learned."""
        query = f"SELECT {_COLUMNS}, checksum, bag FROM ledger LEFT JOIN bags USING (serial) ORDER BY serial"
        for *entry, checksum, bag in self._execute(query):
            yield Entry(*entry), None if bag is None else self._database.verified([(checksum, bag)])[0]

    def bag_batches(self, arrived_after: float = -math.inf) -> Iterator[dict[int, bytes]]:
        """Bags by serial, so many at a time as fit in bounded memory. They may be replaced meanwhile."""
        query = (
            "SELECT serial, checksum, bag FROM ledger JOIN bags USING (serial) "
            "WHERE serial > ? AND arrival > ? ORDER BY serial"
        )
        serial = 0
        while True:
            batch, size = {}, 0
            with closing(self._execute(query, serial, arrived_after)) as rows:
                for serial, checksum, bag in rows:
                    batch[serial] = self._database.verified([(checksum, bag)])[0]
                    if (size := size + len(bag)) > _BAG_BYTES_AT_ONCE:
                        break
            if not batch:
                return
            yield batch

    def replace_bags(self, bags: Iterable[tuple[int, bytes]]) -> None:
        rows = ((zlib.crc32(bag), bag, serial) for serial, bag in bags)
        self._database.sql.executemany("UPDATE bags SET checksum = ?, bag = ? WHERE serial = ?", rows)

    def latest_with_bags(self, limit: int) -> list[Entry]:
        query = f"SELECT {_COLUMNS} FROM bags JOIN ledger USING (serial) ORDER BY serial DESC LIMIT ?"
        return self._entries(self._execute(query, limit))[::-1]

    def latest_held_out(self, label: str, limit: int, *, trusted: bool) -> list[tuple[int, bytes]]:
        """The (serial, scores) of the messages of a class that were learned last."""
        query = (
            "SELECT serial, held_out FROM ledger WHERE label = ? AND trusted = ? ORDER BY serial DESC LIMIT ?"
        )
        return list(self._execute(query, label, trusted, limit))

    def places(self) -> set[int]:
        return set(unpack_places(b"".join(row[0] for row in self._execute("SELECT places FROM ledger"))))

    def arrival_range(self) -> tuple[float, float] | None:
        first, last = self._execute("SELECT min(arrival), max(arrival) FROM ledger").fetchone()
        return None if first is None else (first, last)

    def add(self, entries: Sequence[Entry], bags: Sequence[bytes | None]) -> None:
        start = self._execute("SELECT coalesce(max(serial), 0) + 1 FROM ledger").fetchone()[0]
        insert = self._database.sql.executemany
        insert(
            "INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            ((n, *e) for n, e in enumerate(entries, start)),
        )
        rows = ((serial, zlib.crc32(bag), bag) for serial, bag in enumerate(bags, start) if bag)
        insert("INSERT INTO bags VALUES (?, ?, ?)", rows)

    def remove(self, identities: Sequence[bytes]) -> None:
        rows = [(identity,) for identity in identities]
        delete = self._database.sql.executemany
        delete("DELETE FROM bags WHERE serial = (SELECT serial FROM ledger WHERE identity = ?)", rows)
        delete("DELETE FROM ledger WHERE identity = ?", rows)

    def set_places(self, places: Mapping[bytes, bytes]) -> None:
        self._database.sql.executemany("UPDATE ledger SET places = ?2 WHERE identity = ?1", places.items())

    def corrections(self, identities: Sequence[bytes] | None = None) -> dict[bytes, Correction]:
        query = "SELECT identity, label, filed FROM corrections"
        if identities is None:
            rows = self._execute(query)
        else:
            rows = self._database.select_in(query + " WHERE identity IN ({})", identities)
        return {identity: Correction(label, bool(filed)) for identity, label, filed in rows}

    def set_corrections(self, corrections: Mapping[bytes, Correction | None]) -> None:
        """None withdraws a correction."""
        change = self._database.sql.executemany
        change("DELETE FROM corrections WHERE identity = ?", ((identity,) for identity in corrections))
        rows = ((identity, *correction) for identity, correction in corrections.items() if correction)
        change("INSERT INTO corrections VALUES (?, ?, ?)", rows)

    def sources(self) -> list[tuple[str, str | None, Any]]:
        rows = self._execute("SELECT location, label, kind FROM sources ORDER BY location")
        return [(os.fsdecode(location), label, kind) for location, label, kind in rows]

    def add_sources(self, sources: Iterable[tuple[str, str | None, str]]) -> None:
        query = (
            "INSERT INTO sources VALUES (?1, ?2, ?3) ON CONFLICT (location) "
            "DO UPDATE SET label = ?2, kind = ?3 WHERE label IS NOT ?2 OR kind != ?3"
        )
        self._database.sql.executemany(query, ((os.fsencode(at), label, kind) for at, label, kind in sources))

    def remove_sources(self, locations: Iterable[str]) -> None:
        rows = ((os.fsencode(location),) for location in locations)
        self._database.sql.executemany("DELETE FROM sources WHERE location = ?", rows)

    def _entries(self, rows: Iterable[Any]) -> list[Entry]:
        entries = list(map(Entry._make, rows))
        if entries and {entry.label for entry in entries} - set(read_summary(self._database).classes):
            raise self._database.damaged("a message has a label that is none of its classes")
        return entries

    def _execute(self, query: str, *values: object) -> Any:
        return self._database.sql.execute(query, values)
