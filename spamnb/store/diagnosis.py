"""Finds the cause of a failure of SQLite, so that only a damaged file is called damaged."""

import sqlite3
from contextlib import closing
from enum import Enum, auto

from spamnb.errors import SpamnbError
from spamnb.store.schema import FORMAT_VERSION, SCHEMA

OLDEST_SQLITE = (3, 26, 0)


class Cause(Enum):
    FOREIGN = auto()
    BUSY = auto()
    SYSTEM = auto()  # permissions, space or the disk
    DAMAGE = auto()
    OURS = auto()


_CAUSES = {
    sqlite3.SQLITE_NOTADB: Cause.FOREIGN,
    sqlite3.SQLITE_BUSY: Cause.BUSY,
    sqlite3.SQLITE_LOCKED: Cause.BUSY,
    sqlite3.SQLITE_PROTOCOL: Cause.BUSY,
    sqlite3.SQLITE_PERM: Cause.SYSTEM,
    sqlite3.SQLITE_READONLY: Cause.SYSTEM,
    sqlite3.SQLITE_CANTOPEN: Cause.SYSTEM,
    sqlite3.SQLITE_IOERR: Cause.SYSTEM,
    sqlite3.SQLITE_FULL: Cause.SYSTEM,
    sqlite3.SQLITE_CORRUPT: Cause.DAMAGE,
}


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise SpamnbError(
            f"spamnb needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, "
            f"and this Python has {sqlite3.sqlite_version}"
        )


def plain_cause(error: Exception) -> Cause | None:
    """The cause, if the error itself tells it."""
    if code := getattr(error, "sqlite_errorcode", 0):
        return _CAUSES.get(code & 0xFF)
    # Python's own errors have no code. This one is for stored text that is not UTF-8.
    if isinstance(error, sqlite3.OperationalError):
        return Cause.DAMAGE
    return Cause.OURS if isinstance(error, sqlite3.ProgrammingError) else None


def cause_of(error: Exception, connection: sqlite3.Connection | None) -> Cause:
    """A statement fails alike when it is wrong and when damage hit a column's name, so look at the file."""
    return plain_cause(error) or (Cause.OURS if connection and _is_sound(connection) else Cause.DAMAGE)


def _is_sound(connection: sqlite3.Connection) -> bool:
    try:
        if connection.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            return False
        if connection.execute("PRAGMA user_version").fetchall() != [(FORMAT_VERSION,)]:
            return True
        with closing(sqlite3.connect(":memory:")) as new:
            new.executescript(SCHEMA)
            return _columns(new) <= _columns(connection)
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return False


def _columns(connection: sqlite3.Connection) -> set[tuple[str, str]]:
    query = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    return set(connection.execute(query))
