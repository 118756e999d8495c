"""What each constant of the default method is worth: python -m benchmarks.constants MAILDIR…

Changes one at a time, and adds up the mistakes in three situations over all the Maildirs. A fourth is
that of benchmarks.strangers with 100 unread messages kept, beside the good mail of the first Maildir.
"""

import argparse
import statistics
import sys
from contextlib import ExitStack
from itertools import pairwise
from unittest.mock import patch

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.filters import SpamnbLibrary
from benchmarks.strangers import Strangers
from spamnb.bayes import empty_model
from spamnb.bayes.model import TrainingSet
from spamnb.bayes.resemblance import MAX_KNOWN_SPAM, SpamIndex
from spamnb.cli.output import write_table
from spamnb.corpus.intake import Intake
from spamnb.evaluation.dataset import read_dataset
from spamnb.evaluation.setup import Setup
from spamnb.mailboxes import Source
from spamnb.settings import DEFAULT_COST, LabelConfidence, Settings

CHANGES = {
    "none": {},
    "MARGIN 0": {"MARGIN": 0},
    "MIN_SURPRISE 0.2": {"MIN_SURPRISE": 0.2},
    "NEARLY_EVEN 1": {"NEARLY_EVEN": 1},
    "PRIOR_SHARE 0": {"PRIOR_SHARE": 0},
    "no label noise": dict.fromkeys(["FILED_NOISE", "UNREAD_NOISE"], 1e-9),
    "no marks": {"MARK_IN_SPAM": 2},
    "no padding discount": {"_CAN_BE_PADDED": 0},
    "SLOPE_PRECISION 1": {"SLOPE_PRECISION": 1},
    "BIAS_PRECISION 100": {"BIAS_PRECISION": 100},
    "SPAM_ODDS 1": {"SPAM_ODDS": 1},
    "no near copies": {"MIN_OVERLAP": 2},
    "nothing held back": {"MAX_UNREAD_SCORE": np.inf},
    "MAX_SCORE 10": {"MAX_SCORE": 10},
    "MAX_BONUS 0": {"MAX_BONUS": 0},
    "RESEMBLANCE_SLOPE 0": {"RESEMBLANCE_SLOPE": 0},
    "NEIGHBOURS 1": {"NEIGHBOURS": 1},
    "EXTRA_TOKENS 10": {"EXTRA_TOKENS": 10},
    "SHORT_DISCOUNT 0": {"SHORT_DISCOUNT": 0},
    "LITTLE_HAM_DISCOUNT 0": {"LITTLE_HAM_DISCOUNT": 0},
    "MUCH_SPAM_DISCOUNT 0": {"MUCH_SPAM_DISCOUNT": 0},
    "SIGN_SLOPE 0": {"SIGN_SLOPE": 0},
    "PRIOR_SPAMS 1000": {"PRIOR_SPAMS": 1000},
    "HEADER_SLOPE 0": {"HEADER_SLOPE": 0},
}
HEADING = (
    *("change", "1-AUC %", "junked", "missed"),
    *("little Junk: junked", "missed", "lopsided: junked", "strangers: junked", "missed"),
)


