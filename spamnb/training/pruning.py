"""Drops the tokens that are rare and old, as if no message had ever held them."""

import time
from collections.abc import Iterator

import numpy as np

from spamnb.bayes.arrays import Flags, find_sorted
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.errors import InputOutputError, UsageError
from spamnb.results import Pruned
from spamnb.store.database import Database
from spamnb.store.ledger import Ledger
from spamnb.store.lexicon import Lexicon
from spamnb.store.models import NO_KEYS, load_for_change, save_totals
from spamnb.store.summary import read_summary
from spamnb.store.tokens import Records, TokenTable

_SECONDS_A_DAY = 86_400


def prune(database: Database, below: float, days: float, *, dry_run: bool) -> Pruned:
    """A token is old if all the messages that taught it arrived so many days before the newest."""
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

    def __init__(self, database: Database, below: float, days: float) -> None:
        self._database, self._summary = database, read_summary(database)
        if option := self._summary.settings.needs_all_mail:
            raise UsageError(
                f"a model made with {option} cannot be pruned, since its counts depend on each other; "
                "for a smaller one, use `spamnb train --rebuild --top-features K`"
            )
        self._below = below * load_for_change(database, self._summary, NO_KEYS).unit
        # Counting from today would gut a model that has only old mail.
        _, newest = Ledger(database).arrival_range(self._summary.classes) or (0.0, 0.0)
        self._cutoff = min(newest, time.time()) - days * _SECONDS_A_DAY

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

    def _stale(self, records: Records) -> Flags:
        stale: Flags = records["counts"].sum(axis=1) < self._below
        if stale.any():
            keys = records["key"].copy()
            for _, bags in self._bags(self._cutoff):
                recent = bags.tokens[(bags.tokens >= keys[0]) & (bags.tokens <= keys[-1])]
                stale[find_sorted(keys, np.unique(recent))[0]] = False
        return stale

    def _trim_bags(self) -> None:
        """Forgetting a message takes its bag from the counts, so no bag may name a dropped token."""
        table = self._table()
        for serials, bags in self._bags(-np.inf):
            keys, indexed = bags.indexed()
            counted = table.load(keys).sum(axis=0) > 0
            trimmed = bags.keep(counted[indexed.tokens])
            Lexicon(self._database).remove(keys[~counted & (keys < 1 << HASH_BITS)])
            Ledger(self._database).replace_bags(zip(serials, trimmed.pack(), strict=True))

    def _bags(self, arrived_after: float) -> Iterator[tuple[list[int], Bags]]:
        for batch in Ledger(self._database).bag_batches(arrived_after):
            yield (
                list(batch),
                Bags.unpack(list(batch.values()), counted=self._summary.settings.counts_repeats),
            )

    def _table(self) -> TokenTable:
        return TokenTable(self._database, self._summary.width)

    def _outcome(self, dropped: int) -> Pruned:
        return Pruned(dropped, sum(self._summary.vocabulary) - dropped)
