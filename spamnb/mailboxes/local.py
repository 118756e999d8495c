"""Finds the messages of one local source, and counts each in its folder."""

import os
import stat
import sys
import time
from collections.abc import Callable, Container, Iterator
from contextlib import nullcontext
from itertools import chain, islice

from spamnb.errors import UsageError
from spamnb.mailboxes import layout, mail, maildir
from spamnb.mailboxes.faults import BOOKKEEPING, SPECIAL_FILE, cause_of
from spamnb.mailboxes.framing import messages_in
from spamnb.mailboxes.labels import Labeller
from spamnb.mailboxes.mail import Mail, place_of
from spamnb.mailboxes.sniffing import has_mail_headers, why_not_text
from spamnb.mailboxes.source import STDIN, Source
from spamnb.mailboxes.stored import DELETED, Stored
from spamnb.mailboxes.survey import Folder, Survey
from spamnb.mailboxes.tree import Directory, Inode, inode_of, walk

LONE_MESSAGES = "single messages"


class LocalScan:
    def __init__(
        self,
        source: Source,
        survey: Survey,
        labelled: bool,
        known: Callable[[int], bool],
        named: Container[Inode],
    ) -> None:
        self._path, self._survey, self._known, self._named = source.location, survey, known, named
        self._is_directory = self._path != STDIN and os.path.isdir(self._path)
        self._maildir = maildir.owner_of(self._path) if self._is_directory else None
        own_name = os.path.basename(self._maildir or os.path.abspath(self._path))
        self._labeller = Labeller(source, own_name, labelled)
        if source.kind == "by-folder" and not self._is_directory:
            raise UsageError(f"{self._path} is not a folder, so it has no subfolders to take classes from")
        if not self._is_directory and self._labeller.for_lone_message() is None:
            self._refuse_unless_mailbox()

    def __iter__(self) -> Iterator[Mail]:
        if not self._is_directory:
            return self._named_file()
        if self._maildir:
            return self._maildir_folder(Directory(self._path, self._path, maildir_parts=(self._path,)))
        return self._tree()

    def _refuse_unless_mailbox(self) -> None:
        """Done before any mail is learned. A pipe cannot be looked into without using it up."""
        if self._path != STDIN and os.path.isfile(self._path):
            start = list(islice(_messages_at(self._path), 2))
            if start[0].fault or _is_mailbox(self._path, start):
                return
        name = "standard input" if self._path == STDIN else self._path
        raise UsageError(f"nothing says whether {name} is ham or spam; give it with --ham or --spam")

    def _named_file(self) -> Iterator[Mail]:
        path = self._path
        messages = _messages_at(path)
        start = list(islice(messages, 2))
        mtime = os.path.getmtime(path) if path != STDIN and os.path.isfile(path) else time.time()
        if _is_mailbox(path, start):
            yield from self._mbox(Directory(path, path), path, start, messages, mtime)
        elif start[0].fault:
            self._survey.problems.append((path, start[0].fault))
        else:
            row = self._survey.folder(LONE_MESSAGES, *self._labeller.for_lone_message() or (None,))
            row.messages += 1
            data = start[0].data
            stamp = maildir.delivery_time(os.path.basename(path)) or start[0].stamp
            yield Mail(path, row.label, row.name, len(data), stamp, mtime, data, alone=True)

    def _tree(self) -> Iterator[Mail]:
        rows_before = len(self._survey.folders)
        for directory in walk(self._path, self._survey, self._named):
            if directory.maildir_parts:
                yield from self._maildir_folder(directory)
            yield from self._loose_files(directory)
        if len(self._survey.folders) == rows_before:
            self._row(Directory(self._path, self._path))

    def _row(self, directory: Directory, mark: str | None = None) -> Folder:
        decision = self._labeller.decide(directory.below, mark, maildir=bool(directory.maildir_parts))
        if mark and decision != self._labeller.decide(directory.below, maildir=bool(directory.maildir_parts)):
            return self._survey.folder(f"{directory.folder} [{mark}]", *decision)
        return self._survey.folder(directory.folder, *decision)

    def _maildir_folder(self, directory: Directory) -> Iterator[Mail]:
        row = self._row(directory)
        home = self._maildir or os.path.abspath(directory.path)
        # new/ is listed first and both before any is read, so that a message on its way to cur/ is not missed.
        listings = [(part, self._names_in(part)) for part in reversed(directory.maildir_parts)]
        for part, names in reversed(listings):
            prefix = os.path.join(part, "")
            for name in names:
                path = prefix + name
                unique, flags = maildir.split_flags(name)
                if name.startswith("."):
                    self._survey.problems.append((path, BOOKKEEPING))
                elif row.skipped:
                    row.messages += 1
                elif maildir.TRASHED_FLAG in flags:
                    self._row(directory, DELETED).messages += 1
                elif status := self._regular_file(path):
                    row.messages += 1
                    place = place_of(row.label, home, unique, status.st_size, status.st_mtime_ns)
                    if not self._known(place):
                        stamp = maildir.delivery_time(name)
                        yield Mail(
                            path, row.label, row.name, status.st_size, stamp, status.st_mtime, None, place
                        )

    def _names_in(self, part: str) -> list[str]:
        try:
            if part == self._path or inode_of(os.stat(part)) not in self._named:
                return sorted(os.listdir(part))
        except OSError as error:
            self._survey.problems.append((part, cause_of(error)))
        return []

    def _regular_file(self, path: str) -> os.stat_result | None:
        try:
            status = maildir.following_renames(os.stat, path)
        except OSError as error:
            self._survey.problems.append((path, cause_of(error)))
            return None
        if stat.S_ISREG(status.st_mode):
            return status
        self._survey.problems.append((path, SPECIAL_FILE))
        return None

    def _loose_files(self, directory: Directory) -> Iterator[Mail]:
        """Files outside cur/ and new/: each may be a message, an mbox, or neither."""
        label = self._labeller.decide(directory.below, maildir=bool(directory.maildir_parts)).label
        home = os.path.abspath(directory.path)
        rows = _Rows(lambda mark: self._row(directory, mark))
        for name in directory.files:
            path = os.path.join(directory.path, name)
            if layout.is_bookkeeping_file(name):
                self._survey.problems.append((path, BOOKKEEPING))
            elif layout.is_deleted_file(name):
                rows[DELETED].messages += 1
            elif (status := self._regular_file(path)) and inode_of(status) not in self._named:
                place = place_of(label, home, name, status.st_size, status.st_mtime_ns)
                if self._known(place):  # only a file of one message has such a place
                    rows[None].messages += 1
                else:
                    yield from self._loose_file(directory, rows, path, status.st_mtime, place)

    def _loose_file(
        self, directory: Directory, rows: "_Rows", path: str, mtime: float, place: int
    ) -> Iterator[Mail]:
        messages = _messages_at(path)
        start = list(islice(messages, 2))
        first, name = start[0], os.path.basename(path)
        if _is_mailbox(path, start):
            if not directory.in_apple_mailbox:
                directory = Directory(path, path, (*directory.below, name))
            yield from self._mbox(directory, path, start, messages, mtime)
        elif first.fault:
            self._survey.problems.append((path, first.fault))
        elif directory.in_program_store and not has_mail_headers(first.data):
            self._survey.problems.append((path, BOOKKEEPING))
        else:
            row = rows[first.mark if first.mark == DELETED else None]
            row.messages += 1
            if not row.skipped:
                stamp = first.stamp or maildir.delivery_time(name)
                yield Mail(path, row.label, row.name, len(first.data), stamp, mtime, first.data, place)

    def _mbox(
        self, directory: Directory, path: str, start: list[Stored], rest: Iterator[Stored], mtime: float
    ) -> Iterator[Mail]:
        rows = _Rows(lambda mark: self._row(directory, mark))
        if not start[0].in_mbox:  # an empty one
            self._row(directory)
            return
        for number, stored in enumerate(chain(start, rest), 1):
            source = f"{path}#{number}" if len(start) > 1 else path
            if fault := stored.fault or (why := why_not_text(stored.data)) and f"not mail: {why}":
                self._survey.problems.append((source, fault))
                continue
            row = rows[stored.mark]
            row.messages += 1
            if row.skipped:
                continue
            place = None if path == STDIN else place_of(row.label, stored.data)
            if place is None or not self._known(place):
                yield Mail(
                    source, row.label, row.name, len(stored.data), stored.stamp, mtime, stored.data, place
                )


class _Rows(dict[str | None, Folder]):
    """The rows of one folder by mark, each added to the survey when its first message turns up."""

    def __init__(self, make: Callable[[str | None], Folder]) -> None:
        self._make = make

    def __missing__(self, mark: str | None) -> Folder:
        return self.setdefault(mark, self._make(mark))


def _messages_at(path: str) -> Iterator[Stored]:
    single = path != STDIN and (layout.is_message_file(path) or maildir.owner_of(os.path.dirname(path)))
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else open(path, "rb") as stream:
            yield from messages_in(stream, mail.MAX_MESSAGE_BYTES, may_be_mbox=not single)
    except OSError as error:
        yield Stored(b"", fault=cause_of(error))


def _is_mailbox(path: str, start: list[Stored]) -> bool:
    """Whether a file is a folder of its own, given its first two messages."""
    if len(start) > 1:
        return True
    return (start[0].in_mbox or start[0].fault == "not mail: an empty file") and layout.is_named_like_mbox(
        path
    )
