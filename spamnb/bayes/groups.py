"""The kinds of token. The weighted method sums each pool of them apart, and trusts each differently."""

from enum import IntEnum

import numpy as np


class Group(IntEnum):
    WORD = 0
    PAIR = 1
    OPENING = 2
    PUNCTUATION = 3
    ROUTE = 4
    HEADER = 5


GROUPS = len(Group)
# Each feature set is the first so many groups.
GROUPS_OF = {"words": 1, "phrases": 2, "all": GROUPS}

POOL_OF_GROUP = np.array([0, 0, 1, 2, 3, 4])
POOL_WEIGHTS = np.array([0.64, 0.28, 0.2, 0.28, 0.28])
POOLS = len(POOL_WEIGHTS)
# Multiplying by this sums groups into pools.
POOLING = np.eye(POOLS)[POOL_OF_GROUP]
