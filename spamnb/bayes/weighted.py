"""The default method: damped scores, and learning from each message as much as it surprises."""

import math

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import Bags
from spamnb.bayes.counts import Counts
from spamnb.bayes.estimators import WEIGHT_UNIT, Estimates, estimate
from spamnb.bayes.groups import POOL_WEIGHTS, POOLING, POOLS
from spamnb.settings import Settings

_MARGIN = 0.5
_LEAST_SURPRISE = 0.05
# A label that the model contradicts by this much log-odds is as likely wrong as right,
# and then keeps only a share of its weight.
_DOUBT = 2.0
_DOUBTED_SHARE = 0.15
_MESSAGES_TO_DOUBT = 20
# While some class is this small, every message is kept, to be weighed again when that class grows.
_YOUNG_CLASS = 200
_MOST_KEPT_YOUNG = 3000


def pool_scores(estimates: Estimates, bags: Bags) -> tuple[Floats, Floats]:
    """Scores shaped (classes, messages, pools), and the factors by which the log-likelihoods were damped.

    Tokens repeat each other, so n of them count as the square root of n.
    """
    likelihoods, known = estimates.by_group(bags)
    damping = POOL_WEIGHTS / np.sqrt(np.maximum(known @ POOLING, 1))
    return likelihoods @ POOLING * damping, damping


def learn_in_turn(
    settings: Settings, counts: Counts, bags: Bags, labels: Ints, trusted: list[bool]
) -> tuple[Ints, Floats]:
    """Score each message, then add it. Gives its weight, and its held-out scores as (classes, pools).

    The scores are NaN where the model had not yet seen the message's class and one other.
    """
    messages = counts.totals.messages.tolist()
    weights = np.zeros(len(bags), np.int64)
    held_out = np.empty((len(messages), len(bags), POOLS))
    honest = np.zeros(len(bags), np.bool_)
    row, ahead = 0, 1
    while row < len(bags):
        # Most messages change nothing, so several are scored at once, and again from the first that does.
        some, first = bags.between(row, row + ahead), row
        scores = pool_scores(estimate(settings, counts, some), some)[0]
        held_out[:, row : row + ahead] = scores
        for logits in scores.sum(axis=2).T.tolist():
            label = labels.item(row)
            honest[row] = 0 < messages[label] < sum(messages)
            weights[row] = weight = _weight(logits, label, messages, trusted[row])
            messages[label] += 1
            row += 1
            if weight:
                counts.add(bags.between(row - 1, row), labels[row - 1 : row], weights[row - 1 : row])
                break
        ahead = min(max(ahead + (1 if not weight else -1 if row - first < ahead else 0), 1), 32)
    held_out -= held_out[0]
    held_out[:, ~honest] = np.nan
    return weights, held_out.transpose(1, 0, 2)


def _weight(logits: list[float], label: int, messages: list[int], trusted: bool) -> int:
    lead = logits.pop(label) - max(logits) - _MARGIN if len(logits) > 1 else 0.0
    surprise = _logistic(-lead)
    if surprise < _LEAST_SURPRISE:
        return int(min(messages) < _YOUNG_CLASS and messages[label] < _MOST_KEPT_YOUNG)
    if not trusted and min(messages) > _MESSAGES_TO_DOUBT:
        surprise *= _DOUBTED_SHARE + (1 - _DOUBTED_SHARE) * _logistic(2 * (lead + _DOUBT))
    return round(surprise * WEIGHT_UNIT)


def _logistic(value: float) -> float:
    return (1 + math.tanh(value / 2)) / 2
