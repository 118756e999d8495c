"""Classifies each message and then learns it, in arrival order."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.calibration import Calibration, calibrate
from spamnb.bayes.caution import HAM_ENOUGH, with_caution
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
        direct: dict[int, Floats] = {}
        firsts = set(np.unique(data.labels, return_index=True)[1].tolist())
        fits = {*_scheduled_fits(len(data)), *(row + 1 for row in firsts)}
        held_out: Floats | None = None
        weights = np.zeros(len(data), np.int64)
        for start, stop in pairwise(sorted({*fits, *firsts, len(data)})):
            if start in fits:
                if held_out is not None:
                    seen = model.counts.totals.messages
                    model.calibration = calibrate(held_out[:start], data.labels[:start], seen)
                self._calibrations[start] = model.calibration
            bags = data.bags.between(start, stop)
            # Learning gives no score for the first of a class, and that gap would betray its label.
            if start in firsts:
                direct[start] = model.logits(bags)[0]
            weights[start:stop], scores = model.learn(bags, data.labels[start:stop])
            assert scores is not None
            if held_out is None:
                held_out = np.empty((len(data), *scores.shape[1:]))
            held_out[start:stop] = scores
            self.logits[start:stop] = model.calibration.logits(np.nan_to_num(scores))
            advance(stop - start)
        if len(data.classes) == 2:
            self._hold_back_early_scores(weights)
        self.logits[list(direct)] = list(direct.values())

    def _hold_back_early_scores(self, weights: Ints) -> None:
        """Applies the caution that the model had until it knew enough ham."""
        ham = self.learned_before()[:, 0]
        early = int(ham.searchsorted(HAM_ENOUGH))
        bags = self._data.bags.between(0, early)
        rows = bags.per_token(np.arange(early))
        taught = ((self._data.labels == 1) & (weights > 0))[rows]
        first_in_spam = np.full(len(self._data.keys), early)
        np.minimum.at(first_in_spam, bags.tokens[taught], rows[taught])
        seen = first_in_spam[bags.tokens] < rows
        self.logits[:early] = with_caution(self.logits[:early], ham[:early], bags, seen)


def _scheduled_fits(messages: int) -> Iterator[int]:
    row = 0
    while row < messages:
        yield row
        row += min(max(row // 5, 1), _MOST_BETWEEN_FITS)
