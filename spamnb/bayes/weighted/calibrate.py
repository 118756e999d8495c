"""Turns the default method's scores into probabilities that mean what they say.

docs/method.md has the equations, and what each constant is worth.
"""

from typing import NamedTuple

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.decision import log_posterior
from spamnb.bayes.weighted.score import POOLS

# Normal priors, as means and precisions: a common slope, each pool's departure from it, each class's bias.
SLOPE, SLOPE_PRECISION, POOL_PRECISION, BIAS_PRECISION = 2.7, 10.0, 6.0, 2.2
# The bias is expected to make up for this share of the log prior, which scores lack.
SCARCITY = 0.13
# Spam for each good message. Folders cannot tell, since Junk expires and spam is deleted.
SPAM_ODDS = 0.35
# Scores up to the knee stand as they are. Above it they shrink while there is less ham than this.
KNEE, CAUTION = 4.0, 4.3
HAM_ENOUGH, HAM_A_SPAM = 220, 1.5
# Fewer messages than this say little: as a class, as a sample, or as a whole model, which then junks nothing.
FEW = 40

_LEAST_NOISE = 0.005


class Calibration(NamedTuple):
    slopes: Floats  # (pools,)
    biases: Floats  # (classes,)
    trust: float = 1.0  # what is left of the part of a spam score above the knee

    @classmethod
    def unfitted(cls, classes: int) -> "Calibration":
        return cls(np.zeros(POOLS), np.zeros(classes))

    def logits(self, scores: Floats) -> Floats:
        """Scores shaped (classes, messages, pools), as logits shaped (messages, classes)."""
        logits: Floats = (scores * self.slopes).sum(axis=2).T + self.biases
        if self.trust < 1:
            logits[:, 1] -= np.maximum(logits[:, 1] - logits[:, 0] - KNEE, 0) * (1 - self.trust)
        return logits


def calibrate(scores: Floats, labels: Ints, noise: Floats, messages: Ints, filters_spam: bool) -> Calibration:
    """A logistic fit to held-out scores, as (classes, messages, pools), for a model of so many messages."""
    if np.count_nonzero(messages) < 2:
        return Calibration.unfitted(len(messages))
    sampled, learned = np.log(np.bincount(labels, minlength=len(messages)) + 1), np.log(messages + 1)
    expected = np.concatenate([np.full(POOLS, SLOPE), sampled - SCARCITY * learned])
    fitted = _fit(scores.transpose(1, 0, 2), labels, np.maximum(noise, _LEAST_NOISE), expected)
    # The fit holds the sample's own mix of classes, which is exchanged for that of mail to come.
    biases = fitted[POOLS:] - sampled + (np.log([1, SPAM_ODDS]) if filters_spam else learned)
    # A pool that had no say in the sample gets none.
    slopes = fitted[:POOLS] * (scores.any(axis=(0, 1)) | (len(labels) < FEW))
    return Calibration(slopes, biases - biases[0], _trust(messages) if filters_spam else 1.0)


def _trust(messages: Ints) -> float:
    """While little good mail is known, any that is unfamiliar looks like spam."""
    ham, spam = messages
    if ham + spam < FEW:
        return 0.0
    return float(1 / (1 + CAUTION * max(np.log((HAM_ENOUGH + HAM_A_SPAM * spam) / ham), 0)))


def _fit(scores: Floats, labels: Ints, noise: Floats, expected: Floats) -> Floats:
    """The most probable slopes and biases, by Newton's method with step halving."""
    count, classes, _ = scores.shape
    rows = np.arange(count)
    inputs = np.concatenate([scores, np.broadcast_to(np.eye(classes), (count, classes, classes))], axis=2)
    flat = inputs.reshape(-1, POOLS + classes)
    precision = np.eye(POOLS + classes) * BIAS_PRECISION
    precision[:POOLS, :POOLS] = np.linalg.inv(np.eye(POOLS) / POOL_PRECISION + 1 / SLOPE_PRECISION)

    def assess(guess: Floats) -> tuple[float, Floats, Floats]:
        probabilities = np.exp(log_posterior((flat @ guess).reshape(count, classes)))
        right = probabilities[rows, labels]
        observed = right + noise * (1 - right)
        loss = (guess - expected) @ precision @ (guess - expected) / 2 - np.log(observed).sum()
        return loss, probabilities, (1 - noise) * right / observed

    best = expected
    loss, probabilities, believed = assess(best)
    for _ in range(30):
        mean = np.einsum("mc,mcp->mp", probabilities, inputs)
        gradient = believed @ (mean - inputs[rows, labels]) + precision @ (best - expected)
        spread = (inputs - mean[:, None]).reshape(flat.shape)
        curvature = spread.T * (probabilities * believed[:, None]).ravel() @ spread + precision
        step = np.linalg.solve(curvature, gradient)
        while (tried := assess(best - step))[0] > loss and np.abs(step).max() > 1e-6:
            step /= 2
        best, (loss, probabilities, believed) = best - step, tried
        if np.abs(step).max() < 3e-3:
            break
    return best
