"""Finds the messages of one local source, and counts each in its folder."""

import os
import time
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cache, cached_property

from spamnb.errors import UsageError
from spamnb.mailboxes.formats import DELETED, layout, maildir
from spamnb.mailboxes.formats.mail_file import MailFile, emlx_status
from spamnb.mailboxes.labeller import (
    INBOX,
    Flags,
    FolderLabel,
    Known,
    Labeller,
    LabelSource,
    was_put_by_sweep,
)
from spamnb.mailboxes.mail import Mail, copy_key_of
from spamnb.mailboxes.maildir_mailbox import file_copy_key, list_files
from spamnb.mailboxes.strays import Strays
from spamnb.mailboxes.tree import Directory, Inode, inode_of, regular_file, walk
from spamnb.mailboxes.types import BOOKKEEPING, STDIN, FileLabel, Folder, NotMail, Source, Survey, cause_of
from spamnb.settings import MAX_MESSAGE_BYTES, SPAM

SINGLE_MESSAGES = "single messages"
_WHOLE_ACCOUNTS = ("Maildir", "mail")  # the names of folders that hold all mail, and not what was filed
_GIVEN = "given as "  # with a label after it, the mark of a file to which the user gave that label


def is_one_message(path: str) -> bool:
    """Tells whether a path is a regular file and not an mbox. A pipe is not opened, which would drain it."""
    return os.path.isfile(path) and not MailFile(path, MAX_MESSAGE_BYTES).is_folder


def file_label(path: str, label: str) -> FileLabel:
    """Gives the record by which later scans know that the message in this file has this label."""
    path = os.path.realpath(path)
    directory, name = os.path.split(path)
    if folder := maildir.maildir_of_file(path):
        return FileLabel(folder, maildir.split_flags(name)[0], label)
    return FileLabel(directory, _loose_file_key(name, os.stat(path)), label)


def _loose_file_key(name: str, status: os.stat_result) -> str:
    """Tells a file from a later one of the same name, since MH renumbers its messages."""
    return f"{name}/{status.st_size}"


