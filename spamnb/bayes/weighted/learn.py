"""How the default method learns: from each message, as much as it surprises and its label is believed.

docs/method.md has the equations, and what each constant is worth.
"""

from typing import NamedTuple

import numpy as np

from spamnb.bayes.arrays import Flags, Floats, Ints
from spamnb.bayes.bags import GROUP_EDGES, Group
from spamnb.bayes.decision import logistic
from spamnb.bayes.model import Lessons, Model
from spamnb.bayes.weighted.score import POOLS, UNIT, Ratios
from spamnb.settings import SPAM_CLASSES, Credence

# A message surprises until it leads by about this much.
MARGIN = 1.0
LEAST_SURPRISE = 0.05
# The share of the log prior that a score is given, so that tokens need not be spent on saying it.
PRIOR_SHARE = 0.35
# How likely a message is to bear a label that is not its own, beside one that is.
NOISE = {Credence.READ: 0.12, Credence.FILED: 0.015, Credence.MOVED: 1e-9, Credence.CORRECTED: 1e-9}
SPAM_NOISE = 0.005
# What a doubted message keeps of its weight, as it may be good mail that is merely unusual.
DOUBTED_SHARE = 0.15
# A token in this share of spam and in hardly any ham may be another filter's mark.
MARK_IN_SPAM, MARK_IN_HAM = 0.5, 0.01

_AT_ONCE, _MARK_SAMPLE = 16, 300


class Weighing(NamedTuple):
    weights: Ints  # (messages,)
    scores: Floats  # (classes, messages, pools), each from just before the message was learned
    unmarked: Floats | None  # the same without the tokens that mark this spam, if there are any
    noise: Floats  # (messages,)
    held_back: Flags  # unread, and too like spam to be taught as ham


def weigh(model: Model, lessons: Lessons, order: Ints) -> Weighing:
    """Score each message in turn, and then add it to the counts. The model has counted the messages."""
    bags, labels, credences, _ = lessons
    filters_spam = model.classes == SPAM_CLASSES
    prior = PRIOR_SHARE * np.log(model.counts.totals.messages + 1)
    noise = _noise(lessons, filters_spam)
    unread = credences == Credence.UNREAD
    heeded = _heeded(lessons, model.counts.keys) if filters_spam else None
    weights, beliefs = np.zeros(len(bags), np.int64), np.ones(len(bags))
    scores, unmarked = np.zeros((2, len(model.classes), len(bags), POOLS))
    start = 0
    while start < len(order):
        # Several are scored at once, for speed, but few beside what is known already.
        rows = order[start : (start := start + min(1 + start // 8, _AT_ONCE))]
        some, own = bags.take(rows), labels[rows]
        ratios = Ratios(model, some.tokens)
        scores[:, rows] = pooled = ratios.by_pool(some)[0]
        unmarked[:, rows] = plain = (
            pooled if heeded is None else ratios.by_pool(some, heeded.take(some.tokens))[0]
        )
        surprise = logistic(MARGIN - _leads(plain, prior, own))
        # A scarce class is the less well known, so here the prior is turned in its favour.
        beliefs[rows] = belief = logistic(2 * _leads(pooled, -prior, own) - np.log(noise[rows]))
        share = np.where(unread[rows], belief * (belief > 0.5), DOUBTED_SHARE + (1 - DOUBTED_SHARE) * belief)
        weights[rows] = np.rint(surprise * (surprise >= LEAST_SURPRISE) * share * UNIT)
        model.counts.add_few(some, own, weights[rows])
    return Weighing(weights, scores, None if heeded is None else unmarked, noise, unread & (beliefs <= 0.5))


def dealt_out(labels: Ints, messages: Ints, recent: Ints) -> Ints:
    """An order in which every class advances at the same pace, from its oldest message to its newest.

    The last `recent` of each class are its latest. The others stand for all of its earlier `messages`.
    """
    progress = np.empty(len(labels))
    for label, (count, latest) in enumerate(zip(messages.tolist(), recent.tolist(), strict=True)):
        rows = np.flatnonzero(labels == label)
        earlier = len(rows) - latest
        ranks = np.arange(len(rows)) + 0.5
        ranks[:earlier] *= (count - latest) / max(earlier, 1)
        ranks[earlier:] += count - len(rows)
        progress[rows] = ranks / max(count, 1)
    return np.argsort(progress, kind="stable")


def _leads(scores: Floats, prior: Floats, labels: Ints) -> Floats:
    """By how much each message's own class is ahead of its strongest rival."""
    logits, rows = scores.sum(axis=2) + prior[:, None], np.arange(len(labels))
    if len(logits) == 1:
        return np.zeros(len(labels))
    own = logits[labels, rows]
    logits[labels, rows] = -np.inf
    return own - logits.max(axis=0)  # type: ignore[no-any-return]


def _noise(lessons: Lessons, filters_spam: bool) -> Floats:
    credences = lessons.credences
    # Being unread says the less, the more of the inbox is: some people mark nothing as read.
    unread, in_inbox = (np.count_nonzero(credences <= most) + 1 for most in (Credence.UNREAD, Credence.READ))
    by_credence = NOISE | {Credence.UNREAD: min(NOISE[Credence.READ] * in_inbox / unread, 1)}
    noise = np.array([by_credence[credence] for credence in Credence])[credences]
    return np.where(filters_spam & (lessons.labels == 1), np.minimum(noise, SPAM_NOISE), noise)


def _heeded(lessons: Lessons, keys: Ints) -> Floats | None:
    """Zero for each token that alone would give most of this spam away, and leave nothing else to learn."""
    if len(lessons.labels) == 1:
        return None
    shares = []
    for label in range(len(SPAM_CLASSES)):
        rows = np.flatnonzero(lessons.labels == label)
        sample = lessons.bags.take(rows[:: len(rows) // _MARK_SAMPLE + 1])
        shares.append(np.bincount(sample.tokens, minlength=len(keys)) / (len(sample) + 10))
    marks = (shares[0] <= MARK_IN_HAM) & (shares[1] >= MARK_IN_SPAM)
    if not marks.any():
        return None
    # A banner may fill the whole opening, which then holds nothing of the spam itself.
    opening = slice(*keys.searchsorted(GROUP_EDGES[Group.OPENING :][:2]))
    if shares[1][opening][marks[opening]].sum() > shares[1][opening].sum() / 3:
        marks[opening] = True
    return np.where(marks, 0.0, 1.0)
