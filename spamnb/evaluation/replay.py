"""Classifies each message and then learns it, in arrival order, as a stored model would."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from spamnb.bayes import empty_model
from spamnb.bayes.arrays import Ints
from spamnb.bayes.model import Model
from spamnb.bayes.weighted import MOST_WEIGHED_AGAIN, Weighted, latest
from spamnb.evaluation.dataset import Dataset


class Replay:
    def __init__(self, data: Dataset, advance: Callable[[int], object]) -> None:
        self._data = data
        self.logits = np.empty((len(data), len(data.classes)))
        for row, model in enumerate(self._models()):
            self.logits[row] = model.logits(data.bags.between(row, row + 1))[0]
            advance(1)

    def learned_before(self) -> Ints:
        """The messages of each class that preceded each message."""
        own = np.eye(len(self._data.classes), dtype=np.int64)[self._data.labels]
        before: Ints = own.cumsum(axis=0) - own
        return before

    def models_before(self, rows: list[int]) -> Iterator[Model]:
        """One model, as it stood when each of these rising rows arrived."""
        models = islice(self._models(), max(rows, default=-1) + 1)
        return (model for row, model in enumerate(models) if row in rows)

    def _models(self) -> Iterator[Model]:
        data = self._data
        model, classes = empty_model(data.settings, data.classes, data.keys), len(data.classes)
        weights, kept = np.zeros(len(data), np.int64), np.ones(len(data), np.bool_)
        for row in range(len(data)):
            yield model
            weights[row] = model.learn(data.lessons(np.array([row])))[0]
            if isinstance(model, Weighted) and model.has_drifted:
                past = data.labels[: row + 1]
                rows = np.flatnonzero(kept[: row + 1])
                rows = rows[latest(past[rows], np.full(classes, MOST_WEIGHED_AGAIN))]
                gaps = np.full(classes, -1)
                dropped = np.flatnonzero(~kept)
                np.maximum.at(gaps, past[dropped], dropped)
                unbroken = np.bincount(past[rows][rows > gaps[past[rows]]], minlength=classes)
                weights[rows] = model.relearn(data.lessons(rows), weights[rows], unbroken)
                kept[rows] = model.worth_keeping(past[rows], weights[rows])
