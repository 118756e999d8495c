"""The figures of one trial, the advice on --cost that follows from them, and both as JSON."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spamnb.bayes.arrays import Floats
from spamnb.bayes.decision import cost_matrix, cost_of
from spamnb.evaluation.metrics import ClassFigures, Confusion, Rate, Roc, Spread
from spamnb.evaluation.splits import date_range
from spamnb.evaluation.trial import Trial
from spamnb.settings import UNSURE, LabelConfidence

HAM_JUNKED_LIMITS = (0.001, 0.01)
_COSTS = (1.0, 9.0, 99.0, 999.0, 9999.0)

# With fewer good messages, a test that junks none still allows a true rate of over 1%.
_MIN_HAM_TO_LOWER_COST = 400
# To be worth its risk, a lower cost must catch at least this further share of the spam.
_MIN_SPAM_GAINED = 0.03
# One or two junked messages may be chance, or misfiled.
_MIN_SPARED = 3


@dataclass(frozen=True)
class Figures:
    """The measures of one trial, when its verdicts are chosen to minimise these losses."""

    trial: Trial
    losses: Floats

    @cached_property
    def confusion(self) -> Confusion:
        data, choices = self.trial.data, self.trial.decisions(self.losses).choices
        return Confusion.tally(self.trial.labels, choices, len(data.classes), unsure_is_ham=data.filters_spam)

    @cached_property
    def new_senders(self) -> Rate | None:
        """Gives the junked share of the tested ham from new senders, if one spam model was tested."""
        trial, data = self.trial, self.trial.data
        if not data.filters_spam or self.folds:
            return None
        learned = np.arange(len(data)) if trial.split.kind == "replay" else trial.split.train
        is_new = data.from_new_senders(learned)[trial.split.test] & (trial.labels == 0)
        return Rate(int(np.sum(trial.decisions(self.losses).choices[is_new] == 1)), int(is_new.sum()))

    @cached_property
    def classes(self) -> dict[str, ClassFigures]:
        """Gives the precision and recall of each class, by its name."""
        return dict(zip(self.trial.data.classes, self.confusion.by_class, strict=True))

    @property
    def tests_two_classes(self) -> bool:
        """Whether two classes were tested. With one, a filter that always chose it would look perfect."""
        return sum(figures.support > 0 for figures in self.classes.values()) > 1

    @property
    def accuracy(self) -> Rate:
        return self.confusion.accuracy if self.tests_two_classes else Rate(0, 0)

    def measures(self, name: str) -> tuple[Rate, Rate, float | None]:
        """Gives the precision, recall and F1 of a class, as far as the test could measure them."""
        of = self.classes[name]
        return (*of, of.f1) if self.tests_two_classes else (Rate(0, 0), of.recall, None)

    @cached_property
    def folds(self) -> list["Figures"]:
        """Gives the figures of each fold of a cross-validation, or none for another split."""
        if (folds := self.trial.split.folds) is None:
            return []
        return [Figures(self.trial.among(folds == fold), self.losses) for fold in np.unique(folds)]

    @property
    def errors(self) -> list[Rate]:
        """Gives the error rate of each class: for a spam filter, ham junked and spam missed."""
        return [figures.recall.rest for figures in self.classes.values()]

    @property
    def unread_junked(self) -> int:
        """Counts the junked ham that lies unread in the inbox, and so is probably spam."""
        trial = self.trial
        unread = (trial.data.confidences[trial.split.test] == LabelConfidence.UNREAD) & (trial.labels == 0)
        return int(np.count_nonzero(trial.decisions(self.losses).choices[unread] == 1))

    @property
    def changed_by_entries(self) -> tuple[int, int]:
        """Counts the verdicts that allow and block entries put right, and those that they made wrong."""
        trial = self.trial
        is_right, was_right = (
            (trial.decisions(self.losses, with_entries=each).choices == 1) == trial.labels
            for each in (True, False)
        )
        return int(np.sum(is_right & ~was_right)), int(np.sum(was_right & ~is_right))

    @cached_property
    def roc(self) -> Roc | None:
        """Gives the ROC curve, or None unless there are two classes and both were tested."""
        two_classes = len(self.trial.data.classes) == 2
        return Roc.trace(self.trial.scores, self.trial.labels == 1) if two_classes else None

    @property
    def auc(self) -> float | None:
        return self.roc.area if self.roc else None

    @property
    def cost(self) -> float:
        return cost_of(self.losses)

    def at_other_costs(self) -> dict[float, "Figures"]:
        """Gives the figures of the same trial at each usual --cost and at the one used, lowest first."""
        return {cost: Figures(self.trial, cost_matrix(cost)) for cost in sorted({*_COSTS, self.cost})}

    def at_limits(self) -> dict[float, tuple[Rate, Rate]]:
        """Gives ham junked and spam caught at the best threshold within each limit on ham junked."""
        return {limit: self.roc.best_within(limit) for limit in HAM_JUNKED_LIMITS} if self.roc else {}


def class_spreads(folds: list[Figures], name: str) -> dict[str, Spread]:
    """Gives the mean and spread over some folds of a class's precision, recall and F1."""
    each = [fold.classes[name] for fold in folds]
    return {
        "precision": Spread.of(of.precision.value for of in each),
        "recall": Spread.of(of.recall.value for of in each),
        "f1": Spread.of(of.f1 for of in each),
    }


