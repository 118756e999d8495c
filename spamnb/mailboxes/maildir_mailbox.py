"""A local account as a Mailbox: a Maildir++, or the side-by-side Maildirs of mbsync and offlineimap.

Training lists each Maildir folder, and makes its copy keys, with the first two functions here.
"""

import heapq
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from spamnb.errors import DataError, InputOutputError, MissingError, SpamnbError, UsageError
from spamnb.mailboxes.formats import maildir
from spamnb.mailboxes.formats.layout import folder_name, levels_of
from spamnb.mailboxes.labeller import INBOX, Flags, GivenLabels, folder_role
from spamnb.mailboxes.mail import Mail, copy_key_of
from spamnb.mailboxes.mailbox import (
    JUNK,
    MAX_MAIL_WAIT_SECONDS,
    Listing,
    MailFolder,
    MoveOutcome,
    can_receive_spam,
    junk_preference,
)
from spamnb.mailboxes.tree import Directory, walk
from spamnb.mailboxes.types import cause_of

_POLL_SECONDS = 1
_MAX_LISTINGS = 3
_INBOX = MailFolder(INBOX, "inbox")
_SUBDIRECTORIES = (*maildir.MESSAGE_DIRS, "tmp")
# mbsync and offlineimap note a message's UID in its name. In another folder, that UID is another message's.
# What an earlier sweep noted there does not outlast a move either.
_PASSING_FIELDS = re.compile(f",U=[0-9]+|,FMD5=[0-9a-f]+|{maildir.SWEEP_FIELD.pattern}")
_HEADER_END = re.compile(rb"\n\r?\n")


def list_files(directory: str) -> tuple[list[str], bool]:
    """Lists a Maildir's cur/ or new/ in sorted order, and tells whether the list is sure to be complete.

    A file that is renamed during a listing can be missing from it, so a directory that changed is listed
    again. If it keeps changing, the result is all that the attempts found.
    """
    found: dict[str, str] = {}
    for _ in range(_MAX_LISTINGS):
        before = _changed_at(directory)
        names = os.listdir(directory)
        if _changed_at(directory) == before:
            return sorted(names), True
        found |= {_key(name): name for name in names}
    return sorted(found.values()), False


def file_copy_key(label: str | None, folder: str, unique_name: str, status: os.stat_result) -> int:
    """Gives the copy key of a message that is a file of its own. `folder` is an absolute path."""
    return copy_key_of(label, folder, unique_name, status.st_size, status.st_mtime_ns)