class Mail:
    def __init__(self, maildir):
        self.data = read_dataset(Setup([Source(maildir)], Settings()), Intake())
        self.keys, self.bags = self.data.bags(np.arange(len(self.data)))
        self.ham, self.spam = (np.flatnonzero(self.data.labels == label) for label in (0, 1))

    def scored(self, ham, spam, later, confidence=LabelConfidence.READ):
        """Learns the rows `ham` and `spam` as such, and gives the later rows' scores and labels."""
        rows = np.union1d(ham, spam)
        labels = np.isin(rows, spam).astype(np.int64)
        confidences = np.where(labels, LabelConfidence.FILED, confidence)
        model = empty_model(self.data.settings, self.data.classes, self.keys)
        weights = model.fit(TrainingSet(self.bags.take(rows), labels, confidences, self.data.arrivals[rows]))
        kept_spam = rows[model.worth_keeping(labels, weights) & (labels == 1)][-MAX_KNOWN_SPAM:]
        index = SpamIndex(self.bags.take(kept_spam).as_keys(self.keys))
        model.known_spam = lambda: [index]
        return np.diff(model.logits(self.bags.take(later)))[:, 0], self.data.labels[later]

    def true_labels(self):
        """Yields trials with true labels, trained afresh whenever the mail has grown by a quarter."""
        cuts = [max(self.ham[0], self.spam[0]) + 100]
        while cuts[-1] < len(self.data):
            cuts.append(min(cuts[-1] * 5 // 4, len(self.data)))
        for start, stop in pairwise(cuts):
            ham, spam = self.ham[self.ham < start], self.spam[self.spam < start]
            yield self.scored(ham, spam, np.arange(start, stop), LabelConfidence.FILED)

    def little_junk(self):
        """Yields trials in which Junk has only its latest spam, and ten older ones lie in the inbox."""
        for kept, start in (
            (25, len(self.data) // 3),
            (60, len(self.data) // 2),
            (150, len(self.data) * 2 // 3),
        ):
            spam = self.spam[self.spam < start]
            strays = np.random.default_rng(0).permutation(spam[:-kept])[:10]
            inbox = np.concatenate([self.ham[self.ham < start][-2000:], strays])
            yield self.scored(inbox, spam[-kept:], np.arange(start, min(start + 1500, len(self.data))))

    def lopsided(self):
        """Yields trials with little ham beside much spam, and with old ham beside new spam."""
        later = self.ham[-600:]
        spam = self.spam[self.spam < later[0]]
        yield self.scored(self.ham[:130], spam[:1100], later)
        yield self.scored(self.ham[-730:-600], spam[-1100:], later)
        yield self.scored(self.ham[:1000], spam[-500:], later)
        yield self.scored(self.ham[:2000], spam[-60:], later)


def joined(trials):
    return [np.concatenate(column) for column in zip(*trials, strict=True)]


def mistakes(trials):
    scores, labels = joined(trials)
    junked = scores >= np.log(DEFAULT_COST)
    return int(np.sum(junked & (labels == 0))), int(np.sum(~junked & (labels == 1)))


def modules_with(constant):
    """Gives the modules of the method that hold a constant. It is an error if there is none."""
    method = (module for name, module in sys.modules.items() if name.startswith("spamnb.bayes."))
    if not (holders := [module for module in method if constant in vars(module)]):
        raise LookupError(f"the method has no constant {constant}")
    return holders


def measure(corpora, strangers, change):
    with ExitStack() as stack:
        for constant, value in change.items():
            for module in modules_with(constant):
                stack.enter_context(patch.object(module, constant, value))
        replays = [joined(mail.true_labels()) for mail in corpora]
        errors = [100 * (1 - roc_auc_score(labels, scores)) for scores, labels in replays]
        (junked, _), _, (caught, spams), _ = strangers.trial(SpamnbLibrary, "100, unread")
        return (
            f"{statistics.geometric_mean(max(error, 1e-3) for error in errors):.3f}",
            *mistakes(replays),
            *mistakes(trial for mail in corpora for trial in mail.little_junk()),
            mistakes(trial for mail in corpora for trial in mail.lopsided())[0],
            junked,
            spams - caught,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maildirs", nargs="+")
    parser.add_argument("--wanted", help="as for benchmarks.strangers")
    parser.add_argument("--change", action="append", choices=CHANGES, metavar="NAME", help="default: all")
    options = parser.parse_args()
    corpora, strangers = list(map(Mail, options.maildirs)), Strangers(options.maildirs[0], options.wanted)
    rows = ((name, *measure(corpora, strangers, CHANGES[name])) for name in options.change or CHANGES)
    write_table([HEADING, *rows], "<" + ">" * (len(HEADING) - 1))


if __name__ == "__main__":
    main()
