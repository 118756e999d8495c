"""TF-IDF and BM25: term weights by which a rare token counts for more."""

import numpy as np

from spamnb.bayes.arrays import Ints
from spamnb.bayes.bags import Bags

RARITY_UNIT = 1 << 24  # such weights are stored as whole numbers, with this for 1
_K1, _B = 1.2, 0.75


def by_rarity(term_weight: str, bags: Bags, documents: Ints, messages: int, mean_length: float) -> Bags:
    """The bags with weights for counts. documents is how many training messages hold each token."""
    assert bags.counts is not None
    holding = documents[bags.tokens]
    frequency = bags.counts * (holding > 0)
    if term_weight == "tfidf":
        weights = frequency * (np.log((1 + messages) / (1 + holding)) + 1)
    else:
        length = bags.per_token(bags.group_sums(frequency).sum(axis=1)) / (mean_length or 1)
        saturated = frequency * (_K1 + 1) / (frequency + _K1 * (1 - _B + _B * length))
        weights = saturated * np.log(1 + (messages - holding + 0.5) / (holding + 0.5))
    return Bags(bags.tokens, np.rint(weights * RARITY_UNIT).astype(np.int64), bags.sizes)
