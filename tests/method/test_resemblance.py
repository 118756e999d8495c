"""The index of known spam gives what comparing a message with each spam in turn would."""

import math
import random

import numpy as np
import pytest

from spamnb.bayes import resemblance as under_test
from spamnb.bayes.bags import HASH_BITS, Bags, Group
from spamnb.bayes.resemblance import EXTRA_TOKENS, MAX_KNOWN_SPAM, NEIGHBOURS, SpamIndex, resemblance


def brute_force(message, spams, log_ratios):
    def text(keys):
        return {key for key in keys if key >> HASH_BITS <= Group.OPENING}

    def weight(key):
        holders = sum(key in spam for spam in spams)
        rarity = (math.log((len(spams) + 1) / (holders + 0.5)) / math.log(2 * len(spams) + 2)) ** 2
        is_telling = rarity > under_test._MIN_RARITY and log_ratios[key] > under_test._MIN_LOG_RATIO
        of_kind = under_test.WORD_WEIGHT if key >> HASH_BITS == Group.WORD else 1
        return is_telling * of_kind * rarity / (1 + math.exp(-4 * log_ratios[key])) ** 2

    own = {key: weight(key) for key in text(message)}
    cosines = [
        sum(own.get(key, 0) for key in spam)
        / math.sqrt((len(own) + EXTRA_TOKENS) * (len(spam) + EXTRA_TOKENS))
        for spam in map(text, spams)
    ]
    return sum(sorted(cosines)[-NEIGHBOURS:]) / NEIGHBOURS


def as_bags(messages):
    sizes = [[sum(key >> HASH_BITS == group for key in keys) for group in Group] for keys in messages]
    tokens = np.array([key for keys in messages for key in sorted(keys)], np.int64)
    return Bags(tokens, None, np.array(sizes, np.int64).reshape(len(messages), len(Group)))


@pytest.mark.parametrize("count", [0, 1, NEIGHBOURS - 1, 60, MAX_KNOWN_SPAM])
@pytest.mark.parametrize("seed", range(2))
def test_the_index_equals_a_brute_force_cosine_however_it_is_split(seed, count):
    chance = random.Random(seed)
    keys = [chance.choice(list(Group)) << HASH_BITS | chance.getrandbits(HASH_BITS) for _ in range(600)]
    log_ratios, frequencies = {key: chance.gauss(0.3, 1) for key in keys}, 1 / np.arange(1, len(keys) + 1)
    mail = [set(chance.choices(keys, frequencies, k=chance.randrange(60))) for _ in range(count + 8)]
    spams, messages, cut = mail[:count], [*mail[count:], set(), mail[0]], chance.randint(0, count)
    expected, bags = [brute_force(message, spams, log_ratios) for message in messages], as_bags(messages)
    ratios = np.array([log_ratios[key] for key in bags.tokens.tolist()])
    for parts in ([spams], [spams[:cut], spams[cut:]]):
        assert resemblance([SpamIndex(as_bags(part)) for part in parts], bags, ratios) == pytest.approx(
            expected
        )
    assert max(expected) > 0 or count < NEIGHBOURS
