"""Moves mail from Junk back to the inbox, for `review --rescue` and `sweep --undo`.

As in moves.py, the intention is saved first, and an original is removed only after its copy has been read
back. Whichever of `review` and `sweep` runs next finishes what a kill interrupted.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal

from spamnb.classify.filter import Filter
from spamnb.delivery.sweep.folder import FolderSweep, FoundMessage, folders_of
from spamnb.delivery.sweep.output import EventHandler, Note, Returned
from spamnb.delivery.sweep.state import SweepState, account_state
from spamnb.errors import InputOutputError
from spamnb.mailboxes.labeller import JUNK_KEYWORDS, RESCUED, UNDONE
from spamnb.mailboxes.mailbox import Mailbox, MailFolder
from spamnb.settings import HAM
from spamnb.training.junk_records import RETURNING_STATUSES
from spamnb.training.labels import was_guess

_Copies = defaultdict[str, list[FoundMessage]]  # by fingerprint, since a folder may hold identical copies


class Returner:
    """Takes messages out of one account's Junk. The caller holds the account's state lock."""

    def __init__(
        self,
        mailbox: Mailbox,
        folders: Sequence[MailFolder],
        model: Filter,
        state: SweepState,
        report: EventHandler,
    ) -> None:
        self._mailbox, self._model, self._state, self._report = mailbox, model, state, report
        self._inbox, self._junk = folders[0], [folder for folder in folders if folder.role == "junk"]

    def begin(self, fingerprints: Collection[str], status: Literal["rescuing", "undoing"]) -> None:
        """Saves that these messages are to go back to the inbox, and how many copies each has."""
        in_junk = self._find(self._junk, fingerprints)
        for fingerprint in fingerprints:
            record = self._state.record(fingerprint)
            keys = tuple(found.key for found in in_junk[fingerprint])
            # A move to Junk that was interrupted has left some of the originals in the inbox.
            self._state.set_status(
                fingerprint, status, keys=max(keys, record.keys if record else (), key=len)
            )
        self._state.save()

    def preview(self, fingerprints: Collection[str]) -> None:
        """Reports the messages that an undo would move."""
        for copies in self._find(self._junk, fingerprints).values():
            for found in copies:
                self._report(Returned(found.summary, "undone"))

    def finish(self) -> None:
        """Carries out every return that has been begun."""
        if not (returning := self._state.fingerprints(*RETURNING_STATUSES)):
            return
        in_junk, in_inbox = self._find(self._junk, returning), self._find([self._inbox], returning)
        try:
            for fingerprint in returning:
                if is_rescue := self._state.status(fingerprint) == "rescuing":
                    for found in (in_junk[fingerprint] or in_inbox[fingerprint])[:1]:
                        self._model.learn_parsed(found.message, HAM)
                for found in in_junk[fingerprint][self._count_copied(fingerprint, in_junk, in_inbox) :]:
                    self._mailbox.move(found.folder, found.key, self._inbox, RESCUED if is_rescue else UNDONE)
            in_junk, in_inbox = self._find(self._junk, returning), self._find([self._inbox], returning)
            for fingerprint in returning:
                for found in in_junk[fingerprint][: self._count_copied(fingerprint, in_junk, in_inbox)]:
                    self._mailbox.remove(found.folder, [found.key])
        except InputOutputError as error:
            self._report(Note(f"cannot move mail back to the inbox: {error}", unfinished=True))
            return
        keys = [found.key for copies in in_inbox.values() for found in copies]
        self._mailbox.set_keywords(self._inbox, keys, JUNK_KEYWORDS, on=False)
        in_junk = self._find(self._junk, returning)
        for fingerprint in returning:
            self._close(fingerprint, in_junk[fingerprint], in_inbox[fingerprint])

    def _count_copied(self, fingerprint: str, in_junk: _Copies, in_inbox: _Copies) -> int:
        """Counts the originals that are still in Junk, though the inbox has their copies already."""
        record = self._state.record(fingerprint)
        assert record
        left_junk = max(0, len(record.keys) - len(in_junk[fingerprint]))
        return max(0, len(in_inbox[fingerprint]) - left_junk)

    def _close(self, fingerprint: str, in_junk: list[FoundMessage], in_inbox: list[FoundMessage]) -> None:
        """Records and reports how one return has ended."""
        for found in in_junk:
            self._report(Note(f"left {found.mail.source}: its copy did not show up in the inbox"))
        is_rescue = self._state.status(fingerprint) == "rescuing"
        ledger = self._model.file.ledger
        identities = [each for found in in_inbox for each in found.learned_identities]
        if is_rescue and not in_junk:
            # Its folder agrees now, so training must take a later drag into Junk for the user's word.
            with self._model.file.writing():
                corrections = ledger.corrections(identities).items()
                ledger.set_corrections({key: each._replace(filed=True) for key, each in corrections})
        if in_junk or is_rescue:
            self._state.set_status(fingerprint, "rescued" if is_rescue else "moved")
            self._state.save()
        else:
            # Were any trace of its stay in Junk left, training would take the return for a rescue.
            with self._model.file.writing():
                ledger.remove(list(filter(was_guess, ledger.find(identities).values())))
            self._state.drop_record(fingerprint)
        for found in in_inbox:
            self._report(Returned(found.summary, "rescued" if is_rescue else "undone"))

    def _find(self, folders: Sequence[MailFolder], fingerprints: Collection[str]) -> _Copies:
        """Lists some folders afresh, and reads their copies of these messages."""
        copies: _Copies = defaultdict(list)
        for folder in folders:
            sweep = FolderSweep(self._mailbox, folder, self._state, self._report)
            if folder.role == "junk" and not sweep.is_first:
                sweep.update_state()  # so that what has left is new if the user drags it back
                self._state.save()
            for found in sweep.messages_among(fingerprints):
                if found.fingerprint in fingerprints:
                    copies[found.fingerprint].append(found)
        return copies


def last_move(mailbox: Mailbox, model: Filter) -> float:
    """Gives the time at which the last sweep began that moved some of an account's mail, or 0."""
    with account_state(mailbox, model, dry_run=True) as state:
        return state.time_of("moved")


def undo(
    mailbox: Mailbox, model: Filter, report: EventHandler, *, since: float, dry_run: bool = False
) -> None:
    """Moves back what sweeps have moved to Junk since a time. It teaches nothing."""
    with account_state(mailbox, model, dry_run=dry_run) as state:
        returner = Returner(mailbox, folders_of(mailbox, model), model, state, report)
        chosen = state.fingerprints("moving", "moved", since=since)
        if dry_run:
            returner.preview(chosen)
        else:
            returner.begin(chosen, "undoing")
            returner.finish()
