"""Opens a model file, runs transactions on it, and explains SQLite's failures."""

import os
import sqlite3
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from spamnb.errors import DataError, InputOutputError, MissingError, SpamnbError, TemporaryError
from spamnb.store.schema import APPLICATION_ID, CHECKSUMMED, FORMAT_VERSION

Result = TypeVar("Result")

LOCK_WAIT_SECONDS = 60
_READ_RETRIES = 50
_VALUES_PER_QUERY = 900
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
_CANNOT_WRITE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL)


class _Disturbed(TemporaryError):
    """A writer came or went during a read by someone who cannot take locks."""


class Database:
    """One connection, in write-ahead mode, so that readers never wait for a writer."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._opened_as: tuple[int, ...] = ()
        self._frozen = False
        self.read(lambda: None)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @property
    def sql(self) -> sqlite3.Connection:
        """The connection, for use within read() or writing()."""
        assert self._connection
        return self._connection

    def read(self, query: Callable[[], Result]) -> Result:
        """Run the query on one consistent state of the model."""
        if self._connection and self._connection.in_transaction:
            return query()
        for _ in range(_READ_RETRIES):
            with suppress(_Disturbed), self.reading():
                return query()
            time.sleep(0.02)
        with self.reading():
            return query()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """For a read that cannot be repeated. What it saw was consistent only if it ends without an error."""
        try:
            with self._transaction(write=False):
                yield
        except SpamnbError:
            self._refuse_if_disturbed()
            raise
        self._refuse_if_disturbed()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction: all of it reaches the disk before it ends, or none of it does."""
        with self._transaction(write=True):
            yield

    def copy_from(self, other: "Database") -> None:
        """Replace the contents in one transaction. Unlike a rename, this is safe beside open readers."""
        with self._explained():
            self._connect(write=True)
            other._connect(write=True)
            other.sql.backup(self.sql, sleep=0.05)

    def compact(self) -> None:
        """Give unused space back to the file system, as one transaction."""
        with self._explained():
            self._connect(write=True)
            self.sql.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def verify(self) -> None:
        """Look for damage in the whole file. Everyday use notices only what lies in its path."""
        with self.reading():
            if (finding := self.sql.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise self.damaged(finding.splitlines()[-1])
            for table, column in CHECKSUMMED.items():
                for row in self.sql.execute(f"SELECT checksum, {column} FROM {table}"):
                    self.verified([row])

    def select_in(self, query: str, values: Sequence[Any]) -> Iterator[Any]:
        """The rows of a query whose `IN ({})` may have any number of values."""
        for start in range(0, len(values), _VALUES_PER_QUERY):
            some = values[start : start + _VALUES_PER_QUERY]
            yield from self.sql.execute(query.format(",".join("?" * len(some))), some).fetchall()

    def verified(self, rows: Iterable[tuple[int, bytes]]) -> list[bytes]:
        """The blobs of (checksum, blob) rows. SQLite itself notices no damage within a blob."""
        blobs = []
        for checksum, blob in rows:
            if not isinstance(blob, bytes) or zlib.crc32(blob) != checksum:
                raise self.damaged("a checksum does not match")
            blobs.append(blob)
        return blobs

    def get(self, name: str) -> bytes:
        found = self.verified(
            self.sql.execute("SELECT checksum, value FROM properties WHERE name = ?", (name,))
        )
        if not found:
            raise self.damaged(f"its {name} record is missing")
        return found[0]

    def put(self, name: str, value: bytes) -> None:
        self.sql.execute("REPLACE INTO properties VALUES (?, ?, ?)", (name, zlib.crc32(value), value))

    def damaged(self, cause: str) -> DataError:
        return DataError(
            f"the model {self.path} is damaged ({cause}); restore a backup, or move it away and train again"
        )

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[None]:
        with self._explained():
            self._connect(write=write)
            self.sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self.sql.commit()
            finally:
                self.sql.rollback()

    def _connect(self, *, write: bool) -> None:
        state = self._file_state()
        if self._connection and not self._frozen and state[:2] == self._opened_as[:2]:
            return
        self._opened_as = state
        if write:
            self._open("mode=rw")
        elif not os.access(self.path, os.W_OK) and not self._log_size():
            # Side files made by someone who may only read would lock the model's owner out.
            self._open("immutable=1")
        else:
            try:
                self._open("mode=rw")
            except sqlite3.OperationalError as error:
                # In a read-only folder, or on a full disk, SQLite cannot make its side files.
                if _code(error) not in _CANNOT_WRITE or self._log_size():
                    raise
                self._open("immutable=1")

    def _open(self, mode: str) -> None:
        self.close()
        quoted = os.path.abspath(self.path).translate({ord(char): f"%{ord(char):x}" for char in "%?#"})
        self._frozen = mode.startswith("immutable")
        self._connection = sqlite3.connect(
            f"file://{quoted}?{mode}", uri=True, timeout=LOCK_WAIT_SECONDS, isolation_level=None
        )
        try:
            self._check_format()
            self.sql.executescript(
                "PRAGMA trusted_schema = OFF; PRAGMA synchronous = FULL; PRAGMA cache_size = -32000;"
                "PRAGMA journal_size_limit = 8000000"
            )
        except BaseException:
            self.close()
            raise

    def _check_format(self) -> None:
        if self.sql.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise self._foreign()
        version = self.sql.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise DataError(
                f"the model {self.path} has format {version}, from a newer spamnb; "
                f"this one reads up to format {FORMAT_VERSION}, so upgrade it"
            )

    def _file_state(self) -> tuple[int, ...]:
        try:
            found = os.stat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            raise MissingError(
                f"there is no model at {self.path}; make one with `spamnb train MAIL`"
            ) from None
        except OSError as error:
            raise InputOutputError(f"cannot open the model {self.path}: {error.strerror}") from None
        if not stat.S_ISREG(found.st_mode):
            raise self._foreign()
        return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns

    def _log_size(self) -> int:
        try:
            return os.path.getsize(f"{os.path.realpath(self.path)}-wal")
        except FileNotFoundError:
            return 0

    def _refuse_if_disturbed(self) -> None:
        """A frozen connection takes no locks, so a writer may have been at work during the read."""
        if self._frozen and self._file_state() != self._opened_as:
            raise _Disturbed(f"{self.path} changed while it was read; try again")

    def _foreign(self) -> DataError:
        return DataError(f"{self.path} is not a spamnb model, or is damaged; name another with --model")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:  # SQLite's own complaint quotes the damaged bytes
            raise self.damaged("its tables cannot be read") from None
        except sqlite3.DatabaseError as error:
            code = _code(error)
            if code == sqlite3.SQLITE_NOTADB:
                raise self._foreign() from None
            if code in _BUSY:
                raise TemporaryError(f"another process is writing to {self.path}; try again") from None
            if code in _CANNOT_WRITE:
                raise InputOutputError(f"cannot use the model {self.path}: {error}") from None
            raise self.damaged(str(error)) from error


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
