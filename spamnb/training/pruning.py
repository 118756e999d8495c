"""Drops the tokens that are rare and out of use, as if no message had ever held them."""

import time
from collections.abc import Iterable

import numpy as np

from spamnb.bayes.arrays import Flags, find_sorted
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.errors import InputOutputError, UsageError
from spamnb.results import Pruned
from spamnb.settings import OLD_AFTER_DAYS, RECENT
from spamnb.store.database import Database
from spamnb.store.entries import Entry
from spamnb.store.ledger import Ledger
from spamnb.store.lexicon import Lexicon
from spamnb.store.models import NO_KEYS, load_for_change, save_totals
from spamnb.store.summary import read_summary
from spamnb.store.tokens import Records, TokenTable

_SECONDS_A_DAY, _BAGS_AT_ONCE = 86_400, 1000


def prune(database: Database, below: float, days: float | None, *, dry_run: bool) -> Pruned:
    """A token is in use while the bag of a recent message holds it, even one with no weight."""
    if dry_run:
        return database.read(lambda: _Pruner(database, below, days).count())
    with database.writing():
        pruned = _Pruner(database, below, days).drop()
    try:
        database.compact()
    except InputOutputError as error:
        raise InputOutputError(f"pruned, but the file could not be shrunk: {error}") from None
    return pruned


class _Pruner:
    """Lives within one transaction of the database."""

    def __init__(self, database: Database, below: float, days: float | None) -> None:
        self._database, self._summary = database, read_summary(database)
        if option := self._summary.settings.needs_all_mail:
            raise UsageError(
                f"a model made with {option} cannot be pruned, since its counts depend on each other; "
                "for a smaller one, use `spamnb train --rebuild --top-features K`"
            )
        self._below = below * load_for_change(database, self._summary, NO_KEYS).unit
        self._ledger = Ledger(database)
        self._recent = self._recent_messages(days)

    def count(self) -> Pruned:
        return self._outcome(sum(int(self._stale(records).sum()) for records in self._table().records()))

    def drop(self) -> Pruned:
        model = load_for_change(self._database, self._summary, NO_KEYS)

        def without_stale(records: Records) -> Records:
            stale = self._stale(records)
            keys, counts = records["key"][stale], records["counts"][stale].T
            model.counts.retally(keys, counts, np.zeros_like(counts))
            Lexicon(self._database).remove(keys[keys < 1 << HASH_BITS])
            return records[~stale]

        self._table().rewrite(without_stale)
        pruned = self._outcome(sum(self._summary.vocabulary) - int(model.counts.totals.vocabulary.sum()))
        if pruned.dropped:
            model.refresh()
            save_totals(self._database, self._summary, model)
            self._trim_bags()
        return pruned

    def _recent_messages(self, days: float | None) -> list[Entry]:
        ledger, classes = self._ledger, self._summary.classes
        # Counting from today would gut a model that has only old mail.
        _, newest = ledger.arrival_range(classes) or (0.0, 0.0)
        cutoff = min(newest, time.time()) - (OLD_AFTER_DAYS if days is None else days) * _SECONDS_A_DAY
        # Some months may hold too little of a class to show what is in use.
        least = RECENT if days is None or self._summary.settings.keeps_recent else 0
        return [
            entry
            for label in classes
            for rank, entry in enumerate(ledger.latest_kept(label))
            if rank < least or entry.arrival > cutoff or not entry.weight
        ]

    def _stale(self, records: Records) -> Flags:
        stale: Flags = records["counts"].sum(axis=1) < self._below
        if stale.any():
            keys = records["key"].copy()
            for start in range(0, len(self._recent), _BAGS_AT_ONCE):
                used = self._unpacked(self._ledger.bags(self._recent[start : start + _BAGS_AT_ONCE])).tokens
                stale[find_sorted(keys, np.unique(used[(used >= keys[0]) & (used <= keys[-1])]))[0]] = False
        return stale

    def _trim_bags(self) -> None:
        """Forgetting a message takes its bag from the counts, so no bag may name a dropped token."""
        table, recent = self._table(), {entry.serial for entry in self._recent}
        for batch in self._ledger.bag_batches():
            if old := [serial for serial in batch if serial not in recent]:
                bags = self._unpacked([batch[serial] for serial in old])
                keys, indexed = bags.indexed()
                counted = table.load(keys).sum(axis=0) > 0
                self._ledger.replace_bags(zip(old, bags.keep(counted[indexed.tokens]).pack(), strict=True))

    def _unpacked(self, bags: Iterable[bytes | None]) -> Bags:
        return Bags.unpack(list(filter(None, bags)), counted=self._summary.settings.counts_repeats)

    def _table(self) -> TokenTable:
        return TokenTable(self._database, self._summary.width)

    def _outcome(self, dropped: int) -> Pruned:
        return Pruned(dropped, sum(self._summary.vocabulary) - dropped)
