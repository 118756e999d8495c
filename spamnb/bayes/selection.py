"""Chooses the tokens that say most about the class."""

import numpy as np
from scipy.special import rel_entr

from spamnb.bayes.arrays import Flags, Floats, Ints


def mutual_information(present: Ints, messages: Ints) -> Floats:
    """Between each token's presence and the class, in nats.

    present, shaped (classes, tokens), is how many of the messages of each class hold each token.
    """
    information = np.zeros(present.shape[1])
    for outcome in (present, messages[:, None] - present):
        joint = outcome / messages.sum()
        information += rel_entr(joint, np.outer(messages / messages.sum(), joint.sum(axis=0))).sum(axis=0)
    return information


def most_informative(present: Ints, messages: Ints, limit: int) -> Flags:
    """Marks the best tokens among those that occur. Ties go to the earlier token."""
    seen = np.flatnonzero(present.any(axis=0))
    chosen = np.zeros(present.shape[1], np.bool_)
    chosen[seen[np.argsort(-mutual_information(present[:, seen], messages), kind="stable")[:limit]]] = True
    return chosen
