"""Locks on folders, and the files whose locks this process must take care not to drop."""

import errno
import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from weakref import finalize

from spamnb.errors import TemporaryError

LOCK_WAIT_SECONDS = 60

Inode = tuple[int, int]

_guarded: dict[int, list[Inode]] = {}


class GuardedFileError(OSError):
    """Opening the file would cost this process its locks."""


@contextmanager
def locked(path: str, *, wait: bool = True) -> Iterator[int]:
    """Lends the descriptor of a folder or file. The system releases the lock however the process ends."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        deadline = time.monotonic() + LOCK_WAIT_SECONDS * wait
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise TemporaryError(f"another process has locked {path}; try again")
            time.sleep(0.001)
        try:
            yield descriptor
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def guard(holder: object, paths: Iterable[str]) -> None:
    """Keep open_unguarded() from these files, by any name, in place of those that the holder gave before.

    SQLite's locks are POSIX locks, which a process loses when it closes any descriptor of the file.
    """
    if id(holder) not in _guarded:
        finalize(holder, _guarded.pop, id(holder))
    _guarded[id(holder)] = list(filter(None, map(inode_at, paths)))


def is_guarded(path: str) -> bool:
    guarded = [inode for held in list(_guarded.values()) for inode in held]
    return bool(guarded) and inode_at(path) in guarded


def guarded_with(path: str) -> set[Inode]:
    """The other files of those who guard this one."""
    inode = inode_at(path)
    return {other for held in list(_guarded.values()) if inode in held for other in held if other != inode}


def open_unguarded(path: str, flags: int) -> int:
    """os.open() for a file that a user named or a scan found. It serves as an `opener` for open()."""
    if is_guarded(path):
        raise GuardedFileError(errno.EBUSY, "it is part of a model that is in use", path)
    return os.open(path, flags)


def inode_at(path: str) -> Inode | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
