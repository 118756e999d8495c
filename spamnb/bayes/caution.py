"""Holds back high scores while little good mail is known, as any unfamiliar mail then looks like spam."""

import numpy as np

from spamnb.bayes.arrays import Floats

HAM_ENOUGH = 120
# Scores up to here, a probability of 95%, stand as they are.
_KNEE = 3.0
# A message that shares this much of its word pairs with known spam is a repeat of it, and is not held back.
_FAMILIAR, _FULLY_FAMILIAR = 0.5, 0.6


def with_caution(logits: Floats, ham: int, familiarity: Floats | float = 0.0) -> Floats:
    """Logits shaped (messages, classes), for a model that has learned so many of its first class."""
    if logits.shape[1] != 2 or ham >= HAM_ENOUGH:
        return logits
    trust = np.clip((familiarity - _FAMILIAR) / (_FULLY_FAMILIAR - _FAMILIAR), ham / HAM_ENOUGH, 1)
    withheld = np.maximum(logits[:, 1] - logits[:, 0] - _KNEE, 0) * (1 - trust)
    return logits - np.outer(withheld, [0, 1])
