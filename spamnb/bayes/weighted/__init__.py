"""The default method: a multinomial model with sample weights, and calibrated probabilities.

A message's weight depends on the messages before it. So the bags of recent messages, and of all that have
weight, are kept, and after a change their weights are fitted again. The model then follows the labels as they
stand, whatever their history.

score.py has the raw score, learn.py the sample weights, calibrate.py Platt scaling, confidence.py the limit
on a score for spam, and near_copies.py what counts as one message.
"""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from functools import cache
from typing import Any

import numpy as np

from spamnb.bayes.arrays import Bools, Floats, Ints
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.bayes.counts import Counts
from spamnb.bayes.model import SCORING_BATCH_SIZE, Model, TrainingSet
from spamnb.bayes.resemblance import MAX_KNOWN_SPAM, KnownSpam, SpamIndex
from spamnb.bayes.weighted.calibrate import Calibration, calibrate
from spamnb.bayes.weighted.confidence import Limits, limits_of
from spamnb.bayes.weighted.learn import (
    MIN_SURPRISE,
    SLOPE,
    SampleWeights,
    fit_sample_weights,
    interleave_classes,
)
from spamnb.bayes.weighted.near_copies import find_near_copies
from spamnb.bayes.weighted.score import (
    HEADER_POOLS,
    POOL_OF_GROUP,
    UNIT,
    LogRatios,
    cache_terms,
    smoothed_totals,
)
from spamnb.settings import ENOUGH_MESSAGES, RECENT, SPAM_CLASSES, LabelConfidence, LeftOut, Settings

# A refit takes at most this many kept messages of each class. Earlier ones keep their weights.
MAX_REFITTED = 5000
# Most tokens never recur. Past this many, keeping them all would make time and size grow with the mail.
LARGE_VOCABULARY = 1_000_000
# Single messages may change a class by this share of its weight before a refit is due.
MAX_DRIFT = 0.15
# A calibration that is marked to be kept is replaced once there are this many recent messages.
_MIN_TO_RECALIBRATE = 400
# Folders tell little of how much spam arrives, since Junk expires, so all mailboxes get these prior odds.
SPAM_ODDS = 0.25
# Unread mail is held back if it bears out a higher score than this.
MAX_UNREAD_SCORE = 2.0


