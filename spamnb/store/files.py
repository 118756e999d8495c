"""Where the model lives, and how a new one appears there whole or not at all."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from spamnb.errors import InputOutputError, TemporaryError
from spamnb.store.database import Database
from spamnb.store.schema import SCHEMA
from spamnb.store.scratch import locked, remove_abandoned, scratch_path
from spamnb.store.summary import read_summary

SIDE_FILES = ("-wal", "-shm")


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
    remove_abandoned(folder)
    return folder


@contextmanager
def draft_of(path: str, *, replace: bool, must_win: bool = False) -> Iterator[Database]:
    """An empty database, which becomes the model at path if the block succeeds.

    Without replace, a model that appeared there meanwhile is kept; with must_win, that is an error.
    Only a sound model is ever replaced.
    """
    target = os.path.realpath(path)
    if replace and os.path.exists(target):
        with closing(Database(path)) as existing:
            existing.read(lambda: read_summary(existing))
            existing.verify()
    model_folder(path)
    with scratch_path(target) as draft_path:
        _create_tables(draft_path, path)
        with closing(Database(draft_path)) as draft:
            yield draft
            if _move_if_absent(draft, target):
                return
            if replace:
                with closing(Database(path)) as existing:
                    existing.copy_from(draft)
            elif must_win:
                raise TemporaryError(f"another process made {path} meanwhile; it was left as it is")


def _create_tables(draft_path: str, path: str) -> None:
    try:
        with closing(sqlite3.connect(draft_path)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; {SCHEMA} PRAGMA journal_mode = WAL")
    except sqlite3.Error as error:
        raise InputOutputError(f"cannot create the model {path}: {error}") from None


def _move_if_absent(draft: Database, target: str) -> bool:
    with locked(os.path.dirname(target)) as folder:
        if os.path.exists(target):
            return False
        draft.close()
        if os.path.exists(f"{draft.path}-wal"):
            raise InputOutputError(f"cannot finish writing the model {target}; is the disk full?")
        # SQLite would apply the log of a deleted model to the new one.
        for suffix in SIDE_FILES:
            with suppress(FileNotFoundError):
                os.unlink(target + suffix)
        os.rename(draft.path, target)
        os.fsync(folder)
        return True
