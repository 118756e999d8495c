"""The figures as sentences and tables, the same for the terminal and for the report."""

from collections.abc import Sequence
from typing import NamedTuple

from spamnb.evaluation.advice import better_cost
from spamnb.evaluation.coverage import shared_stretch
from spamnb.evaluation.figures import Figures
from spamnb.evaluation.metrics import Rate
from spamnb.evaluation.splits import date_range
from spamnb.evaluation.trial import Trial
from spamnb.settings import FEATURE_SETS, METHODS, UNSURE
from spamnb.text import plural

_UNDEFINED = "n/a"
_FEW_TESTED = 20


class Table(NamedTuple):
    title: str
    rows: Sequence[Sequence[str | int]]  # the first holds the headings
    align: str  # a `<` or a `>` for each column
    note: str = ""


def percent(share: float | None) -> str:
    """With as many digits as it takes for only none to read 0%, and only all 100%."""
    if share is None:
        return _UNDEFINED
    digits = 1
    while 0 < min(share, 1 - share) < 10 ** -(digits + 2) and digits < 5:
        digits += 1
    return f"{share:.{digits if 0 < share < 1 else 0}%}"


def interval(rate: Rate) -> str:
    return f"{percent(rate.interval[0])[:-1]}-{percent(rate.interval[1])}" if rate.interval else _UNDEFINED


def area(auc: float | None) -> str:
    return _UNDEFINED if auc is None else f"{auc:.5f}"


def verdict(figures: Figures) -> list[str]:
    """What happened, in plain words."""
    if not figures.trial.data.filters_spam:
        right = figures.confusion.accuracy
        return [f"It sorted {_out_of(right, 'message')} into the right class: {_likely(right)}."]
    junked, missed = figures.errors
    sentences = []
    if missed.total:
        sentences.append(f"It caught {_out_of(missed.rest, 'spam message')}: {_likely(missed.rest)}.")
    if junked.total:
        sentences.append(f"It junked {_out_of(junked, 'good message')}: {_likely(junked)}.")
    if unread := figures.unread_junked:
        sentences.append(
            f"But that includes {plural(unread, 'message')} lying unread in the inbox, which may well be "
            "spam; `spamnb audit` lists such mail."
        )
    return sentences


def advice(figures: Figures) -> list[str]:
    """What the user could do about the verdict."""
    sentences = []
    if better := better_cost(figures):
        sentences += _another_cost(figures, better)
    tested = min(rate.total for rate in figures.errors)
    if figures.trial.data.filters_spam and figures.trial.split.kind == "time" and 0 < tested < _FEW_TESTED:
        sentences.append("So few messages make these figures rough. --split replay tests more of them.")
    return sentences


def _another_cost(now: Figures, then: Figures) -> list[str]:
    (junked, missed), (then_junked, then_missed) = now.errors, then.errors
    option, more = f"--cost {then.cost:g}", missed.hits - then_missed.hits
    if then.cost > now.cost:
        spared = plural(junked.hits - then_junked.hits, "good message")
        outcome = f"{option} would have spared {spared}, and missed {-more:,} more of the spam."
    else:
        assert then_junked.interval
        outcome = (
            f"{option} would have caught {more:,} more of the spam, and junked no more of this good mail. "
            f"It does risk junking more in future: up to {percent(then_junked.interval[1])} of good mail."
        )
    return [outcome, f"To use it, run: spamnb train {option}"]


def procedure(trial: Trial) -> list[str]:
    """What was learned and what was tested."""
    data, split = trial.data, trial.split
    dated = data.undated <= len(data) / 2
    learned, tested = (
        "{}, {} to {}".format(plural(len(rows), "message"), *date_range(data.arrivals[rows]))
        if dated
        else plural(len(rows), "message")
        for rows in (split.train, split.test)
    )
    if split.kind == "replay":
        sentences = [f"Replayed {learned}: each was classified, then learned."]
        if len(split.test) < len(split.train):
            sentences.append(f"Counted the last {tested}.")
    else:
        how = "drawn at random" if split.kind == "random" else "the latest"
        sentences = [f"Trained on {learned}.", f"Tested on {tested} ({how})."]
    shared = shared_stretch(data.labels)
    if split.kind != "random" and len(data.classes) == 2 and 0 < len(shared) < len(data) and dated:
        first, last = date_range(data.arrivals[shared.start : shared.stop])
        sentences.append(f"There is both {' and '.join(data.classes)} only from {first} to {last}.")
    if data.duplicates:
        sentences.append(f"Left out {plural(data.duplicates, 'duplicate')}: a message counts once.")
    return sentences


