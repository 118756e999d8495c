"""Finds and parses the messages of one folder that no sweep has dealt with yet."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from spamnb.classify.filter import Filter
from spamnb.delivery.log import cause_of
from spamnb.delivery.sweep.output import EventHandler, MessageSummary, Note
from spamnb.delivery.sweep.state import FolderState, SweepState, with_lately_read
from spamnb.errors import DataError, InputOutputError, SpamnbError
from spamnb.mailboxes import Mail
from spamnb.mailboxes.labeller import Flags, was_put_by_sweep
from spamnb.mailboxes.mailbox import Mailbox, MailFolder
from spamnb.message import Message, arrival_time, decode_header, identities_of, original_of, parse
from spamnb.message.own_verdict import own_verdict
from spamnb.results import Learned
from spamnb.training.labels import is_junked_by_spamnb
from spamnb.training.sources import remembered_labels

# In a folder not seen before, this many of the latest messages are searched for mail dragged out of Junk.
LOOK_BACK = 200

_RECIPIENT_FIELDS = (b"delivered-to", b"x-delivered-to", b"x-original-to", b"envelope-to", b"x-envelope-to")


class FoundMessage(NamedTuple):
    """A parsed message, with where a sweep found it."""

    folder: MailFolder
    key: str
    flags: Flags
    mail: Mail
    message: Message
    identities: list[bytes]  # its own, by which a model may know it
    learned_identities: list[bytes]  # those of what is learned, which in a filter's report is the original
    fingerprint: str  # survives a move, but differs when the same message is delivered again

    @property
    def arrival(self) -> float:
        return arrival_time(self.message, self.mail.stamp, self.mail.mtime)

    @property
    def summary(self) -> MessageSummary:
        sender = decode_header(self.message.first.get(b"from", b""))
        return MessageSummary(self.mail.source, self.folder.name, sender, self.message.subject)


def is_guess_in_junk(found: FoundMessage, learned: Learned | None, state: SweepState) -> bool:
    """Tells whether a message that this model's sweeps did not move is in Junk by spamnb's doing."""
    return is_junked_by_spamnb(
        own_verdict(found.message),
        is_swept=was_put_by_sweep(found.flags, in_junk=True),
        was_outside_junk=bool(learned) or state.was_outside_junk(found.fingerprint),
        was_rescued=state.status(found.fingerprint) == "rescued" or bool(learned and learned.corrected),
    )


def folders_of(mailbox: Mailbox, model: Filter) -> list[MailFolder]:
    """Lists an account's folders, with the inbox first, in the roles that the user's labels give them."""
    folders = mailbox.folders(remembered_labels(model.file, mailbox.location))
    if not folders or folders[0].role != "inbox":
        raise InputOutputError(f"{mailbox.name} lists no inbox")
    return folders


class FolderSweep:
    """Lists a folder once, and compares that with its stored state. The caller adds to `seen` as it goes."""

    def __init__(self, mailbox: Mailbox, folder: MailFolder, state: SweepState, report: EventHandler) -> None:
        self.folder = folder
        self._mailbox, self._state, self._report = mailbox, state, report
        listing = mailbox.listing(folder)
        self.keys, self.uidvalidity = listing.keys, f"{folder.role} {listing.uidvalidity}"
        before = state.folder(folder.name)
        self.is_first = not before or before.uidvalidity != self.uidvalidity
        self.seen: dict[str, str] = {}  # as in FolderState
        self._uidnext, self._first_new_uid = listing.uidnext, 0
        self._lately_read, self._just_read = "", list[str]()
        if before and not self.is_first:
            self._first_new_uid, self._lately_read = before.first_new_uid, before.lately_read
            self.seen = {key: before.seen[key] for key in self.keys if key in before.seen}
        self._unread = set()
        if self.is_first and folder.role == "inbox":
            self._unread = {key for key, flags in self._flags.items() if flags & Flags.UNREAD}
        if not before and folder.role in ("inbox", "ordinary"):
            wanted = self._unread.union(mailbox.latest(folder, LOOK_BACK))
            self.seen = {key: "" for key in self.keys if key not in wanted}

    @property
    def has_unread_mail(self) -> bool:
        """Whether a first sweep of the inbox has anything to classify."""
        return bool(self._unread)

    def is_new_mail(self, key: str) -> bool:
        """Tells whether an unseen message is to be classified. The first sweep takes only unread mail."""
        if self.is_first:
            return key in self._unread
        # Yahoo shows only a folder's latest messages, so an old one may come into view.
        return not self._first_new_uid or int(key) >= self._first_new_uid

    def unseen_messages(self, failed: set[str]) -> Iterator[FoundMessage]:
        """Reads and parses the messages not yet seen, except those whose sources are in `failed`.

        One that cannot be read just now is reported and added to `failed`. A malformed one counts as seen.
        """
        unseen = (key for key in self.keys if key not in self.seen)
        keys = [key for key in unseen if self._mailbox.source(self.folder, key) not in failed]
        flags = self._flags if keys else {}
        for key, mail in self._mailbox.read(self.folder, keys):
            source = self._mailbox.source(self.folder, key)
            try:
                if isinstance(mail, SpamnbError):
                    raise mail
                found = self._parse(key, mail, flags[key])
            except DataError as error:
                self.seen[key] = ""
                self._report(Note(f"skipped {source}: {error}"))
            except Exception as error:
                failed.add(source)
                self._report(Note(f"skipped {source}: {cause_of(error)}", unfinished=True))
            else:
                if self.folder.role in ("inbox", "ordinary"):
                    self._just_read.append(found.fingerprint)
                yield found

    def messages_among(self, fingerprints: Collection[str]) -> Iterator[FoundMessage]:
        """Reads the messages that may have these fingerprints: those seen with one, and all the unseen."""
        self.seen = {key: each for key, each in self.seen.items() if each not in fingerprints}
        return self.unseen_messages(set())

    def update_state(self) -> None:
        """Puts what has been seen so far into the sweep's state, which the caller then saves."""
        unseen = (int(key) for key in self.keys if key not in self.seen)
        first_new_uid = self._uidnext and min([self._uidnext, *unseen])
        lately_read = with_lately_read(self._lately_read, self._just_read)
        self._state.set_folder(
            self.folder.name, FolderState(self.uidvalidity, dict(self.seen), first_new_uid, lately_read)
        )

    @cached_property
    def _flags(self) -> Mapping[str, Flags]:
        return self._mailbox.flags(self.folder)

    def _parse(self, key: str, mail: Mail, flags: Flags) -> FoundMessage:
        message = parse(mail.read())
        identities, original = identities_of(message, message), original_of(message)
        learned = identities if original is message else identities_of(original, message)
        fingerprint = self._fingerprint(message, identities)
        return FoundMessage(self.folder, key, flags, mail, message, identities, learned, fingerprint)

    def _fingerprint(self, message: Message, identities: list[bytes]) -> str:
        """Names one delivery of a message, by its identity, its last Received field and its recipients."""
        delivery = xxh3_64_hexdigest(b"".join(message.first.get(b"received", b"").split()))
        # A model of format 1 remembers messages without their recipients.
        if self._state.record(former := f"{identities[-1].hex()}-{delivery}"):
            return former
        recipients = b" ".join(value.strip() for name, value in message.fields if name in _RECIPIENT_FIELDS)
        return f"{identities[0].hex()}-{delivery}-{xxh3_64_hexdigest(recipients)[:8]}"