class MaildirMailbox:
    """Implements Mailbox for the account at a path. The methods are described there."""

    def __init__(self, path: str) -> None:
        if not os.path.exists(path):
            raise MissingError(f"no such folder: {path}")
        self._root, self._inbox = _find_root_and_inbox(path)
        self._labels: GivenLabels = {}
        self._paths: dict[MailFolder, str] = {}
        self._files: dict[MailFolder, dict[str, str]] = {}  # the path of each listed message, by its key
        self._listed_at: dict[str, int] = {}  # the ctime of each directory when it was listed

    @property
    def name(self) -> str:
        return self._root

    @property
    def location(self) -> str:
        return self._root

    def folders(self, labels: GivenLabels) -> list[MailFolder]:
        self._labels, self._paths, self._listed_at = labels, self._find_folders(labels), {}
        return list(self._paths)

    def listing(self, folder: MailFolder) -> Listing:
        files: dict[str, str] = {}
        with _as_input_output_error():
            # new/ comes first, so that a message on its way to cur/ is not missed.
            for part in reversed(maildir.MESSAGE_DIRS):
                directory = os.path.join(self._paths[folder], part)
                self._listed_at[directory] = _changed_at(directory)
                with suppress(FileNotFoundError):
                    names, _ = list_files(directory)
                    files |= {_key(name): f"{directory}/{name}" for name in names if name[0] != "."}
        if not os.path.isdir(self._paths[folder]):
            raise InputOutputError("vanished: no such folder")
        self._files[folder] = files
        return Listing(sorted(key for key in files if maildir.TRASHED_FLAG not in _flag_letters(files[key])))

    def latest(self, folder: MailFolder, count: int) -> Sequence[str]:
        files = self._files[folder]
        return heapq.nlargest(count, files, key=lambda key: _changed_at(files[key]))

    def flags(self, folder: MailFolder) -> Mapping[str, Flags]:
        meanings = maildir.FlagLetters(self._paths[folder])
        files = self._files[folder].items()
        return {key: meanings.of_file(os.path.basename(path), is_new=True) for key, path in files}

    def read(self, folder: MailFolder, keys: Sequence[str]) -> Iterator[tuple[str, Mail | SpamnbError]]:
        for key in keys:
            try:
                mail = self._read_file(folder, key)
            except (OSError, DataError, InputOutputError) as error:
                if not isinstance(error.__cause__ or error, FileNotFoundError):
                    yield key, InputOutputError(cause_of(error)) if isinstance(error, OSError) else error
            else:
                if mail:
                    yield key, mail

    def source(self, folder: MailFolder, key: str) -> str:
        return self._files[folder][key]

    def copy_keys(
        self, folder: MailFolder, key: str, location: str, labels: Iterable[str | None]
    ) -> list[int]:
        path = self._files[folder][key]
        try:
            status = maildir.following_renames(os.stat, path)
        except OSError:
            return []
        # Training knew the folder by the path that the user gave, links and all.
        below = os.path.relpath(self._paths[folder], os.path.realpath(location))
        as_trained = os.path.normpath(os.path.join(location, below))
        unique_name = maildir.split_flags(os.path.basename(path))[0]
        return [file_copy_key(label, as_trained, unique_name, status) for label in labels]

    def junk_folder(self) -> MailFolder | None:
        def levels(path: str) -> list[str]:
            names = os.path.relpath(path, self._root).split(os.sep)
            return [level for name in names for level in levels_of(name)]

        candidates = (each for each, path in self._paths.items() if can_receive_spam(each, levels(path)))
        return min(candidates, key=junk_preference, default=None)

    def create_junk_folder(self) -> None:
        path = os.path.join(self._root, f".{JUNK}" if self._root == self._inbox else JUNK)
        with _as_input_output_error():
            for part in ("", *_SUBDIRECTORIES):
                os.makedirs(os.path.join(path, part), mode=0o700, exist_ok=True)
        self._paths = self._find_folders(self._labels)

    def move(self, folder: MailFolder, key: str, target: MailFolder, keyword: str) -> MoveOutcome:
        with _as_input_output_error():
            try:
                maildir.following_renames(
                    lambda path: self._rename(path, folder, target, keyword), self._files[folder][key]
                )
            except FileNotFoundError:
                return "gone"
        return "moved"

    def remove(self, folder: MailFolder, keys: Sequence[str]) -> None:
        for key in keys:
            if path := self._files[folder].get(key):
                with _as_input_output_error(), suppress(FileNotFoundError):
                    maildir.following_renames(os.unlink, path)

    def set_keywords(
        self, folder: MailFolder, keys: Sequence[str], keywords: Sequence[str], *, on: bool = True
    ) -> None:
        """Does nothing, since a Maildir has no keywords that every program reads alike."""

    def wait(self) -> None:
        deadline = time.monotonic() + MAX_MAIL_WAIT_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            if any(_changed_at(directory) != then for directory, then in self._listed_at.items()):
                return

    def _find_folders(self, labels: GivenLabels) -> dict[MailFolder, str]:
        """Gives the path of each folder that has a role."""
        found = {_INBOX: self._inbox}
        for directory in walk(self._root, lambda name, cause: None, (), worth_entering=_may_hold_folders):
            path, below = directory.path, directory.below
            if not (directory.maildir_parts and below) or path == self._inbox:
                continue
            steps = [(os.path.realpath(each), levels_of(each)) for each in below]
            if role := folder_role([(self._root, ()), *steps], labels):
                name = "/".join(folder_name(os.path.basename(each)) for each in below)
                is_taken = any(other.name == name for other in found)  # as by both .Junk and Junk
                found[MailFolder(path if is_taken else name, role)] = path
        return found

    def _read_file(self, folder: MailFolder, key: str) -> Mail | None:
        """Reads one message. Gives None for a link, a pipe or a directory, which is never moved."""
        path = self._files[folder][key]
        status = maildir.following_renames(os.lstat, path)
        if not stat.S_ISREG(status.st_mode):
            return None
        mail = Mail(path, None, folder.name, status.st_size, maildir.delivery_time(key), status.st_mtime)
        data = mail.read()
        if folder.role == "sent" and (end := _HEADER_END.search(data)):
            data = data[: end.end()]
        return mail._replace(data=data)

    def _rename(self, path: str, folder: MailFolder, target: MailFolder, keyword: str) -> None:
        """Moves a file in one rename, so that a client which takes it meanwhile cannot duplicate it."""
        old_directory, old_name = os.path.split(path)
        directory = os.path.join(self._paths[target], os.path.basename(old_directory))
        os.makedirs(directory, mode=0o700, exist_ok=True)
        flags = old_name.removeprefix(maildir.split_flags(old_name)[0])
        name = f"{_key(old_name)},{keyword}{flags}"
        name = _translate_keywords(name, self._paths[folder], self._paths[target])
        taken = self._files.setdefault(target, {})
        while _key(name) in taken or os.path.lexists(os.path.join(directory, name)):
            name = re.sub(r"(?=[,:;!]|\Z)", "_", name, count=1)
        os.rename(path, os.path.join(directory, name))
        taken[_key(name)] = os.path.join(directory, name)
        del self._files[folder][_key(old_name)]


