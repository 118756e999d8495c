"""Where the model lives, and how a new one appears there whole or not at all."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from spamnb.errors import InputOutputError, TemporaryError, UsageError
from spamnb.locks import locked
from spamnb.store.database import Database
from spamnb.store.diagnosis import require_sqlite
from spamnb.store.log import Log
from spamnb.store.schema import SCHEMA
from spamnb.store.scratch import remove_abandoned, scratch_path
from spamnb.store.summary import verify

BACKUP_SUFFIX = ".before-rebuild"


class MadeMeanwhile(TemporaryError):
    """A model appeared where a draft was to go."""


def model_path(path: str | os.PathLike[str] | None) -> str:
    if not isinstance(path, str | os.PathLike | None):
        raise UsageError(f"a model is named by its path, not by {type(path).__name__}")
    if path := path or os.environ.get("SPAMNB_MODEL"):
        return os.path.expanduser(path)
    import platformdirs

    return os.path.join(platformdirs.user_data_dir("spamnb"), "spamnb.model")


def model_folder(path: str) -> str:
    """The folder of a model that is about to be written, made if need be."""
    from spamnb.store.access import refusal

    folder = os.path.dirname(os.path.realpath(path))
    try:
        _make_folder(folder, 0o700)
    except OSError as error:
        cause = refusal([], os.path.dirname(error.filename or folder), write=True) or error.strerror
        raise InputOutputError(f"cannot create a model in {folder}: {cause}") from None
    if cause := refusal([folder], folder, write=False) or refusal([], folder, write=True):
        raise InputOutputError(f"cannot write the model {path}: {cause}")
    remove_abandoned(folder)
    return folder


def _make_folder(folder: str, mode: int) -> None:
    if not os.path.isdir(folder):
        _make_folder(parent := os.path.dirname(folder), 0o777)
        try:
            os.mkdir(folder, mode)
        except FileExistsError:
            if not os.path.isdir(folder):
                raise
        else:
            _hand_over(folder, parent)


def _hand_over(path: str, folder: str) -> None:
    from spamnb.store.access import hand_over

    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        hand_over(descriptor, folder)
    finally:
        os.close(descriptor)


@contextmanager
def draft_of(path: str, *, replace: bool) -> Iterator[Database]:
    """An empty database, which becomes the model at path if the block succeeds.

    Without replace, a model that appeared there meanwhile is kept, and MadeMeanwhile is raised.
    Only a sound model is ever replaced.
    """
    require_sqlite()
    target = os.path.realpath(path)
    if replace and os.path.exists(target):
        with closing(Database(path)) as existing:
            verify(existing)
    with scratch_model(path) as draft:
        yield draft
        if _move_if_absent(draft, target):
            return
        if not replace:
            raise MadeMeanwhile(f"another process made {path} meanwhile; it was left as it is")
        with closing(Database(path)) as existing:
            existing.copy_from(draft)


@contextmanager
def scratch_model(path: str) -> Iterator[Database]:
    """An empty database near the model at path, for as long as the block lasts."""
    model_folder(path)
    with scratch_path(os.path.realpath(path)) as draft_path:
        _create_tables(draft_path, path)
        with closing(Database(draft_path, draft_for=path)) as draft:
            yield draft


@contextmanager
def snapshot_of(path: str) -> Iterator[Database]:
    """A private copy of the model, as its last transaction left it."""
    with scratch_model(path) as copy:
        with closing(Database(path)) as model:
            copy.copy_from(model)
        yield copy


def keep_backup(path: str) -> str:
    """Copies the model to a file that only its owner can read, in place of any earlier copy."""
    target = os.path.realpath(path) + BACKUP_SUFFIX
    with snapshot_of(path) as copy, _ready_to_move(copy, target) as folder:
        Log(target).discard()  # that of an earlier backup
        try:
            if not os.geteuid():
                os.chown(copy.path, (model := os.stat(path)).st_uid, model.st_gid)
            os.rename(copy.path, target)
            os.fsync(folder)
        except OSError as error:
            raise InputOutputError(f"cannot write the backup {target}: {error.strerror}") from None
    return target


def _create_tables(draft_path: str, path: str) -> None:
    try:
        with closing(sqlite3.connect(draft_path)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; {SCHEMA}")
    except sqlite3.Error as error:
        raise InputOutputError(f"cannot create the model {path}: {error}") from None


@contextmanager
def _ready_to_move(draft: Database, target: str) -> Iterator[int]:
    """Makes it one file on the disk. Only then locks the target's folder, which holds up its other models."""
    draft.finish_draft()
    if os.path.exists(f"{draft.path}-wal"):
        raise InputOutputError(f"cannot finish writing the model {target}; is the disk full?")
    try:
        with open(draft.path, "rb") as file:
            os.fsync(file)
    except OSError as error:
        raise InputOutputError(f"cannot finish writing the model {target}: {error.strerror}") from None
    with locked(os.path.dirname(target)) as folder:
        yield folder


def _move_if_absent(draft: Database, target: str) -> bool:
    if os.path.exists(target):
        return False
    with _ready_to_move(draft, target) as folder:
        if os.path.exists(target):  # made while the draft went to the disk
            return False
        Log(target).discard()  # that of a deleted model
        _hand_over(draft.path, os.path.dirname(target))
        os.rename(draft.path, target)
        os.fsync(folder)
        return True
