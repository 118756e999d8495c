"""The record of what was learned: each message, each correction, and where the mail came from."""

import json
import math
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from spamnb.store.database import Database
from spamnb.store.entries import FILING, Correction, Entry
from spamnb.store.migration import entry_from_1, summary_from_1
from spamnb.store.schema import FORMAT_VERSION, LEDGER

_NUMBERS = struct.Struct("<dqqq")
_BAG_BYTES_AT_ONCE = 32_000_000
_NOT_AS_WRITTEN = "the record of a message is not as it was written"
_HAS_NO_BAG = "NOT EXISTS (SELECT 1 FROM bags WHERE bags.serial = ledger.serial)"
_LATEST_FIRST = "ORDER BY arrival DESC, ledger.serial DESC"


class Ledger:
    """Every method runs within a transaction of the database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, identities: Sequence[bytes]) -> dict[bytes, Entry]:
        rows = self._database.select_in("SELECT * FROM ledger WHERE identity IN ({})", identities)
        return {entry.identity: entry for entry in self._entries(rows)}

    def entries(self) -> Iterator[Entry]:
        """Every message, in the order it was first stored."""
        return self._entries(self._execute("SELECT * FROM ledger ORDER BY serial"))

    def latest_kept(self, label: str, limit: int) -> list[Entry]:
        """The latest messages of a class that have bags, newest first."""
        query = f"SELECT * FROM ledger WHERE label = ? AND NOT {_HAS_NO_BAG} {_LATEST_FIRST} LIMIT ?"
        return list(self._entries(self._execute(query, label, limit)))

    def recent_without_bags(self, label: str, recent: int) -> list[Entry]:
        """Those among the so many latest messages of a class that have no bags, newest first."""
        query = (
            f"SELECT * FROM (SELECT * FROM ledger WHERE label = ? {_LATEST_FIRST} LIMIT ?) AS ledger "
            f"WHERE {_HAS_NO_BAG} {_LATEST_FIRST}"
        )
        return list(self._entries(self._execute(query, label, recent)))

    def latest_without_bag(self, label: str) -> tuple[float, int] | None:
        """The arrival and serial of the latest message of a class that has no bag."""
        query = (
            f"SELECT arrival, serial FROM ledger WHERE label = ? AND {_HAS_NO_BAG} {_LATEST_FIRST} LIMIT 1"
        )
        found: tuple[float, int] | None = self._execute(query, label).fetchone()
        return found

    def filings(self) -> Iterator[tuple[bytes, Iterator[tuple[int, int, int]]]]:
        """Each identity with its filings, unchecked for speed: a damaged one only has its entry looked up."""
        if self._database.format() == 1:
            rows = ((entry.identity, entry.filings) for entry in self.entries())
        else:
            rows = self._execute("SELECT identity, CAST(filings AS BLOB) FROM ledger")
        try:
            for identity, filings in rows:
                yield identity, FILING.iter_unpack(filings)
        except (TypeError, struct.error):
            raise self._database.damaged(_NOT_AS_WRITTEN) from None

    def bags(self, entries: Sequence[Entry]) -> list[bytes | None]:
        """The tokens of each message, if they were kept."""
        query = "SELECT serial, checksum, bag FROM bags WHERE serial IN ({})"
        rows = list(self._database.select_in(query, [entry.serial for entry in entries]))
        found = dict(
            zip((row[0] for row in rows), self._database.verified(row[1:] for row in rows), strict=True)
        )
        return [found.get(entry.serial) for entry in entries]

    def bag_batches(self, arrived_after: float = -math.inf) -> Iterator[dict[int, bytes]]:
        """Bags by serial, so many at a time as fit in bounded memory. They may be replaced meanwhile."""
        query = (
            "SELECT serial, bags.checksum, bag FROM ledger JOIN bags USING (serial) "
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

    def arrival_range(self, labels: Iterable[str]) -> tuple[float, float] | None:
        query = "SELECT {}(arrival) FROM ledger WHERE label = ?"
        ends = [
            self._execute(query.format(end), label).fetchone()[0]
            for label in labels
            for end in ("min", "max")
        ]
        moments = [moment for moment in ends if isinstance(moment, float)]
        return (min(moments), max(moments)) if moments else None

    def put(self, entries: Sequence[Entry], bags: Sequence[bytes | None] = ()) -> None:
        """Store or replace entries, with a bag for each that needs a new one."""
        self.upgrade()
        last = self._execute("SELECT coalesce(max(serial), 0) FROM ledger").fetchone()[0]
        last = max([last, *(entry.serial for entry in entries)])
        serials = [entry.serial or (last := last + 1) for entry in entries]
        rows = ((serial, *entry[:-1]) for serial, entry in zip(serials, entries, strict=True))
        insert = self._database.sql.executemany
        insert(
            "REPLACE INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?)", ((*row, _checksum(*row)) for row in rows)
        )
        new_bags = ((serial, zlib.crc32(bag), bag) for serial, bag in zip(serials, bags, strict=False) if bag)
        insert("REPLACE INTO bags VALUES (?, ?, ?)", new_bags)

    def remove(self, entries: Sequence[Entry]) -> None:
        self.drop_bags(entries)
        self._database.sql.executemany(
            "DELETE FROM ledger WHERE serial = ?", (entry[-1:] for entry in entries)
        )

    def drop_bags(self, entries: Sequence[Entry]) -> None:
        self._database.sql.executemany("DELETE FROM bags WHERE serial = ?", (entry[-1:] for entry in entries))

    def corrections(self, identities: Sequence[bytes] | None = None) -> dict[bytes, Correction]:
        query = "SELECT * FROM corrections"
        if identities is None:
            rows = list(self._execute(query))
        else:
            rows = list(self._database.select_in(query + " WHERE identity IN ({})", identities))
        if self._database.format() > 1 and any(_correction_checksum(*row[:3]) != row[3] for row in rows):
            raise self._database.damaged("the checksum of a correction does not match")
        return {identity: Correction(label, bool(filed)) for identity, label, filed, *_ in rows}

    def set_corrections(self, corrections: Mapping[bytes, Correction | None]) -> None:
        """None withdraws a correction."""
        self.upgrade()
        change = self._database.sql.executemany
        change("DELETE FROM corrections WHERE identity = ?", ((identity,) for identity in corrections))
        rows = ((identity, *correction) for identity, correction in corrections.items() if correction)
        change(
            "INSERT INTO corrections VALUES (?, ?, ?, ?)",
            ((*row, _correction_checksum(*row)) for row in rows),
        )

    def upgrade(self) -> None:
        """Convert a model of an earlier format, as part of the first transaction that changes it."""
        database = self._database
        if database.format() == FORMAT_VERSION:
            return
        entries, corrections = list(self.entries()), self.corrections()
        database.put("summary", json.dumps(summary_from_1(json.loads(database.get("summary")))).encode())
        for statement in ("DROP TABLE ledger", "DROP TABLE corrections", *LEDGER):
            self._execute(statement)
        self._execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.put(entries)
        self.set_corrections(corrections)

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

    def _entries(self, rows: Iterable[Any]) -> Iterator[Entry]:
        try:
            if self._database.format() == 1:
                yield from map(entry_from_1, rows)
                return
            for row in rows:
                if _checksum(*row[:-1]) != row[-1]:
                    raise ValueError
                yield Entry._make((*row[1:-1], row[0]))
        except (ValueError, TypeError, AttributeError, struct.error):
            raise self._database.damaged(_NOT_AS_WRITTEN) from None

    def _execute(self, query: str, *values: object) -> Any:
        return self._database.sql.execute(query, values)


def _checksum(
    serial: int,
    identity: bytes,
    label: str | None,
    arrival: float,
    credence: int,
    weight: int,
    filings: bytes,
) -> int:
    return zlib.crc32(
        _NUMBERS.pack(arrival, serial, credence, weight) + identity + (label or "").encode() + filings
    )


def _correction_checksum(identity: bytes, label: str | None, filed: int) -> int:
    return zlib.crc32(ascii((identity, label, +filed if isinstance(filed, int) else None)).encode())
