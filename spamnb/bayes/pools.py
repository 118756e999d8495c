"""The weighted method's score: log-likelihoods summed in pools, and damped."""

import numpy as np

from spamnb.bayes.arrays import Floats
from spamnb.bayes.groups import GROUPS, POOL_OF_GROUP, POOL_WEIGHTS, POOLING, Group

# How much each group says against the words when they are in doubt.
_WITNESS = np.array([0, 0.5, *POOL_WEIGHTS[1:]])


def damping(known: Floats) -> Floats:
    """The factor for each pool. Tokens repeat each other, so n of them count as the square root of n."""
    factors: Floats = POOL_WEIGHTS / np.sqrt(np.maximum(known, 1.0))
    return factors


def pool_scores(likelihoods: Floats, known: Floats) -> tuple[Floats, Floats]:
    """Scores shaped (classes, messages, pools), and the factor that each group of each message got.

    likelihoods is shaped (classes, messages, groups), and known, the tokens behind them, (messages, groups).
    """
    kept = _unless_padded(likelihoods, known)
    damped = damping((known * kept) @ POOLING)
    return (likelihoods * kept) @ POOLING * damped, kept * damped[:, POOL_OF_GROUP]


def _unless_padded(likelihoods: Floats, known: Floats) -> Floats:
    """Single words are cheap to stuff in, so they fade out when they say ham and all else says spam."""
    kept = np.ones((len(known), GROUPS))
    if len(likelihoods) == 2:
        leanings = (likelihoods[1] - likelihoods[0]) / np.sqrt(np.maximum(known, 1.0))
        words_say_ham, rest_says_spam = -2 * leanings[:, Group.WORD], (leanings * _WITNESS).sum(axis=1)
        kept[:, Group.WORD] -= _within_one(words_say_ham) * _within_one(rest_says_spam)
    return kept


def _within_one(values: Floats) -> Floats:
    return np.minimum(np.maximum(values, 0.0), 1.0)
