"""What pruning does to size and accuracy: python -m benchmarks.prune MAILDIR…

Trains on the earliest 80% of each Maildir, prunes, and classifies the rest.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from sklearn.metrics import roc_auc_score

from spamnb.batch.corpus import Corpus
from spamnb.batch.intake import Intake
from spamnb.cli.tables import write_table
from spamnb.filter import OLD_AFTER_DAYS, RARE_BELOW, Filter
from spamnb.mailboxes import Source
from spamnb.settings import HAM, METHODS, SPAM
from spamnb.training.reconcile import Reconciler
from spamnb.training.report import TrainingReport

HEADING = ("mail", "below", "days", "tokens", "MB", "1-AUC %", "ham junked", "spam missed")


def measure(maildir, method, prunings, folder):
    trained, pruned = Path(folder, "trained"), Path(folder, "pruned")
    intake = Intake()
    with Filter.open(trained, create=True, method=method) as model:
        settings = model.summary.settings
        with Corpus(intake.mails([Source(maildir)]), settings, intake) as corpus:
            messages = [copies for chunk in corpus.chunks() for copies in chunk if copies[0].label]
        cut = len(messages) * 4 // 5
        Reconciler(model.database, settings, TrainingReport()).learn(messages[:cut])
    tests = [copies[0] for copies in messages[cut:]]
    for below, days in [(0, 0), *prunings]:
        shutil.copy(trained, pruned)
        with Filter.open(pruned) as model:
            kept = model.prune(below=below, days=days).kept
            verdicts = list(model.classify_all([copy.source for copy in tests]))
        outcomes = [(copy.label, found.verdict == SPAM) for copy, found in zip(tests, verdicts, strict=True)]
        auc = roc_auc_score([copy.label == SPAM for copy in tests], [found.score for found in verdicts])
        yield (
            Path(maildir).name,
            *((f"{below:g}", f"{days:g}") if below else ("-", "-")),
            kept,
            f"{os.path.getsize(pruned) / 1e6:.1f}",
            f"{100 * (1 - auc):.3f}",
            outcomes.count((HAM, True)),
            outcomes.count((SPAM, False)),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maildirs", nargs="+")
    parser.add_argument("--method", choices=METHODS, default=METHODS[0])
    parser.add_argument("--prune", nargs=2, type=float, action="append", metavar=("BELOW", "DAYS"))
    options = parser.parse_args()
    prunings = options.prune or [(RARE_BELOW, OLD_AFTER_DAYS), (RARE_BELOW, 90), (RARE_BELOW, 0)]
    rows = [HEADING]
    for maildir in options.maildirs:
        with tempfile.TemporaryDirectory() as folder:
            rows += measure(maildir, options.method, prunings, folder)
    write_table(rows, "<>>>>>>>")


if __name__ == "__main__":
    main()
