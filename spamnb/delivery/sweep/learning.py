"""Finds out which messages were moved into or out of Junk, and whom the user wrote to, and learns from that.

This module establishes the facts. What a move teaches is decided by training/labels.py.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Literal

from spamnb.classify.filter import Filter
from spamnb.classify.verdicts import uses_mail_rules
from spamnb.corpus.reading import make_copies
from spamnb.delivery.sweep.folder import FolderSweep, FoundMessage, is_guess_in_junk
from spamnb.delivery.sweep.output import EventHandler, Taught
from spamnb.delivery.sweep.state import SweepState
from spamnb.mailboxes.labeller import Flags, LabelSource, was_put_by_sweep
from spamnb.mailboxes.mailbox import Mailbox, MailFolder
from spamnb.message import arrival_time
from spamnb.message.own_verdict import own_verdict, proven_verdict
from spamnb.message.senders import read_sender_info
from spamnb.results import Learned
from spamnb.settings import SPAM, SPAM_CLASSES
from spamnb.store.model_file import ModelFile
from spamnb.store.schema import LedgerEntry, SenderFact, unpack_copy_records
from spamnb.training.junk_records import RETURNING_STATUSES, JunkRecord, identity_in
from spamnb.training.labels import (
    Move,
    is_confirmed_ham,
    is_dragged_back,
    may_be_dragged_back,
    resolve_label,
    resolve_move,
    shows_filing,
)
from spamnb.training.reconcile import learn_from_folder
from spamnb.training.sources import path_parts, remembered, self_and_parents
from spamnb.training.spam_verdicts import Neighbours, SpamVerdicts
from spamnb.training.trust import InMemoryTrust, Trust, facts_from, record_facts

_SENT_BATCH_SIZE = 500


class TrainedCopies:
    """Tells where `train` found an account's messages. It serves one pass, as training may run meanwhile."""

    def __init__(self, file: ModelFile, mailbox: Mailbox, outside_junk: Sequence[FolderSweep]) -> None:
        self._file, self._mailbox, self._outside_junk = file, mailbox, outside_junk

    def has_moved_since(self, found: FoundMessage) -> bool:
        """Tells whether training has read this account, and did not find this copy in its folder."""
        keys = self._copy_keys(found.folder, found.key, SPAM_CLASSES)
        return bool(self._locations) and self._trained_keys.isdisjoint(keys)

    def has_read_sent(self, sent: MailFolder, key: str) -> bool:
        """Tells whether training has read this message in a Sent folder."""
        return any(each in self._trained_keys for each in self._copy_keys(sent, key, [None]))

    def is_still_where_learned(self, found: FoundMessage) -> bool:
        """Tells whether a copy from which training took the message's label is still outside Junk."""
        records = (each for entry in self._entries(found) for each in unpack_copy_records(entry.copy_records))
        return not self._keys_outside_junk.isdisjoint(record.copy_key for record in records)

    def learned_this_delivery(self, found: FoundMessage) -> bool:
        """Tells whether the model learned this very delivery. One that is sent again arrives later."""
        arrival = arrival_time(found.message, found.mail.stamp, 0)
        return any(entry.arrival == arrival for entry in self._entries(found))

    def _entries(self, found: FoundMessage) -> Iterable[LedgerEntry]:
        return self._file.read(lambda: self._file.ledger.find(found.learned_identities)).values()

    def _copy_keys(self, folder: MailFolder, key: str, labels: Sequence[str | None]) -> Iterator[int]:
        """Yields every copy key under which training may have recorded a message of the account."""
        for location in self._locations:
            yield from self._mailbox.copy_keys(folder, key, location, labels)

    @cached_property
    def _trained_keys(self) -> set[int]:
        copy_records = self._file.ledger.copy_records
        return self._file.read(lambda: {key for _, records in copy_records() for key, _, _ in records})

    @cached_property
    def _keys_outside_junk(self) -> set[int]:
        return {
            copy_key
            for sweep in self._outside_junk
            for key in sweep.keys
            for copy_key in self._copy_keys(sweep.folder, key, SPAM_CLASSES)
        }

    @cached_property
    def _locations(self) -> list[str]:
        """The remembered sources that hold the account or lie within it."""
        account = self._mailbox.location
        return [
            location
            for location, *_ in remembered(self._file)
            if path_parts(location) in self_and_parents(account)
            or path_parts(account) in self_and_parents(location)
        ]


