"""Trains and tests on a split, and keeps what the model made of each test message."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from spamnb.bayes.arrays import Bools, Floats, Ints, bounds_of
from spamnb.bayes.bags import Bags
from spamnb.bayes.decision import loss_matrix
from spamnb.bayes.model import Model, TrainingSet
from spamnb.classify.verdicts import Decisions, decide
from spamnb.corpus.intake import Intake
from spamnb.evaluation.dataset import Dataset, in_blocks
from spamnb.evaluation.replay import replay_blocks
from spamnb.evaluation.splits import Split
from spamnb.features.worst_view import WorstViews, worst_views
from spamnb.message.views import Ends
from spamnb.training.trainer import MemoryStorage, train_batch

# So far below the other logits that its probability is zero.
_RULED_OUT = 1000.0


class _ExampleReader:
    """Reads a dataset's messages for the trainer."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        # The rows, vocabulary and bags that a replay has just scored, and need not read again.
        self.at_hand: tuple[Ints, Ints, Bags] | None = None

    def read(self, rows: Ints) -> tuple[Ints, TrainingSet]:
        """Gives the vocabulary of some messages, and the messages with indexes into it."""
        data, at_hand, self.at_hand = self._data, self.at_hand, None
        keys, bags = at_hand[1:] if at_hand and np.array_equal(rows, at_hand[0]) else data.bags(rows)
        return keys, TrainingSet(bags, data.labels[rows], data.confidences[rows], data.arrivals[rows])


class TrialModel:
    """A model in memory that is trained on rows of a dataset, and scores others."""

    def __init__(self, data: Dataset) -> None:
        self._data, self._reader = data, _ExampleReader(data)
        self._storage = MemoryStorage(data.settings, data.classes, data.labels, self._reader.read)
        self.model = self._storage.model
        self.weights = np.zeros(len(data), np.int64)  # of each row, as its own training left it

    def train(self, rows: Ints) -> Self:
        """Learns these rising rows, in the chunks that a first run of `train` would."""
        for chunk, to_come in self._data.chunks(rows):
            if len(chunk) or not to_come:
                train_batch(self._storage, chunk.tolist(), refit=not to_come, to_come=to_come)
        self.weights = self._storage.weights.copy()
        return self

    def logits(self, rows: Ints) -> Floats:
        """Scores these messages, as (rows, classes)."""
        return np.concatenate([self._score(*self._data.views(block)).logits for block in in_blocks(rows)])

    def deciding_view(self, row: int) -> tuple[Model, Bags]:
        """Gives a model that can explain a message, and the view that gave it its score."""
        return self._model_for(self._score(*self._data.views(np.array([row]))).bag_of(0))

    def replay(self) -> Iterator[tuple[Ints, Floats]]:
        """Yields the rows and logits of each block of a replay, and then learns that block."""
        for rows, refit in replay_blocks(self._data.labels):
            keys, bags, views, ends = self._data.views(rows)
            yield rows, self._score(keys, bags, views, ends).logits
            self._reader.at_hand = rows, keys, bags.take(bounds_of(views)[:-1])
            train_batch(self._storage, rows.tolist(), refit=refit, postpone_refit=True)
            self.weights[rows] = self._storage.weights[rows]

    def _score(self, keys: Ints, bags: Bags, views: Ints, ends: list[Ends]) -> WorstViews:
        return worst_views(self._storage.load_counts(keys), bags, views, ends, self._model_for)

    def _model_for(self, bags: Bags) -> tuple[Model, Bags]:
        keys, bags = bags.indexed()
        return self._storage.load_counts(keys), bags


@dataclass(frozen=True)
class Trial:
    """What a model made of each test message of a split, from which verdicts follow at any cost."""

    data: Dataset
    split: Split
    logits: Floats  # (test messages, classes): the model's, before any sender rule
    learned: Ints  # (test messages, classes): how many messages the model had learned by then
    rules: NDArray[np.object_]  # (test messages,): the rule by which each one's sender is trusted, or None
    entries: NDArray[np.object_]  # (test messages,): the rule of each one's allow or block entry, or None

    @property
    def labels(self) -> Ints:
        return self.data.labels[self.split.test]

    def decisions(self, losses: Floats, *, with_entries: bool = True) -> Decisions:
        """Gives the verdicts that `classify` would give with this loss matrix."""
        data, by_entry = self.data, np.flatnonzero(self.entries.astype(bool) & with_entries)
        rules = self.rules.copy()
        rules[by_entry] = self.entries[by_entry]
        rule_of = rules.item if any(rules) else None
        return decide(self.logits, losses, data.settings, data.classes, self.learned, rule_of, set(by_entry))

    @cached_property
    def final_logits(self) -> Floats:
        """The logits after trust, at the default cost, as (test messages, classes).

        Allow and block entries are left out, since the user may have made them for these very messages.
        """
        return self.decisions(loss_matrix(None, self.data.classes), with_entries=False).logits

    @property
    def scores(self) -> Floats:
        """With two classes, the log-odds of the second."""
        return self.final_logits[:, 1] - self.final_logits[:, 0]

    def among(self, kept: Bools) -> "Trial":
        """Gives the same trial with only the marked test messages."""
        split = self.split._replace(test=self.split.test[kept])
        return Trial(
            self.data, split, self.logits[kept], self.learned[kept], self.rules[kept], self.entries[kept]
        )

    def models_of(self, rows: list[int]) -> Iterator[tuple[Model, Bags]]:
        """Trains anew, and yields the model that scored each of some rising rows, with the deciding view."""
        trained, replays = TrialModel(self.data), self.split.kind == "replay"
        if rows and not replays:
            trained.train(self.split.train)
        blocks, last_scored = trained.replay(), -1
        for row in rows:
            while replays and last_scored < row:
                last_scored = next(blocks)[0][-1]
            yield trained.deciding_view(row)


def run_trial(data: Dataset, split: Split, intake: Intake | None = None) -> Trial:
    """Trains on one side of the split and scores the other, or in a replay does both a block at a time."""
    model = TrialModel(data)
    if split.kind == "replay":
        logits = _replayed(model, data, intake or Intake())[split.test]
        learned = _learned_before(data)[split.test]
    else:
        logits = model.train(split.train).logits(split.test)
        learned = np.tile(data.class_sizes(split.train), (len(split.test), 1))
    rules = data.sender_rules(np.arange(len(data)) if split.kind == "replay" else split.train, model.weights)
    return Trial(data, split, _among_known(logits, learned), learned, *rules[:, split.test])


def _replayed(model: TrialModel, data: Dataset, intake: Intake) -> Floats:
    """Gives each message's logits from a model of all the blocks before its own."""
    logits = np.empty((len(data), len(data.classes)))
    with intake.progress("replaying", len(data)) as advance:
        for rows, scored in model.replay():
            logits[rows] = scored
            advance(len(rows))
    return logits


def _learned_before(data: Dataset) -> Ints:
    """Counts the messages of each class that a replay has learned when it scores each message."""
    own = np.eye(len(data.classes), dtype=np.int64)[data.labels]
    starts = np.concatenate([np.full(len(rows), rows[0]) for rows, _ in replay_blocks(data.labels)])
    before: Ints = (own.cumsum(axis=0) - own)[starts]
    return before


def _among_known(logits: Floats, learned: Ints) -> Floats:
    """Rules out the classes that the model had not seen yet, once it had seen two others."""
    unheard = (learned == 0) & (np.count_nonzero(learned, axis=-1, keepdims=True) > 1)
    return np.where(unheard, logits.min(axis=1, keepdims=True) - _RULED_OUT, logits)
