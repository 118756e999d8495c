"""Compares messages with the ledger, and learns, relabels or unlearns just those that need it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from spamnb.corpus.reading import Copy, make_copies
from spamnb.errors import TemporaryError, UsageError
from spamnb.mailboxes import LabelSource, Mail
from spamnb.message import Message
from spamnb.settings import HAM, SPAM, SPAM_CLASSES, Settings, check_label
from spamnb.store.model_file import ModelFile
from spamnb.store.schema import (
    OVERRULED,
    CopyRecord,
    CorrectionRecord,
    LedgerEntry,
    SenderFact,
    Summary,
    pack_copy_records,
)
from spamnb.training import TrainingReport
from spamnb.training.corrections import with_description
from spamnb.training.junk_records import SWEPT_STATUSES, JunkStatus, junk_statuses
from spamnb.training.labels import (
    FEW_NAMED,
    RECENT_SECONDS,
    WITHOUT_LABEL,
    LabelDecision,
    MessageHistory,
    is_dragged_back,
    is_guess,
    resolve_label,
    shows_filing,
    was_guess,
    without_guesses,
)
from spamnb.training.seen import SeenIndex
from spamnb.training.spam_verdicts import SpamVerdicts
from spamnb.training.trust import facts_from, record_facts
from spamnb.training.updating import Changes, TrainingExample, update


class Reconciler:
    """Brings a model in line with the labels of the mail that one run of training has read."""

    def __init__(
        self,
        file: ModelFile,
        settings: Settings,
        report: TrainingReport,
        seen_index: SeenIndex | None = None,
        statuses: Mapping[bytes, JunkStatus] | None = None,
    ) -> None:
        """`statuses` stands in for the model's junk records, which a rebuilt model does not have yet."""
        self._statuses = statuses
        self._file, self._settings, self._report = file, settings, report
        self._ledger, self._seen_index = file.ledger, seen_index or SeenIndex()
        self._pending = set(self._seen_index.changed)  # messages to look at even if no copy of them is read
        self._recent_since: float | None = None
        self._verdicts = SpamVerdicts(file) if seen_index else None  # only a run sees where mail lies

    def learn(
        self,
        messages: Sequence[list[Copy]],
        to_come: Mapping[str, int] | None = None,
        amend: Callable[[Changes], None] | None = None,
        *,
        may_refit: bool = True,
    ) -> None:
        """Learns a chunk of messages, each given as its copies, in one transaction.

        `to_come` counts the messages of each label in later chunks. The last chunk also deals with mail that
        has gone and, unless it is only a few corrections, refits the model. With `amend`, a rebuild adds what
        the old model knew.
        """
        is_last = not to_come
        found = {copies[0].identity: copies for copies in messages}
        self._pending -= found.keys()
        few_named = 0 < len(found) < FEW_NAMED and all(copies[0].is_correction for copies in messages)
        if self._verdicts:
            self._note_verdicts(self._verdicts, found)
        if is_last:
            found |= {identity: [] for identity in sorted(self._pending)}
            self._pending.clear()
        with self._file.writing():
            summary = self._file.summary()
            if summary.settings != self._settings:
                raise TemporaryError(f"the model {self._file.path} got other settings meanwhile; try again")
            changes, confidence_changed = self._find_changes(summary, found, few_named)
            if self._verdicts:
                self._verdicts.save()
            if amend:
                amend(changes)
            check_labels(summary, {each.entry.label for each in changes.examples if each.entry.label})
            refit = may_refit and is_last and bool(amend or not few_named)
            is_stale = refit and self._settings.keeps_recent and (confidence_changed or summary.needs_refit)
            if changes.removed or changes.examples or is_stale:
                update(self._file, summary, changes, refit=refit, to_come=to_come)
            elif changes.ledger_only:
                self._ledger.put(changes.ledger_only)

    def _note_verdicts(self, verdicts: SpamVerdicts, found: dict[bytes, list[Copy]]) -> None:
        """Records where the mail lies that we called spam, and has that looked at which may be a rescue."""
        called_spam = {key: copies for key, copies in found.items() if copies[0].own_verdict == SPAM}
        corrections = self._file.read(lambda: self._ledger.corrections(list(called_spam)))
        for identity, copies in called_spam.items():
            copy = max(copies, key=lambda each: each.label == SPAM)
            is_filed = copy.label_source == LabelSource.FILED
            if copy.is_correction or identity in corrections or copy.label not in (HAM, SPAM):
                continue
            if shows_filing(is_filed, copy.sender_info.is_open_list):
                is_swept = copy.is_swept or self._junk_statuses.get(identity) in SWEPT_STATUSES
                verdicts.add(identity, copy.arrival, in_junk=copy.label == SPAM and not is_swept)
        for identity in set(verdicts.found_outside_junk()) - found.keys():
            if is_dragged_back(verdicts.neighbours(identity), is_kept=True):
                self._pending.add(identity)

    def _find_changes(
        self, summary: Summary, found: dict[bytes, list[Copy]], few_named: bool
    ) -> tuple[Changes, bool]:
        """Gives what the model must learn and unlearn, and whether the confidence of some label has changed.

        It also stores the new corrections, and what the messages say about their senders.
        """
        ledger, changes = self._ledger, Changes()
        if self._recent_since is None:
            # Ages count from the newest message that the model had seen, and not from the clock.
            _, newest = ledger.arrival_range(summary.classes) or (0, math.inf)
            self._recent_since = math.inf if self._settings.needs_all_mail else newest - RECENT_SECONDS
        entries, corrections = ledger.find(list(found)), ledger.corrections(list(found))
        self._merge_former_identities(found, entries, corrections, changes)
        facts: list[SenderFact] = []
        new_corrections, confidence_changed = {}, False
        for identity, copies in found.items():
            old, correction = entries.get(identity), corrections.get(identity)
            if not (old or copies):
                continue  # another process has had it forgotten
            if any(copy.label == SPAM and not copy.is_correction for copy in copies):
                copies = without_guesses(copies, self._junk_statuses, old)
            history, listed, elsewhere = self._history(old, copies) if old else (None, [], [])
            neighbours = self._verdicts.neighbours(identity) if self._verdicts else None
            decision = resolve_label(copies, correction, history, few_named=few_named, neighbours=neighbours)
            if (kept := decision.correction) and copies and kept.arrival is None:
                kept = with_description(kept, copies[0])
            if kept != correction:
                new_corrections[identity] = kept
            facts += facts_from(copies, decision, old)
            self._add_to_report(copies, old, decision)
            if old and old.label == decision.label:
                earlier = listed + elsewhere
                confidence_changed |= bool(old.label) and old.confidence != decision.confidence
            else:
                earlier = [record for each in listed if (record := _overruled(each, decision))]
            records = self._copy_records(copies, decision, earlier)
            arrival, serial = (old.arrival, old.serial) if old else (copies[0].arrival, 0)
            new = LedgerEntry(identity, decision.label, arrival, decision.confidence, 0, records, serial)
            self._replace_entry(changes, old, new, copies)
        if new_corrections:
            ledger.set_corrections(new_corrections)
        record_facts(self._file, summary, facts, (key for key, copies in found.items() if copies))
        return changes, confidence_changed

    @cached_property
    def _junk_statuses(self) -> Mapping[bytes, JunkStatus]:
        return self._statuses if self._statuses is not None else junk_statuses(self._file)

    def _history(
        self, entry: LedgerEntry, copies: list[Copy]
    ) -> tuple[MessageHistory, list[CopyRecord], list[CopyRecord]]:
        """Gives a known message's history, its recorded copies that were listed, and those elsewhere."""
        assert self._recent_since is not None
        listed, elsewhere, folders_left = self._seen_index.copy_records_of(entry)
        folders_now = {self._seen_index.folder_id(copy.folder) for copy in copies}
        is_swept = any(copy.is_swept for copy in copies)
        history = MessageHistory(
            entry,
            [record.label_source for record in listed],
            is_elsewhere=bool(elsewhere),
            is_recent=entry.arrival > self._recent_since,
            has_stayed=bool(folders_left) and folders_left == folders_now,
            is_undone=was_guess(entry) and (is_swept or self._junk_statuses.get(entry.identity) == "undoing"),
        )
        return history, listed, elsewhere

    def _merge_former_identities(
        self,
        found: dict[bytes, list[Copy]],
        entries: dict[bytes, LedgerEntry],
        corrections: dict[bytes, CorrectionRecord],
        changes: Changes,
    ) -> None:
        """Moves what is stored under a message's former identities to today's, so that none counts twice."""
        current = {
            former: copy.identity
            for copies in found.values()
            for copy in copies
            for former in copy.former_identities
            if not found.get(former)
        }
        for former, entry in self._ledger.find(list(current)).items():
            if entry.label:
                entries.pop(former, None)
                if current[former] in entries:
                    changes.removed.append(entry)
                else:
                    entries[current[former]] = entry
        for former, correction in self._ledger.corrections(list(current)).items():
            kept = corrections.setdefault(current[former], correction)
            self._ledger.set_corrections({former: None, current[former]: kept})

    def _copy_records(self, copies: list[Copy], decision: LabelDecision, earlier: list[CopyRecord]) -> bytes:
        """Packs a record of each copy that later runs need not read. A new one replaces an earlier one."""
        by_key: dict[int, CopyRecord] = {}
        for copy in copies:
            if copy.copy_key is not None and copy.copy_key not in by_key:
                record = CopyRecord(copy.copy_key, self._seen_index.folder_id(copy.folder), copy.label_source)
                if kept := (record if copy.label == decision.label else _overruled(record, decision)):
                    by_key[copy.copy_key] = kept
        for record in earlier:
            by_key.setdefault(record.copy_key, record)
        return pack_copy_records(by_key.values())

    def _replace_entry(
        self, changes: Changes, old: LedgerEntry | None, new: LedgerEntry, copies: list[Copy]
    ) -> None:
        """Adds to `changes` what it takes to turn a message's old ledger entry into the new one."""
        with_bag = [copy for copy in copies if copy.label]
        if old and old.label and old.label == new.label:
            is_stale = old.confidence != new.confidence or old.identity in self._seen_index.lacking_bags
            must_relearn = old.identity != new.identity or (is_stale and self._settings.keeps_recent)
            if not (with_bag and must_relearn):
                changes.ledger_only += {new._replace(weight=old.weight)} - {old}
                return
        if old and old.label:
            changes.removed.append(old)
        if new.label and with_bag:
            copy = with_bag[0]
            changes.examples.append(TrainingExample(new, copy.bag, copy.text, copy.further_views, copy.ends))
        elif new.copy_records and not new.label:
            changes.ledger_only.append(new)
        elif old and not old.label:
            self._ledger.remove([old])

    def _add_to_report(self, copies: list[Copy], old: LedgerEntry | None, decision: LabelDecision) -> None:
        report, labelled = self._report, len([copy for copy in copies if copy.label])
        report.overruled += decision.overruled
        if decision.disputed and decision.label:
            report.disputed.append(([copy.source for copy in copies], decision.label))
        before = old.label if old else None
        if not decision.label and any(map(is_guess, copies)):
            report.guessed += 1
        elif not decision.label:
            report.withdrawn += bool(before)
        elif before == decision.label:
            report.known += labelled - decision.overruled
        elif labelled:
            report.known += labelled - 1
            if before:
                report.relabelled += 1
            else:
                report.learned[decision.label] += 1


