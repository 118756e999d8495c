"""Finds the mail that spamnb put in Junk and the user has not yet judged, and takes the user's word on it."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spamnb.classify.filter import Filter
from spamnb.delivery.sweep.folder import FolderSweep, FoundMessage, folders_of, is_guess_in_junk
from spamnb.delivery.sweep.output import EventHandler, Taught
from spamnb.delivery.sweep.returns import Returner
from spamnb.delivery.sweep.state import SweepState
from spamnb.mailboxes.labeller import LabelSource
from spamnb.mailboxes.mailbox import Mailbox
from spamnb.message.addresses import sender_of
from spamnb.results import Verdict
from spamnb.settings import SPAM
from spamnb.training.junk_records import GUESS_STATUSES
from spamnb.training.reconcile import learn_from_folder

ID_LENGTH = 8
_JUDGED_TOGETHER = 100
_LEARNED_TOGETHER = 2000  # each such batch costs a refit


class Guess(NamedTuple):
    """A message that spamnb put in Junk, with what the model makes of it now."""

    found: FoundMessage
    verdict: Verdict
    arrival: float
    junked_at: float

    @property
    def id(self) -> str:
        """The short name by which the user picks it."""
        return self.found.learned_identities[0].hex()[:ID_LENGTH]

    @property
    def sender(self) -> str:
        """Its address as trust compares it, or its whole From field if that names no one address."""
        address = sender_of(self.found.message)
        return address.canonical if address else self.found.summary.sender


class Reviewer:
    """Lists, rescues and confirms the guesses in one account's Junk."""

    def __init__(self, mailbox: Mailbox, model: Filter, state: SweepState, report: EventHandler) -> None:
        self._mailbox, self._model, self._state, self._report = mailbox, model, state, report
        self._folders = folders_of(mailbox, model)
        self._returner = Returner(mailbox, self._folders, model, state, report)
        self._in_junk: set[str] = set()
        self._began = time.time()

    def guesses(self, since: float, *, explain: bool) -> list[Guess]:
        """Gives the guesses that were junked since a time. Only a listing needs their verdicts explained."""
        self._returner.finish()
        chosen = []
        for found in self._unjudged():
            arrival, record = found.arrival, self._state.record(found.fingerprint)
            if (junked_at := (record and record.junked_at) or arrival) >= since:
                chosen.append((found, arrival, junked_at))
        verdicts = []
        for start in range(0, len(chosen), _JUDGED_TOGETHER):
            messages = [found.message for found, *_ in chosen[start : start + _JUDGED_TOGETHER]]
            verdicts += self._model.classify_parsed(messages, explain=explain, check_sender=True)
        return [
            Guess(found, verdict, *times) for verdict, (found, *times) in zip(verdicts, chosen, strict=True)
        ]

    def note_listed(self) -> None:
        """Saves that the user has been shown all that is in Junk now."""
        self._state.set_time("listed", self._began)
        self._state.save()

    def was_listed(self, guess: Guess) -> bool:
        """Tells whether a guess was there at the last listing. Somebody who never lists looks in Junk."""
        return guess.junked_at <= (self._state.time_of("listed") or self._began)

    def rescue(self, guesses: Sequence[Guess]) -> None:
        """Moves messages to the inbox, and learns them as ham."""
        if guesses:
            self._returner.begin({guess.found.fingerprint for guess in guesses}, "rescuing")
            self._returner.finish()

    def confirm(self, guesses: Sequence[Guess]) -> None:
        """Learns messages as spam, with the weight that any other mail in Junk has."""
        found = [guess.found for guess in guesses]
        for start in range(0, len(found), _LEARNED_TOGETHER):
            batch = found[start : start + _LEARNED_TOGETHER]
            mails = [each.mail._replace(label=SPAM, label_source=LabelSource.JUNK) for each in batch]
            learn_from_folder(self._model.file, mails, [each.message for each in batch])
            for each in batch:
                self._state.set_status(each.fingerprint, "confirmed")
            self._state.save()
            for each in batch:
                self._report(Taught(each.summary, SPAM))
        if not self._state.time_of("swept"):  # otherwise sweeps do this
            self._state.left_junk(set(self._state.fingerprints()) - self._in_junk)
            self._state.save()

    def _unjudged(self) -> Iterator[FoundMessage]:
        """Reads the guesses in Junk, and whatever no sweep has seen there yet, and yields the guesses."""
        recorded = self._state.fingerprints(*GUESS_STATUSES)
        for folder in self._folders:
            if folder.role != "junk":
                continue
            for found in FolderSweep(self._mailbox, folder, self._state, self._report).messages_among(
                recorded
            ):
                self._in_junk.add(found.fingerprint)
                learned = self._model.learned(*found.learned_identities)
                if learned and learned.corrected:
                    continue
                if found.fingerprint in recorded or (
                    not self._state.status(found.fingerprint)
                    and is_guess_in_junk(found, learned, self._state)
                ):
                    yield found
