"""Applies the trainer to a model file: takes messages out and puts others in, within one transaction."""

import time
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from spamnb.bayes import model_class
from spamnb.bayes.arrays import Bools, Ints
from spamnb.bayes.bags import GROUPS, HASH_BITS, Bags, Group, Packed
from spamnb.bayes.model import Model, TrainingSet
from spamnb.errors import UsageError
from spamnb.features.worst_view import worst_views
from spamnb.message.views import Ends
from spamnb.settings import LabelConfidence
from spamnb.store.model_file import ModelFile
from spamnb.store.models import known_spam_in
from spamnb.store.schema import LedgerEntry, Summary
from spamnb.training.expiry import expired_bags, expired_entries, expired_facts
from spamnb.training.trainer import TrainingBatch, train_batch

_TOKENS_PER_SAVE = 500_000
_EMPTY_BAG = bytes(8 * GROUPS)
# The whole ledger is checked this often, and whenever that costs little: if it is small or the change large.
CHECK_SECONDS = 7 * 86_400
SMALL_LEDGER, LARGE_CHANGE = 5000, 2000


class TrainingExample(NamedTuple):
    """A message to learn, with its tokens and the text that its words can be recovered from."""

    entry: LedgerEntry
    bag: Packed
    text: bytes | memoryview | None  # None if the bag is stored already, and its words with it
    further_views: Sequence[Packed] = ()  # their bags, if the user named this very message
    ends: Ends = None  # likewise


@dataclass
class Changes:
    """What to change in a model. A message that is relabelled is both removed and among the examples."""

    removed: list[LedgerEntry] = field(default_factory=list)
    examples: list[TrainingExample] = field(default_factory=list)  # in order of arrival
    ledger_only: list[LedgerEntry] = field(default_factory=list)  # written to the ledger, and not counted


def refuse_change(summary: Summary) -> None:
    """Raises UsageError if the model is trained, and of a kind that must learn all its mail at once."""
    if (option := summary.settings.needs_all_mail) and any(summary.messages):
        raise UsageError(
            f"a model made with {option} cannot be changed a message at a time, since each "
            "message's counts depend on all the others; train it afresh with `spamnb train --rebuild`"
        )


def update(
    file: ModelFile,
    summary: Summary,
    changes: Changes,
    *,
    refit: bool,
    to_come: Mapping[str, int] | None = None,
) -> Summary:
    """Makes the changes to the model, and gives its new summary. train_batch() explains the options."""
    refuse_change(summary)
    labels = {example.entry.label for example in changes.examples if example.entry.label}
    if new_classes := sorted(labels - set(summary.classes)):
        summary, refit = file.add_classes(summary, new_classes), True
    storage = _FileStorage(file, summary, changes, refit=refit, is_last=not to_come)
    examples = [_as_judged(example, file, summary) for example in changes.examples]
    train_batch(storage, examples, refit=refit, to_come=to_come)
    return storage.summary


def _as_judged(example: TrainingExample, file: ModelFile, summary: Summary) -> TrainingExample:
    """Has a correction teach the view of its message that scores as spam, so that it reaches the cause."""
    is_correction = example.entry.confidence >= LabelConfidence.MOVED
    has_views = model_class(summary.settings).uses_mail_rules and (example.further_views or example.ends)
    if not (is_correction and has_views and summary.filters_spam):
        return example
    known_spam = known_spam_in(file.ledger, summary)

    def model_for(bags: Bags) -> tuple[Model, Bags]:
        keys, bags = bags.indexed()
        model = file.load_for_change(summary, keys)
        model.known_spam = known_spam
        return model, bags

    views = Bags.unpack([example.bag, *example.further_views], counted=summary.settings.counts_repeats)
    worst = worst_views(*model_for(views), np.array([len(views)]), [example.ends], model_for)
    return example._replace(bag=worst.bag_of(0).pack()[0]) if np.diff(worst.logits[0]) > 0 else example


def take_out(file: ModelFile, entries: list[LedgerEntry]) -> None:
    """Unlearns messages, and refits the rest, since these have swayed their weights.

    Only a single message that goes while a refit is pending needs none, so that it undoes just its learning.
    """
    summary = file.summary()
    update(file, summary, Changes(removed=entries), refit=len(entries) > 1 or not summary.needs_refit)


