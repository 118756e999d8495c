"""The records of what was learned: messages, corrections, sources, notes and correspondents."""

import os
import struct
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from spamnb.settings import SPAM, LabelConfidence, LeftOut
from spamnb.store.database import Database, with_checksum
from spamnb.store.schema import COPY_RECORD, CorrectionRecord, LedgerEntry, SenderFact

if TYPE_CHECKING:
    from spamnb.store.bag_blocks import BagTable

_NUMBERS = struct.Struct("<dqqq")
_FACTS_AT_ONCE = 50_000
# A search for this few identities makes sure that no miss is due to damage. Training checks the others.
_MAX_CHECKED_SEARCH = 20
_DAMAGED_ENTRY = "the record of a message is not as it was written"
_HAS_NO_BAG = "NOT EXISTS (SELECT 1 FROM bags WHERE bags.serial = ledger.serial)"
_LATEST_FIRST = "ORDER BY arrival DESC, ledger.serial DESC"


class Ledger:
    """A model's messages with their bags, its corrections, sources and notes. Use it within a transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, identities: Sequence[bytes]) -> dict[bytes, LedgerEntry]:
        """Looks up messages by identity. Those that the model does not hold are left out."""
        rows = self._database.select_in("SELECT * FROM ledger WHERE identity IN ({})", identities)
        found = {entry.identity: entry for entry in self._verified_entries(rows)}
        list(self._verified_entries(self._rows_around_misses("ledger", identities, found)))
        return found

    def entries(self) -> Iterator[LedgerEntry]:
        """Yields every message's entry, in the order in which they were first stored."""
        return self._verified_entries(self._execute("SELECT * FROM ledger ORDER BY serial"))

    def latest_with_bags(self, label: str, limit: int = -1) -> list[LedgerEntry]:
        """Lists the latest messages of a class that have bags, newest first."""
        query = f"SELECT * FROM ledger WHERE label = ? AND NOT {_HAS_NO_BAG} {_LATEST_FIRST} LIMIT ?"
        return list(self._verified_entries(self._execute(query, label, limit)))

    def recent_without_bags(self, label: str, recent: int) -> list[LedgerEntry]:
        """Lists those of the `recent` latest messages of a class that have no bags, newest first."""
        query = (
            f"SELECT * FROM (SELECT * FROM ledger WHERE label = ? AND weight >= 0 {_LATEST_FIRST} LIMIT ?) "
            "AS ledger "
            f"WHERE {_HAS_NO_BAG} {_LATEST_FIRST}"
        )
        return list(self._verified_entries(self._execute(query, label, recent)))

    def latest_without_bags(self, label: str, limit: int) -> list[tuple[float, int]]:
        """Lists the arrival and serial of a class's latest messages that have no bags, newest first."""
        query = (
            "SELECT arrival, serial FROM ledger "
            f"WHERE label = ? AND weight >= 0 AND {_HAS_NO_BAG} {_LATEST_FIRST} LIMIT ?"
        )
        return list(self._execute(query, label, limit))

    def near_copies_since(self, label: str, confidence: int, arrival: float, limit: int) -> list[LedgerEntry]:
        """Lists the near copies with a label and a confidence from some time on, oldest first."""
        query = (
            "SELECT * FROM ledger WHERE label = ? AND credence = ? AND arrival >= ? "
            f"AND weight = {LeftOut.NEAR_COPY:d} ORDER BY arrival LIMIT ?"
        )
        return list(self._verified_entries(self._execute(query, label, confidence, arrival, limit)))

    def old_with_bags(self, label: str, latest: int, before: float, limit: int) -> list[LedgerEntry]:
        """Lists a class's uncorrected messages with bags that came before a time and its `latest` such."""
        return self._old(f"NOT {_HAS_NO_BAG}", "1", label, latest, before, limit)

    def old_and_gone(self, label: str, latest: int, before: float, limit: int) -> list[LedgerEntry]:
        """Lists its uncorrected ones with no bag and no copy that came before a time and its `latest`."""
        return self._old("1", f"filings = x'' AND {_HAS_NO_BAG}", label, latest, before, limit)

    def _old(self, counted: str, wanted: str, *values: object) -> list[LedgerEntry]:
        query = (
            f"SELECT * FROM (SELECT * FROM ledger WHERE label = ? AND {counted} {_LATEST_FIRST} "
            f"LIMIT -1 OFFSET ?) AS ledger WHERE arrival < ? AND credence < {LabelConfidence.MOVED:d} "
            f"AND {wanted} ORDER BY arrival, serial LIMIT ?"
        )
        return list(self._verified_entries(self._execute(query, *values)))

    def copy_records(self) -> Iterator[tuple[bytes, Iterator[tuple[int, int, int]]]]:
        """Yields each message's identity with its copy records.

        For speed, no checksum is checked: a damaged record only causes its entry to be looked up.
        """
        rows = self._execute("SELECT identity, CAST(filings AS BLOB) FROM ledger")
        try:
            for identity, copy_records in rows:
                yield identity, COPY_RECORD.iter_unpack(copy_records)
        except (TypeError, struct.error):
            raise self._database.damaged(_DAMAGED_ENTRY) from None

    @property
    def bag_table(self) -> "BagTable":
        """The kept bags. Unlike the rest of the ledger, they need numpy."""
        from spamnb.store.bag_blocks import BagTable

        return BagTable(self._database)

    def bags(self, entries: Sequence[LedgerEntry]) -> list[bytes | None]:
        """Gives the packed bag of each message, or None where none was kept."""
        found = self.bag_table.get([entry.serial for entry in entries])
        return [found.get(entry.serial) for entry in entries]

    def arrival_range(self, labels: Iterable[str]) -> tuple[float, float] | None:
        """Gives the earliest and latest believable arrival among some classes' messages, if there is any."""
        query = "SELECT {}(arrival) FROM ledger WHERE label = ? AND arrival > 0 AND arrival <= ?"
        ends = [
            self._execute(query.format(end), label, time.time()).fetchone()[0]
            for label in labels
            for end in ("min", "max")
        ]
        moments = [moment for moment in ends if isinstance(moment, float)]
        return (min(moments), max(moments)) if moments else None

    def weights(self) -> dict[str, int]:
        """Gives the total sample weight of the messages with each label."""
        return dict(self._execute("SELECT label, sum(max(weight, 0)) FROM ledger GROUP BY label"))

    def put(self, entries: Sequence[LedgerEntry], bags: Sequence[bytes | memoryview | None] = ()) -> None:
        """Stores or replaces entries. Each gets the bag at its position in `bags`, if there is one."""
        last = self._execute("SELECT coalesce(max(serial), 0) FROM ledger").fetchone()[0]
        last = max([last, *(entry.serial for entry in entries)])
        serials = [entry.serial or (last := last + 1) for entry in entries]
        rows = [(serial, *entry[:-1]) for serial, entry in zip(serials, entries, strict=True)]
        self._database.put_rows("ledger", [(*row, _entry_checksum(*row)) for row in rows])
        labels = (entry.label for entry in entries)
        if added := [(at, label, bag) for at, label, bag in zip(serials, labels, bags, strict=False) if bag]:
            self.bag_table.change([], added)

    def remove(self, entries: Sequence[LedgerEntry]) -> None:
        """Deletes entries and their bags. It does not change the counts."""
        self.drop_bags(entries)
        self._database.sql.executemany(
            "DELETE FROM ledger WHERE serial = ?", (entry[-1:] for entry in entries)
        )

    def drop_bags(self, entries: Sequence[LedgerEntry]) -> None:
        """Deletes the bags of some messages, and keeps their entries."""
        if serials := [entry.serial for entry in entries if entry.label]:
            self.bag_table.change(serials)

    def corrections(self, identities: Sequence[bytes] | None = None) -> dict[bytes, CorrectionRecord]:
        """Gives the user's corrections by identity: all of them, or those of some messages."""
        query = "SELECT * FROM corrections"
        if identities is None:
            return self._verified_corrections(self._execute(query))
        found = self._verified_corrections(
            self._database.select_in(query + " WHERE identity IN ({})", identities)
        )
        self._verified_corrections(self._rows_around_misses("corrections", identities, found))
        return found

    def has_corrections(self) -> bool:
        """Tells whether the user has corrected any message."""
        return bool(self._execute("SELECT 1 FROM corrections LIMIT 1").fetchall())

    def set_corrections(self, corrections: Mapping[bytes, CorrectionRecord | None]) -> None:
        """Stores corrections by identity. None withdraws one."""
        change = self._database.sql.executemany
        change("DELETE FROM corrections WHERE identity = ?", ((identity,) for identity in corrections))
        rows = (
            with_checksum(
                identity, it.label, int(it.filed), None if it.arrival is None else it.arrival + 0.0, *it[3:]
            )
            for identity, it in corrections.items()
            if it
        )
        change("INSERT INTO corrections VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def sources(self) -> list[tuple[str, str | None, Any]]:
        """Lists the location, label and kind of each source that the model was trained from."""
        rows = self._database.verified_rows(
            self._execute("SELECT * FROM sources ORDER BY location"), "a source"
        )
        return [(os.fsdecode(location), label, kind) for location, label, kind in rows]

    def add_sources(self, sources: Iterable[tuple[str, str | None, str]]) -> None:
        """Stores sources, in place of any with the same locations. It writes only those that differ."""
        stored = set(self.sources())
        if rows := [row for row in {row[0]: row for row in sources}.values() if row not in stored]:
            self._database.sql.executemany(
                "REPLACE INTO sources VALUES (?, ?, ?, ?)",
                (with_checksum(os.fsencode(at), *rest) for at, *rest in rows),
            )

    def remove_sources(self, locations: Iterable[str]) -> None:
        rows = ((os.fsencode(location),) for location in locations)
        self._database.sql.executemany("DELETE FROM sources WHERE location = ?", rows)

    def notes(self, **key: str) -> list[tuple[str, str, str]]:
        """Lists notes as namespace, name and value: all of them, or the one with a key and its neighbour."""
        query = "SELECT * FROM notes ORDER BY notebook, name"
        rows = self._database.rows_around("notes", **key) if key else self._execute(query)
        return self._database.verified_rows(rows, "a note")

    def notes_in(self, namespace: str) -> dict[str, str]:
        """Gives the notes of one namespace by name, without reading the others."""
        rows = self._execute("SELECT * FROM notes WHERE notebook = ?", namespace).fetchall()
        rows += self._database.rows_around("notes", notebook=namespace)
        notes = self._database.verified_rows(rows, "a note")
        return {name: value for notebook, name, value in notes if notebook == namespace}

    def put_notes(self, notes: Iterable[tuple[str, str, str]]) -> None:
        """Stores notes, each given as namespace, name and value."""
        rows = (with_checksum(*map(str, note)) for note in notes)
        self._database.sql.executemany("REPLACE INTO notes VALUES (?, ?, ?, ?)", rows)

    def remove_note(self, namespace: str, name: str) -> bool:
        """Deletes a note, and tells whether there was one."""
        return bool(
            self._execute("DELETE FROM notes WHERE notebook = ? AND name = ?", namespace, name).rowcount
        )

    def check(self, *, bags: bool) -> None:
        """Looks for damage that a search would not meet, such as a row that its index has lost."""
        for table in (
            "ledger",
            "corrections",
            "sources",
            "notes",
            "correspondents",
            *["bags", "blocks"] * bags,
        ):
            self._database.check_integrity(table)
        self.corrections()
        for _ in self.entries():
            pass
        if self._execute("SELECT serial FROM bags EXCEPT SELECT serial FROM ledger").fetchone():
            raise self._database.damaged("some tokens belong to no message")

    def check_around(self, identities: Iterable[bytes]) -> None:
        """Makes sure that no damage has hidden an entry or a correction of these messages from a search."""
        for identity in identities:
            list(self._verified_entries(self._database.rows_around("ledger", identity=identity)))
            self._verified_corrections(self._database.rows_around("corrections", identity=identity))

    def _rows_around_misses(
        self, table: str, sought: Sequence[bytes], found: Mapping[bytes, Any]
    ) -> list[Any]:
        """Gives the rows next to each identity that a small search missed, for their checksums."""
        misses = set(sought) - found.keys() if len(sought) <= _MAX_CHECKED_SEARCH else ()
        return [row for miss in misses for row in self._database.rows_around(table, identity=miss)]

    def _verified_corrections(self, rows: Iterable[Any]) -> dict[bytes, CorrectionRecord]:
        rows = self._database.verified_rows(rows, "a correction")
        return {
            identity: CorrectionRecord(label, bool(filed), *rest) for identity, label, filed, *rest in rows
        }

    def _verified_entries(self, rows: Iterable[Any]) -> Iterator[LedgerEntry]:
        try:
            for row in rows:
                if _entry_checksum(*row[:-1]) != row[-1]:
                    raise ValueError
                yield LedgerEntry._make((*row[1:-1], row[0]))
        except (ValueError, TypeError, AttributeError, struct.error):
            raise self._database.damaged(_DAMAGED_ENTRY) from None

    def _execute(self, query: str, *values: object) -> Any:
        return self._database.sql.execute(query, values)


class Correspondents:
    """The facts that messages gave about senders and recipients. Use it within a transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def __iter__(self) -> Iterator[SenderFact]:
        return self._select("ORDER BY digest, role, identity")

    def has_pending(self) -> bool:
        """Tells whether some message's sender is yet to be read, which is a fact without a digest."""
        return any(self._select("WHERE digest = x'' LIMIT 1"))

    def find(self, digest: bytes, role: int) -> list[SenderFact]:
        """Lists the facts of one role about an address or a Message-ID, given its digest."""
        return list(self._select("WHERE digest = ? AND role = ?", digest, role))

    def about(self, digests: Sequence[bytes]) -> list[SenderFact]:
        """Lists the facts of every role about some digests."""
        query = "SELECT * FROM correspondents WHERE digest IN ({})"
        return list(self._verified(self._database.select_in(query, digests)))

    def has_more_than_spam(self, digest: bytes, role: int) -> bool:
        """Tells whether a digest has a fact of this role, or one from any message but uncorrected spam."""
        query = (
            "SELECT 1 FROM correspondents LEFT JOIN ledger USING (identity) WHERE digest = ? "
            "AND (role = ? OR label IS NOT ? OR identity IN (SELECT identity FROM corrections)) LIMIT 1"
        )
        return bool(self._database.sql.execute(query, (digest, int(role), SPAM)).fetchall())

    def add(self, facts: Iterable[SenderFact]) -> None:
        """Stores facts, in place of any that the same message gave about the same digest."""
        rows = iter(facts)
        while some := sorted(islice(rows, _FACTS_AT_ONCE)):
            self._database.put_rows("correspondents", [(*fact, _fact_checksum(*fact)) for fact in some])

    def remove(self, facts: Iterable[SenderFact]) -> None:
        """Deletes some facts."""
        self._database.sql.executemany(
            "DELETE FROM correspondents WHERE digest = ? AND role = ? AND identity = ?",
            ((fact.digest, fact.role, fact.identity) for fact in facts),
        )

    def given_by(self, identities: Sequence[bytes]) -> list[SenderFact]:
        """Lists the facts that some messages gave. It searches the whole table."""
        query = "SELECT * FROM correspondents WHERE identity IN ({})"
        return list(self._verified(self._database.select_in(query, identities)))

    def identities_with(self, role: int, other_role: int) -> set[bytes]:
        """Gives the messages with a fact of one role about a digest that also has one of another role."""
        condition = "WHERE role = ? AND digest IN (SELECT digest FROM correspondents WHERE role = ?)"
        return {fact.identity for fact in self._select(condition, role, other_role)}

    def without_message(self, before: float) -> list[SenderFact]:
        """Lists, by digest and role, the facts from before a time whose message is in no other record."""
        unknown = " AND ".join(
            f"NOT EXISTS (SELECT 1 FROM {table} WHERE {table}.identity = correspondents.{column})"
            for table in ("ledger", "corrections")
            for column in ("identity", "digest")
        )
        return list(self._select(f"WHERE moment < ? AND {unknown} ORDER BY digest, role", before))

    def _select(self, condition: str, *values: object) -> Iterator[SenderFact]:
        return self._verified(self._database.sql.execute(f"SELECT * FROM correspondents {condition}", values))

    def _verified(self, rows: Iterable[Any]) -> Iterator[SenderFact]:
        for *fact, checksum in rows:
            try:
                if _fact_checksum(*fact) != checksum:
                    raise ValueError
            except (TypeError, ValueError):
                raise self._database.damaged("the checksum of a correspondent does not match") from None
            yield SenderFact._make(fact)


def _fact_checksum(*fact: Any) -> int:
    return zlib.crc32(b"%b %d %b %f %b" % fact)


def _entry_checksum(
    serial: int,
    identity: bytes,
    label: str | None,
    arrival: float,
    confidence: int,
    weight: int,
    copy_records: bytes,
) -> int:
    return zlib.crc32(
        _NUMBERS.pack(arrival, serial, confidence, weight) + identity + (label or "").encode() + copy_records
    )
