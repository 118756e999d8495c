"""How much the place and the flags of one copy of a message say about its label."""

from collections.abc import Callable
from enum import IntEnum


class Standing(IntEnum):
    """Weakest first: among the copies of a message, the strongest decides. Models store these numbers."""

    VIEW = 0  # in a label or a view such as All Mail, which may only repeat another folder
    UNREAD = 1  # in the inbox, where it may be spam that nobody has seen yet
    READ = 2  # in the inbox, and opened
    TRASH = 3  # no label: people trash good mail too
    JUNK = 4  # in a spam folder, though a filter may have put it there
    FILED = 5  # answered, flagged, or put in a folder of the user's own
    NAMED = 6  # the user gave its folder the label
    MARKED = 7  # the user marked this very message, with $Junk or $NotJunk
    SENT = 8  # no label: the user wrote it


# Told of each copy that a scan meets, by its place. It answers whether that copy need not be read.
Known = Callable[[int, Standing], bool]
