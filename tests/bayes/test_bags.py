from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamnb.bayes.bags import GROUPS, HASH_BITS, KEY_BITS, Bags
from spamnb.bayes.vocabulary import KeyIndex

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
    assert counters(bags.only_groups(0, 2)) == early


@given(messages, st.booleans())
def test_packed_bags_are_indexed_as_whole_ones_are(occurrences, counted):
    bags = collected(occurrences)
    bags = bags if counted else Bags(bags.tokens, None, bags.sizes)
    vocabulary, indexed = Bags.unpack_indexed(list(map(memoryview, bags.pack())), counted=counted)
    assert vocabulary.tolist() == sorted({key for message in occurrences for key in message})
    assert indexed.with_tokens(vocabulary[indexed.tokens]).pack() == bags.pack()


@pytest.mark.parametrize("size", [0, 4, 5000, 20_000])
def test_indexing_equals_numpy_even_for_keys_that_differ_in_few_bits(size, set_constant):
    set_constant("KEYS_PER_PIECE", 1000)  # so that the largest size is shared between two threads
    random = np.random.default_rng(size)
    pool = random.integers(0, 1 << KEY_BITS, size // 3 + 1)
    pool = np.concatenate([pool, pool[:50] ^ 1, pool[:50] ^ 2, pool[:50] ^ 1 << 40, [0]])
    found, sizes = random.choice(pool, size), np.zeros((size // 2, GROUPS), np.int64)
    sizes[:, 0] = 2
    bags, (keys, positions) = Bags(found, None, sizes), np.unique(found, return_inverse=True)
    for vocabulary, indexed in (bags.indexed(), Bags.unpack_indexed(bags.pack(), counted=False)):
        assert np.array_equal(vocabulary, keys) and np.array_equal(indexed.tokens, positions)


@given(st.sets(keys), st.lists(keys))
def test_an_index_finds_each_key_that_it_has_and_no_other(stored, others):
    stored = [-1, *sorted(stored)]
    sought = others + stored
    found = KeyIndex(np.array(stored)).find(np.array(sought))
    assert found.tolist() == [stored.index(key) if key in stored else 0 for key in sought]
