from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.bayes.arrays import unique_inverse
from spamnb.bayes.bags import GROUPS, HASH_BITS, KEY_BITS, Bags

keys = st.builds(
    lambda group, rest: group << HASH_BITS | rest,
    st.integers(0, GROUPS - 1),
    st.integers(0, 5) | st.integers(0, (1 << HASH_BITS) - 1),
)
messages = st.lists(st.lists(keys, max_size=12), max_size=6)


def collected(occurrences):
    found = [row << KEY_BITS | key for row, message in enumerate(occurrences) for key in message]
    return Bags.collect(np.sort(np.array(found, np.int64)), len(occurrences), counted=True)


def counters(bags):
    each = (bags.between(row, row + 1) for row in range(len(bags)))
    return [Counter(dict(zip(bag.tokens.tolist(), bag.counts.tolist(), strict=True))) for bag in each]


@given(messages)
def test_bags_count_each_token_of_each_message_and_survive_packing(occurrences):
    bags = Bags.unpack(collected(occurrences).pack(), counted=True)
    assert counters(bags) == list(map(Counter, occurrences))
    assert bags.sizes.tolist() == [
        [sum(key >> HASH_BITS == group for key in set(message)) for group in range(GROUPS)]
        for message in occurrences
    ]


@given(messages)
def test_selections_keep_the_right_tokens(occurrences):
    bags = collected(occurrences)
    assert counters(bags.take(np.arange(len(bags))[::-1])) == counters(bags)[::-1]
    odd = [Counter(key for key in message if key % 2) for message in occurrences]
    assert counters(bags.keep(bags.tokens % 2 == 1)) == odd
    early = [Counter(key for key in message if key >> HASH_BITS < 2) for message in occurrences]
    assert counters(bags.first_groups(2)) == early


@pytest.mark.parametrize("size", [0, 1, 5000, 1_200_000])
def test_unique_inverse_equals_numpy_even_for_keys_that_differ_only_in_low_bits(size):
    random = np.random.default_rng(size)
    pool = random.integers(0, 1 << KEY_BITS, size // 3 + 1)
    pool = np.concatenate([pool, pool[:50] ^ 1, pool[:50] ^ 2])
    found = random.choice(pool, size)
    for ours, theirs in zip(
        unique_inverse(found, KEY_BITS), np.unique(found, return_inverse=True), strict=True
    ):
        assert np.array_equal(ours, theirs)
