"""How much of each token each class has seen. Whole numbers, so that forgetting is exact."""

from dataclasses import dataclass

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import GROUP_EDGES, GROUPS, HASH_BITS, Bags


@dataclass
class Totals:
    """Sums over the whole model, which let a few of its tokens be scored without the rest."""

    messages: Ints  # (classes,)
    amounts: Ints  # (classes, groups)
    vocabulary: Ints  # (groups,): tokens with any count
    histogram: Ints | None = None  # (classes, highest count + 1), Bernoulli: how many tokens have each count

    @classmethod
    def empty(cls, classes: int, *, histogram: bool) -> "Totals":
        return cls(
            np.zeros(classes, np.int64),
            np.zeros((classes, GROUPS), np.int64),
            np.zeros(GROUPS, np.int64),
            np.zeros((classes, 1), np.int64) if histogram else None,
        )

    def add_classes(self, more: int) -> None:
        self.messages = np.pad(self.messages, (0, more))
        self.amounts = np.pad(self.amounts, ((0, more), (0, 0)))
        if self.histogram is not None:
            self.histogram = np.pad(self.histogram, ((0, more), (0, 0)))


@dataclass
class Counts:
    """Some of a model's tokens, or all. Bags that meet it hold positions among its keys."""

    keys: Ints  # sorted
    table: Ints  # (classes, keys)
    totals: Totals
    documents: Ints | None = None  # (keys,), TF-IDF and BM25: how many training messages hold each token
    # (keys, classes): what the method has worked out from the table, while it keeps that up to date.
    terms: Floats | None = None

    @classmethod
    def of_columns(cls, keys: Ints, columns: Ints, totals: Totals) -> "Counts":
        """From stored columns: one for each class, and then the documents, if the model has them."""
        classes = len(totals.messages)
        return cls(keys, columns[:classes], totals, columns[classes] if len(columns) > classes else None)

    def add(self, bags: Bags, labels: Ints, weights: Ints) -> None:
        """Add each message to its class, so many times. A negative weight takes it out."""
        amounts = bags.per_token(weights) if bags.counts is None else bags.per_token(weights) * bags.counts
        touched = bags.tokens  # one message names each token once
        if len(bags) != 1:
            is_touched = np.zeros(len(self.keys), np.bool_)
            is_touched[touched] = True
            touched = np.flatnonzero(is_touched)
        before = self.table.take(touched, axis=1)
        np.add.at(self.table.reshape(-1), bags.per_token(labels * len(self.keys)) + bags.tokens, amounts)
        self.retally(self.keys[touched], before, self.table.take(touched, axis=1))

    def add_few(self, bags: Bags, labels: Ints, weights: Ints) -> Ints:
        """As add(), for a few messages among many keys, without repeats, negative weights or a histogram.

        Gives the tokens whose counts it changed.
        """
        bounds, new, changed = bags.bounds[::GROUPS].tolist(), [bags.tokens[:0]], [bags.tokens[:0]]
        for row in weights.nonzero()[0].tolist():
            tokens, label = bags.tokens[bounds[row] : bounds[row + 1]], labels[row]
            seen = self.table.take(tokens, axis=1)
            new.append(tokens[np.bitwise_or.reduce(seen) == 0])
            self.table[label][tokens] = seen[label] + weights[row]
            changed.append(tokens)
        self.totals.vocabulary += np.bincount(self.keys[np.concatenate(new)] >> HASH_BITS, minlength=GROUPS)
        np.add.at(self.totals.amounts, labels, bags.sizes * weights[:, None])
        return np.concatenate(changed)

    def retally(self, keys: Ints, before: Ints, after: Ints) -> None:
        """Bring the totals up to date with a change in the counts of some sorted keys."""
        groups = Bags(keys, None, np.diff(np.searchsorted(keys, GROUP_EDGES))[None])
        totals = self.totals
        totals.amounts += groups.group_sums(after - before)[:, 0]
        totals.vocabulary += groups.group_sums(np.sign(after.sum(axis=0)) - np.sign(before.sum(axis=0)))[0]
        if totals.histogram is not None:
            if (lacking := after.max(initial=0) + 1 - totals.histogram.shape[1]) > 0:
                totals.histogram = np.pad(totals.histogram, ((0, 0), (0, lacking)))
            for tokens_by_count, old, new in zip(totals.histogram, before, after, strict=True):
                np.add.at(tokens_by_count, new, 1)
                np.add.at(tokens_by_count, old, -1)
            totals.histogram[:, 0] = 0
