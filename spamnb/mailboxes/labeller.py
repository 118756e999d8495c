"""Says what kind of folder a copy of a message lies in, and what its flags mean, for every command.

The result is evidence: a label, and where that label comes from. training/labels.py weighs the evidence.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum, IntFlag, auto
from typing import Literal, NamedTuple

from spamnb.mailboxes.folder_names import SKIPPED_MEANINGS, is_inbox, meaning_of_path
from spamnb.mailboxes.types import Source
from spamnb.settings import HAM, SPAM, UNSURE
from spamnb.text import printable

INBOX = "INBOX"
COPIES = "copies of other folders"  # why a view such as All Mail is skipped
# A Gmail export marks good mail as one of these. They change its label source, and not its label.
IN_INBOX, ARCHIVED = "inbox", "archived"

FolderRole = Literal["inbox", "junk", "sent", "ordinary"]
# The labels that the user gave to folders with `train`. None stands for a folder that was forgotten.
GivenLabels = Mapping[str, str | None]


class LabelSource(IntEnum):
    """Where the label of one copy of a message comes from, weakest first. Models store these numbers."""

    VIEW = 0  # in a view such as All Mail, which may only repeat another folder
    UNREAD = 1  # in the inbox, where it may be spam that nobody has seen yet
    READ = 2  # in the inbox, and opened
    TRASH = 3  # no label: people trash good mail too
    JUNK = 4  # in a spam folder, though a filter may have put it there
    FILED = 5  # answered, flagged, or put in a folder of the user's own
    NAMED = 6  # the user gave its folder the label
    MARKED = 7  # the user marked this very message, with $Junk or $NotJunk
    SENT = 8  # no label: the user wrote it


# A scan calls this with the key of each copy. True means that the copy was learned, and need not be read.
Known = Callable[[int, LabelSource], bool]


class Flags(IntFlag):
    """The flags of one copy of a message. In a format that has no flags, all mail counts as read."""

    NONE = 0
    UNREAD = auto()
    KEPT = auto()  # answered or flagged
    JUNK = auto()
    NOT_JUNK = auto()
    SWEPT = auto()  # a sweep moved it to Junk
    UNDONE = auto()  # `sweep --undo` moved it back
    WAS_IN_JUNK = auto()  # a sweep has seen it there


# The keywords by which a sweep with any model tells spamnb's moves from the user's. MOVED is set before the
# move, and $Junk joins it once the message is in Junk.
MOVED, UNDONE, RESCUED = "spamnb-moved", "spamnb-undone", "spamnb-rescued"
JUNK_KEYWORDS = ["$Junk", MOVED]

_IMAP_FLAGS = {
    "\\answered": Flags.KEPT,
    "\\flagged": Flags.KEPT,
    "$junk": Flags.JUNK,
    "junk": Flags.JUNK,
    "$notjunk": Flags.NOT_JUNK,
    "notjunk": Flags.NOT_JUNK,
    "nonjunk": Flags.NOT_JUNK,
    MOVED: Flags.SWEPT,
    UNDONE: Flags.UNDONE,
    RESCUED: Flags.WAS_IN_JUNK,
}
LABEL_KEYWORDS = {name for name in _IMAP_FLAGS if not name.startswith("\\")}

_UNLABELLED_SOURCES = {"trash": LabelSource.TRASH, "sent": LabelSource.SENT}
_JUNK_KEYWORDS = Flags.JUNK | Flags.NOT_JUNK
_SWEEP_FLAGS = Flags.SWEPT | Flags.UNDONE | Flags.WAS_IN_JUNK
_FILTER_RUN_LENGTH = 3


def flags_of(imap_flags: Iterable[str]) -> Flags:
    """Converts the names of IMAP flags and keywords to Flags."""
    names = {name.lower() for name in imap_flags}
    flags = Flags.NONE if "\\seen" in names else Flags.UNREAD
    if names >= {MOVED, "$junk"}:
        names.remove("$junk")  # it is not the user's
        flags |= Flags.WAS_IN_JUNK
    for name in names:
        flags |= _IMAP_FLAGS.get(name, Flags.NONE)
    return flags


def was_put_by_sweep(flags: Flags, *, in_junk: bool) -> bool:
    """Tells whether a sweep's keyword says that it moved a message into Junk, or back out of it."""
    return (Flags.SWEPT if in_junk else Flags.UNDONE) in flags


def flags_from(*, read: object, kept: object) -> Flags:
    """Gives the Flags of a message from whether it was read, and whether it was answered or flagged."""
    return (Flags.NONE if read else Flags.UNREAD) | (Flags.KEPT if kept else Flags.NONE)


