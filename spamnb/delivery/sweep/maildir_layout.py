"""Finds the folders of a local account: Maildir++, or the side-by-side Maildirs of mbsync and offlineimap."""

import os
from collections.abc import Iterator

from spamnb.delivery.sweep.mailbox import JUNK, Folder, kind_of
from spamnb.errors import MissingError, UsageError
from spamnb.mailboxes.formats import maildir
from spamnb.mailboxes.formats.layout import folder_name, is_bookkeeping_directory

INBOX = Folder("INBOX", "inbox")
SUBDIRECTORIES = (*maildir.PARTS, "tmp")


class MaildirLayout:
    def __init__(self, path: str) -> None:
        if not os.path.exists(path):
            raise MissingError(f"no such folder: {path}")
        self.root, self.inbox = _root_and_inbox(path)

    def folders(self) -> dict[Folder, str]:
        """The path of each folder that matters to a sweep."""
        found = {INBOX: self.inbox}
        for path in _maildirs_below(self.root, {self.root}):
            entries = os.path.relpath(path, self.root).split(os.sep)
            if path != self.inbox and (kind := kind_of(entries)):
                folder = Folder("/".join(map(folder_name, entries)), kind)
                taken = any(other.name == folder.name for other in found)  # as by both .Junk and Junk
                found[folder._replace(name=path) if taken else folder] = path
        return found

    def create_junk(self) -> None:
        path = os.path.join(self.root, f".{JUNK}" if self.root == self.inbox else JUNK)
        for part in ("", *SUBDIRECTORIES):
            os.makedirs(os.path.join(path, part), mode=0o700, exist_ok=True)


def _root_and_inbox(path: str) -> tuple[str, str]:
    named = os.path.realpath(path)
    parent, name = os.path.split(named)
    if _is_maildir(named):
        if name.upper() == INBOX.name and _has_siblings(named):
            return parent, named
        if _is_maildir(parent) or (kind_of([name]) != "ordinary" and _inbox_in(parent)):
            raise UsageError(f"{path} is one folder of an account; name the account, {parent}")
        return named, named
    if inbox := _inbox_in(named):
        return named, inbox
    raise UsageError(f"{path} is neither a Maildir nor a folder that holds one named INBOX")


def _has_siblings(inbox: str) -> bool:
    """Whether an inbox's other folders are beside it. One that merely lies in a home folder has none."""
    if any(name.startswith(".") and _is_maildir(os.path.join(inbox, name)) for name in _inside(inbox)):
        return False
    parent = os.path.dirname(inbox)
    special = (name for name in _inside(parent) if kind_of([name]) != "ordinary")
    return (
        any(_is_maildir(os.path.join(parent, name)) for name in special)
        or os.path.exists(os.path.join(inbox, ".uidvalidity"))  # mbsync's
        or os.path.isdir(os.path.join(parent, "[Gmail]"))
    )


def _inbox_in(directory: str) -> str | None:
    paths = (os.path.join(directory, name) for name in _inside(directory) if name.upper() == INBOX.name)
    return next(filter(_is_maildir, paths), None)


def _maildirs_below(directory: str, visited: set[str], misses: int = 0) -> Iterator[str]:
    """Goes through at most two plain directories in a row, such as [Gmail], so never all of a home folder."""
    for name in _inside(directory):
        path = os.path.join(directory, name)
        real = os.path.realpath(path)
        if name in SUBDIRECTORIES or is_bookkeeping_directory(name) or real in visited:
            continue
        if os.path.islink(path) and any(real.startswith(seen + os.sep) for seen in visited):
            continue  # a second name for a folder of this account
        visited.add(real)
        if _is_maildir(path):
            yield path
            yield from _maildirs_below(path, visited)
        elif misses < 2:
            yield from _maildirs_below(path, visited, misses + 1)


def _is_maildir(path: str) -> bool:
    return maildir.is_maildir([part for part in SUBDIRECTORIES if os.path.isdir(os.path.join(path, part))])


def _inside(directory: str) -> list[str]:
    """The names of its subdirectories."""
    return sorted(next(os.walk(directory), ("", [], []))[1])