def tables(figures: Figures) -> list[Table]:
    found = [_by_class(figures), _confusion(figures)]
    if figures.trial.data.filters_spam:
        found.append(_costs(figures))
        if figures.roc:
            found.append(_limits(figures))
    return found


def comparison(compared: Sequence[Figures]) -> Table:
    def place(figures: Figures) -> tuple[int, int]:
        settings = figures.trial.data.settings
        return METHODS.index(settings.method), FEATURE_SETS.index(settings.features)

    rows = [_compared(figures) for figures in sorted(compared, key=place)]
    align = "<<" + ">" * (len(rows[0]) - 2)
    return Table("Methods and features", [list(rows[0]), *(list(row.values()) for row in rows)], align)


def _compared(figures: Figures) -> dict[str, str | int]:
    data = figures.trial.data
    row: dict[str, str | int] = {"method": data.settings.method, "features": data.settings.features}
    row["accuracy"] = percent(figures.confusion.accuracy.value)
    if data.filters_spam:
        row |= _mistakes(figures)
    else:
        scores = [of.f1 for of in figures.classes.values() if of.f1 is not None]
        row["mean F1"] = percent(sum(scores) / len(scores))
    return row | {"AUC": area(figures.auc)} if len(data.classes) == 2 else row


def _mistakes(figures: Figures) -> dict[str, str | int]:
    junked, missed = (rate.hits if rate.total else _UNDEFINED for rate in figures.errors)
    return {"ham junked": junked, "spam missed": missed, UNSURE: figures.confusion.unsure}


def _out_of(rate: Rate, noun: str) -> str:
    return f"{rate.hits:,} of {plural(rate.total, noun)}"


def _likely(rate: Rate) -> str:
    assert rate.interval
    low, high = map(percent, rate.interval)
    if not rate.hits:
        return f"the true rate could still be up to {high}"
    if rate.hits == rate.total:
        return f"the true rate could still be as low as {low}"
    return f"{percent(rate.value)}, likely between {low} and {high}"


def _by_class(figures: Figures) -> Table:
    rows: list[Sequence[str | int]] = [
        ("class", "precision", "95% interval", "recall", "95% interval", "F1", "support")
    ]
    for name, of in figures.classes.items():
        rates = (text for rate in of for text in (percent(rate.value), interval(rate)))
        rows.append((name, *rates, percent(of.f1), of.support))
    accuracy = figures.confusion.accuracy
    note = f"Accuracy {percent(accuracy.value)} ({interval(accuracy)})."
    return Table("By class", rows, "<>>>>>>", f"{note} AUC {area(figures.auc)}." if figures.roc else note)


def _confusion(figures: Figures) -> Table:
    data = figures.trial.data
    rows = [(name, *row) for name, row in zip(data.classes, figures.confusion.cells.tolist(), strict=True)]
    return Table(
        "Confusion matrix",
        [("was", *(f"as {name}" for name in data.classes), UNSURE), *rows],
        "<" + ">" * (len(data.classes) + 1),
        "Unsure mail is delivered, so it counts as ham." if data.filters_spam else "",
    )


def _costs(figures: Figures) -> Table:
    rows = [
        (f"{cost:g}{' (used)' if cost == figures.cost else ''}", *_mistakes(at).values())
        for cost, at in figures.at_other_costs().items()
    ]
    return Table("What each --cost would have done", [("cost", *_mistakes(figures)), *rows], "<>>>")


def _limits(figures: Figures) -> Table:
    rows = [
        (f"{limit * 100:g}%", f"{junked.hits:,} of {junked.total:,}", percent(caught.value), interval(caught))
        for limit, (junked, caught) in figures.at_limits().items()
    ]
    return Table(
        "Spam caught within a limit on ham junked",
        [("limit", "ham junked", "spam caught", "95% interval"), *rows],
        "<>>>",
        "These two thresholds are chosen in hindsight.",
    )
