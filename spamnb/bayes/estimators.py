"""The three methods' estimates of P(token | class), and what they make of a bag of words."""

from typing import NamedTuple

import numpy as np

from spamnb.bayes.arrays import Flags, Floats, Ints
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.bayes.counts import Counts, Totals
from spamnb.bayes.groups import GROUPS, POOL_OF_GROUP, POOLING
from spamnb.settings import Settings

WEIGHT_UNIT = 1000
RARITY_UNIT = 1 << 24

# Weighted: a token is known once it has the weight of one barely surprising message.
_LEAST_KNOWN = WEIGHT_UNIT // 25
# Stands in for no smoothing at all. The estimates are the same to the last digit, and none is log 0.
_NO_SMOOTHING = 1e-100


class Estimates(NamedTuple):
    """A known token adds numerator - denominator to the log-likelihood of a class."""

    amounts: Flags | Floats  # (tokens,): how many times it does; zero if it is unknown
    numerators: Floats  # (classes, tokens)
    denominators: Floats  # (classes, groups)

    def by_group(self, bags: Bags) -> tuple[Floats, Floats]:
        """Log-likelihoods shaped (classes, messages, groups), and the known tokens behind them."""
        known = bags.group_sums(self.amounts)
        return bags.group_sums(self.numerators * self.amounts) - known * self.denominators[:, None], known

    def by_token(self, groups: Ints) -> Floats:
        return (self.numerators - self.denominators[:, groups]) * self.amounts


def count_unit(settings: Settings) -> int:
    """The stored count that stands for one occurrence."""
    if settings.method == "weighted":
        return WEIGHT_UNIT
    return RARITY_UNIT if settings.weighs_by_rarity else 1


def estimate(settings: Settings, counts: Counts, bags: Bags) -> Estimates:
    seen, totals = counts.table.take(bags.tokens, axis=1), counts.totals
    overall = seen.sum(axis=0)
    if settings.method == "bernoulli":
        present, absent = _bernoulli(settings, seen, totals.messages)
        return Estimates(overall > 0, present - absent, np.zeros((len(seen), GROUPS)))

    if settings.method == "weighted":
        known = overall >= _LEAST_KNOWN
        amounts, vocabulary = totals.amounts @ _SAME_POOL, totals.vocabulary @ _SAME_POOL
    else:
        known = overall > 0
        amounts, vocabulary = totals.amounts @ _ALL_GROUPS, totals.vocabulary @ _ALL_GROUPS
    unit = count_unit(settings)
    if settings.m_estimate:
        added = settings.m_estimate * unit
        frequency = overall / np.maximum(amounts.sum(axis=0), 1)[counts.keys[bags.tokens] >> HASH_BITS]
        numerators, denominators = seen + (added * frequency + _NO_SMOOTHING), amounts + added
    else:
        added = (settings.alpha or _NO_SMOOTHING) * unit
        numerators, denominators = seen + added, amounts + added * np.maximum(vocabulary, 1)
    times = known if bags.counts is None else known * (bags.counts / unit)
    return Estimates(times, np.log(numerators, out=numerators), np.log(denominators))


def log_prior(totals: Totals) -> Floats:
    prior: Floats = np.log((totals.messages + 1) / (totals.messages.sum() + len(totals.messages)))
    return prior


def absence(settings: Settings, counts: Counts) -> Floats:
    """Bernoulli: the sum over the whole vocabulary of log P(token absent | class)."""
    totals = counts.totals
    if totals.histogram is None:
        # An m-estimate ties the classes together, so this needs counts that hold every token.
        seen, tokens = counts.table, counts.table.any(axis=0)
    else:
        seen, tokens = np.arange(totals.histogram.shape[1])[None], totals.histogram.copy()
        tokens[:, 0] = totals.vocabulary.sum() - tokens.sum(axis=1)
    total: Floats = (_bernoulli(settings, seen, totals.messages)[1] * tokens).sum(axis=1)
    return total


def _bernoulli(settings: Settings, seen: Ints, messages: Ints) -> tuple[Floats, Floats]:
    """log P(present | class) and log P(absent | class)."""
    for_presence = for_absence = settings.alpha
    if settings.m_estimate:
        for_presence = settings.m_estimate * seen.sum(axis=0) / max(messages.sum(), 1)
        for_absence = settings.m_estimate - for_presence
    present = np.maximum(seen + for_presence, _NO_SMOOTHING)
    absent = np.maximum(messages[:, None] - seen + for_absence, _NO_SMOOTHING)
    return np.log(present / (present + absent)), np.log(absent / (present + absent))


_SAME_POOL = POOLING[:, POOL_OF_GROUP]
_ALL_GROUPS = np.ones((GROUPS, GROUPS))
