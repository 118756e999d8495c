"""Where the model lives, and how a new one appears there whole or not at all."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from spamnb.errors import InputOutputError
from spamnb.store.database import Database
from spamnb.store.schema import SCHEMA

_SIDE_FILES = ("-wal", "-shm")


def model_path(path: str | os.PathLike[str] | None) -> str:
    if path := path or os.environ.get("SPAMNB_MODEL"):
        return os.path.expanduser(path)
    import platformdirs

    return os.path.join(platformdirs.user_data_dir("spamnb"), "spamnb.model")


def model_folder(path: str) -> str:
    """The folder of a model that is about to be written, made if need be."""
    folder = os.path.dirname(os.path.realpath(path))
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
    except OSError as error:
        raise InputOutputError(f"cannot create a model in {folder}: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise InputOutputError(f"cannot write a model in {folder}: the folder is read-only")
    return folder


@contextmanager
def draft_of(path: str, *, replace: bool) -> Iterator[Database]:
    """An empty database, which becomes the model at path if the block succeeds.

    Without replace, a model that appeared there meanwhile is kept.
    """
    import tempfile

    target = os.path.realpath(path)
    descriptor, draft_path = tempfile.mkstemp(".draft", f".{os.path.basename(target)}.", model_folder(path))
    os.close(descriptor)
    try:
        _create_tables(draft_path, path)
        with closing(Database(draft_path)) as draft:
            yield draft
            if not _move_if_absent(draft, target) and replace:
                with closing(Database(path)) as existing:
                    existing.copy_from(draft)
    finally:
        _remove(draft_path, ("", "-journal", *_SIDE_FILES))


def _create_tables(draft_path: str, path: str) -> None:
    try:
        with closing(sqlite3.connect(draft_path)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; {SCHEMA} PRAGMA journal_mode = WAL")
    except sqlite3.Error as error:
        raise InputOutputError(f"cannot create the model {path}: {error}") from None


def _move_if_absent(draft: Database, target: str) -> bool:
    folder = os.open(os.path.dirname(target), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if os.path.exists(target):
            return False
        draft.close()
        if os.path.exists(f"{draft.path}-wal"):
            raise InputOutputError(f"cannot finish writing the model {target}; is the disk full?")
        # SQLite would apply the log of a deleted model to the new one.
        _remove(target, _SIDE_FILES)
        os.rename(draft.path, target)
        os.fsync(folder)
        return True
    finally:
        os.close(folder)


def _remove(path: str, suffixes: tuple[str, ...]) -> None:
    for suffix in suffixes:
        with suppress(FileNotFoundError):
            os.unlink(path + suffix)
