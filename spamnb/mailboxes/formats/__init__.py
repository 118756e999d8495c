"""The ways in which mail programs keep messages in files."""

from typing import NamedTuple

DELETED = "deleted"


class Stored(NamedTuple):
    """A message together with what its container says about it."""

    data: bytes
    stamp: float | None = None
    mark: str | None = None  # DELETED, or where Gmail filed it: "spam", "trash", "sent", "drafts", "chats"
    in_mbox: bool = False
    fault: str | None = None  # why there is no data