def _find_root_and_inbox(path: str) -> tuple[str, str]:
    """Gives the real paths of an account's top directory and of its inbox, which are one in a Maildir++."""
    named = os.path.realpath(path)
    parent, name = os.path.split(named)
    if _is_maildir(named):
        if name.upper() == INBOX and _has_sibling_folders(named):
            return parent, named
        if _is_maildir(parent) or (_is_special(name) and _inbox_in(parent)):
            raise UsageError(f"{path} is one folder of an account; name the account, {parent}")
        return named, named
    if inbox := _inbox_in(named):
        return named, inbox
    raise UsageError(f"{path} is neither a Maildir nor a folder that holds one named INBOX")


def _has_sibling_folders(inbox: str) -> bool:
    """Tells whether an inbox's other folders lie beside it. One that is merely in a home folder has none."""
    if any(name[0] == "." and _is_maildir(os.path.join(inbox, name)) for name in _subdirectories(inbox)):
        return False
    parent = os.path.dirname(inbox)
    return (
        any(_is_maildir(os.path.join(parent, name)) for name in filter(_is_special, _subdirectories(parent)))
        or os.path.exists(os.path.join(inbox, ".uidvalidity"))  # mbsync's
        or os.path.isdir(os.path.join(parent, "[Gmail]"))
    )


def _is_special(name: str) -> bool:
    """Tells whether a directory is named like Junk, Trash, Sent or another special folder."""
    return folder_role([(name, levels_of(name))], {}) != "ordinary"


def _inbox_in(directory: str) -> str | None:
    paths = (os.path.join(directory, name) for name in _subdirectories(directory) if name.upper() == INBOX)
    return next(filter(_is_maildir, paths), None)


def _may_hold_folders(directory: Directory) -> bool:
    """Stops a walk after two plain directories in a row, such as [Gmail], to keep out of a home folder."""
    return len(directory.below) < 3 or any(map(_is_maildir, directory.below[-3:]))


def _is_maildir(path: str) -> bool:
    return maildir.is_maildir([part for part in _SUBDIRECTORIES if os.path.isdir(os.path.join(path, part))])


def _subdirectories(directory: str) -> list[str]:
    return sorted(next(os.walk(directory), ("", [], []))[1])


def _translate_keywords(name: str, source: str, target: str) -> str:
    """Changes a file name's keyword letters to the target folder's, and drops those that it lacks."""
    letters, keywords = maildir.split_flags(name)[1], maildir.FlagLetters(source).names
    in_target = {keyword: letter for letter, keyword in maildir.FlagLetters(target).names.items()}
    kept = (in_target.get(keywords.get(each, ""), "") if each.islower() else each for each in letters)
    return name.removesuffix(letters) + "".join(sorted(kept))


def _key(name: str) -> str:
    """Gives the part of a file's name that stays when its flags change and when it is first synchronised."""
    return _PASSING_FIELDS.sub("", maildir.split_flags(name)[0])


def _flag_letters(path: str) -> str:
    return maildir.split_flags(os.path.basename(path))[1]


def _changed_at(path: str) -> int:
    """Gives a path's ctime, or 0. Moving a file changes its ctime and its directory's, but not its mtime."""
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


@contextmanager
def _as_input_output_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputOutputError((error.strerror or str(error)).lower()) from None
