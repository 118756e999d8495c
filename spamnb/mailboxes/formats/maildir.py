"""The layout of a Maildir, and the names of its files."""

import os
import re
import time
from collections.abc import Callable, Container
from contextlib import suppress
from functools import lru_cache
from string import ascii_lowercase
from typing import TypeVar

from spamnb.locks import open_unguarded
from spamnb.mailboxes.labeller import JUNK_KEYWORDS, MOVED, RESCUED, UNDONE, Flags, flags_of

MESSAGE_DIRS = ("cur", "new")
SEEN_FLAG, TRASHED_FLAG = "S", "T"
# No keyword letter means the same to every program, so a sweep puts its keyword in the name, as a field.
SWEEP_FIELD = re.compile(f",({MOVED}|{UNDONE}|{RESCUED})")

_Result = TypeVar("_Result")
_DELIVERY_TIME = re.compile(r"[0-9]{9,10}(?=[._])")
_SYSTEM_FLAGS = {"S": "\\Seen", "R": "\\Answered", "F": "\\Flagged"}
_KEYWORD_LINE = re.compile(r"(?m)^(1?[0-9]|2[0-5]) +(\S+)")
_BUCKET = re.compile(r"[0-9a-f]{2}")
_CLOCK_TICK_NS = 50_000_000


def is_maildir(subfolders: Container[str]) -> bool:
    """Tells whether a directory with these subdirectories is a Maildir."""
    return "cur" in subfolders or ("new" in subfolders and "tmp" in subfolders)


def maildir_of(directory: str) -> str | None:
    """Returns the absolute path of the Maildir if this directory is its cur/ or new/, and otherwise None."""
    parent, name = os.path.split(os.path.abspath(directory))
    if name not in MESSAGE_DIRS:
        return None
    siblings = [sibling for sibling in (*MESSAGE_DIRS, "tmp") if os.path.isdir(os.path.join(parent, sibling))]
    return parent if is_maildir(siblings) else None


def is_bucket(path: str) -> bool:
    """Tells whether an entry of cur/ is one of the directories over which Evolution spreads its cache."""
    return (
        _BUCKET.fullmatch(path, len(path) - 2) is not None and path[-3:-2] == os.sep and os.path.isdir(path)
    )


def maildir_of_file(path: str) -> str | None:
    """Returns the absolute path of the Maildir folder whose message this file is, and otherwise None."""
    directory = os.path.dirname(os.path.abspath(path))
    return maildir_of(os.path.dirname(directory) if is_bucket(directory) else directory)


def is_subfolder(directory: str) -> bool:
    """Tells whether a directory lies directly inside a Maildir, as a Maildir++ folder does."""
    return os.path.isdir(os.path.join(os.path.dirname(os.path.abspath(directory)), "cur"))


def split_flags(name: str) -> tuple[str, str]:
    """Splits a file name into the unique part, which never changes, and the flag letters after ":2,"."""
    unique, _, flags = name.rpartition("2,")
    return (unique[:-1], flags) if unique.endswith((":", ";", "!")) else (name, "")


class FlagLetters(dict[str, Flags]):
    """Maps the flag letters of a file name, such as "RS", to their Flags in one Maildir folder.

    `names` gives the IMAP flag or keyword for each letter. Those for a to z come from the file
    dovecot-keywords.
    """

    def __init__(self, folder: str) -> None:
        path, lines = os.path.join(folder, "dovecot-keywords"), []
        if os.path.isfile(path):
            # If it is unreadable, it is reported with the folder's other files.
            with suppress(OSError), open(path, errors="replace", opener=open_unguarded) as file:
                lines = _KEYWORD_LINE.findall(file.read())
        self.names = _SYSTEM_FLAGS | {ascii_lowercase[int(number)]: name for number, name in lines}

    def __missing__(self, letters: str) -> Flags:
        return self.setdefault(letters, flags_of(self.names.get(letter, "") for letter in letters))

    def of_file(self, name: str, *, is_new: bool) -> Flags:
        """Returns the flags in a file name. `is_new` says that the file is in new/.

        A name in cur/ that lacks ":2," counts as read, since Thunderbird and some scripts never write flags.
        """
        unique, letters = split_flags(name)
        flags = self[letters] if is_new or unique != name else Flags.NONE
        if field := SWEEP_FIELD.search(unique):
            flags |= flags_of(JUNK_KEYWORDS if field[1] == MOVED else [field[1]]) & ~Flags.UNREAD
        return flags


def delivery_time(name: str) -> float | None:
    """Returns the Unix time with which a Maildir file's name starts, or None if there is none."""
    digits = _DELIVERY_TIME.match(name)
    return float(digits[0]) if digits else None


def following_renames(action: Callable[[str], _Result], path: str) -> _Result:
    """Calls `action(path)`, and again with the new path if a mail client has just renamed the file."""
    try:
        return action(path)
    except FileNotFoundError:
        directory, name = os.path.split(path)
        if owner := maildir_of(directory):
            for part in MESSAGE_DIRS:
                if moved := _paths_by_unique_name(os.path.join(owner, part)).get(split_flags(name)[0]):
                    return action(moved)
        raise


def _paths_by_unique_name(directory: str) -> dict[str, str]:
    """Maps the unique part of each file name in a directory to the file's path.

    The listing is cached while the directory is unchanged, since a client may rename thousands of files at
    once.
    """
    mtime_ns = os.stat(directory).st_mtime_ns
    if time.time_ns() - mtime_ns < _CLOCK_TICK_NS:  # a further change might not move the mtime
        _cached_listing.cache_clear()
    return _cached_listing(directory, mtime_ns)


@lru_cache(maxsize=len(MESSAGE_DIRS))
def _cached_listing(directory: str, mtime_ns: int) -> dict[str, str]:
    return {split_flags(name)[0]: os.path.join(directory, name) for name in os.listdir(directory)}
