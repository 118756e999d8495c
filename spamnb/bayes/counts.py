"""The counts: how often each class has seen each token. They are whole numbers, so forgetting is exact."""

from dataclasses import dataclass

import numpy as np

from spamnb.bayes.arrays import Bools, Floats, Ints, run_starts
from spamnb.bayes.bags import GROUP_EDGES, GROUPS, Bags


@dataclass
class Totals:
    """Sums over the whole vocabulary, with which a message can be scored from only its own tokens' counts."""

    messages: Ints  # (classes,): how many messages were learned
    amounts: Ints  # (classes, groups): the sum of the counts
    vocabulary: Ints  # (groups,): how many tokens have any count
    histogram: Ints | None = None  # (classes, highest count + 1), Bernoulli: how many tokens have each count

    @classmethod
    def empty(cls, classes: int, *, histogram: bool) -> "Totals":
        """Makes the totals of an untrained model."""
        return cls(
            np.zeros(classes, np.int64),
            np.zeros((classes, GROUPS), np.int64),
            np.zeros(GROUPS, np.int64),
            np.zeros((classes, 1), np.int64) if histogram else None,
        )

    def add_classes(self, more: int) -> None:
        """Makes room for so many further classes, which have seen nothing."""
        self.messages = np.pad(self.messages, (0, more))
        self.amounts = np.pad(self.amounts, ((0, more), (0, 0)))
        if self.histogram is not None:
            self.histogram = np.pad(self.histogram, ((0, more), (0, 0)))


@dataclass
class Counts:
    """The counts of some or all of a model's tokens. A bag's tokens are indexes into `keys`."""

    keys: Ints  # the sorted keys of the tokens that are loaded
    table: Ints  # (classes, keys): how often each class has seen each token
    totals: Totals
    documents: Ints | None = None  # (keys,), TF-IDF and BM25: how many training messages hold each token
    cache: Floats | None = None  # (keys, classes): what a method has computed from the table, for speed

    @classmethod
    def of_columns(cls, keys: Ints, columns: Ints, totals: Totals) -> "Counts":
        """Takes counts as they are stored: a column for each class, then any document frequencies."""
        classes = len(totals.messages)
        return cls(keys, columns[:classes], totals, columns[classes] if len(columns) > classes else None)

    def columns(self) -> Ints:
        """Gives the counts as they are stored, which is as of_columns() takes them."""
        return self.table if self.documents is None else np.vstack([self.table, self.documents])

    def is_known(self, tokens: Ints) -> Bools:
        """Marks the tokens that are in the vocabulary, which means that some class has counted them."""
        return np.asarray(self.table.take(tokens, axis=1).any(axis=0))

    def add(self, bags: Bags, labels: Ints, weights: Ints) -> Ints:
        """Adds each message's tokens to its class, times its weight. A negative weight takes them out.

        Gives the distinct tokens of the messages.
        """
        amounts = bags.per_token(weights) if bags.counts is None else bags.per_token(weights) * bags.counts
        touched = np.sort(bags.tokens)
        touched = touched.compress(run_starts(touched))
        before = self.table.take(touched, axis=1)
        np.add.at(self.table.reshape(-1), bags.per_token(labels * len(self.keys)) + bags.tokens, amounts)
        self.update_totals(self.keys[touched], before, self.table.take(touched, axis=1))
        return touched

    def update_totals(self, keys: Ints, before: Ints, after: Ints) -> None:
        """Updates the totals after the counts of some sorted keys went from `before` to `after`."""
        totals, edges = self.totals, keys.searchsorted(GROUP_EDGES)
        groups = (edges[:-1] < edges[1:]).nonzero()[0]  # those that have any of the keys
        newly_known = np.sign(after.sum(axis=0)) - np.sign(before.sum(axis=0))
        totals.amounts[:, groups] += np.add.reduceat(after - before, edges[groups], axis=1)
        totals.vocabulary[groups] += np.add.reduceat(newly_known, edges[groups])
        if totals.histogram is not None:
            if (lacking := after.max(initial=0) + 1 - totals.histogram.shape[1]) > 0:
                totals.histogram = np.pad(totals.histogram, ((0, 0), (0, lacking)))
            for tokens_by_count, old, new in zip(totals.histogram, before, after, strict=True):
                np.add.at(tokens_by_count, new, 1)
                np.add.at(tokens_by_count, old, -1)
            totals.histogram[:, 0] = 0
