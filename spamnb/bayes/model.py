"""A Naive Bayes model in memory: it learns, forgets, scores and explains bags of words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.bayes.calibration import Calibration, calibrate
from spamnb.bayes.caution import HAM_ENOUGH, with_caution
from spamnb.bayes.counts import Counts, Totals
from spamnb.bayes.estimators import Estimates, absence, estimate, log_prior
from spamnb.bayes.groups import GROUPS, POOL_OF_GROUP
from spamnb.bayes.ordering import learning_order
from spamnb.bayes.pools import pool_scores
from spamnb.bayes.rarity import by_rarity
from spamnb.bayes.weighted import learn_in_turn
from spamnb.settings import Settings

_MESSAGES_SCORED_AT_ONCE = 64


class Lessons(NamedTuple):
    weights: Ints  # (messages,): how many times each bag was added
    held_out: Floats | None  # weighted: (messages, classes, pools), from before each was learned


@dataclass
class Model:
    """Bags that meet it hold positions among counts.keys, and counts only if settings.counts_repeats."""

    settings: Settings
    counts: Counts
    calibration: Calibration
    documents: Ints | None = None  # TF-IDF and BM25: how many training messages hold each token

    @classmethod
    def empty(cls, settings: Settings, classes: int, keys: Ints) -> "Model":
        """A model that knows none of the keys yet."""
        totals = Totals.empty(classes, histogram=settings.keeps_histogram)
        counts = Counts(keys, np.zeros((classes, len(keys)), np.int64), totals)
        return cls(settings, counts, Calibration.unfitted(classes))

    @classmethod
    def fit(cls, settings: Settings, classes: int, keys: Ints, bags: Bags, labels: Ints) -> "Model":
        """A calibrated model of messages given in arrival order. Keys in none of them stay unknown."""
        model = cls.empty(settings, classes, keys)
        if settings.method == "weighted" and np.any(np.diff(order := learning_order(labels)) < 0):
            bags, labels = bags.take(order), labels[order]
        if (held_out := model.learn(bags, labels).held_out) is not None:
            model.calibration = calibrate(held_out, labels, model.counts.totals.messages)
        return model

    def learn(self, bags: Bags, labels: Ints, trusted: list[bool] | None = None) -> Lessons:
        """Learn messages in the order given. The label of a trusted one is never doubted.

        A model whose settings need all the mail can learn only once.
        """
        if self.settings.top_features:
            bags = self._most_informative(bags, labels)
        if self.settings.method == "weighted":
            trusted = trusted or [False] * len(bags)
            lessons = Lessons(*learn_in_turn(self.settings, self.counts, bags, labels, trusted))
            self._count_messages(labels, 1)
            return lessons
        self._count_messages(labels, 1)
        if self.settings.weighs_by_rarity and bags.counts is not None:
            self.documents = np.bincount(bags.tokens, minlength=len(self.counts.keys))
            self.counts.totals.mean_length = int(bags.counts.sum()) / max(len(bags), 1)
        weights = np.ones(len(bags), np.int64)
        self.counts.add(self._term_weighted(bags), labels, weights)
        self.refresh()
        return Lessons(weights, None)

    def unlearn(self, bags: Bags, labels: Ints, weights: Ints) -> None:
        self._count_messages(labels, -1)
        self.counts.add(bags, labels, -weights)
        self.refresh()

    def refresh(self) -> None:
        """Work out again what follows from the counts."""
        if self.settings.method == "bernoulli":
            self.counts.totals.absence = absence(self.settings, self.counts)

    def logits(self, bags: Bags) -> Floats:
        """Log-probabilities shaped (messages, classes), up to a constant for each message."""
        step = _MESSAGES_SCORED_AT_ONCE  # small enough for the processor's cache
        parts = [self._score(bags.between(start, start + step))[0] for start in range(0, len(bags), step)]
        return np.concatenate(parts) if parts else np.empty((0, len(self.counts.table)))

    def explain(self, bags: Bags) -> Floats:
        """Each token's part in the logits, as (classes, tokens). The rest is baseline() and any caution."""
        _, estimates, factors = self._score(bags)
        groups = self.counts.keys[bags.tokens] >> HASH_BITS
        return estimates.by_token(groups) * np.repeat(factors.ravel(), bags.sizes.ravel())

    def baseline(self) -> Floats:
        """The logits of a message with no known token."""
        if self.settings.method == "weighted":
            return self.calibration.biases
        return log_prior(self.counts.totals) + self.counts.totals.absence

    def _score(self, bags: Bags) -> tuple[Floats, Estimates, Floats]:
        """The logits, the estimates behind them, and the factor for each group of each message."""
        bags = self._term_weighted(bags)
        estimates = estimate(self.settings, self.counts, bags)
        if self.settings.method == "weighted":
            scores, factors = pool_scores(*estimates.by_group(bags))
            logits = self.calibration.logits(scores.transpose(1, 0, 2))
            if len(self.counts.table) == 2 and (ham := self.counts.totals.messages[0]) < HAM_ENOUGH:
                logits = with_caution(logits, ham, bags, self.counts.table[1].take(bags.tokens) > 0)
            return logits, estimates, factors * self.calibration.slopes[POOL_OF_GROUP]
        logits = estimates.by_group(bags)[0].sum(axis=2).T + self.baseline()
        return logits, estimates, np.ones((len(bags), GROUPS))

    def _term_weighted(self, bags: Bags) -> Bags:
        if self.documents is None:
            return bags
        return by_rarity(self.settings.term_weight, bags, self.documents, self.counts.totals)

    def _count_messages(self, labels: Ints, sign: int) -> None:
        self.counts.totals.messages += sign * np.bincount(labels, minlength=len(self.counts.table))

    def _most_informative(self, bags: Bags, labels: Ints) -> Bags:
        from spamnb.bayes.selection import most_informative  # scipy is slow to import

        classes, keys = self.counts.table.shape
        cells = bags.per_token(labels * keys) + bags.tokens
        present = np.bincount(cells, minlength=classes * keys).reshape(classes, keys)
        chosen = most_informative(present, np.bincount(labels, minlength=classes), self.settings.top_features)
        return bags.keep(chosen[bags.tokens])
