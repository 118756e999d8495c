"""From probabilities to the choice of least expected loss."""

import numpy as np

from spamnb.bayes.arrays import Floats, Ints


def logistic(log_odds: Floats) -> Floats:
    probability: Floats = (1 + np.tanh(log_odds / 2)) / 2
    return probability


def log_posterior(logits: Floats) -> Floats:
    """Scores shaped (messages, classes), normalised to log-probabilities."""
    normalised: Floats = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return normalised


def log_odds(logits: Floats, chosen: Ints) -> Floats:
    """Each message's log-odds of its chosen class against all the others."""
    if logits.shape[1] == 1:
        return np.zeros(len(logits))
    rows = np.arange(len(logits))
    others = logits.copy()
    others[rows, chosen] = -np.inf
    odds: Floats = logits[rows, chosen] - np.logaddexp.reduce(others, axis=1)
    return odds


def strongest_rival(logits: Floats, chosen: int) -> int:
    """The likeliest class for one message, other than the chosen one."""
    return int(np.where(np.arange(len(logits)) == chosen, -np.inf, logits).argmax())


def cost_of(losses: Floats) -> float:
    """The cost that decides between ham and spam as these losses do."""
    (right_ham, junked), (missed, right_spam) = losses.tolist()
    return float((junked - right_ham) / (missed - right_spam))


def cost_matrix(cost: float) -> Floats:
    """The losses of (ham, spam) when junking a good message costs so many missed spams."""
    return np.array([[0.0, cost], [1.0, 0.0]])


def least_loss(probabilities: Floats, losses: Floats) -> Ints:
    """The best choice for each message, given losses[true class, choice]. A tie goes to the later class."""
    expected = probabilities @ losses
    choices: Ints = len(losses) - 1 - expected[:, ::-1].argmin(axis=1)
    return choices
