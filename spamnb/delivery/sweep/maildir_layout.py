"""Finds the folders of a local account: Maildir++, or the side-by-side Maildirs of mbsync and offlineimap."""

import os
from collections.abc import Sequence

from spamnb.delivery.sweep.mailbox import JUNK, Folder, Kind, Labels, is_for_keeping, kind_given, kind_of
from spamnb.errors import MissingError, UsageError
from spamnb.mailboxes.formats import maildir
from spamnb.mailboxes.formats.layout import folder_name, levels_of
from spamnb.mailboxes.tree import Directory, walk

INBOX = Folder("INBOX", "inbox")
SUBDIRECTORIES = (*maildir.PARTS, "tmp")


class MaildirLayout:
    def __init__(self, path: str) -> None:
        if not os.path.exists(path):
            raise MissingError(f"no such folder: {path}")
        self.root, self.inbox = _root_and_inbox(path)

    def folders(self, labels: Labels) -> dict[Folder, str]:
        """The path of each folder that matters to a sweep."""
        found = {INBOX: self.inbox}
        for directory in walk(self.root, lambda name, cause: None, (), worth_entering=_may_hold_folders):
            path, below = directory.path, directory.below
            if (
                directory.maildir_parts
                and below
                and path != self.inbox
                and (kind := self._kind(below, labels))
            ):
                folder = Folder("/".join(folder_name(os.path.basename(each)) for each in below), kind)
                taken = any(other.name == folder.name for other in found)  # as by both .Junk and Junk
                found[folder._replace(name=path) if taken else folder] = path
        return found

    def is_for_keeping(self, path: str) -> bool:
        return is_for_keeping(_levels(os.path.relpath(path, self.root).split(os.sep)))

    def _kind(self, below: tuple[str, ...], labels: Labels) -> Kind | None:
        """The nearest label that the user gave decides, and without one, the names."""
        for depth, path in reversed(list(enumerate((self.root, *below)))):
            if (real := os.path.realpath(path)) in labels:
                return kind_given(labels[real], _levels(below[depth:]))
        return kind_of(_levels(below))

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
        if _is_maildir(parent) or (kind_of(levels_of(name)) != "ordinary" and _inbox_in(parent)):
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
    special = (name for name in _inside(parent) if kind_of(levels_of(name)) != "ordinary")
    return (
        any(_is_maildir(os.path.join(parent, name)) for name in special)
        or os.path.exists(os.path.join(inbox, ".uidvalidity"))  # mbsync's
        or os.path.isdir(os.path.join(parent, "[Gmail]"))
    )


def _inbox_in(directory: str) -> str | None:
    paths = (os.path.join(directory, name) for name in _inside(directory) if name.upper() == INBOX.name)
    return next(filter(_is_maildir, paths), None)


def _levels(paths: Sequence[str]) -> list[str]:
    return [level for path in paths for level in levels_of(path)]


def _may_hold_folders(directory: Directory) -> bool:
    """Goes through at most two plain directories in a row, such as [Gmail], so never all of a home folder."""
    return len(directory.below) < 3 or any(map(_is_maildir, directory.below[-3:]))


def _is_maildir(path: str) -> bool:
    return maildir.is_maildir([part for part in SUBDIRECTORIES if os.path.isdir(os.path.join(path, part))])


def _inside(directory: str) -> list[str]:
    """The names of its subdirectories."""
    return sorted(next(os.walk(directory), ("", [], []))[1])
