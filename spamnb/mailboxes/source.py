"""A place that the user named as holding mail."""

from typing import Literal, NamedTuple

STDIN = "-"


class Source(NamedTuple):
    """A path, "-" or an IMAP URL, and how its messages get their labels.

    "by-folder" makes a class of each subfolder. "index" is a file of `label path` lines.
    """

    location: str
    label: str | None = None
    kind: Literal["mail", "by-folder", "index"] = "mail"


def is_url(location: str) -> bool:
    return location.lower().startswith(("imap://", "imaps://"))
