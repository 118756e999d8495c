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
_SAME_POOL = POOLING[:, POOL_OF_GROUP]
_ALL_GROUPS = np.ones((GROUPS, GROUPS))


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
    seen = counts.table.take(bags.tokens, axis=1)
    known, above = numerators(settings, counts, bags.tokens, seen)
    times = known if bags.counts is None else known * (bags.counts / count_unit(settings))
    return Estimates(times, above, denominators(settings, counts.totals))


def numerators(settings: Settings, counts: Counts, tokens: Ints, seen: Ints) -> tuple[Flags, Floats]:
    """Which of the tokens are known, and the logarithm of their smoothed counts; seen holds the raw ones."""
    overall = seen.sum(axis=0)
    known = overall >= (_LEAST_KNOWN if settings.method == "weighted" else 1)
    if settings.method == "bernoulli":
        present, absent = _bernoulli(settings, seen, counts.totals.messages)
        return known, present - absent
    added = _added(settings)
    if settings.m_estimate:
        everything = np.maximum(_pooled(settings, counts.totals.amounts).sum(axis=0), 1)
        smoothed = seen + (added * overall / everything[counts.keys[tokens] >> HASH_BITS] + _NO_SMOOTHING)
    else:
        smoothed = seen + added
    return known, np.log(smoothed, out=smoothed)


def denominators(settings: Settings, totals: Totals) -> Floats:
    """The logarithm of each class's smoothed total, for the tokens of each group."""
    if settings.method == "bernoulli":
        return np.zeros(totals.amounts.shape)
    times = 1 if settings.m_estimate else np.maximum(_pooled(settings, totals.vocabulary), 1)
    logs: Floats = np.log(_pooled(settings, totals.amounts) + _added(settings) * times)
    return logs


def _added(settings: Settings) -> float:
    return float(settings.m_estimate or settings.alpha or _NO_SMOOTHING) * count_unit(settings)


def _pooled(settings: Settings, by_group: Ints) -> Floats:
    """For each group, the sum over the groups that share its total."""
    return by_group.dot(_SAME_POOL if settings.method == "weighted" else _ALL_GROUPS)  # type: ignore[no-any-return]


def log_prior(totals: Totals) -> Floats:
    prior: Floats = np.log((totals.messages + 1) / (totals.messages.sum() + len(totals.messages)))
    return prior


def absence(settings: Settings, counts: Counts) -> Floats:
    """Bernoulli: the sum over the whole vocabulary of log P(token absent | class)."""
    totals = counts.totals
    tokens: Ints | Flags
    if totals.histogram is None:
        # An m-estimate ties the classes together, so this needs counts that hold every token.
        seen, tokens = counts.table, counts.table.sum(axis=0) > 0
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
