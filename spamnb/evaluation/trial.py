"""Trains and tests on a split, and keeps what the model made of each test message."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from spamnb.batch.intake import Intake
from spamnb.bayes.arrays import Flags, Floats, Ints
from spamnb.bayes.model import Model
from spamnb.evaluation.dataset import Dataset
from spamnb.evaluation.replay import Replay
from spamnb.evaluation.splits import Split
from spamnb.scoring.verdicts import Decisions, decide

# So far below the other logits that its probability is zero.
_RULED_OUT = 1000.0


@dataclass(frozen=True)
class Trial:
    data: Dataset
    split: Split
    logits: Floats  # (test messages, classes)
    learned: Ints  # the messages of each class behind each row of logits
    models_at: Callable[[list[int]], Iterable[Model]]  # the model that scored each of some rising rows

    @property
    def labels(self) -> Ints:
        return self.data.labels[self.split.test]

    @property
    def scores(self) -> Floats:
        """With two classes, the log-odds of the second."""
        return self.logits[:, 1] - self.logits[:, 0]

    def decisions(self, losses: Floats) -> Decisions:
        return decide(self.logits, losses, self.data.classes, self.learned, self.data.settings)

    def among(self, kept: Flags) -> "Trial":
        """The same trial, with only some of its test messages."""
        split = self.split._replace(test=self.split.test[kept])
        return replace(self, split=split, logits=self.logits[kept], learned=self.learned[kept])


def run_trial(data: Dataset, split: Split, intake: Intake | None = None) -> Trial:
    if split.kind == "replay":
        with (intake or Intake()).progress("replaying", len(data)) as advance:
            replay = Replay(data, advance)
        logits, learned = replay.logits[split.test], replay.learned_before()[split.test]
        return Trial(data, split, _among_known(logits, learned), learned, replay.models_before)
    model, learned = data.fit(split.train), np.tile(data.class_sizes(split.train), (len(split.test), 1))
    logits = _among_known(model.logits(data.bags_at(split.test)), learned)
    return Trial(data, split, logits, learned, lambda rows: [model] * len(rows))


def _among_known(logits: Floats, learned: Ints) -> Floats:
    """A model that tells some classes apart cannot choose another, of which it has never heard."""
    unheard = (learned == 0) & (np.count_nonzero(learned, axis=-1, keepdims=True) > 1)
    return np.where(unheard, logits.min(axis=1, keepdims=True) - _RULED_OUT, logits)
