"""Moves spam to Junk so that an interruption at any point loses nothing, and the next sweep finishes the job.

1. `begin` saves a junk record, "moving", that names each message's originals in the inbox.
2. `transfer` moves or copies those of which Junk has no copy yet.
3. The sweep reads Junk again.
4. `finish` removes from the inbox only as many originals as Junk was seen to hold copies.
"""

from collections import Counter

from spamnb.delivery.sweep.folder import FolderSweep
from spamnb.delivery.sweep.output import Classified, EventHandler, Note
from spamnb.delivery.sweep.state import SweepState
from spamnb.errors import InputOutputError
from spamnb.mailboxes.labeller import MOVED
from spamnb.mailboxes.mailbox import Mailbox, MailFolder
from spamnb.training.junk_records import JunkRecord

# By fingerprint, and then by key, since an inbox may hold identical copies.
SpamToMove = dict[str, dict[str, Classified]]


class SpamMover:
    """Carries out the moves of one pass. `in_junk` always counts the copies in Junk by fingerprint."""

    def __init__(self, mailbox: Mailbox, state: SweepState, inbox: FolderSweep, report: EventHandler) -> None:
        self._mailbox, self._state, self._inbox, self._report = mailbox, state, inbox, report
        self._spam: SpamToMove = {}
        # The keys of the inbox's messages, by what became of each in `transfer`.
        self._moved: set[str] = set()
        self._copied: set[str] = set()
        self._gone: set[str] = set()
        self._failed: set[str] = set()

    def is_unfinished(self, fingerprint: str, key: str) -> bool:
        """Tells whether an earlier sweep began to move this message of the inbox."""
        record = self._state.record(fingerprint)
        if not record or record.status != "moving":
            return False
        return key in record.keys or record.uidvalidity != self._inbox.uidvalidity

    def begin(self, spam: SpamToMove, now: float) -> None:
        """Saves which messages are about to be moved."""
        self._spam = spam
        for fingerprint, by_key in spam.items():
            if not self._originals(fingerprint):
                self._state.set_record(
                    fingerprint, JunkRecord("moving", self._inbox.uidvalidity, tuple(by_key), now)
                )
        self._state.save()

    def transfer(self, junk: MailFolder, in_junk: Counter[str]) -> None:
        """Moves or copies each original for which Junk has no copy yet."""
        for fingerprint, by_key in self._spam.items():
            for key in self._originals(fingerprint)[in_junk[fingerprint] :]:
                if key in by_key and not self._transfer_one(key, by_key[key], junk):
                    break  # the copies in Junk must stand for the first of the originals

    def finish(self, in_junk: Counter[str]) -> None:
        """Removes the originals whose copies are safely in Junk, and updates their junk records."""
        moving = self._state.fingerprints("moving")
        confirmed = {key for each in moving for key in self._originals(each)[: in_junk[each]]} - self._moved
        try:
            if confirmed:
                self._mailbox.remove(self._inbox.folder, sorted(confirmed))
        except InputOutputError as error:
            self._report(Note(f"cannot remove spam from the inbox: {error}", unfinished=True))
            return
        for by_key in self._spam.values():
            for key, event in by_key.items():
                if key in confirmed:
                    self._report(event)
                elif key in self._copied:
                    self._inbox.seen[key] = ""  # or each sweep would make one more copy
                    self._report(Note(f"left {event.summary.source}: its copy did not show up in Junk"))
        still_in_inbox = set(self._inbox.keys) - confirmed - self._moved - self._gone
        for fingerprint in moving:
            self._update_record(fingerprint, still_in_inbox, is_in_junk=bool(in_junk[fingerprint]))

    def _update_record(self, fingerprint: str, still_in_inbox: set[str], *, is_in_junk: bool) -> None:
        """Records a move as done, drops one that will not happen, and leaves the rest for the next sweep."""
        originals = set(self._originals(fingerprint))
        remaining = originals & still_in_inbox
        if not is_in_junk and originals & (self._gone | self._failed) and not originals & self._moved:
            self._state.drop_record(fingerprint)  # wherever it turns up, it has not come from Junk
        elif remaining <= self._copied:
            self._state.set_status(fingerprint, "moved")
        elif remaining <= self._inbox.seen.keys():  # classified again, and no longer spam
            self._state.drop_record(fingerprint)

    def _originals(self, fingerprint: str) -> tuple[str, ...]:
        """Gives the inbox keys in a message's junk record, unless the inbox has been renumbered since."""
        record = self._state.record(fingerprint)
        return record.keys if record and record.uidvalidity == self._inbox.uidvalidity else ()

    def _transfer_one(self, key: str, event: Classified, junk: MailFolder) -> bool:
        """Moves or copies one message, and tells whether that worked."""
        try:
            outcome = self._mailbox.move(self._inbox.folder, key, junk, MOVED)
        except InputOutputError as error:
            self._report(Note(f"cannot move {event.summary.source} to {junk.name}: {error}", unfinished=True))
            self._failed.add(key)
            return False
        {"moved": self._moved, "copied": self._copied, "gone": self._gone}[outcome].add(key)
        if outcome == "moved":
            self._report(event)
        return outcome != "gone"