class MoveLearner:
    """Recognises the moves into and out of Junk in one pass, and teaches the model what they mean."""

    def __init__(
        self, model: Filter, state: SweepState, trained: TrainedCopies, report: EventHandler, dry_run: bool
    ) -> None:
        self._model, self._state, self._trained = model, state, trained
        self._report, self._dry_run = report, dry_run
        self._verdicts = SpamVerdicts(model.file)

    def entered_junk(self, found: FoundMessage, is_first_sweep: bool) -> None:
        """Records and learns a message that no sweep has seen in this spam folder before."""
        if self._state.was_swept(found.fingerprint):
            self._learn(found, Move("junk", "spamnb"))
            return
        if (status := self._state.status(found.fingerprint)) in ("marked", "confirmed", *RETURNING_STATUSES):
            return
        was_rescued, learned = status == "rescued", self._model.learned(*found.learned_identities)
        if is_guess_in_junk(found, learned, self._state):
            if own_verdict(found.message) == SPAM:
                is_swept = was_put_by_sweep(found.flags, in_junk=True)
                self._verdicts.add(found.learned_identities[0], found.arrival, in_junk=not is_swept)
            self._state.set_record(found.fingerprint, JunkRecord("marked", junked_at=found.arrival))
            return
        self._state.set_status(found.fingerprint, "found")
        if is_first_sweep and not was_rescued and self._label_may_be_later(found, learned):
            return
        was_outside_junk = status != "found" and self._state.was_outside_junk(found.fingerprint)
        self._learn(found, Move("junk", "unknown", learned, was_outside_junk=was_outside_junk))

    def came_from_junk(self, found: FoundMessage) -> Literal["yes", "no", "perhaps"]:
        """Tells whether a message that is new in its folder, with no copy in Junk, was moved from Junk."""
        status = self._state.status(found.fingerprint)
        is_undone = was_put_by_sweep(found.flags, in_junk=False)
        if is_undone and status in ("moved", "marked", "gone"):  # by a sweep with another model
            self._state.drop_record(found.fingerprint)
            return "no"
        if status == "gone" and found.flags & Flags.UNREAD and b"received" not in found.message.first:
            return "perhaps"  # without a server's stamp, a second delivery has the same fingerprint
        if status:
            return "no" if status in ("rescued", *RETURNING_STATUSES) else "yes"
        # None of this model's sweeps has seen it in Junk, but another's or training may have.
        learned = self._model.learned(*found.learned_identities)
        if learned and learned.corrected:
            return "no"
        if not learned or learned.label != SPAM:
            is_kept = found.folder.role != "inbox" or not found.flags & (Flags.UNREAD | Flags.JUNK)
            is_rescue = is_dragged_back(self._neighbours(found), is_kept=is_kept)
            return "yes" if (is_rescue or Flags.WAS_IN_JUNK in found.flags) and not is_undone else "no"
        is_rescue = (
            not found.flags & Flags.JUNK
            and self._trained.learned_this_delivery(found)
            and self._trained.has_moved_since(found)
            and set(found.identities).isdisjoint(map(identity_in, self._state.fingerprints()))
        )
        return "yes" if is_rescue else "no"

    def rescued(self, found: FoundMessage) -> None:
        """Learns and records a message that the user took out of Junk."""
        self._learn(found, Move(found.folder.role, "user", from_junk=True))
        self._state.set_status(found.fingerprint, "rescued")
        self._state.save()

    def must_stay(self, found: FoundMessage) -> bool:
        """Tells whether the user has shown that a message is ham, so that no verdict may move it."""
        # The user can drag back what `filter` put in Junk before any sweep has seen it there.
        if own_verdict(found.message) == SPAM and (
            not found.flags & Flags.UNREAD or may_be_dragged_back(self._neighbours(found))
        ):
            return True
        was_rescued = self._state.status(found.fingerprint) == "rescued"
        return was_rescued or is_confirmed_ham(found.flags, self._model.learned(*found.identities))

    def save(self) -> None:
        """Stores where this pass has found the mail that spamnb called spam on delivery."""
        if self._verdicts.has_unsaved and not self._dry_run:
            with self._model.file.writing():
                self._verdicts.save()

    def _neighbours(self, found: FoundMessage) -> Neighbours | None:
        """Records a message outside Junk if spamnb called it spam, and counts the others around it."""
        if proven_verdict(found.message) != SPAM:
            return None
        if shows_filing(found.folder.role != "inbox", read_sender_info(found.message).is_open_list):
            self._verdicts.add(found.learned_identities[0], found.arrival, in_junk=False)
        return self._verdicts.neighbours(found.learned_identities[0])

    def _label_may_be_later(self, found: FoundMessage, learned: Learned | None) -> bool:
        """Tells whether the model may have got its label after this message was put in Junk.

        A first sweep cannot see when that was, and must not undo a correction or a training.
        """
        if not learned or learned.label == SPAM:
            return False
        trained = self._trained
        return (
            learned.corrected or not trained.has_moved_since(found) or trained.is_still_where_learned(found)
        )

    def _learn(self, found: FoundMessage, move: Move) -> None:
        """Teaches the model whatever a move means, and reports that."""
        if not (taught := resolve_move(move)):
            return
        self._state.save()  # after a kill, the model must not hold a correction that the state lacks
        if not self._dry_run:
            if taught.is_correction:
                self._model.learn_parsed(found.message, taught.label)
            else:
                mail = found.mail._replace(label=taught.label, label_source=LabelSource.JUNK)
                learn_from_folder(self._model.file, [mail], [found.message])
        self._report(Taught(found.summary, taught.label))


