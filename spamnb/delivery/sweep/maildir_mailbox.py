"""A local Maildir as a sweep sees it."""

import errno
import heapq
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from spamnb.delivery.sweep.mailbox import Folder, Listing, junk_preference
from spamnb.delivery.sweep.maildir_layout import INBOX, MaildirLayout
from spamnb.errors import DataError, InputOutputError, SpamnbError
from spamnb.mailboxes import Mail, is_url
from spamnb.mailboxes.formats import maildir

POLL_SECONDS = 1
LONGEST_WAIT = 60

# mbsync and offlineimap note a message's UID in its name. In another folder, that UID is another message's.
_SYNC_FIELDS = re.compile(r",(?:U=[0-9]+|FMD5=[0-9a-f]+)")
_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EMLINK)


class MaildirMailbox:
    def __init__(self, path: str) -> None:
        self._layout = MaildirLayout(path)
        self._folders: dict[Folder, str] = {}
        self._files: dict[Folder, dict[str, str]] = {}
        self._listed_at: dict[str, int] = {}

    @property
    def name(self) -> str:
        return self._layout.root

    def folders(self) -> list[Folder]:
        self._folders = self._layout.folders()
        self._listed_at = {}
        return list(self._folders)

    def listing(self, folder: Folder) -> Listing:
        files: dict[str, str] = {}
        with _explained():
            # new/ comes first, so that a message on its way to cur/ is not missed.
            for part in reversed(maildir.PARTS):
                directory = os.path.join(self._folders[folder], part)
                self._listed_at[directory] = _changed_at(directory)
                with suppress(FileNotFoundError):
                    files |= _messages_in(directory)
        if not os.path.isdir(self._folders[folder]):
            raise InputOutputError("vanished: no such folder")
        self._files[folder] = files
        return Listing(
            "", sorted(key for key, path in files.items() if maildir.TRASHED_FLAG not in _flags(path))
        )

    def latest(self, folder: Folder, count: int) -> Sequence[str]:
        files = self._files[folder]
        return heapq.nlargest(count, files, key=lambda key: _changed_at(files[key]))

    def unread(self, folder: Folder) -> Sequence[str]:
        return [key for key, path in self._files[folder].items() if "S" not in _flags(path)]

    def read(self, folder: Folder, keys: Sequence[str]) -> Iterator[tuple[str, bytes | SpamnbError]]:
        for key in keys:
            try:
                yield key, Mail(self.source(folder, key), None, folder.name, 0, None, 0).read()
            except (DataError, InputOutputError) as error:
                if not isinstance(error.__cause__, FileNotFoundError):
                    yield key, error

    def source(self, folder: Folder, key: str) -> str:
        return self._files[folder][key]

    def holds(self, location: str) -> bool:
        ends = os.path.realpath(location), self.name
        return not is_url(location) and os.path.commonpath(ends) in ends

    def junk_folder(self) -> Folder | None:
        candidates = (folder for folder in self._folders if folder.kind == "junk")
        return min(candidates, key=lambda folder: junk_preference(folder.name), default=None)

    def create_junk_folder(self) -> None:
        with _explained():
            self._layout.create_junk()
        self._folders = self._layout.folders()

    def transfer(self, key: str, junk: Folder) -> bool:
        with _explained(), suppress(FileNotFoundError):
            maildir.following_renames(lambda path: self._move(path, junk), self._files[INBOX][key])
        return True

    def remove(self, keys: Sequence[str]) -> None:
        for key in keys:
            if path := self._files[INBOX].get(key):
                with _explained(), suppress(FileNotFoundError):
                    maildir.following_renames(os.unlink, path)

    def mark_unsure(self, key: str) -> None:
        """A Maildir has no keywords that every program reads alike."""

    def wait(self) -> None:
        deadline = time.monotonic() + LONGEST_WAIT
        while time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            if any(_changed_at(directory) != then for directory, then in self._listed_at.items()):
                return

    def _move(self, path: str, junk: Folder) -> None:
        directory, name = os.path.split(path)
        target = os.path.join(self._folders[junk], os.path.basename(directory))
        os.makedirs(target, mode=0o700, exist_ok=True)
        name = _SYNC_FIELDS.sub("", name)
        taken = self._files.setdefault(junk, {})
        while _key(name) in taken or not _move_unless_taken(path, os.path.join(target, name)):
            name = re.sub(r"(?=[,:;!]|\Z)", "_", name, count=1)
        taken[_key(name)] = os.path.join(target, name)
        del self._files[INBOX][_key(os.path.basename(path))]


def _move_unless_taken(path: str, target: str) -> bool:
    try:
        os.link(path, target)  # unlike rename, it never replaces a file
    except FileExistsError:
        return False
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        if os.path.lexists(target):
            return False
        os.rename(path, target)
        return True
    directory = os.open(os.path.dirname(target), os.O_RDONLY)
    try:
        os.fsync(directory)  # the new name must outlast a power cut before the old one goes
    finally:
        os.close(directory)
    with suppress(FileNotFoundError):
        maildir.following_renames(os.unlink, path)
    return True


def _messages_in(directory: str) -> dict[str, str]:
    with os.scandir(directory) as entries:
        files = (entry for entry in entries if entry.is_file(follow_symlinks=False))
        return {_key(entry.name): entry.path for entry in files if not entry.name.startswith(".")}


def _key(name: str) -> str:
    """What stays of a file's name when its flags change and when it is first synchronised."""
    return _SYNC_FIELDS.sub("", maildir.split_flags(name)[0])


def _flags(path: str) -> str:
    return maildir.split_flags(os.path.basename(path))[1]


def _changed_at(path: str) -> int:
    """Moving a file changes its ctime and its directory's, and leaves its mtime alone."""
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputOutputError((error.strerror or str(error)).lower()) from None
