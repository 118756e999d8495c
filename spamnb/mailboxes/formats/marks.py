"""Reads the headers in which mail programs note, inside an mbox, what became of a message."""

import re
from functools import lru_cache

from spamnb.mailboxes.formats import DELETED
from spamnb.mailboxes.labels.names import is_chat_label, role_of

_NOTES = re.compile(
    rb"\n[Xx]-((?i:Gmail-Labels|Mozilla-Status|Status|IMAP)):((?:.{0,4000}+)(?:\n[ \t].{0,4000}+){0,200}+)"
)
_MOZILLA_EXPUNGED = re.compile(rb"[0-9A-Fa-f]{3}[89A-Fa-f]")  # bit 0x0008
_LABEL = re.compile(r'"[^"]*"|[^,"]+')
_LONGEST_LABELS = 4000  # decoding takes quadratic time
_STRONGEST_FIRST = ("chats", "trash", "drafts", "spam", "sent")


def mark_in(header: bytes) -> str | None:
    if not (found := _NOTES.findall(header)):
        return None
    # The mail program writes its note on top, so a sender's forgery further down loses.
    notes = {name.lower(): value.strip() for name, value in reversed(found)}
    if _MOZILLA_EXPUNGED.fullmatch(notes.get(b"mozilla-status", b"")):
        return DELETED
    if re.fullmatch(rb"[AFT]*D[AFT]*", notes.get(b"status", b"").replace(b" ", b"")):
        return DELETED
    if b"imap" in notes and b"FOLDER INTERNAL DATA" in header:
        return "folder data"
    return _gmail_mark(notes.get(b"gmail-labels", b"")[:_LONGEST_LABELS])


@lru_cache(maxsize=256)
def _gmail_mark(value: bytes) -> str | None:
    labels = _LABEL.findall(_decoded(" ".join(value.decode(errors="replace").split())))
    if any(role_of(label) == "ham" for label in labels):
        # Beside Inbox, a label such as "Bulk" is one that the user made up.
        labels = [label for label in labels if label.strip().lower() in _STRONGEST_FIRST]
    marks = {"chats" if is_chat_label(label) else role_of(label) for label in labels}
    return next((mark for mark in _STRONGEST_FIRST if mark in marks), None)


def _decoded(value: str) -> str:
    if "=?" not in value:
        return value
    from email.headerregistry import HeaderRegistry

    try:
        return str(HeaderRegistry()("X-Gmail-Labels", value))
    except UnicodeError:  # a word that decodes to half a surrogate pair
        return value