class SentMailLearner:
    """Keeps the model's record of whom the user wrote to up to date. A dry run keeps it in memory instead."""

    def __init__(self, file: ModelFile, *, dry_run: bool) -> None:
        self._file, self._dry_run = file, dry_run
        self._unsaved = InMemoryTrust()

    def learn(self, sent: Iterator[FoundMessage]) -> Iterator[FoundMessage]:
        """Records the recipients of sent messages in batches, and yields each message once it is recorded."""
        while batch := list(islice(sent, _SENT_BATCH_SIZE)):
            mails = [each.mail._replace(label_source=LabelSource.SENT) for each in batch]
            messages, settings = [each.message for each in batch], self._file.summary().settings
            copies = make_copies(mails, messages, settings, find_former=False)
            self._record([fact for copy in copies for fact in facts_from([copy], resolve_label([copy]))])
            yield from batch

    def would_trust(self, found: FoundMessage) -> bool:
        """Tells whether, in a dry run, the model would trust the sender if it had learned the sent mail."""
        if not self._dry_run:
            return False
        summary = self._file.summary()
        if not uses_mail_rules(summary.settings, summary.classes):
            return False
        unsaved = self._unsaved.trust
        trust = Trust.of_all([Trust.stored_in(self._file), unsaved])
        rule = self._file.read(lambda: trust.rule_for(read_sender_info(found.message, will_score=True)))
        return bool(rule and rule.label != SPAM)

    def _record(self, facts: list[SenderFact]) -> None:
        if self._dry_run:
            self._unsaved.add(facts)
        elif facts:
            with self._file.writing():
                record_facts(self._file, self._file.summary(), facts)
