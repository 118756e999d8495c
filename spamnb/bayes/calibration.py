"""Turns the weighted method's scores into probabilities that mean what they say."""

from typing import NamedTuple

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.decision import log_posterior
from spamnb.bayes.groups import POOLS

WINDOW = 2000
# A class that has fallen out of the window still brings this many of its latest messages.
LEAST_A_CLASS = 100
# With fewer messages than this, probabilities are pulled toward even odds, and nothing is junked.
HANDFUL = 40

# Normal priors, as means and precisions: a common slope, each pool's departure from it, each class's bias.
_SLOPE, _SLOPE_PRECISION, _POOL_PRECISION, _BIAS_PRECISION = 2.2, 1.0, 20.0, 1.5
# The share of labels taken to be wrong, so that a few misfiled messages do not flatten the curve.
_WRONG_LABELS = 0.02
_MESSAGES_TO_TRUST_PRIOR = 30


class Calibration(NamedTuple):
    slopes: Floats  # (pools,)
    biases: Floats  # (classes,)

    @classmethod
    def unfitted(cls, classes: int) -> "Calibration":
        return cls(np.zeros(POOLS), np.zeros(classes))

    def logits(self, scores: Floats) -> Floats:
        """Scores shaped (messages, classes, pools), as logits shaped (messages, classes)."""
        logits: Floats = (scores * self.slopes).sum(axis=2) + self.biases
        return logits


def recent(labels: Ints) -> Ints:
    """Which of these messages, in the order they were learned, a calibration is fitted on."""
    chosen = np.arange(len(labels)) >= len(labels) - WINDOW
    for label in range(labels.max(initial=-1) + 1):
        chosen[np.flatnonzero(labels == label)[-LEAST_A_CLASS:]] = True
    return np.flatnonzero(chosen)


def calibrate(held_out: Floats, labels: Ints, messages: Ints) -> Calibration:
    """A logistic fit to held-out scores shaped (messages, classes, pools), in learning order."""
    if np.count_nonzero(messages) < 2:
        return Calibration.unfitted(len(messages))
    rows = recent(labels)
    rows = rows[~np.isnan(held_out[rows, 0, 0])]
    # Rounded as the model file rounds them, so that a model in memory agrees with a stored one.
    fitted = _fit(held_out[rows].astype(np.float32).astype(np.float64), labels[rows])
    # A class of which little was seen is easily mistaken for another, so its rarity hardly counts against it.
    seen = np.bincount(labels[rows], minlength=len(messages))
    rarity = (
        np.log((seen.max() + 1) / (seen + 1)) * _MESSAGES_TO_TRUST_PRIOR / (_MESSAGES_TO_TRUST_PRIOR + seen)
    )
    biases = fitted[POOLS:] + rarity * (np.arange(len(messages)) == 0)
    confidence = min(1.0, messages.sum() / HANDFUL) ** 2
    return Calibration(fitted[:POOLS] * confidence, biases * confidence)


def _fit(scores: Floats, labels: Ints) -> Floats:
    """The most probable slopes and biases, by Newton's method with step halving."""
    count, classes, _ = scores.shape
    rows = np.arange(count)
    inputs = np.concatenate([scores, np.broadcast_to(np.eye(classes), (count, classes, classes))], axis=2)
    flat = inputs.reshape(-1, POOLS + classes)
    prior = np.concatenate([np.full(POOLS, _SLOPE), np.zeros(classes)])
    precision = np.eye(POOLS + classes) * _BIAS_PRECISION
    precision[:POOLS, :POOLS] = np.linalg.inv(np.eye(POOLS) / _POOL_PRECISION + 1 / _SLOPE_PRECISION)

    def assess(guess: Floats) -> tuple[float, Floats, Floats]:
        probabilities = np.exp(log_posterior((flat @ guess).reshape(count, classes)))
        right = probabilities[rows, labels]
        observed = right + _WRONG_LABELS * (1 - right)
        loss = (guess - prior) @ precision @ (guess - prior) / 2 - np.log(observed).sum()
        return loss, probabilities, (1 - _WRONG_LABELS) * right / observed

    best = prior
    loss, probabilities, believed = assess(best)
    for _ in range(30):
        expected = np.einsum("mc,mcp->mp", probabilities, inputs)
        gradient = believed @ (expected - inputs[rows, labels]) + precision @ (best - prior)
        spread = (inputs - expected[:, None]).reshape(flat.shape)
        curvature = spread.T * (probabilities * believed[:, None]).ravel() @ spread + precision
        step = np.linalg.solve(curvature, gradient)
        while (tried := assess(best - step))[0] > loss and np.abs(step).max() > 1e-6:
            step /= 2
        best, (loss, probabilities, believed) = best - step, tried
        if np.abs(step).max() < 3e-3:
            break
    return best
