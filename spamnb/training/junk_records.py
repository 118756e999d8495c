"""The record of each message that has had to do with Junk. Sweeps write it, and training reads it too."""

import json
from typing import Literal, NamedTuple

from spamnb.errors import DataError
from spamnb.store.model_file import ModelFile

# Each account has a notebook, in which each record is named by its message's fingerprint.
NOTEBOOK_PREFIX, RECORD_PREFIX = "sweep ", "message "
TIME_PREFIX = "last "  # of the notes that say when the account was last swept, and the like
DAMAGED = "the model's record of earlier sweeps is damaged"

# moving:    a sweep has begun to move it to Junk. This is saved before the move's first command.
# moved:     a sweep put it in Junk.
# marked:    `filter` or `serve` called it spam, and it was delivered to Junk; or another model swept it.
# confirmed: spamnb put it in Junk, and the user agreed.
# found:     somebody else put it in Junk.
# rescuing:  `review --rescue` has begun to move it to the inbox.
# rescued:   the user took it out of Junk.
# undoing:   `sweep --undo` has begun to move it to the inbox.
# gone:      it left Junk, and turned up in no folder.
JunkStatus = Literal[
    "moving", "moved", "marked", "confirmed", "found", "rescuing", "rescued", "undoing", "gone"
]
SWEPT_STATUSES = ("moving", "moved", "undoing")
GUESS_STATUSES = ("moving", "moved", "marked")  # these await the user's word
RETURNING_STATUSES = ("rescuing", "undoing")


class JunkRecord(NamedTuple):
    """The last thing that happened to a message which is in Junk, has been there, or is on its way."""

    status: JunkStatus
    # While it is being moved, these name its originals.
    uidvalidity: str = ""
    keys: tuple[str, ...] = ()
    junked_at: float = 0.0  # when spamnb put it in Junk, if it did
    left_at: float = 0.0  # when it was seen to have left

    @classmethod
    def from_json(cls, text: str) -> "JunkRecord":
        try:
            status, uidvalidity, keys, *rest = json.loads(text)
            return cls(status, uidvalidity, tuple(keys), *rest)
        except (ValueError, TypeError):
            raise DataError(DAMAGED) from None


def identity_in(fingerprint: str) -> bytes:
    """Gives the identity of the message that a fingerprint stands for."""
    return bytes.fromhex(fingerprint.partition("-")[0])


def junk_statuses(file: ModelFile) -> dict[bytes, JunkStatus]:
    """Gives, by identity, the status of the messages that a sweep moved or that the user confirmed."""
    statuses: dict[bytes, JunkStatus] = {}
    for notebook, name, text in file.read(file.ledger.notes):
        if notebook.startswith(NOTEBOOK_PREFIX) and name.startswith(RECORD_PREFIX):
            status, identity = (
                JunkRecord.from_json(text).status,
                identity_in(name.removeprefix(RECORD_PREFIX)),
            )
            if status in (*SWEPT_STATUSES, "confirmed") and statuses.get(identity) != "confirmed":
                statuses[identity] = status
    return statuses
