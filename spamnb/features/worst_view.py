"""Scores each way in which a message can be read, and picks the one that leans most toward spam.

Besides its views (message/views.py), a long text has two ends, since a spammer may put good text before or
after their own. Few messages need those, so they travel as text, and are tokenised only here.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spamnb.bayes.arrays import Floats, Ints, bounds_of
from spamnb.bayes.bags import Bags, Group
from spamnb.bayes.model import Model
from spamnb.bayes.weighted.confidence import DOUBTFUL_SCORE, MAX_SCORE
from spamnb.features.tokenizer import bags_of, texts_of_ends
from spamnb.message.views import Ends

# Good mail has footers and advertisements. So an end counts only if the header scores at least this.
MIN_HEADER_SCORE = 1.1

# Gives a model that can score some bags of keys, and the bags as indexes into its keys.
ModelFor = Callable[[Bags], tuple[Model, Bags]]


class WorstViews(NamedTuple):
    """The view that decides each of some messages."""

    logits: Floats  # (messages, classes)
    numbers: Ints  # 0 for a message's first view; its ends come after its last
    bag_of: Callable[[int], Bags]  # gives that view's bag of keys, for one message


def worst_views(
    model: Model, bags: Bags, views: Ints, ends: Sequence[Ends], model_for: ModelFor
) -> WorstViews:
    """Scores some messages, each of which has so many consecutive bags of indexes as `views` says."""
    logits, keys = model.logits(bags), model.counts.keys
    rows = _worst_rows(logits, views)
    logits, numbers = logits[rows], rows - bounds_of(views)[:-1]
    deciding_ends: dict[int, Bags] = {}

    def bag_of(at: int) -> Bags:
        return deciding_ends.get(at) or bags.take(rows[[at]]).as_keys(keys)

    # An end can change only a verdict that is in doubt.
    suspects = np.flatnonzero(np.array(list(map(bool, ends)), np.bool_) & (_scores(logits) < MAX_SCORE))
    if len(suspects):
        suspects = suspects[model.header_scores(_headers(bags, rows[suspects])) >= MIN_HEADER_SCORE]
    if len(suspects):
        texts = texts_of_ends([ends[at] for at in suspects.tolist()], model.settings)
        headers = _headers(bags, rows[suspects].repeat(2)).as_keys(keys)
        end_bags = bags_of(texts, counted=bags.counts is not None)[0].followed_by(headers)
        model, indexed = model_for(end_bags)
        end_logits = model.logits(indexed)
        worse = _worst_rows(end_logits, np.full(len(suspects), 2))
        decides = _scores(end_logits[worse]) > np.maximum(_scores(logits[suspects]), DOUBTFUL_SCORE)
        for at, row in zip(suspects[decides].tolist(), worse[decides].tolist(), strict=True):
            logits[at], numbers[at] = end_logits[row], views[at] + row % 2
            deciding_ends[at] = end_bags.between(row, row + 1)
    return WorstViews(logits, numbers, bag_of)


def _headers(bags: Bags, rows: Ints) -> Bags:
    return bags.only_groups(Group.ROUTE, len(Group), rows)


def _scores(logits: Floats) -> Floats:
    scores: Floats = logits[..., -1] - logits[..., 0]
    return scores


def _worst_rows(logits: Floats, sizes: Ints) -> Ints:
    """Gives the row with the highest score in each run of rows. The runs have these sizes."""
    runs = np.arange(len(sizes)).repeat(sizes)
    return np.lexsort((-_scores(logits), runs))[bounds_of(sizes)[:-1]]
