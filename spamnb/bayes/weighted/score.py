"""The default method's raw score: log-likelihood ratios, summed within pools of tokens and damped.

Each pool is a multinomial model of its own, smoothed as in multinomial.py. Here the numerators and the
denominators are kept apart, since learning a message changes all of the latter and few of the former.
"""

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import GROUPS, HASH_BITS, Bags, Group
from spamnb.bayes.model import NO_SMOOTHING, Model
from spamnb.settings import SPAM_CLASSES

UNIT = 1000  # sample weights are stored in thousandths
# A token is known once it has the weight of one barely surprising message.
_MIN_KNOWN = UNIT // 25

# Words and pairs share a pool. Each pool has its own totals, and its own weight in the score.
POOL_OF_GROUP = np.array([0, 0, 1, 2, 3, 4])
_POOL_WEIGHTS = np.array([0.64, 0.28, 0.2, 0.28, 0.28])
POOLS = len(_POOL_WEIGHTS)
HEADER_POOLS = slice(POOL_OF_GROUP[Group.ROUTE], None)
_POOLING = np.eye(POOLS)[POOL_OF_GROUP]  # multiplying by this sums groups into pools
_SAME_POOL = _POOLING[:, POOL_OF_GROUP]
# The groups that good text can be stuffed into, and how much each group counts as evidence of that.
_CAN_BE_PADDED = np.isin(np.arange(GROUPS), [Group.WORD, Group.PAIR, Group.PUNCTUATION]).astype(np.float64)
_PADDING_EVIDENCE = np.array([0, 0.6, 1.0, 0.2, 0.6, 0.8])


def smoothed_totals(model: Model) -> Floats:
    """Gives the denominators of the smoothed P(token | class) within each pool, as (classes, groups)."""
    totals = model.counts.totals
    times = 1 if model.settings.m_estimate else np.maximum(totals.vocabulary.dot(_SAME_POOL), 1)
    smoothed: Floats = totals.amounts.dot(_SAME_POOL) + _pseudocount(model) * times
    return smoothed


def _smoothed_counts(model: Model, tokens: Ints, seen: Ints) -> Floats:
    """Gives the numerators of the smoothed P(token | class), from counts shaped (classes, tokens)."""
    if not model.settings.m_estimate:
        return np.add(seen, _pseudocount(model), dtype=np.float64)
    in_pool = np.maximum(model.counts.totals.amounts.dot(_SAME_POOL).sum(axis=0), 1)
    shares = _pseudocount(model) * seen.sum(axis=0) / in_pool[model.counts.keys[tokens] >> HASH_BITS]
    smoothed: Floats = seen + (shares + NO_SMOOTHING)
    return smoothed


def _pseudocount(model: Model) -> float:
    """Gives the alpha of Laplace smoothing, or the m of an m-estimate, in stored units."""
    return float(model.settings.m_estimate or model.settings.alpha or NO_SMOOTHING) * UNIT


class LogRatios:
    """The log-likelihood ratios of some tokens, of each class to the first. They are zero if unknown."""

    def __init__(self, model: Model, tokens: Ints) -> None:
        cache, totals = model.counts.cache, smoothed_totals(model)
        self._terms = _terms_of(model, tokens) if cache is None else cache.take(tokens, axis=0).T
        self._total_ratios = np.log(totals / totals[0])
        self._filters_spam = model.classes == SPAM_CLASSES

    def by_token(self, groups: Ints) -> Floats:
        """Gives the ratios as (classes, tokens). `groups` holds each token's group."""
        ratios: Floats = self._terms - self._total_ratios.take(groups, axis=1) * self._terms[0]
        ratios[0] = 0
        return ratios

    def ignore(self, which: Ints) -> None:
        """Treats the tokens at these indexes as unknown from now on."""
        for terms in self._terms:
            terms[which] = 0

    def by_pool(self, bags: Bags) -> tuple[Floats, Floats]:
        """Gives raw scores as (classes, messages, pools), and the factor applied to each group."""
        sums = bags.group_sums(self._terms)
        known = sums[0].copy()
        sums -= known * self._total_ratios[:, None]
        sums[0] = 0
        kept = _padding_discount(sums[1], known) if self._filters_spam else np.ones(GROUPS)
        # Tokens repeat each other, so n of them count as the square root of n.
        damping = _POOL_WEIGHTS / np.sqrt(np.maximum((known * kept).dot(_POOLING), 1.0))
        factors = kept * damping.take(POOL_OF_GROUP, axis=1)
        return (sums * factors) @ _POOLING, factors


def cache_terms(model: Model, changed: Ints | None = None) -> None:
    """Caches the ratios of the numerators for every loaded token, or updates those that changed."""
    counts = model.counts
    if counts.cache is None or changed is None:
        counts.cache, changed = np.zeros(counts.table.T.shape), np.flatnonzero(counts.table.any(axis=0))
    for cached, terms in zip(counts.cache.T, _terms_of(model, changed), strict=True):
        cached[changed] = terms


def _terms_of(model: Model, tokens: Ints) -> Floats:
    """Gives the log-ratios of the numerators to the first class's, as (classes, tokens).

    The first row would be all zeros, so it holds 1 for each known token instead.
    """
    seen = model.counts.table.take(tokens, axis=1)
    terms = _smoothed_counts(model, tokens, seen)
    np.log(np.divide(terms[1:], terms[0], out=terms[1:]), out=terms[1:])
    terms[0] = seen.sum(axis=0) >= _MIN_KNOWN
    terms[1:] *= terms[0]
    return terms


def _padding_discount(ratios: Floats, known: Floats) -> Floats:
    """Gives a factor for each group that fades out a body that says ham while the rest says spam."""
    leanings = ratios / np.sqrt(np.maximum(known, 1.0))
    says_spam = _clip_to_unit(leanings.dot(_PADDING_EVIDENCE) - 0.2)
    return 1 - _clip_to_unit(-2 * _CAN_BE_PADDED * leanings) * says_spam[:, None]


def _clip_to_unit(values: Floats) -> Floats:
    return np.minimum(np.maximum(values, 0.0), 1.0)
