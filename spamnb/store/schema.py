"""The tables of a model file."""

APPLICATION_ID = int.from_bytes(b"SpNB")
FORMAT_VERSION = 2

# What changed since format 1. Each row ends in a checksum of the rest.
LEDGER = (
    """CREATE TABLE ledger (
        serial INTEGER PRIMARY KEY,
        identity BLOB NOT NULL UNIQUE,
        label TEXT,
        arrival REAL NOT NULL,
        credence INTEGER NOT NULL,
        weight INTEGER NOT NULL,
        filings BLOB NOT NULL,
        checksum INTEGER NOT NULL
    )""",
    "CREATE INDEX ledger_by_arrival ON ledger (label, arrival)",
    """CREATE TABLE corrections (
        identity BLOB PRIMARY KEY,
        label TEXT,
        filed INTEGER NOT NULL,
        arrival REAL,
        sender TEXT NOT NULL,
        subject TEXT NOT NULL,
        checksum INTEGER NOT NULL
    ) WITHOUT ROWID""",
    """CREATE TABLE sources (
        location BLOB PRIMARY KEY, label TEXT, kind TEXT NOT NULL, checksum INTEGER NOT NULL
    ) WITHOUT ROWID""",
    """CREATE TABLE notes (
        notebook TEXT, name TEXT, value TEXT NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (notebook, name)
    ) WITHOUT ROWID""",
    """CREATE TABLE correspondents (
        digest BLOB, role INTEGER, detail BLOB, moment REAL NOT NULL, checksum INTEGER NOT NULL,
        PRIMARY KEY (role, digest, detail)
    ) WITHOUT ROWID""",
)
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE properties (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL, value BLOB NOT NULL);
CREATE TABLE tokens (first_key INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, records BLOB NOT NULL);
CREATE TABLE words (shelf INTEGER NOT NULL, spellings BLOB NOT NULL);
CREATE INDEX words_by_shelf ON words (shelf);
{";".join(LEDGER)};
CREATE TABLE bags (serial INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, bag BLOB NOT NULL);
"""
