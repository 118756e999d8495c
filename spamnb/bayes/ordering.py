"""Keeps the weighted method from learning one class after the other, which would skew it."""

import numpy as np

from spamnb.bayes.arrays import Ints

_FEW_MESSAGES = 10
_CHANGES_ENOUGH = 30
_LONGEST_TAIL = 50
_LONGEST_ABSENCE = 750


def learning_order(labels: Ints) -> Ints:
    """Arrival order, as given; but dealt out evenly if the classes hardly mix, or one ends far too early."""
    rows_by_class = [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels))]
    outside_largest = len(labels) - max(map(len, rows_by_class), default=0)
    mixed = np.count_nonzero(np.diff(labels)) >= min(outside_largest / 4, _CHANGES_ENOUGH)
    tails = [rows[-min(len(rows) // 10 + 1, _LONGEST_TAIL)] for rows in rows_by_class]
    lasting = len(labels) - min(tails, default=0) <= max(len(labels) // 2, _LONGEST_ABSENCE)
    # Ending on mostly spam would tilt the model toward junking, so ham, the first class, may not thin out.
    is_first = labels == 0
    if mixed and lasting and is_first[len(labels) * 3 // 4 :].sum() >= is_first.sum() // 7:
        return np.arange(len(labels))
    progress = np.empty(len(labels))
    for rows in rows_by_class:
        progress[rows] = np.linspace(0, 1, len(rows), endpoint=False)
    return np.argsort(progress, kind="stable")


def mix_has_shifted(before: Ints, now: Ints) -> bool:
    """Whether one class has grown twice as much as another, so that earlier weights no longer suit."""
    growth = (now + _FEW_MESSAGES) / (before + _FEW_MESSAGES)
    return bool(np.count_nonzero(now) > 1 and growth.max() >= 2 * max(growth.min(), 1))
