"""Keeps the weighted method from learning one class after the other, which would skew it."""

import numpy as np

from spamnb.bayes.arrays import Ints

_CHANGES_ENOUGH = 30
_FEW_MESSAGES = 10


def learning_order(labels: Ints) -> Ints:
    """Arrival order, as given; but classes that hardly overlap in time are dealt out evenly."""
    sizes = np.bincount(labels)
    outside_largest = len(labels) - sizes.max(initial=0)
    if np.count_nonzero(np.diff(labels)) >= min(outside_largest / 4, _CHANGES_ENOUGH * (len(sizes) - 1)):
        return np.arange(len(labels))
    progress = np.empty(len(labels))
    for label, size in enumerate(sizes.tolist()):
        progress[labels == label] = np.linspace(0, 1, size, endpoint=False)
    return np.argsort(progress, kind="stable")


def mix_has_shifted(before: Ints, now: Ints) -> bool:
    """Whether one class has grown twice as much as another, so that earlier weights no longer suit."""
    growth = (now + _FEW_MESSAGES) / (before + _FEW_MESSAGES)
    return bool(np.count_nonzero(now) > 1 and growth.max() >= 2 * max(growth.min(), 1))
