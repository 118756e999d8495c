"""Classifies each message and then learns it, in arrival order."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.calibration import Calibration, calibrate
from spamnb.bayes.caution import HAM_ENOUGH
from spamnb.bayes.model import Model
from spamnb.evaluation.dataset import Dataset

# Calibration is fitted again whenever the mail has grown by a fifth, and at least this often.
_MOST_BETWEEN_FITS = 200


class Replay:
    def __init__(self, data: Dataset, advance: Callable[[int], object]) -> None:
        self._data = data
        self._calibrations: dict[int, Calibration] = {}  # by the row from which each holds
        self.logits = np.empty((len(data), len(data.classes)))
        (self._in_stretches if data.settings.method == "weighted" else self._one_by_one)(advance)

    def learned_before(self) -> Ints:
        """The messages of each class that preceded each message."""
        own = np.eye(len(self._data.classes), dtype=np.int64)[self._data.labels]
        before: Ints = own.cumsum(axis=0) - own
        return before

    def models_before(self, rows: list[int]) -> Iterator[Model]:
        """One model, as it stood when each of these rising rows arrived."""
        data, model = self._data, self._empty_model()
        for start, stop in pairwise([0, *rows]):
            if stop > start:
                model.learn(data.bags.between(start, stop), data.labels[start:stop])
            if self._calibrations:
                model.calibration = self._calibrations[max(row for row in self._calibrations if row <= stop)]
            yield model

    def _empty_model(self) -> Model:
        return Model.empty(self._data.settings, len(self._data.classes), self._data.keys)

    def _one_by_one(self, advance: Callable[[int], object]) -> None:
        data, model = self._data, self._empty_model()
        for row in range(len(data)):
            bag = data.bags.between(row, row + 1)
            self.logits[row] = model.logits(bag)[0]
            model.learn(bag, data.labels[row : row + 1])
            advance(1)

    def _in_stretches(self, advance: Callable[[int], object]) -> None:
        """The weighted method scores each message as it learns, so only the calibration is left to do."""
        data, model = self._data, self._empty_model()
        firsts = set(np.unique(data.labels, return_index=True)[1].tolist())
        fits = {*_scheduled_fits(len(data)), *(row + 1 for row in firsts)}
        cautious = 0
        if len(data.classes) == 2:
            cautious = min(int(np.cumsum(data.labels == 0).searchsorted(HAM_ENOUGH)) + 1, len(data))
        held_out: Floats | None = None
        for start, stop in pairwise(sorted({*fits, *firsts, *range(cautious), len(data)})):
            if start in fits:
                if held_out is not None:
                    seen = model.counts.totals.messages
                    model.calibration = calibrate(held_out[:start], data.labels[:start], seen)
                self._calibrations[start] = model.calibration
            bags = data.bags.between(start, stop)
            # Learning gives no score for the first of a class, and that gap would betray its label.
            # And while the model is cautious, its logits depend on more than those scores.
            direct = model.logits(bags) if start in firsts or start < cautious else None
            scores = model.learn(bags, data.labels[start:stop]).held_out
            assert scores is not None
            if held_out is None:
                held_out = np.empty((len(data), *scores.shape[1:]))
            held_out[start:stop] = scores
            self.logits[start:stop] = (
                model.calibration.logits(np.nan_to_num(scores)) if direct is None else direct
            )
            advance(stop - start)


def _scheduled_fits(messages: int) -> Iterator[int]:
    row = 0
    while row < messages:
        yield row
        row += min(max(row // 5, 1), _MOST_BETWEEN_FITS)