class Weighted(Model):
    """The default model."""

    pool_of_group = POOL_OF_GROUP
    uses_mail_rules = True
    min_messages_to_junk = ENOUGH_MESSAGES

    def __init__(
        self, settings: Settings, classes: tuple[str, ...], counts: Counts, state: Mapping[str, Any]
    ) -> None:
        super().__init__(settings, classes, counts, state)
        self.calibration = Calibration.unfitted(len(classes))
        # Each class's weight at the last refit, and how much has been added or taken out since.
        self._mass, self._drift = np.zeros((2, len(classes)), np.int64)
        self._keeps_calibration = False
        self._near_copies, self.held_back = np.zeros(len(classes), np.int64), 0
        if state:
            self.calibration = Calibration(np.array(state["slopes"]), np.array(state["biases"]))
            self._mass, self._drift = np.array([state["mass"], state["drift"]])
            self._keeps_calibration = state["inherited"]
            self._near_copies, self.held_back = np.array(state["near_copies"]), state["held_back"]

    @property
    def unit(self) -> int:
        return UNIT

    def state(self) -> dict[str, Any]:
        arrays = self.calibration._asdict() | {"mass": self._mass, "drift": self._drift}
        return {name: array.tolist() for name, array in arrays.items()} | {
            "held_back": self.held_back,
            "inherited": self._keeps_calibration,
            "near_copies": self._near_copies.tolist(),
        }

    @property
    def needs_refit(self) -> bool:
        return bool((self._drift > MAX_DRIFT * self._mass).any())

    # Learning

    def count(self, examples: TrainingSet) -> Ints:
        """Adds new messages to the counts, each with a weight for how much it surprises the model."""
        weights = self._learn(examples, None)
        self._note_drift(examples.labels, weights)
        return weights

    def fit(self, examples: TrainingSet) -> Ints:
        self.count_messages(examples.labels, 1)
        nothing = np.zeros(len(examples.labels), np.int64)
        return self.refit(self._with_selected_features(examples), nothing, self.counts.totals.messages)

    def refit(self, examples: TrainingSet, weights: Ints, recent: Ints) -> Ints:
        """Takes these messages out of the counts, fits their sample weights again, and calibrates.

        A calibration that is marked to be kept stays, with the weights that it was fitted to, until there is
        enough recent mail to fit a new one.
        """
        if self._keeps_calibration and not self._can_calibrate(examples, recent):
            weights = super().refit(examples, weights, recent)
        else:
            self._keeps_calibration = False
            added = np.flatnonzero(weights > 0)
            self.counts.add(examples.bags.take(added), examples.labels[added], -weights[added])
            self._note_left_out(examples.labels, weights, -1)
            weights = self._learn(examples, latest(examples.labels, recent))
        self._mass, self._drift = self._by_class(examples.labels, weights.clip(0)), np.zeros_like(self._drift)
        return weights

    def worth_learning(self, bags: Bags) -> Bools | None:
        """Once the vocabulary is large, leaves out the new tokens that only one message holds."""
        if self.counts.totals.vocabulary.sum() < LARGE_VOCABULARY:
            return None
        recurs = np.bincount(bags.tokens, minlength=len(self.counts.keys)) > 1
        wanted: Bools = (recurs | self.counts.table.any(axis=0))[bags.tokens]
        return wanted

    def worth_keeping(self, labels: Ints, weights: Ints, to_come: Ints | int = 0) -> Bools:
        """Marks the messages that have weight, and the latest ones of each class."""
        recent = RECENT if self._sizes().min() >= ENOUGH_MESSAGES else MAX_REFITTED
        kept: Bools = (weights > 0) | (weights == LeftOut.HELD_BACK)
        counted = np.flatnonzero(weights >= 0)
        kept[counted] |= latest(labels[counted], np.full(len(self.classes), recent) - to_come)
        return kept

    def unlearn(self, bags: Bags, labels: Ints, weights: Ints) -> None:
        super().unlearn(bags, labels, weights)
        self._note_left_out(labels, weights, -1)
        self._note_drift(labels, weights)

    def _learn(self, examples: TrainingSet, is_recent: Bools | None) -> Ints:
        """Leaves out near copies and suspect unread mail, and learns the rest. Gives the weights.

        `is_recent` marks those that are the latest of their class, if all the kept messages are among these.
        """
        labels, weights = examples.labels, np.zeros(len(examples.labels), np.int64)
        kinds = labels * len(LabelConfidence) + examples.confidences
        weights[find_near_copies(examples.bags, self.counts.keys, kinds)] = LeftOut.NEAR_COPY
        self._note_left_out(labels, weights, 1)
        known_spam = self._known_spam_with(examples, (labels == 1) & (weights == 0), is_recent is None)

        def fit(model: Weighted, chosen: Bools, sizes: Ints) -> SampleWeights:
            some = examples if chosen.all() else examples.take(np.flatnonzero(chosen))
            return model._fit(some, sizes, None if is_recent is None else is_recent[chosen], known_spam)

        unread = (examples.confidences == LabelConfidence.UNREAD) & (labels == 0) & (weights == 0)
        if self.classes == SPAM_CLASSES and unread.any():
            # A copy of the model decides, so that what is held back leaves no trace.
            others, sizes = (weights == 0) & ~unread, self._sizes() - [unread.sum(), 0]
            trial = self._scratch_copy() if others.any() or is_recent is not None else self
            known_ham = sizes[0] if is_recent is None else np.sum(others & (labels == 0))
            if known_ham >= ENOUGH_MESSAGES:
                fit(trial, others, sizes)
                is_suspect = trial._leans_to_spam(examples.bags.take(np.flatnonzero(unread)), known_spam)
            else:  # the unread mail is all that can show what good mail is like
                beliefs = fit(self._scratch_copy(), weights == 0, self._sizes()).beliefs
                is_suspect = beliefs[unread[weights == 0]] < 0.5
            weights[np.flatnonzero(unread)[is_suspect]] = LeftOut.HELD_BACK
            self.held_back += int(is_suspect.sum())
        weights[weights == 0] = fit(self, weights == 0, self._sizes()).weights
        return weights

    def _fit(
        self, examples: TrainingSet, sizes: Ints, is_recent: Bools | None, known_spam: KnownSpam
    ) -> SampleWeights:
        """Fits the sample weights of distinct messages, and with enough of them the calibration."""
        labels = examples.labels
        recent = self._by_class(labels, np.ones(len(labels)) if is_recent is None else is_recent)
        order = interleave_classes(labels, recent if is_recent is None else sizes, recent)
        fitted = fit_sample_weights(self, examples, order, sizes, known_spam)
        # A large batch is part of a long run, which may be cut short before its refit.
        if is_recent is not None or (len(labels) >= RECENT and not self._keeps_calibration):
            self._calibrate(examples, fitted, sizes, recent)
        return fitted

    def _sizes(self) -> Ints:
        """Counts the messages of each class, without those that are left out."""
        sizes = self.counts.totals.messages - self._near_copies
        sizes[0] -= self.held_back
        return sizes

    def _note_left_out(self, labels: Ints, weights: Ints, sign: int) -> None:
        """Adds those of these messages that are left out to the tallies, or takes them off."""
        self._near_copies = self._near_copies + sign * self._by_class(labels, weights == LeftOut.NEAR_COPY)
        self.held_back += sign * int(np.sum(weights == LeftOut.HELD_BACK))

    def _scratch_copy(self) -> "Weighted":
        """Gives a copy that can learn without changing this model."""
        other = copy(self)
        other.counts = Counts(self.counts.keys, self.counts.table.copy(), deepcopy(self.counts.totals))
        return other

    def _known_spam_with(self, examples: TrainingSet, is_spam: Bools, with_kept: bool) -> KnownSpam:
        """Gives a function that indexes the marked examples once, perhaps beside the kept spam."""

        @cache
        def known_spam() -> Sequence[SpamIndex]:
            bags = examples.bags.take(np.flatnonzero(is_spam)[-MAX_KNOWN_SPAM:])
            kept = self.known_spam() if with_kept and self.known_spam else []
            return [*kept, SpamIndex(bags.as_keys(self.counts.keys))]

        return known_spam

    def _leans_to_spam(self, bags: Bags, known_spam: KnownSpam) -> Bools:
        """Marks the messages that bear out a score above MAX_UNREAD_SCORE."""
        marks = np.zeros(len(bags), np.bool_)
        for start in range(0, len(bags), SCORING_BATCH_SIZE):
            some = bags.between(start, start + SCORING_BATCH_SIZE)
            rows, limits = self._limits(some, self._logits_and_headers(some)[0], known_spam)
            if limits:
                marks[start + rows] = limits.supported > MAX_UNREAD_SCORE
        return marks

    def _can_calibrate(self, examples: TrainingSet, recent_sizes: Ints) -> bool:
        """Tells whether these messages include enough recent ones to be a fair sample of the mail."""
        fair = latest(examples.labels, recent_sizes) & (examples.confidences != LabelConfidence.CORRECTED)
        sample, half = self._by_class(examples.labels, fair), self._sizes() // 2
        has_each_class = (sample >= np.minimum(half, ENOUGH_MESSAGES // 4)).all()
        return bool(has_each_class and sample.sum() >= min(half.sum(), _MIN_TO_RECALIBRATE))

    def _calibrate(
        self, examples: TrainingSet, fitted: SampleWeights, sizes: Ints, recent_sizes: Ints
    ) -> None:
        """Fits the calibration to the held-out scores of the latest messages."""
        labels = examples.labels
        recent = latest(labels, np.minimum(recent_sizes, RECENT))
        # Users correct only mistakes, which would skew the fit; so corrections just make up a shortage.
        fair = recent & (examples.confidences != LabelConfidence.CORRECTED)
        sample = fair | (recent & (self._by_class(labels, fair) < ENOUGH_MESSAGES)[labels])
        prior = (sizes + 1).astype(np.float64)
        if self.classes == SPAM_CLASSES:
            prior = np.array([1, SPAM_ODDS])
        # Later spam may lack the marks. But if nothing else tells the classes apart, they are all there is.
        for scores in (fitted.unmarked, fitted.scores):
            if scores is not None:
                self.calibration = calibrate(scores[:, sample], labels[sample], sizes, prior)
                if self.calibration.slopes.max() > SLOPE * 0.7:
                    break

    def _note_drift(self, labels: Ints, weights: Ints) -> None:
        """Records that these messages were added or taken out without a refit."""
        self._drift += self._by_class(labels, np.maximum(weights, MIN_SURPRISE * UNIT))

    def _by_class(self, labels: Ints, amounts: Ints | Floats | Bools) -> Ints:
        """Sums the messages' amounts within each class."""
        return np.bincount(labels, amounts, len(self.classes)).astype(np.int64)

    # Scoring

    def score(self, bags: Bags) -> Floats:
        """Gives the calibrated logits, with each score for spam limited to what its message bears out."""
        logits, of_header = self._logits_and_headers(bags)
        rows, limits = self._limits(bags, logits, self.known_spam)
        if limits:
            logits[rows, 1] += limits.steps(of_header[rows])[-1] - limits.scores
        return logits

    def header_scores(self, headers: Bags) -> Floats:
        return self._logits_and_headers(headers)[1]

    def _logits_and_headers(self, bags: Bags) -> tuple[Floats, Floats]:
        """Gives the calibrated logits, and the part that the header has in that of the last class."""
        pools = LogRatios(self, bags.tokens).by_pool(bags)[0]
        of_header = pools[-1, :, HEADER_POOLS] @ self.calibration.slopes[HEADER_POOLS]
        return self.calibration.logits(pools), of_header

    def _limits(self, bags: Bags, logits: Floats, known_spam: KnownSpam | None) -> tuple[Ints, Limits | None]:
        """Gives the rows that lean to spam, and the limits on their scores if this is a spam filter."""
        scores = logits[:, -1] - logits[:, 0]
        rows = np.flatnonzero(scores > 0)
        if not (len(rows) and known_spam and self.classes == SPAM_CLASSES):
            return rows, None
        return rows, limits_of(self, bags.take(rows), scores[rows], self._sizes()[0], known_spam())

    def freeze(self) -> None:
        cache_terms(self)

    def likelihoods(self, tokens: Ints) -> Floats:
        return LogRatios(self, tokens).by_token(self.counts.keys[tokens] >> HASH_BITS)

    def baseline(self) -> Floats:
        return self.calibration.biases

    def explain(self, bags: Bags) -> Floats:
        factors = LogRatios(self, bags.tokens).by_pool(bags)[1] * self.calibration.slopes[POOL_OF_GROUP]
        parts: Floats = self.likelihoods(bags.tokens) * np.repeat(factors.ravel(), bags.sizes.ravel())
        return parts

    def adjustments(self, bag: Bags) -> list[tuple[str, float]]:
        logits, of_header = self._logits_and_headers(bag)
        limits = self._limits(bag, logits, self.known_spam)[1]
        return limits.reasons(of_header) if limits else []

    def normalisers(self) -> Floats:
        return smoothed_totals(self)


def latest(labels: Ints, most: Ints) -> Bools:
    """Marks the last `most[label]` messages of each class."""
    chosen = np.zeros(len(labels), np.bool_)
    for label, count in enumerate(most.tolist()):
        chosen[np.flatnonzero(labels == label)[::-1][: max(count, 0)]] = True
    return chosen
