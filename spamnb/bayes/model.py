"""The interface of a Naive Bayes model in memory: it learns, forgets, scores and explains.

A method must supply count(), score() and the parts of an explanation. The rest has defaults that suit a
method in which every message counts once.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from spamnb.bayes.arrays import Bools, Floats, Ints
from spamnb.bayes.bags import GROUPS, Bags
from spamnb.bayes.counts import Counts
from spamnb.bayes.resemblance import KnownSpam
from spamnb.settings import LabelConfidence, Settings

# Takes the place of an alpha of zero. It changes no digit of an estimate, and avoids log 0.
NO_SMOOTHING = 1e-100

SCORING_BATCH_SIZE = 64  # few enough messages for the processor's cache


class TrainingSet(NamedTuple):
    """Labelled messages to learn from, in order of arrival."""

    bags: Bags
    labels: Ints  # indexes into the model's classes
    confidences: Ints  # see LabelConfidence
    arrivals: Floats  # Unix times

    @classmethod
    def filed(cls, bags: Bags, labels: Ints) -> "TrainingSet":
        """Makes a set of undated messages, whose labels are believed as those of filed mail are."""
        return cls(bags, labels, np.full(len(labels), LabelConfidence.FILED), np.zeros(len(labels)))

    def take(self, rows: Ints) -> "TrainingSet":
        """Gives a set of only these messages."""
        return TrainingSet(
            self.bags.take(rows), self.labels[rows], self.confidences[rows], self.arrivals[rows]
        )


class Model(ABC):
    """A classifier over some counts. The tokens of the bags that it is given are indexes into counts.keys."""

    # For each group of tokens, its pool. The groups of a pool are smoothed as one vocabulary.
    pool_of_group: ClassVar[Ints] = np.zeros(GROUPS, np.int64)
    # Whether, as a spam filter, it scores every view of a message and spares trusted senders.
    uses_mail_rules: ClassVar[bool] = False
    # It calls nothing spam until it has learned this many messages.
    min_messages_to_junk: ClassVar[int] = 0

    def __init__(
        self, settings: Settings, classes: tuple[str, ...], counts: Counts, state: Mapping[str, Any]
    ) -> None:
        """`state` is what state() gave, or empty for a new model."""
        self.settings, self.classes, self.counts = settings, classes, counts
        # Whoever keeps the bags of its spam sets this.
        self.known_spam: KnownSpam | None = None

    @property
    def unit(self) -> int:
        """The stored count that stands for one occurrence. Fractions are stored as whole numbers of it."""
        return 1

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Gives what must be saved besides the counts, as JSON values."""

    def with_counts(self, keys: Ints, columns: Ints) -> Self:
        """Gives the same model with other tokens' counts loaded. The two share their totals."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other.counts = Counts.of_columns(keys, columns, self.counts.totals)
        return other

    # Learning

    @abstractmethod
    def count(self, examples: TrainingSet) -> Ints:
        """Adds the tokens of some messages to the counts. Gives the weight of each, or why it is LeftOut."""

    def count_messages(self, labels: Ints, sign: int) -> None:
        """Adds messages to the size of each class, or with a sign of -1 takes them off."""
        self.counts.totals.messages += sign * np.bincount(labels, minlength=len(self.classes))

    def fit(self, examples: TrainingSet) -> Ints:
        """Trains an empty model on all of its messages. Gives the weight of each."""
        return self.learn(examples)

    def learn(self, examples: TrainingSet) -> Ints:
        """Learns further messages, and gives the weight of each."""
        self.count_messages(examples.labels, 1)
        return self.count(self._with_selected_features(examples))

    def refit(self, examples: TrainingSet, weights: Ints, recent: Ints) -> Ints:
        """Gives new weights to messages that have these weights now, and changes the counts to match.

        The class sizes include them already. `recent` is how many of each class's latest messages are among
        them. By default only those without weight are counted, and the others stay as they are.
        """
        new, weights = np.flatnonzero(weights == 0), weights.copy()
        weights[new] = self.count(examples.take(new))
        return weights

    def unlearn(self, bags: Bags, labels: Ints, weights: Ints) -> None:
        """Takes out messages that were learned with these weights."""
        self.count_messages(labels, -1)
        self.counts.add(bags, labels, -np.maximum(weights, 0))
        self.refresh()

    def refresh(self) -> None:  # noqa: B027
        """Computes again whatever is derived from the counts, after they have changed."""

    @property
    def needs_refit(self) -> bool:
        """Whether single messages have changed the model so much that it is time for refit()."""
        return False

    def worth_learning(self, bags: Bags) -> Bools | None:
        """Marks the tokens to learn from a batch that more mail will follow. None means all of them."""
        return None

    def worth_keeping(self, labels: Ints, weights: Ints, to_come: Ints | int = 0) -> Bools:
        """Marks the messages whose bags must be kept, to unlearn or refit them later.

        They are in order of arrival, and `to_come` of each class will follow them.
        """
        return weights > 0

    def _with_selected_features(self, examples: TrainingSet) -> TrainingSet:
        """Drops all but the most informative tokens, if the settings ask for that."""
        if not self.settings.top_features:
            return examples
        from spamnb.bayes.feature_selection import most_informative  # scipy is slow to import

        keys, limit = len(self.counts.keys), self.settings.top_features
        return examples._replace(bags=most_informative(examples.bags, examples.labels, keys, limit))

    # Scoring

    def log_prior(self) -> Floats:
        """Gives log P(class): each class's share of the messages, by default with one added to each."""
        sizes = self.counts.totals.messages + (1 if self.settings.prior == "smoothed" else NO_SMOOTHING)
        prior: Floats = np.log(sizes / sizes.sum())
        return prior

    @abstractmethod
    def score(self, bags: Bags) -> Floats:
        """Gives log P(class | message) as (messages, classes), up to a constant for each message."""

    def logits(self, bags: Bags) -> Floats:
        """Gives score() for any number of messages, a batch at a time."""
        step = SCORING_BATCH_SIZE
        if 0 < len(bags) <= step:
            return self.score(bags)
        parts = [self.score(bags.between(start, start + step)) for start in range(0, len(bags), step)]
        return np.concatenate(parts) if parts else np.empty((0, len(self.classes)))

    def header_scores(self, headers: Bags) -> Floats:
        """Gives the part that each header has in the score for spam, if the method keeps that apart."""
        return np.zeros(len(headers))

    def freeze(self) -> None:  # noqa: B027
        """Promises that the counts will not change, so that parts of the scores can be cached."""

    # Explaining

    @abstractmethod
    def baseline(self) -> Floats:
        """Gives the logits of a message with no known token."""

    @abstractmethod
    def explain(self, bags: Bags) -> Floats:
        """Gives what each token adds to the score of a message with no known token, as (classes, tokens)."""

    @abstractmethod
    def likelihoods(self, tokens: Ints) -> Floats:
        """Gives what one occurrence of each token adds to a score, as (classes, tokens). Zero if unknown."""

    def adjustments(self, bag: Bags) -> list[tuple[str, float]]:
        """Gives what else changed one message's score, besides baseline() and its tokens, each in words."""
        return []

    def probabilities(self, tokens: Ints) -> Floats | None:
        """Gives P(token | class) as (classes, tokens), if the method's score is a product of those."""
        return None

    def presence_terms(self, tokens: Ints) -> Floats | None:
        """Gives log P(token is present | class) as (classes, tokens), if absent tokens are scored too."""
        return None

    # Pruning, which must take the same share from every class

    @abstractmethod
    def normalisers(self) -> Floats:
        """Gives the totals that pruning must shrink evenly, as (classes, groups)."""

    def normaliser_parts(self) -> Floats:
        """Gives how much each loaded token adds to normalisers(), as (classes, keys)."""
        smoothing = 0.0 if self.settings.m_estimate else self.settings.alpha * self.unit
        return np.add(self.counts.table, smoothing, dtype=np.float64)
