"""The one path from a model's scores to verdicts, for `classify` and `evaluate` alike.

1. features/worst_view.py: a message that can be read in several ways gets the score that is most like spam.
2. A rule may overrule that score: a correction of this very message, or else a step of training/trust.py.
3. decide(): the choice of least expected loss, unless a rule applies or the model knows too little.
"""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spamnb.bayes import model_class
from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.decision import cost_of, least_loss, log_odds, log_posterior
from spamnb.results import Verdict
from spamnb.settings import SPAM, SPAM_CLASSES, UNSURE, Settings

if TYPE_CHECKING:
    from spamnb.training.trust import VerdictRule

# Stands for "unsure" among choices, which are otherwise indexes of classes.
UNDECIDED = -1
# A rule puts a score at least this far on its side of the threshold, in log-odds.
_RULE_MARGIN = 1.0


class Override(NamedTuple):
    """How a rule changed the model's score of a message."""

    rule: "VerdictRule"
    change: float  # in log-odds of spam


class Decisions(NamedTuple):
    """The outcome for some messages. A spam model reports on spam; any other, on the class that it chose."""

    choices: Ints  # the index of a class, or UNDECIDED
    reported: Ints  # the index of a class
    scores: Floats  # the log-odds of the reported class
    logits: Floats  # (messages, classes), after the rules
    probabilities: Floats  # (messages, classes)
    overrides: Mapping[int, Override]  # by row

    def names(self, classes: Sequence[str]) -> list[str]:
        """Gives each message's verdict: the name of a class, or "unsure"."""
        verdicts = (*classes, UNSURE)
        return [verdicts[choice] for choice in self.choices.tolist()]

    def verdicts(self, classes: Sequence[str]) -> list[Verdict]:
        """Gives a Verdict for each message, as yet without its source or any evidence."""
        columns = self.reported.tolist(), self.scores.tolist(), self.probabilities.tolist()
        verdicts = [
            Verdict("", name, chances[reported], score, dict(zip(classes, chances, strict=True)))
            for name, reported, score, chances in zip(self.names(classes), *columns, strict=True)
        ]
        for row, (rule, _) in self.overrides.items():
            verdicts[row] = verdicts[row]._replace(decided_by=rule.name, reason=rule.reason)
        return verdicts


def uses_mail_rules(settings: Settings, classes: Sequence[str]) -> bool:
    """Tells whether every view of a message is scored, and whether sender rules apply.

    They are for spam filters only, and the textbook methods stay as the textbook has them.
    """
    return model_class(settings).uses_mail_rules and tuple(classes) == SPAM_CLASSES


def decide(
    logits: Floats,
    losses: Floats,
    settings: Settings,
    classes: Sequence[str],
    learned: Ints,
    rule_of: Callable[[int], "VerdictRule | None"] | None = None,
    always: Container[int] = (),
) -> Decisions:
    """Chooses a verdict for each message from its logits.

    `learned` is how many of each class the model had learned: one row, or a row for each message.
    rule_of(row) gives a message's rule. Of clear ham, it is asked only for the rows in `always`.
    """
    logits, overrides = _apply_rules(logits, losses, rule_of, always) if rule_of else (logits, {})
    probabilities = np.exp(log_posterior(logits))
    choices = least_loss(probabilities, losses)
    if tuple(classes) == SPAM_CLASSES:
        reported, scores = np.ones_like(choices), logits[:, 1] - logits[:, 0]
        ham, spam = learned.T
        knows_too_little = ham + spam < model_class(settings).min_messages_to_junk
        undecided = np.where(choices, knows_too_little, scores >= 0) | (ham * spam == 0)
    else:
        reported, scores = choices, log_odds(logits, choices)
        undecided = np.count_nonzero(learned, axis=-1) < 2
    choices = np.where(undecided, UNDECIDED, choices)
    for row, override in overrides.items():
        choices[row] = override.rule.label == SPAM  # whatever the model knows
    return Decisions(choices, reported, scores, logits, probabilities, overrides)


def _apply_rules(
    logits: Floats, losses: Floats, rule_of: Callable[[int], "VerdictRule | None"], always: Container[int]
) -> tuple[Floats, dict[int, Override]]:
    """Gives a spam filter's logits with each score on the side that its rule says, and what was changed."""
    (right_ham, junked), (missed, right_spam) = losses.tolist()
    # Where junking good mail costs less than missing a spam, the threshold is below zero.
    threshold = math.log(cost_of(losses)) if junked > right_ham and missed > right_spam else 0.0
    highest, lowest = min(threshold, 0) - _RULE_MARGIN, max(threshold, 0) + _RULE_MARGIN
    logits, scores, overrides = logits.copy(), logits[:, 1] - logits[:, 0], {}
    for row, score in enumerate(scores.tolist()):
        if (score > highest or row in always) and (rule := rule_of(row)):
            ruled = max(score, lowest) if rule.label == SPAM else min(score, highest)
            if ruled != score:
                logits[row] = 0, ruled
            overrides[row] = Override(rule, ruled - score)
    return logits, overrides
