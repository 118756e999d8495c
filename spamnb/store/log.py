"""Keeps SQLite's log with the file that it was written for.

SQLite finds a log by name alone, so it would apply one to any file that is moved to the model's path.
A third side file therefore notes the inodes of the model and of its log. A log that is still the noted one,
beside a file that is not, was left by an earlier model. Any other log is taken to be the model's own: it
was copied along with it, or written by a program that keeps no note.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from spamnb.locks import locked

SIDE_FILES = ("-base", "-wal", "-shm")

_INODE = struct.Struct("<Q")


class Log:
    def __init__(self, model: str) -> None:
        model = os.path.realpath(model)
        self.folder = os.path.dirname(model)
        self.files = [model + suffix for suffix in SIDE_FILES]
        self._note, self._wal, self.index = self.files

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Meanwhile no other process opens or closes the model, which makes and removes side files."""
        with ExitStack() as stack:
            with suppress(OSError):  # a reader need not be allowed to list the folder
                stack.enter_context(locked(self.folder))
            yield

    def exists(self) -> bool:
        return os.path.exists(self._wal)

    def is_empty(self) -> bool:
        try:
            return not os.path.getsize(self._wal)
        except FileNotFoundError:
            return True

    def is_of_another(self, model: os.stat_result) -> bool:
        try:
            noted = self._noted()
            return noted[_INODE.size :] == self._inodes() and not noted.startswith(_INODE.pack(model.st_ino))
        except FileNotFoundError:
            return False

    def discard(self) -> None:
        """Whoever has the earlier model open keeps these files, nameless, until they close it."""
        for file in (self._wal, self.index, self._note):
            with suppress(FileNotFoundError):
                os.unlink(file)

    def tie_to(self, model: os.stat_result) -> None:
        """Note whose log this is, if the folder and the disk allow. The note has the model's permissions."""
        with suppress(OSError):
            note = _INODE.pack(model.st_ino) + self._inodes()
            if note == self._noted():
                return
            with suppress(FileNotFoundError):
                os.unlink(self._note)
            with open(self._note, "xb") as file:
                os.fchmod(file.fileno(), model.st_mode & 0o666)
                file.write(note)
                os.fchown(file.fileno(), -1 if os.geteuid() else model.st_uid, model.st_gid)

    def tidy(self) -> None:
        """SQLite removes its side files when the last connection closes, and the note goes with them."""
        if not self.exists():
            with suppress(OSError):
                os.unlink(self._note)

    def _noted(self) -> bytes:
        try:
            descriptor = os.open(self._note, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            with open(descriptor, "rb") as file:
                return file.read(3 * _INODE.size) or b""
        except OSError:
            return b""

    def _inodes(self) -> bytes:
        return b"".join(_INODE.pack(os.stat(file).st_ino) for file in (self._wal, self.index))
