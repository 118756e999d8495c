"""How much a message's text resembles the known spam: a cosine to its nearest neighbours there."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spamnb.bayes.arrays import NO_KEYS, Floats, Ints, run_starts, span_positions
from spamnb.bayes.bags import HASH_BITS, Bags, Group
from spamnb.bayes.decision import logistic
from spamnb.bayes.signs import FIRST_SIGN_KEY, Sign, signs_in
from spamnb.bayes.vocabulary import KeyIndex

# Words, pairs and the opening are compared. Their keys leave room for a spam's number in the low bits.
_TEXT_GROUPS = Group.OPENING + 1
_NUMBER_BITS = 11
MAX_KNOWN_SPAM = 1000
NEIGHBOURS = 8
# Texts of one kind share single words, so those count for less than pairs and the opening.
WORD_WEIGHT = 0.6
# Tokens added to the length of each text, so that two short ones cannot be very alike.
EXTRA_TOKENS = 250
# A token that is less rare in spam than this, or that speaks more for ham, adds too little to be looked up.
_MIN_RARITY, _MIN_LOG_RATIO = 0.1, -0.3
# Making a hash table does not pay for so many times fewer keys than it would hold.
_FEW_KEYS = 100


class SpamTokens(NamedTuple):
    """The tokens of some spams in rising order, each with the number of a spam that holds it."""

    tokens: Ints
    spams: Ints


class SpamIndex:
    """An inverted index of at most MAX_KNOWN_SPAM spams, which lists the spams that hold each token."""

    def __init__(self, spams: Bags | Sequence[SpamTokens], count: int = 0) -> None:
        """Takes bags of keys, or else the tokens of `count` spams in several parts."""
        if isinstance(spams, Bags):
            self.sign_counts = signs_in(spams).sum(axis=0)
            texts = spams.only_groups(0, _TEXT_GROUPS)
            self.lengths = texts.sizes.sum(axis=1)
            entries = texts.tokens << _NUMBER_BITS | texts.per_token(np.arange(len(texts)))
        else:
            self.sign_counts, self.lengths = np.zeros(len(Sign), np.int64), np.zeros(count, np.int64)
            parts = [NO_KEYS]
            for tokens, numbers in spams:
                self.sign_counts += np.diff(tokens.searchsorted(FIRST_SIGN_KEY + np.arange(len(Sign) + 1)))
                text = slice(tokens.searchsorted(_TEXT_GROUPS << HASH_BITS))
                self.lengths += np.bincount(numbers[text], minlength=count)
                parts.append(tokens[text] << _NUMBER_BITS | numbers[text])
            entries = np.concatenate(parts)
        entries.sort()
        self.spams = (entries & (1 << _NUMBER_BITS) - 1).astype(np.int16)
        entries >>= _NUMBER_BITS
        starts = np.flatnonzero(run_starts(entries))
        self._keys = np.insert(entries[starts], 0, -1)  # the first stands for every unknown token
        self._bounds = np.concatenate([[0], starts, [len(entries)]]).astype(np.int32)

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self._keys)

    def spans_of(self, keys: Ints) -> tuple[Ints, Ints]:
        """Gives where each token's list starts in `spams`, and its length."""
        if len(keys) * _FEW_KEYS < len(self._keys):
            found = self._keys.searchsorted(keys, "right") - 1
            found *= self._keys.take(found) == keys
        else:
            found = self._index.find(keys)
        starts = self._bounds.take(found).astype(np.int64)
        return starts, self._bounds.take(found + 1) - starts


# Gives the indexes of the known spam. Most mail needs none, so they are made when first asked for.
KnownSpam = Callable[[], Sequence[SpamIndex]]


def resemblance(known: Sequence[SpamIndex], bags: Bags, log_ratios: Floats) -> Floats:
    """Gives the mean cosine between each bag of keys and the spams that are nearest to it, from 0 to 1.

    `log_ratios` has a value for each token. A shared token counts for more the rarer it is among the spams
    (squared IDF), and the more surely the model takes it for spam's.
    """
    spams, rows = sum(map(len, known)), bags.per_token(np.arange(len(bags)))
    telling = np.flatnonzero((log_ratios > _MIN_LOG_RATIO) & (bags.tokens < _TEXT_GROUPS << HASH_BITS))
    spans = [index.spans_of(bags.tokens[telling]) for index in known]
    holders = sum((counts for _, counts in spans), np.zeros(len(telling), np.int64))
    rarity = (np.log((spams + 1) / (holders + 0.5)) / np.log(2 * spams + 2)) ** 2
    weights = rarity * logistic(4 * log_ratios[telling]) ** 2
    weights[bags.tokens[telling] < Group.PAIR << HASH_BITS] *= WORD_WEIGHT
    shared = np.flatnonzero((holders > 0) & (rarity > _MIN_RARITY))

    cosines = [np.zeros((len(bags), NEIGHBOURS))]
    for index, (starts, counts) in zip(known, spans, strict=True):
        cells = (rows[telling[shared]] * len(index)).repeat(counts[shared])
        cells += index.spams[span_positions(starts[shared], counts[shared])]
        products = np.bincount(cells, weights[shared].repeat(counts[shared]), len(bags) * len(index))
        cosines.append(products.reshape(len(bags), len(index)) / np.sqrt(index.lengths + EXTRA_TOKENS))
    nearest = np.partition(np.hstack(cosines), -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
    mean: Floats = nearest.mean(axis=1) / np.sqrt(bags.sizes[:, :_TEXT_GROUPS].sum(axis=1) + EXTRA_TOKENS)
    return mean
