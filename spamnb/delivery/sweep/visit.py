"""One look into one folder: which messages are new there, and which have been dealt with."""

from collections.abc import Iterator
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from spamnb.delivery.log import cause_of
from spamnb.delivery.sweep.events import Heading, Note, Report
from spamnb.delivery.sweep.mailbox import Folder, Mailbox
from spamnb.delivery.sweep.memory import Memory, Progress
from spamnb.errors import DataError
from spamnb.message import decode_header, identity, parse

# In a folder not seen before, so many of the last arrivals are searched for mail dragged out of Junk.
LOOK_BACK = 200


class Arrival(NamedTuple):
    key: str
    raw: bytes
    identity: bytes
    # Survives a move, but differs when the same message is delivered again.
    fingerprint: str
    heading: Heading


class Visit:
    def __init__(self, mailbox: Mailbox, folder: Folder, memory: Memory, report: Report) -> None:
        self.folder = folder
        self._mailbox, self._memory, self._report = mailbox, memory, report
        listing = mailbox.listing(folder)
        self.keys, self.epoch = listing.keys, f"{folder.kind} {listing.epoch}"
        before = memory.progress(folder.name)
        self.is_first = not before or before.epoch != self.epoch
        self.seen: dict[str, str] = {}
        if before and not self.is_first:
            self.seen = {key: before.seen[key] for key in self.keys if key in before.seen}
        # Only the inbox's unread mail is judged on a first visit.
        self._unread = set(mailbox.unread(folder)) if self.is_first and folder.kind == "inbox" else set()
        if not before and folder.kind != "junk":
            wanted = self._unread.union(mailbox.latest(folder, LOOK_BACK))
            self.seen = {key: "" for key in self.keys if key not in wanted}

    def is_new_mail(self, key: str) -> bool:
        return not self.is_first or key in self._unread

    def arrivals(self, failed: set[str]) -> Iterator[Arrival]:
        """The messages not yet seen. The source of one that cannot be read just now is added to `failed`."""
        unseen = (key for key in self.keys if key not in self.seen)
        keys = [key for key in unseen if self._mailbox.source(self.folder, key) not in failed]
        for key, content in self._mailbox.read(self.folder, keys):
            source = self._mailbox.source(self.folder, key)
            try:
                if not isinstance(content, bytes):
                    raise content
                arrival = _arrival(key, content, source, self.folder)
            except DataError as error:
                self.seen[key] = ""
                self._report(Note(f"skipped {source}: {error}"))
            except Exception as error:
                failed.add(source)
                self._report(Note(f"skipped {source}: {cause_of(error)}", unfinished=True))
            else:
                yield arrival

    def record(self) -> None:
        self._memory.set_progress(self.folder.name, Progress(self.epoch, dict(self.seen)))


def identity_in(fingerprint: str) -> str:
    return fingerprint.partition("-")[0]


def _arrival(key: str, raw: bytes, source: str, folder: Folder) -> Arrival:
    message = parse(raw)
    digest = identity(message)
    delivery = xxh3_64_hexdigest(b"".join(message.first.get(b"received", b"").split()))
    heading = Heading(source, folder.name, decode_header(message.first.get(b"from", b"")), message.subject)
    return Arrival(key, raw, digest, f"{digest.hex()}-{delivery}", heading)
