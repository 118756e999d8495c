"""The figures as JSON. What could not be measured is null."""

from typing import Any

from spamnb.evaluation.advice import better_cost
from spamnb.evaluation.figures import Figures
from spamnb.evaluation.metrics import Rate
from spamnb.evaluation.splits import date_range
from spamnb.settings import UNSURE


def record_of(figures: Figures) -> dict[str, Any]:
    data, split, confusion = figures.trial.data, figures.trial.split, figures.confusion
    record = {
        "split": split.kind,
        "settings": data.settings._asdict(),
        "train": len(split.train),
        "test": len(split.test),
        "train_dates": date_range(data.arrivals[split.train]),
        "test_dates": date_range(data.arrivals[split.test]),
        "duplicates": data.duplicates,
        "undated": data.undated,
        **_rate("accuracy", confusion.accuracy),
        "classes": {
            name: _rate("precision", of.precision)
            | _rate("recall", of.recall)
            | {"f1": of.f1, "support": of.support}
            for name, of in figures.classes.items()
        },
        "confusion": {
            name: dict(zip((*data.classes, UNSURE), row, strict=True))
            for name, row in zip(data.classes, confusion.cells.tolist(), strict=True)
        },
        "unsure": confusion.unsure,
        "warnings": split.warnings,
    }
    if len(data.classes) == 2:
        record["auc"] = figures.auc
    return record | _trade_offs(figures) if data.filters_spam else record


def _rate(name: str, rate: Rate) -> dict[str, Any]:
    return {name: rate.value, f"{name}_interval": rate.interval}


def _trade_offs(figures: Figures) -> dict[str, Any]:
    better = better_cost(figures)
    return {
        "cost": figures.cost,
        "unread_junked": figures.unread_junked,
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