class LocalScan:
    """Iterates over the messages in one local file or directory tree, and counts them in the survey.

    `named` holds the inodes of all the run's sources. One that lies inside this one is left to its own scan.
    """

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
        self._maildir = maildir.maildir_of(self._path) if self._is_directory else None
        self._labeller = Labeller(source, layout.own_levels(self._maildir or self._path), labelled)
        self._rows: dict[tuple[str, str | None, Flags], tuple[Folder, LabelSource | None]] = {}
        self._incomplete: set[str] = set()  # paths at which a copy may have been missed
        # What the user gave a label or a class is to be learned, even if it is no mail.
        self._strays = None if source.label or source.kind == "by-folder" else Strays(self._path)
        self._only_given = source.kind == "files"
        self._marks = defaultdict[str, dict[str, str]](dict)  # of the files with labels, by folder and key
        for folder, key, label in source.file_labels:
            self._marks[folder][key] = _GIVEN + label
        if not self._is_directory:
            self._refuse_a_file_without_label(source)

    def __iter__(self) -> Iterator[Mail]:
        if not self._is_directory:
            yield from self._named_file()
        elif self._only_given:
            self._incomplete.add(self._path)
            parts = filter(os.path.isdir, (os.path.join(self._path, name) for name in maildir.MESSAGE_DIRS))
            yield from self._maildir_folder(Directory(self._path, self._path, maildir_parts=tuple(parts)))
        elif self._maildir:
            self._incomplete.add(self._path)  # only one of cur/ and new/
            yield from self._maildir_folder(Directory(self._path, self._path, maildir_parts=(self._path,)))
        else:
            yield from self._tree()
        self._record_complete_folders()

    def _refuse_a_file_without_label(self, source: Source) -> None:
        """Raises UsageError if the source is one message that neither an option nor its name labels."""
        path = self._path
        name = "standard input" if path == STDIN else path
        if source.kind == "by-folder":
            raise UsageError(f"{name} is not a folder, so it has no subfolders to take classes from")
        if self._labeller.for_single_message():
            return
        # A pipe cannot be looked into without using it up.
        if path != STDIN and (os.path.isfile(path) or not os.path.exists(path)):
            file = MailFile(path, MAX_MESSAGE_BYTES)
            if file.is_folder or file.fault:
                return
        raise UsageError(f"nothing says whether {name} is ham or spam; give it with --ham or --spam")

    def _named_file(self) -> Iterator[Mail]:
        """Yields the messages of a source that is a file, a pipe or standard input."""
        path = self._path
        is_file = path != STDIN and os.path.isfile(path)
        mtime = os.path.getmtime(path) if is_file else time.time()
        file = MailFile(path, MAX_MESSAGE_BYTES)
        if not is_file:
            self._incomplete.add(path)
        if file.is_folder:
            yield from self._mbox(file, Directory(path, path), mtime)
        elif file.fault:
            self._report(path, file.fault)
        else:
            row = self._survey.folder(
                SINGLE_MESSAGES, (self._labeller.for_single_message() or FolderLabel()).label
            )
            row.messages += 1
            data = file.first.data
            yield Mail(path, row.label, row.name, len(data), file.stamp, mtime, data, is_correction=True)

    def _tree(self) -> Iterator[Mail]:
        """Yields the messages of every folder in a source that is a directory."""
        for directory in walk(self._path, self._report, self._named):
            if directory.temporary:
                self._survey.folder(directory.path, None, "temporary files")
            if directory.maildir_parts:
                yield from self._maildir_folder(directory)
            yield from self._loose_files(directory)
        if not self._rows and self._path not in self._incomplete:
            self._row(Directory(self._path, self._path))

    def _maildir_folder(self, directory: Directory) -> Iterator[Mail]:
        """Yields the messages of one Maildir folder that are not yet known, without opening any file."""
        usual, usual_source = (Folder(directory.path), None) if self._only_given else self._row(directory)
        folder_path = self._maildir or os.path.abspath(directory.path)
        meanings, marks = maildir.FlagLetters(folder_path), self._marks_in(folder_path)
        # new/ is listed before cur/, so that a message on its way between them is not missed.
        listings = [(part, self._names_in(part)) for part in reversed(directory.maildir_parts)]
        for part, names in reversed(listings):
            prefix, is_new = os.path.join(part, ""), os.path.basename(os.path.abspath(part)) == "new"
            for name in names:
                path = prefix + name
                unique, letters = maildir.split_flags(name)
                mark = marks.get(os.path.basename(unique)) if marks else None
                if name[0] == "." and not mark:
                    self._report(path, BOOKKEEPING)
                elif usual_source is None and not mark:
                    usual.messages += 1
                elif maildir.TRASHED_FLAG in letters and not mark:
                    self._row(directory, DELETED)[0].messages += 1
                elif status := regular_file(path, self._report):
                    if inode_of(status) in self._named:
                        self._incomplete.add(path)
                        continue
                    flags = meanings.of_file(name, is_new=is_new)
                    row, label_source = self._row(directory, mark, flags)
                    row.messages += 1
                    size, mtime = status.st_size, status.st_mtime
                    key = file_copy_key(row.label, folder_path, unique, status)
                    if label_source is not None and not self._known(key, label_source):
                        stamp = maildir.delivery_time(name)
                        yield Mail(
                            path,
                            row.label,
                            row.name,
                            size,
                            stamp,
                            mtime,
                            None,
                            key,
                            label_source=label_source,
                            is_read=maildir.SEEN_FLAG in letters,
                            is_swept=was_put_by_sweep(flags, in_junk=row.label == SPAM),
                        )

    def _marks_in(self, folder: str) -> dict[str, str]:
        """Gives the marks of the files in a folder that have labels of their own, by their keys."""
        return self._marks.get(os.path.realpath(folder), {}) if self._marks else {}

    def _names_in(self, part: str) -> list[str]:
        """Lists cur/ or new/, and notes if some of its messages may be missing from the list."""
        try:
            if part != self._path and inode_of(os.stat(part)) in self._named:
                self._incomplete.add(part)
                return []
            names, is_complete = list_files(part)
            if not is_complete:
                self._incomplete.add(part)
            buckets = [
                name for name in names if len(name) == 2 and maildir.is_bucket(os.path.join(part, name))
            ]
            for bucket in buckets:
                names.remove(bucket)
                names += [os.path.join(bucket, name) for name in self._names_in(os.path.join(part, bucket))]
            return names
        except OSError as error:
            self._report(part, cause_of(error))
            return []

    def _loose_files(self, directory: Directory) -> Iterator[Mail]:
        """Yields the messages in a directory's own files, such as .eml, .emlx, MH and mbox files."""
        folder_path = os.path.abspath(directory.path)
        sequences, marks = layout.mh_flags(directory.path, directory.files), self._marks_in(folder_path)
        label_of = cache(lambda mark, flags: self._folder_label(directory, mark).for_copy(flags))
        for name in directory.files:
            path = os.path.join(directory.path, name)
            if layout.is_deleted_mh_file(name):
                self._row(directory, DELETED)[0].messages += 1
                continue
            if not (status := regular_file(path, self._report)):
                continue
            if inode_of(status) in self._named:
                self._incomplete.add(path)
                continue
            mark, flags = None, sequences.get(name, Flags.NONE)
            if name.endswith(".emlx"):
                mark, flags = emlx_status(path, status.st_size)
            given = marks.get(_loose_file_key(name, status)) if marks else None
            label, _, label_source = label_of(given, flags)
            key = file_copy_key(label, folder_path, name, status)
            # Only a file of one message can be known by this key: those in an mbox have their own.
            if mark or (label_source is not None and self._known(key, label_source)):
                self._row(directory, mark or given, flags)[0].messages += 1
                continue
            file = MailFile(path, MAX_MESSAGE_BYTES, in_program_store=directory.in_program_store)
            if file.is_folder:
                yield from self._mbox(file, directory.mbox(name), status.st_mtime)
            elif cause := file.fault or (
                self._strays and not given and self._strays.why_stray(directory, name, file.first.data)
            ):
                self._report(path, cause)
            else:
                row, label_source = self._row(
                    directory, DELETED if file.first.mark == DELETED else given, flags
                )
                row.messages += 1
                if label_source is not None:
                    data, stamp, mtime = file.first.data, file.stamp, status.st_mtime
                    yield Mail(
                        path,
                        row.label,
                        row.name,
                        len(data),
                        stamp,
                        mtime,
                        data,
                        key,
                        label_source=label_source,
                    )

    def _mbox(self, file: MailFile, directory: Directory, mtime: float) -> Iterator[Mail]:
        """Yields the messages of an mbox that are not yet known. The copy key is a hash of the content."""
        rows_before, keys = len(self._rows), set()
        for source, (data, stamp, mark, _, fault, flags) in file.messages():
            if fault:
                self._report(source, fault, file.path)
                continue
            row, label_source = self._row(directory, mark, flags or Flags.NONE)
            row.messages += 1
            if label_source is None:
                continue
            key = None if file.path == STDIN else copy_key_of(row.label, data)
            while key and key in keys:  # a second, identical copy needs a key of its own
                key = copy_key_of(row.label, key)
            keys.add(key)
            if key is None or not self._known(key, label_source):
                mail = Mail(source, row.label, row.name, len(data), stamp, mtime, data, key)
                is_read = flags is not None and not flags & Flags.UNREAD
                yield mail._replace(label_source=label_source, is_read=is_read)
        if len(self._rows) == rows_before:
            self._row(directory)

    def _folder_label(self, directory: Directory, mark: str | None = None) -> FolderLabel:
        """Gives the label of a directory's mail, or of those messages in it that bear a mark."""
        if mark and mark.startswith(_GIVEN):
            return FolderLabel(mark.removeprefix(_GIVEN), None, LabelSource.NAMED)
        levels = [level for path in directory.below for level in layout.levels_of(path)]
        if directory.below:
            class_name: str | None = layout.folder_name(os.path.basename(directory.below[0]))
            is_top = directory.has_dotted_folders or os.path.basename(directory.folder) in _WHOLE_ACCOUNTS
        else:
            class_name = INBOX if directory.maildir_parts else None
            is_top = not maildir.is_subfolder(self._maildir or self._path)
        return self._labeller.folder_label(levels, mark, is_top=is_top, class_name=class_name)

    def _row(
        self, directory: Directory, mark: str | None = None, flags: Flags = Flags.NONE
    ) -> tuple[Folder, LabelSource | None]:
        """Gives the survey row and the label source for such messages, and adds the row if it is new."""
        key = directory.folder, mark, flags
        if key not in self._rows:
            users_keywords = bool(flags & (Flags.JUNK | Flags.NOT_JUNK)) and not self._a_filter_sets_keywords
            label, skipped, label_source = self._folder_label(directory, mark).for_copy(
                flags, users_keywords=users_keywords
            )
            is_usual = (label, skipped) == self._folder_label(directory)[:2]
            name = directory.folder if is_usual else f"{directory.folder} [{mark or 'marked'}]"
            self._rows[key] = self._survey.folder(name, label, skipped), label_source
        return self._rows[key]

    @cached_property
    def _a_filter_sets_keywords(self) -> bool:
        """Whether a program sets $Junk and $NotJunk here. To find out, all folders are listed again."""
        for directory in walk(self._maildir or self._path, lambda name, cause: None, ()):
            meanings = maildir.FlagLetters(directory.path)
            names = sorted(name for part in directory.maildir_parts for name in self._names_in(part))
            if self._folder_label(directory).has_keywords_of_a_filter(
                meanings.of_file(name, is_new=True) for name in names
            ):
                return True
        return False

    def _report(self, name: str, cause: str, path: str | None = None) -> None:
        """Reports a problem and, if it may hide a message, notes that its folder is incomplete."""
        self._survey.report(name, cause)
        if not isinstance(cause, NotMail):
            self._incomplete.add(path or name)

    def _record_complete_folders(self) -> None:
        """Marks each folder that was listed completely, so that deletions from it count."""
        folders = {os.path.abspath(folder) for folder, _, _ in self._rows}
        incomplete = set()
        for path in map(os.path.abspath, self._incomplete):
            while path not in folders and path != os.path.dirname(path):
                path = os.path.dirname(path)
            incomplete.add(path)
        for (folder, _, _), (row, label_source) in self._rows.items():
            if label_source is not None and (folder_path := os.path.abspath(folder)) not in incomplete:
                row.listed_location = folder_path