class FolderLabel(NamedTuple):
    """The label that a folder gives to its mail, or the reason why it gives none."""

    label: str | None = None
    skipped: str | None = None  # why its mail is not learned
    label_source: LabelSource | None = None  # None: its mail is not even read

    def for_copy(self, flags: Flags, *, users_keywords: bool = False) -> "FolderLabel":
        """Adjusts the folder's label for one message in it that has these flags.

        $Junk and $NotJunk change the label only with `users_keywords`, which says that no filter sets them.
        """
        if self.label_source not in (LabelSource.READ, LabelSource.JUNK):
            return self
        flags &= ~_SWEEP_FLAGS
        if users_keywords and flags & ~Flags.KEPT == Flags.NOT_JUNK:
            return FolderLabel(HAM, None, LabelSource.MARKED)
        if users_keywords and flags == Flags.JUNK:
            return FolderLabel(SPAM, None, LabelSource.MARKED)
        if self.label_source == LabelSource.JUNK:
            return self
        if flags & Flags.KEPT:
            return self._replace(label_source=LabelSource.FILED)
        # Having opened what a filter took for junk does not vouch for it.
        return self._replace(label_source=LabelSource.UNREAD) if flags & (Flags.UNREAD | Flags.JUNK) else self

    def has_keywords_of_a_filter(self, in_order_of_arrival: Iterable[Flags]) -> bool:
        """Tells from the flags in this folder whether a program, and not the user, sets $Junk and $NotJunk.

        A program marks mail that nobody has opened, and marks message after message as its folder would.
        """
        redundant, run = Flags.JUNK if self.label == SPAM else Flags.NOT_JUNK, 0
        for flags in in_order_of_arrival:
            run = run + 1 if flags & redundant else 0
            if run == _FILTER_RUN_LENGTH or (flags & _JUNK_KEYWORDS and flags & Flags.UNREAD):
                return True
        return False


class Labeller:
    """Labels the folders of one source.

    A folder is given as its levels, outermost first, such as ["Lists", "Python"]. `own_levels` are those of
    the source itself. Without `labelled`, the mail is only to be classified, and gets no labels.
    """

    def __init__(self, source: Source, own_levels: Sequence[str], labelled: bool) -> None:
        self._given, self._by_folder = source.label, source.kind == "by-folder"
        self._own_levels, self._labelled = own_levels, labelled

    def folder_label(
        self,
        below: Sequence[str],
        mark: str | None = None,
        *,
        is_top: bool = False,
        class_name: str | None = None,
    ) -> FolderLabel:
        """Gives the label of the folder that the levels `below` lead to from the source.

        `mark` is a mail program's note on a message, such as "trash" in a Gmail export. The top of a mailbox
        is its inbox, unless its name says more. With --by-folder, `class_name` overrides the first level.
        """
        meaning = self._meaning(below, None if mark in (IN_INBOX, ARCHIVED) else mark)
        if meaning == "virtual":
            if self._labelled and not self._by_folder and self._given in (None, HAM):
                return FolderLabel(HAM, None, LabelSource.VIEW)
            return FolderLabel(skipped=COPIES)
        if meaning not in (None, HAM, SPAM):
            return FolderLabel(None, meaning, _UNLABELLED_SOURCES.get(meaning) if self._labelled else None)
        if not self._labelled:
            return _named(None)
        if self._by_folder:
            name = class_name or next(iter(below), None)
            return _named(printable(name)) if name else FolderLabel(skipped="not in a subfolder")
        if self._given:
            if meaning and (meaning == SPAM) != (self._given == SPAM):
                return FolderLabel(skipped=f"filed as {meaning}, but inside a folder given as {self._given}")
            return _named(self._given)
        if meaning == SPAM:
            return FolderLabel(SPAM, None, LabelSource.JUNK)
        innermost = ["", *self._own_levels, *below][-1]
        if innermost.lower() == UNSURE:  # a filter put it there, and nobody has looked yet
            return FolderLabel(HAM, None, LabelSource.UNREAD)
        is_inbox_folder = is_inbox(innermost) or (is_top and not meaning)
        in_inbox = mark == IN_INBOX or (mark != ARCHIVED and is_inbox_folder)
        return FolderLabel(HAM, None, LabelSource.READ if in_inbox else LabelSource.FILED)

    def for_single_message(self) -> FolderLabel | None:
        """Gives the label of a source that is one message, or None if nothing says what it is."""
        if not self._labelled:
            return _named(None)
        label = self._given or meaning_of_path(self._own_levels)
        return _named(label) if self._given or label in (HAM, SPAM) else None

    def _meaning(self, below: Sequence[str], mark: str | None) -> str | None:
        """Gives what the folder's path, or else the message's mark, says that the mail is."""
        names_decide = self._labelled and self._given is None and not self._by_folder
        # Otherwise the user overrules the source's own name, even where the marks of its messages repeat it.
        overruled = None if names_decide else meaning_of_path(self._own_levels)
        meaning = meaning_of_path(below if overruled else [*self._own_levels, *below])
        is_skipped = meaning in SKIPPED_MEANINGS - {"virtual"}
        return meaning if is_skipped or mark in (None, overruled) else mark


def _named(label: str | None) -> FolderLabel:
    return FolderLabel(label, None, LabelSource.NAMED)


def folder_role(steps: Iterable[tuple[str, Sequence[str]]], given: GivenLabels) -> FolderRole | None:
    """Gives the role of a folder other than the inbox, or None for Trash, Drafts, views and the like.

    The steps lead from the top of the mailbox to the folder. Each is a key that `given` may hold, with the
    levels that it adds to the path. The nearest given label decides, unless a name further down says more.
    """
    label, is_forgotten, levels = None, False, list[str]()
    for key, added in steps:
        if key in given:
            label, is_forgotten, levels = given[key], given[key] is None, []
        else:
            levels += added
    if is_forgotten:
        return None
    source = Source("", None if meaning_of_path(levels) else label)
    label, _, label_source = Labeller(source, (), labelled=True).folder_label(levels)
    if label_source == LabelSource.SENT:
        return "sent"
    if label == SPAM:
        return "junk"
    return "ordinary" if label == HAM and label_source != LabelSource.VIEW else None