def better_cost(figures: Figures) -> Figures | None:
    """Gives the figures at the nearest cost that would serve better, if any. Sparing ham comes first."""
    if not figures.trial.data.filters_spam or not all(rate.total for rate in figures.errors):
        return None
    others = figures.at_other_costs()
    higher = [at for cost, at in others.items() if cost > figures.cost and _spares_enough(figures, at)]
    lower = [at for cost, at in others.items() if cost < figures.cost and _catches_more_for_free(figures, at)]
    return higher[0] if higher else lower[-1] if lower else None


def _spares_enough(now: Figures, then: Figures) -> bool:
    """Tells whether a higher cost surely spares enough ham to outweigh the spam that it misses.

    The two are weighed by the cost in use, each at the worse end of its confidence interval.
    """
    (junked, missed), (still_junked, then_missed) = now.errors, then.errors
    unread = now.unread_junked - then.unread_junked  # probably spam, so there is no gain in sparing it
    spared = Rate(junked.hits - still_junked.hits - unread, junked.total)
    kept = Rate(then_missed.hits - missed.hits, missed.total).rest
    if spared.hits < _MIN_SPARED:
        return False
    return now.cost * _lower_bound(spared) * spared.total > (1 - _lower_bound(kept)) * kept.total


def _catches_more_for_free(now: Figures, then: Figures) -> bool:
    """Tells whether a lower cost catches clearly more spam and junks no more ham, on a large enough test."""
    (junked, missed), (then_junked, still_missed) = now.errors, then.errors
    gained = Rate(missed.hits - still_missed.hits, missed.total)
    enough_evidence = (
        now.trial.split.kind not in ("random", "folds") and junked.total >= _MIN_HAM_TO_LOWER_COST
    )
    return enough_evidence and then_junked == junked and _lower_bound(gained) >= _MIN_SPAM_GAINED


def _lower_bound(rate: Rate) -> float:
    """Gives the low end of the Clopper-Pearson 95% interval. Wilson's is too hopeful of a few hits."""
    from scipy.special import betaincinv  # slow to import, and most evaluations never get this far

    return float(betaincinv(rate.hits, rate.rest.hits + 1, 0.025)) if rate.hits else 0.0


def figures_as_json(figures: Figures) -> dict[str, Any]:
    """Gives the object that `evaluate --json` writes. What could not be measured is null."""
    data, split, confusion = figures.trial.data, figures.trial.split, figures.confusion
    record = {
        "split": split.kind,
        "settings": data.settings._asdict(),
        "train": len(split.train),
        "test": len(split.test),
        "train_dates": date_range(data.arrivals[split.train]) if data.has_dates else None,
        "test_dates": date_range(data.arrivals[split.test]) if data.has_dates else None,
        "duplicates": data.duplicates,
        "guessed": data.guessed,
        "new_senders": None
        if (new := figures.new_senders) is None
        else {"tested": new.total, "junked": new.hits},
        "undated": data.undated,
        **_rate("accuracy", figures.accuracy),
        "classes": {
            name: _rate("precision", precision)
            | _rate("recall", recall)
            | {"f1": f1, "support": recall.total}
            for name in data.classes
            for precision, recall, f1 in [figures.measures(name)]
        },
        "confusion": {
            name: dict(zip((*data.classes, UNSURE), row, strict=True))
            for name, row in zip(data.classes, confusion.cells.tolist(), strict=True)
        },
        "unsure": confusion.unsure,
        "warnings": split.warnings,
    }
    if figures.folds:
        record["folds"] = _folds_as_json(figures.folds)
    if len(data.classes) == 2:
        record["auc"] = figures.auc
    return record | _trade_offs(figures) if data.filters_spam else record


def _rate(name: str, rate: Rate) -> dict[str, Any]:
    return {name: rate.value, f"{name}_interval": rate.interval}


def _folds_as_json(folds: list[Figures]) -> dict[str, Any]:
    accuracies = [fold.accuracy.value for fold in folds]
    return {
        "accuracies": accuracies,
        "accuracy": Spread.of(accuracies)._asdict(),
        "classes": {
            name: {measure: spread._asdict() for measure, spread in class_spreads(folds, name).items()}
            for name in folds[0].classes
        },
    }


def _trade_offs(figures: Figures) -> dict[str, Any]:
    """Gives the JSON keys that only a spam filter has: its mistakes at other costs and thresholds."""
    better = better_cost(figures)
    return {
        "cost": figures.cost,
        "unread_junked": figures.unread_junked,
        "entries": dict(zip(("put_right", "made_wrong"), figures.changed_by_entries, strict=True)),
        "better_cost": better.cost if better else None,
        "costs": [
            {
                "cost": cost,
                "ham_junked": at.errors[0].hits,
                "spam_missed": at.errors[1].hits,
                "unsure": at.confusion.unsure,
            }
            for cost, at in figures.at_other_costs().items()
        ],
        "limits": [
            {"limit": limit, "ham_junked": junked.hits, **_rate("spam_caught", caught)}
            for limit, (junked, caught) in figures.at_limits().items()
        ],
    }