class _FileStorage:
    """The trainer's Storage for a model file. The first load() also removes and notes what `changes` says."""

    def __init__(
        self, file: ModelFile, summary: Summary, changes: Changes, *, refit: bool, is_last: bool
    ) -> None:
        self._file, self.summary, self.settings = file, summary, summary.settings
        self._pending, self._refit, self._is_last = changes, refit, is_last

    def load(self, new: Sequence[TrainingExample], max_kept: int) -> TrainingBatch:
        file, ledger = self._file, self._file.ledger
        changes, self._pending = self._pending, Changes()
        if not self._is_last:  # a long run is checked once, at its end
            self.summary = self.summary._replace(checked_at=0.0)
        is_checked = self._check(changes) if self._refit or max_kept else False
        removed, removed_bags = changes.removed, self._bags_of(changes.removed)
        ledger.remove(removed)
        ledger.put(changes.ledger_only)
        # Finding what has expired costs as much as the whole check, so it waits for that, or for a long run.
        is_long_run = self.settings.keeps_recent and not self._is_last
        self._expires = is_checked and self.settings.keeps_recent
        expired = expired_bags(file, self.summary) if self._expires or is_long_run else []
        expired_packed = self._bags_of(expired)
        ledger.drop_bags(expired)
        ledger.put([entry._replace(weight=0) for entry in expired if entry.weight > 0])
        if gone := expired_entries(file, self.summary) if self._expires else []:
            ledger.remove(gone)
            removed, removed_bags = [*removed, *gone], [*removed_bags, *self._bags_of(gone)]
        if new or removed:
            self.summary = self.summary._replace(learned_at=time.time())
        self._has_all_kept = bool(max_kept)
        self._batch = self._with_kept(new, max_kept) if max_kept else new

        packed = [*removed_bags, *expired_packed, *(example.bag for example in self._batch)]
        keys, bags = Bags.unpack_indexed(packed, counted=self.settings.counts_repeats)
        self._model = model = file.load_for_change(self.summary, keys)
        model.known_spam = known_spam_in(ledger, self.summary)
        self._was_stored = np.any(model.counts.columns(), axis=0)
        self._stored_counts = model.counts.columns().compress(self._was_stored, axis=1)
        if removed:
            model.unlearn(bags.between(0, len(removed)), self._labels(removed), _numbers(removed, "weight"))
        first = len(removed) + len(expired)
        if expired:
            weights = _numbers(expired, "weight").clip(0)
            model.counts.add(bags.between(len(removed), first), self._labels(expired), -weights)

        entries = [example.entry for example in self._batch]
        self._bags, arrivals = bags.between(first, len(bags)), [entry.arrival for entry in entries]
        confidences = _numbers(entries, "confidence")
        examples = TrainingSet(self._bags, self._labels(entries), confidences, np.array(arrivals))
        is_new = np.array([example.text is not None for example in self._batch], np.bool_)
        return TrainingBatch(model, examples, _numbers(entries, "weight"), is_new)

    def later_than_gaps(self, label: int, max_gaps: int) -> list[int]:
        name, entries = self.summary.classes[label], (example.entry for example in self._batch)
        own = sorted((entry.arrival, entry.serial or np.inf) for entry in entries if entry.label == name)
        return [len(own) - bisect(own, gap) for gap in self._file.ledger.latest_without_bags(name, max_gaps)]

    def trim(self, wanted: Bools) -> None:
        bags = self._bags.keep(wanted)
        packed = bags.as_keys(self._model.counts.keys).pack()
        self._batch = [example._replace(bag=bag) for example, bag in zip(self._batch, packed, strict=True)]

    def save(self, examples: TrainingSet, weights: Ints, kept: Bools) -> None:
        if self._model.counts.table.min(initial=0) < 0:
            raise self._file.damaged("its counts do not match its messages")
        with self._saving_words(examples.bags, kept | (weights > 0)):
            self._save_messages(weights, kept)
            self._save_counts()
        if self._expires:
            self._file.correspondents.remove(expired_facts(self._file, self.summary))
        self.summary = self._file.save_totals(self.summary, self._model)

    def _check(self, changes: Changes) -> bool:
        """Looks for damage where the changes fall, or in the whole ledger if that is due. Tells if it was."""
        changed = [*(example.entry for example in changes.examples), *changes.removed, *changes.ledger_only]
        is_cheap = sum(self.summary.messages) <= SMALL_LEDGER or len(changed) >= LARGE_CHANGE
        if not is_cheap and 0 <= time.time() - self.summary.checked_at < CHECK_SECONDS:
            self._file.ledger.check_around(entry.identity for entry in changed)
            return False
        if not self._file.is_draft:
            self._file.ledger.check(bags=self.settings.keeps_recent)
        self.summary = self.summary._replace(checked_at=time.time())
        return True

    def _labels(self, entries: Sequence[LedgerEntry]) -> Ints:
        """Gives the index of each message's class."""
        index_of: dict[str | None, int] = {name: index for index, name in enumerate(self.summary.classes)}
        return np.array([index_of[entry.label] for entry in entries], np.int64)

    def _bags_of(self, entries: Sequence[LedgerEntry]) -> list[bytes]:
        """Gives each message's stored bag. One that has no weight may have none, and gets an empty one."""
        bags = self._file.ledger.bags(entries)
        if any(entry.weight > 0 and not bag for entry, bag in zip(entries, bags, strict=True)):
            raise self._file.damaged("the tokens of a message are missing")
        return [bag or _EMPTY_BAG for bag in bags]

    def _with_kept(self, new: Sequence[TrainingExample], max_kept: int) -> Sequence[TrainingExample]:
        """Merges kept messages among the new by arrival. The new keep their order, which an index may set."""
        ledger = self._file.ledger
        entries = [
            entry for label in self.summary.classes for entry in ledger.latest_with_bags(label, max_kept)
        ]
        if not entries:
            return new
        entries.sort(key=lambda entry: entry.serial)
        kept = zip(entries, self._bags_of(entries), strict=True)
        both = [*(TrainingExample(entry, bag, None) for entry, bag in kept), *new]
        arrivals = np.array([example.entry.arrival for example in both])
        np.maximum.accumulate(arrivals[len(entries) :], out=arrivals[len(entries) :])
        return [both[row] for row in arrivals.argsort(kind="stable").tolist()]

    def _save_messages(self, weights: Ints, kept: Bools) -> None:
        """Writes the new messages and the changed weights to the ledger, and drops the bags not kept."""
        entries, bags, dropped = [], [], []
        for (entry, bag, text, *_), weight, keep in zip(
            self._batch, weights.tolist(), kept.tolist(), strict=True
        ):
            is_new = text is not None
            if is_new or weight != entry.weight:
                entries.append(entry if weight == entry.weight else entry._replace(weight=weight))
                bags.append(bag if is_new and keep else None)
            if not (is_new or keep):
                dropped.append(entry)
        self._file.ledger.drop_bags(dropped)
        self._file.ledger.put(entries, bags)

    def _save_counts(self) -> None:
        """Writes the counts of the tokens that have changed."""
        keys, counts, was_stored = self._model.counts.keys, self._model.counts.columns(), self._was_stored
        differs = np.any(counts, axis=0)
        differs[was_stored] = np.any(counts.compress(was_stored, axis=1) != self._stored_counts, axis=0)
        changed = np.flatnonzero(differs)
        table = self._file.tokens(self.summary)
        for some in np.split(changed, range(_TOKENS_PER_SAVE, len(changed), _TOKENS_PER_SAVE)):
            table.save(keys[some], counts.take(some, axis=1))

    @contextmanager
    def _saving_words(self, bags: Bags, in_use: Bools) -> Iterator[None]:
        """Updates the stored text of words, which another thread prepares while the block runs.

        A word's text is stored while it has a count, or is in the bag of a message in use.
        """
        counts, vocabulary = self._model.counts, self._file.words
        words = counts.keys[: counts.keys.searchsorted(1 << HASH_BITS)]
        needed, was_stored = counts.table[:, : len(words)].sum(axis=0) > 0, self._was_stored[: len(words)]
        if self.settings.keeps_recent:
            needed[bags.tokens_of(Group.WORD, in_use.nonzero()[0])] = True
        # Unless every kept bag is loaded, one of them may hold a word that has no count.
        vocabulary.remove(words[~needed & (self._has_all_kept or was_stored)])
        texts = [example.text for example in compress(self._batch, in_use.tolist()) if example.text]
        new = vocabulary.keys_without_text(words[needed & ~was_stored])
        with ThreadPoolExecutor(1) as thread:
            rows = thread.submit(vocabulary.bucket_rows, texts if len(new) else [], new)
            yield
            vocabulary.add(rows.result())


def _numbers(entries: Sequence[LedgerEntry], name: str) -> Ints:
    """Gives one integer field of every entry."""
    return np.array([getattr(entry, name) for entry in entries], np.int64)
