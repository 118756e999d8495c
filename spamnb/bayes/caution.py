"""Holds back high scores while little good mail is known, as any unfamiliar mail then looks like spam."""

import numpy as np

from spamnb.bayes.arrays import Flags, Floats, Ints
from spamnb.bayes.bags import Bags
from spamnb.bayes.groups import Group

HAM_ENOUGH = 120
# Scores up to here, a probability of 95%, stand as they are.
_KNEE = 3.0
# A message that shares this much of its word pairs with known spam is a repeat of it, and is not held back.
_FAMILIAR, _FULLY_FAMILIAR = 0.5, 0.6
_FEW_PAIRS = 10


def with_caution(logits: Floats, ham: int | Ints, bags: Bags, seen_in_spam: Flags) -> Floats:
    """Logits shaped (messages, 2), given the ham learned before them and which of their tokens spam had."""
    familiarity = bags.group_sums(seen_in_spam)[:, Group.PAIR] / (bags.sizes[:, Group.PAIR] + _FEW_PAIRS)
    trust = np.clip((familiarity - _FAMILIAR) / (_FULLY_FAMILIAR - _FAMILIAR), ham / HAM_ENOUGH, 1)
    withheld = np.maximum(logits[:, 1] - logits[:, 0] - _KNEE, 0) * (1 - trust)
    return logits - np.outer(withheld, [0, 1])
