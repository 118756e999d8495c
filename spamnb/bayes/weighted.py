"""How the default method learns: from each message, as much as it surprises."""

import math

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import Bags
from spamnb.bayes.counts import Counts
from spamnb.bayes.estimators import WEIGHT_UNIT, denominators, numerators
from spamnb.bayes.groups import GROUPS, POOLING
from spamnb.bayes.pools import damping, pool_scores
from spamnb.settings import Settings

_MARGIN = 0.5
_LEAST_SURPRISE = 0.05
# A label that the model contradicts by this much log-odds is as likely wrong as right,
# and then keeps only a share of its weight.
_DOUBT = 2.0
_DOUBTED_SHARE = 0.2
_MESSAGES_TO_DOUBT = 8
# Until there is a second class, and while some class is small, even unsurprising messages are kept,
# so that they can be weighed again when that class grows.
_MOST_KEPT_ALONE = 20_000
_YOUNG_CLASS, _MOST_KEPT_YOUNG = 100, 1500


def learn_in_turn(
    settings: Settings, counts: Counts, bags: Bags, labels: Ints, trusted: list[bool]
) -> tuple[Ints, Floats]:
    """Score each message, then add it. Gives its weight, and its held-out scores as (classes, pools).

    The scores are relative to the first class, and NaN until the model has seen their class and another.
    """
    messages = counts.totals.messages.tolist()
    has_every_class = np.all(messages + np.bincount(labels, minlength=len(messages)))
    most_kept = _MOST_KEPT_YOUNG if has_every_class else _MOST_KEPT_ALONE
    learner = _Learner(settings, counts, bags)
    weights, unscored = [], []
    for row, label in enumerate(labels.tolist()):
        if not 0 < messages[label] < sum(messages):
            unscored.append(row)
        weights.append(
            weight := _weight([0.0, *learner.score(row)], label, messages, trusted[row], most_kept)
        )
        messages[label] += 1
        if weight:
            learner.add(label, weight)
    known, likelihoods = learner.sums[:, :, 0].copy(), learner.sums.transpose(2, 0, 1)
    likelihoods[0] = 0
    held_out = pool_scores(likelihoods, known)[0].transpose(1, 0, 2)
    held_out[unscored] = np.nan
    return np.array(weights, np.int64), held_out


class _Learner:
    """Keeps each token's estimates at hand, so that scoring one message takes few steps."""

    def __init__(self, settings: Settings, counts: Counts, bags: Bags) -> None:
        self._settings, self._counts, self._bags = settings, counts, bags
        classes = len(counts.table)
        # A row a token: whether it is known, then each later class's numerator less the first's.
        self._terms = np.zeros((len(counts.keys), classes))
        self._rows = self._terms.view(f"V{8 * classes}").ravel()  # whole rows are much quicker to set
        # A row a group of each message: its known tokens, then each later class's log-likelihood ratio.
        self.sums = np.empty((len(bags), GROUPS, classes))
        self._bounds = bags.bounds[::GROUPS].tolist()
        self._edges = np.cumsum(np.pad(bags.sizes, ((0, 0), (1, 0))), axis=1)
        self._filled = (bags.sizes > 0)[:, :, None].astype(np.float64)
        self._gathered = np.zeros((self._edges.max(initial=0) + 1, classes))
        self._denominators = np.zeros((GROUPS, classes))
        seen = np.flatnonzero(counts.table.any(axis=0))
        self._refresh(seen, counts.table.take(seen, axis=1))

    def score(self, row: int) -> list[float]:
        """Each later class's lead over the first."""
        self._row = row
        self._tokens = tokens = self._bags.tokens[self._bounds[row] : self._bounds[row + 1]]
        if self._settings.m_estimate:  # then every estimate changes with every message
            self._refresh(tokens, self._counts.table.take(tokens, axis=1))
        self._terms.take(tokens, 0, self._gathered[: len(tokens)], "clip")
        sums = np.add.reduceat(self._gathered[: len(tokens) + 1], self._edges[row])
        sums = np.multiply(sums[:-1], self._filled[row], self.sums[row])  # reduceat has no empty sum
        sums -= sums[:, :1] * self._denominators
        pooled = sums.T.dot(POOLING)
        leads: list[float] = pooled[1:].dot(damping(pooled[0])).tolist()
        return leads

    def add(self, label: int, weight: int) -> None:
        """Add the message that was scored last."""
        seen = self._counts.add_one(self._tokens, self._bags.sizes[self._row], label, weight)
        self._refresh(self._tokens, seen)

    def _refresh(self, tokens: Ints, seen: Ints) -> None:
        known, logs = numerators(self._settings, self._counts, tokens, seen)
        terms = np.empty(logs.shape[::-1])
        terms[:, 0] = known
        np.multiply(logs[1:] - logs[0], known, terms.T[1:])
        self._rows[tokens] = terms.view(self._rows.dtype).ravel()
        below = denominators(self._settings, self._counts.totals)
        np.subtract(below, below[0], self._denominators.T)


def _weight(logits: list[float], label: int, messages: list[int], trusted: bool, most_kept: int) -> int:
    lead = logits.pop(label) - max(logits) - _MARGIN if len(logits) > 1 else 0.0
    surprise = _logistic(-lead)
    if surprise < _LEAST_SURPRISE:
        return int(min(messages) < _YOUNG_CLASS and messages[label] < most_kept)
    if not trusted and min(messages) > _MESSAGES_TO_DOUBT:
        surprise *= _DOUBTED_SHARE + (1 - _DOUBTED_SHARE) * _logistic(2 * (lead + _DOUBT))
    return round(surprise * WEIGHT_UNIT)


def _logistic(value: float) -> float:
    return (1 + math.tanh(value / 2)) / 2