def _overruled(record: CopyRecord, decision: LabelDecision) -> CopyRecord | None:
    """Gives the record of a copy whose label lost. One that may yet win gets none, and so is read again."""
    if record.label_source in WITHOUT_LABEL:
        return record
    return None if decision.disputed or decision.correction else record._replace(label_source=OVERRULED)


def learn_from_folder(file: ModelFile, mails: list[Mail], messages: list[Message]) -> None:
    """Learns parsed messages as training would from their folder. The caller knows that none is a guess.

    After a single message, the refitting is left to `train`.
    """
    settings = file.summary().settings
    by_identity: dict[bytes, list[Copy]] = {}
    for copy in make_copies(mails, messages, settings):
        by_identity.setdefault(copy.identity, []).append(copy)
    reconciler = Reconciler(file, settings, TrainingReport(), None, dict.fromkeys(by_identity, "confirmed"))
    reconciler.learn(list(by_identity.values()), may_refit=len(mails) > 1)


def check_labels(summary: Summary, labels: set[str]) -> None:
    """Refuses invalid labels, and new ones that would turn a spam filter into another classifier or back."""
    new = labels - set(summary.classes)
    for label in new:
        check_label(label)
    if new and (summary.filters_spam or new & set(SPAM_CLASSES)):
        raise UsageError(
            f"the model has the classes {', '.join(summary.classes)}, and not {', '.join(sorted(new))}; "
            "name another --model, or add --rebuild"
        )
