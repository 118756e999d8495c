"""Finds the messages of one local source, and counts each in its folder."""

import os
import time
from collections.abc import Container, Iterator

from spamnb.errors import UsageError
from spamnb.mailboxes import mail
from spamnb.mailboxes.formats import DELETED, layout, maildir
from spamnb.mailboxes.formats.mail_file import MailFile
from spamnb.mailboxes.labels.labeller import Decision, Labeller
from spamnb.mailboxes.mail import Mail, place_of
from spamnb.mailboxes.standing import Known, Standing
from spamnb.mailboxes.tree import Directory, Inode, inode_of, regular_file, walk
from spamnb.mailboxes.types import BOOKKEEPING, STDIN, Folder, Source, Survey, cause_of

LONE_MESSAGES = "single messages"


class LocalScan:
    """`named` holds every source of the run. One that lies inside this one is left for its own turn."""

    def __init__(
        self,
        source: Source,
        survey: Survey,
        labelled: bool,
        known: Known,
        named: Container[Inode],
    ) -> None:
        self._path, self._survey, self._known, self._named = source.location, survey, known, named
        self._is_directory = self._path != STDIN and os.path.isdir(self._path)
        self._maildir = maildir.owner_of(self._path) if self._is_directory else None
        self._labeller = Labeller(source, layout.own_name(self._maildir or self._path), labelled)
        if not self._is_directory:
            self._refuse_a_file_without_label(source)

    def __iter__(self) -> Iterator[Mail]:
        if not self._is_directory:
            return self._named_file()
        if self._maildir:
            return self._maildir_folder(Directory(self._path, self._path, maildir_parts=(self._path,)))
        return self._tree()

    def _refuse_a_file_without_label(self, source: Source) -> None:
        path = self._path
        name = "standard input" if path == STDIN else path
        if source.kind == "by-folder":
            raise UsageError(f"{name} is not a folder, so it has no subfolders to take classes from")
        if self._labeller.for_lone_message():
            return
        # A pipe cannot be looked into without using it up.
        if path != STDIN and (os.path.isfile(path) or not os.path.exists(path)):
            file = MailFile(path, mail.MAX_MESSAGE_BYTES)
            if file.is_folder or file.fault:
                return
        raise UsageError(f"nothing says whether {name} is ham or spam; give it with --ham or --spam")

    def _named_file(self) -> Iterator[Mail]:
        path = self._path
        mtime = os.path.getmtime(path) if path != STDIN and os.path.isfile(path) else time.time()
        file = MailFile(path, mail.MAX_MESSAGE_BYTES)
        if file.is_folder:
            yield from self._mbox(file, Directory(path, path), mtime)
        elif file.fault:
            self._survey.problems.append((path, file.fault))
        else:
            row = self._survey.folder(LONE_MESSAGES, *self._labeller.for_lone_message() or Decision())
            row.messages += 1
            data = file.first.data
            yield Mail(path, row.label, row.name, len(data), file.stamp, mtime, data, alone=True)

    def _tree(self) -> Iterator[Mail]:
        rows_before = len(self._survey.folders)
        for directory in walk(self._path, self._survey, self._named):
            if directory.maildir_parts:
                yield from self._maildir_folder(directory)
            yield from self._loose_files(directory)
        if len(self._survey.folders) == rows_before:
            self._survey.folder(self._path, *self._labeller.decide(()))

    def _maildir_folder(self, directory: Directory) -> Iterator[Mail]:
        """Opens no file: a stat tells whether it is known, and the worker that reads it checks it."""
        rows = Rows(self._survey, self._labeller, directory)
        row = rows[None]
        home = self._maildir or os.path.abspath(directory.path)
        # new/ is listed before cur/, so that a message on its way between them is not missed.
        listings = [(part, self._names_in(part)) for part in reversed(directory.maildir_parts)]
        for part, names in reversed(listings):
            prefix = os.path.join(part, "")
            for name in names:
                path = prefix + name
                unique, flags = maildir.split_flags(name)
                if name[0] == ".":
                    self._survey.problems.append((path, BOOKKEEPING))
                elif row.skipped:
                    row.messages += 1
                elif maildir.TRASHED_FLAG in flags:
                    rows[DELETED].messages += 1
                elif status := regular_file(path, self._survey):
                    row.messages += 1
                    size = status.st_size
                    place = place_of(row.label, home, unique, size, status.st_mtime_ns)
                    if not self._known(place, Standing.NAMED):
                        stamp = maildir.delivery_time(name)
                        yield Mail(path, row.label, row.name, size, stamp, status.st_mtime, None, place)

    def _names_in(self, part: str) -> list[str]:
        try:
            if part == self._path or inode_of(os.stat(part)) not in self._named:
                return sorted(os.listdir(part))
        except OSError as error:
            self._survey.problems.append((part, cause_of(error)))
        return []

    def _loose_files(self, directory: Directory) -> Iterator[Mail]:
        """The files outside cur/ and new/."""
        rows = Rows(self._survey, self._labeller, directory)
        home = os.path.abspath(directory.path)
        for name in directory.files:
            path = os.path.join(directory.path, name)
            if layout.is_deleted_file(name):
                rows[DELETED].messages += 1
            elif (status := regular_file(path, self._survey)) and inode_of(status) not in self._named:
                place = place_of(rows.usual.label, home, name, status.st_size, status.st_mtime_ns)
                if self._known(place, Standing.NAMED):  # only a file of one message is known by such a place
                    rows[None].messages += 1
                    continue
                file = MailFile(path, mail.MAX_MESSAGE_BYTES, in_program_store=directory.in_program_store)
                if file.is_folder:
                    yield from self._mbox(file, directory.mbox(name), status.st_mtime)
                else:
                    yield from self._message_file(file, rows, status.st_mtime, place)

    def _message_file(self, file: MailFile, rows: "Rows", mtime: float, place: int) -> Iterator[Mail]:
        if file.fault:
            self._survey.problems.append((file.path, file.fault))
            return
        row = rows[DELETED if file.first.mark == DELETED else None]
        row.messages += 1
        if not row.skipped:
            data = file.first.data
            yield Mail(file.path, row.label, row.name, len(data), file.stamp, mtime, data, place)

    def _mbox(self, file: MailFile, directory: Directory, mtime: float) -> Iterator[Mail]:
        rows = Rows(self._survey, self._labeller, directory)
        for source, (data, stamp, mark, _, fault) in file.messages():
            if fault:
                self._survey.problems.append((source, fault))
                continue
            row = rows[mark]
            row.messages += 1
            if row.skipped:
                continue
            place = None if file.path == STDIN else place_of(row.label, data)
            if place is None or not self._known(place, Standing.NAMED):
                yield Mail(source, row.label, row.name, len(data), stamp, mtime, data, place)
        if not rows:
            self._survey.folder(directory.folder, *rows.usual)


class Rows(dict[str | None, Folder]):
    """Indexed by a message's mark, or by None. A row enters the survey when it is first asked for."""

    def __init__(self, survey: Survey, labeller: Labeller, directory: Directory) -> None:
        self._survey, self._labeller, self._directory = survey, labeller, directory
        self.usual = labeller.decide(directory.below, is_maildir=bool(directory.maildir_parts))

    def __missing__(self, mark: str | None) -> Folder:
        directory = self._directory
        decision = self._labeller.decide(directory.below, mark, is_maildir=bool(directory.maildir_parts))
        name = directory.folder if decision == self.usual else f"{directory.folder} [{mark}]"
        return self.setdefault(mark, self._survey.folder(name, *decision))
