"""The multinomial model: P(token | class) = (occurrences + α) / (all occurrences + α · vocabulary)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import GROUPS, HASH_BITS, Bags
from spamnb.bayes.counts import Counts
from spamnb.bayes.model import NO_SMOOTHING, Lessons, Model, Textbook
from spamnb.bayes.term_weights import RARITY_UNIT, by_rarity
from spamnb.settings import Settings

_ONE_TOTAL = np.ones((GROUPS, GROUPS))


class Multinomial(Textbook):
    def __init__(
        self, settings: Settings, classes: tuple[str, ...], counts: Counts, state: Mapping[str, Any]
    ) -> None:
        super().__init__(settings, classes, counts, state)
        self._mean_length: float = state.get("mean_length", 0.0)  # of the training messages, for BM25

    @property
    def unit(self) -> int:
        return RARITY_UNIT if self.settings.weighs_by_rarity else 1

    def state(self) -> dict[str, Any]:
        return {"mean_length": self._mean_length}

    def probabilities(self, tokens: Ints) -> Floats:
        above, below = smoothed(self, tokens, self.counts.table.take(tokens, axis=1), _ONE_TOTAL)
        return above / below[:, :1]

    def likelihoods(self, tokens: Ints) -> Floats:
        return self.presence(tokens)

    def explain(self, bags: Bags) -> Floats:
        times = self._term_weighted(bags).counts
        return self.likelihoods(bags.tokens) * (1 if times is None else times / self.unit)

    def baseline(self) -> Floats:
        return self.log_prior()

    def _add(self, lessons: Lessons) -> Ints:
        bags, once = lessons.bags, np.ones(len(lessons.bags), np.int64)
        if self.settings.weighs_by_rarity and bags.counts is not None:
            self.counts.documents = np.bincount(bags.tokens, minlength=len(self.counts.keys))
            self._mean_length = int(bags.counts.sum()) / max(len(bags), 1)
        self.counts.add(self._term_weighted(bags), lessons.labels, once)
        return once

    def _term_weighted(self, bags: Bags) -> Bags:
        if self.counts.documents is None:
            return bags
        messages = int(self.counts.totals.messages.sum())
        return by_rarity(self.settings.term_weight, bags, self.counts.documents, messages, self._mean_length)


def smoothed(model: Model, tokens: Ints, seen: Ints, same_total: Floats) -> tuple[Floats, Floats]:
    """The numerators of P(token | class) as (classes, tokens), and the denominators as (classes, groups).

    seen holds the tokens' counts. same_total, shaped (groups, groups), is 1 where two groups share a total.
    """
    settings, totals = model.settings, model.counts.totals
    added = float(settings.m_estimate or settings.alpha or NO_SMOOTHING) * model.unit
    amounts = totals.amounts.dot(same_total)
    if not settings.m_estimate:
        return np.add(seen, added, dtype=np.float64), amounts + added * np.maximum(
            totals.vocabulary.dot(same_total), 1
        )
    everything = np.maximum(amounts.sum(axis=0), 1)[model.counts.keys[tokens] >> HASH_BITS]
    return seen + (added * seen.sum(axis=0) / everything + NO_SMOOTHING), amounts + added
