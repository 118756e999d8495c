"""How sure the model may be that a message is spam.

Naive Bayes asks only whether a message is more like the known spam than like the known good mail. A first
newsletter is, without being spam. So a score for spam stands only as far as the message itself bears it out:

    limit = min(score, MAX_SCORE) + RESEMBLANCE_SLOPE · log(resemblance to known spam / usual resemblance)
            − discounts for a short text, for little known ham and for much known spam
            − the weights of the signs of a real sender

docs/internals/method.md has what each constant is worth.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spamnb.bayes.arrays import Floats
from spamnb.bayes.bags import Bags, Group
from spamnb.bayes.model import Model
from spamnb.bayes.resemblance import SpamIndex, resemblance
from spamnb.bayes.signs import Sign, sign_weights, signs_in

# A higher score than this says only that the message is unlike the known good mail.
MAX_SCORE = 7.3
# Resemblance to known spam adds at most this to a score.
MAX_BONUS = 1.55
# Any two texts share a little, so a resemblance is taken with CHANCE_RESEMBLANCE added.
RESEMBLANCE_SLOPE, USUAL_RESEMBLANCE, CHANCE_RESEMBLANCE = 20.0, 0.017, 0.014
# A text without words loses this much, and one of so many words half of it.
SHORT_DISCOUNT, SHORT_WORDS = 3.7, 30
# Until some good mail is known, ordinary words look like those of spam. Half of this is left at so much ham.
LITTLE_HAM_DISCOUNT, LITTLE_HAM = 5.5, 82
# The more spams are known, the nearer are a text's neighbours by chance. This is lost for each factor of e.
MUCH_SPAM_DISCOUNT, USUAL_SPAM = 0.35, 400
SIGN_SLOPE = 1.28
# A header like those of good mail lowers the highest score by this many times its own: a colleague may
# forward a spam, word for word.
HEADER_SLOPE = 4.9
# Lack of resemblance lowers a score no further than toward this, so that doubtful mail keeps its order.
DOUBTFUL_SCORE = 3.2


class Limits(NamedTuple):
    """What some messages with a score above zero bear out, in log-odds of spam."""

    scores: Floats  # those of Naive Bayes
    by_text: Floats  # the highest that each text supports
    signs: Floats  # (messages, signs): what each sign of a real sender takes off that

    @property
    def supported(self) -> Floats:
        """The score that each message bears out, which is below zero if it is likely wanted."""
        lowest: Floats = np.minimum(self.scores + MAX_BONUS, self.by_text - self.signs.sum(axis=1))
        return lowest

    def steps(self, header_scores: Floats) -> list[Floats]:
        """Gives the scores after the text, the header and the signs have each had their say.

        `header_scores` holds the header's part in each score. The last scores are those to report. None falls
        below zero, since a limit is no evidence of good mail.
        """
        doubtful = DOUBTFUL_SCORE * np.tanh(self.scores / DOUBTFUL_SCORE)
        by_text = np.maximum(self.by_text, doubtful)
        highest = self.scores + np.minimum(self.scores, MAX_BONUS)
        by_header = np.where(header_scores < 0, MAX_SCORE + MAX_BONUS + HEADER_SLOPE * header_scores, np.inf)
        with_header = np.minimum(highest, np.maximum(by_header, doubtful))
        with_signs = np.clip(by_text - self.signs.sum(axis=1), 0, with_header)
        return [np.minimum(by_text, highest), np.minimum(by_text, with_header), with_signs]

    def reasons(self, header_scores: Floats) -> list[tuple[str, float]]:
        """Says in words what changed the first message's score, and by how much."""
        text, header, signs = np.diff([self.scores, *self.steps(header_scores)], axis=0)[:, 0]
        shares = self.signs[0] / (self.signs[0].sum() or 1)
        parts = [
            (f"its text is {'much' if text > 0 else 'too little'} like the known spam", text),
            ("its header is like those of your good mail", header),
            *((sign.description, shares[sign] * signs) for sign in Sign),
        ]
        return [(words, float(change)) for words, change in parts if change]


def limits_of(model: Model, bags: Bags, scores: Floats, ham: int, known: Sequence[SpamIndex]) -> Limits:
    """Finds the limits on the scores of some bags, for a model that knows so much ham."""
    log_ratios = model.likelihoods(bags.tokens)[1]
    bags = bags.as_keys(model.counts.keys)
    alike = resemblance(known, bags, log_ratios) + CHANCE_RESEMBLANCE
    by_text = np.minimum(scores, MAX_SCORE) + RESEMBLANCE_SLOPE * np.log(alike / USUAL_RESEMBLANCE)
    by_text -= SHORT_DISCOUNT * SHORT_WORDS / (bags.sizes[:, Group.WORD] + SHORT_WORDS)
    by_text -= LITTLE_HAM_DISCOUNT / (1 + (ham / LITTLE_HAM) ** 2)
    spams = sum(map(len, known))
    by_text -= MUCH_SPAM_DISCOUNT * np.log((spams + 10) / USUAL_SPAM)
    if model.counts.totals.messages.sum() < model.min_messages_to_junk:
        by_text = np.minimum(by_text, DOUBTFUL_SCORE)
    sign_counts = sum((index.sign_counts for index in known), np.zeros(len(Sign), np.int64))
    signs = signs_in(bags) * SIGN_SLOPE * sign_weights(sign_counts, spams)
    return Limits(scores, by_text, signs)
