"""What the names of files and directories mean in the stores of various mail programs."""

import os
import re
from collections.abc import Collection

from spamnb.mailboxes.labels.names import decoded, role_of

_COMPRESSED = r"(?:\.(?:gz|bz2|xz))?"
_SUFFIXES = re.compile(rf"(?i)(?:\.(?:mbox|mbx|mbs|sbd|eml|(?:partial\.)?emlx|txt))*{_COMPRESSED}\Z")
_MESSAGE_FILE = re.compile(rf"(?i)\.emlx?{_COMPRESSED}\Z")
_MBOX_FILE = re.compile(rf"(?i)(?:\Ambox|\.mbox|\.mbx|\.mbs){_COMPRESSED}\Z")
_LEVEL_DOT = re.compile(r"\.(?!(?:com|net|org)\b)")  # not the one in "spam.org list"
_DELETED_MH_FILE = re.compile(r"[,#][0-9]+")
_BOOKKEEPING_FILE = re.compile(
    r"(?is)\..*|dovecot[-.].*|courier(?:imap|pop).*|cyrus\.(?:index|cache|header|squat)"
    r"|maildirfolder|subscriptions|maildirsize|table_of_contents|thumbs\.db|desktop\.ini|cmds|filterlog\.html"
    r"|.*\.(?:msf|dat|js|ini|plist|emlxpart|lock|cmeta|ev-summary|ibex\.index(?:\.data)?|json|sqlite)"
)
_BOOKKEEPING_DIRECTORY = re.compile(
    r"(?s)\.(?:git|hg|svn|imap|notmuch|mu|offlineimap|nnmaildir)|__MACOSX|courierimap\w+|.*\.mozmsgs"
)


def own_name(path: str) -> str:
    """The entry that names the folder at this path. Apple Mail exports Junk as "Junk.mbox/mbox"."""
    parent, name = os.path.split(os.path.abspath(path))
    return os.path.basename(parent) if name == "mbox" and is_apple_mailbox(parent) else name


def folder_name(entry: str) -> str:
    """The name that a mail program shows for a file or directory."""
    return decoded(_SUFFIXES.sub("", entry, count=1).removeprefix(".")) or entry


def levels_of(entry: str) -> list[str]:
    """The nested folders that one name stands for, as in ".Lists.Junk" or "INBOX.Junk"."""
    name = folder_name(entry)
    return [name] if role_of(name) else _LEVEL_DOT.split(name)


def is_message_file(path: str) -> bool:
    return _MESSAGE_FILE.search(path) is not None


def is_named_like_mbox(path: str) -> bool:
    """Whether a file is a folder even if it holds one message or none."""
    name = os.path.basename(path)
    if _MBOX_FILE.search(name) or os.path.exists(f"{path}.msf"):
        return True
    return not name[-1:].isdigit() and role_of(re.sub(rf"{_COMPRESSED}\Z", "", name)) is not None


def is_deleted_file(name: str) -> bool:
    return _DELETED_MH_FILE.fullmatch(name) is not None


def is_bookkeeping_file(name: str) -> bool:
    return _BOOKKEEPING_FILE.fullmatch(name) is not None


def is_bookkeeping_directory(name: str) -> bool:
    return _BOOKKEEPING_DIRECTORY.fullmatch(name) is not None


def is_apple_mailbox(directory: str) -> bool:
    return directory.rstrip(os.sep).lower().endswith((".mbox", ".imapmbox"))


def is_program_store(files: Collection[str]) -> bool:
    """Whether a mail program owns the directory, so that its text files are settings and not documents."""
    return any(
        name.endswith(".msf") or name in ("prefs.js", "profiles.ini", ".mh_sequences") for name in files
    )
