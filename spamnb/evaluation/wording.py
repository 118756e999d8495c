"""Puts the figures into sentences and tables, for both the terminal and the HTML report."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from spamnb.evaluation.figures import Figures, better_cost, class_spreads
from spamnb.evaluation.metrics import Rate, Spread
from spamnb.evaluation.splits import date_range, overlap_of_classes
from spamnb.evaluation.trial import Trial
from spamnb.settings import FEATURE_SETS, METHODS, UNSURE
from spamnb.text import plural

_UNDEFINED = "n/a"
_MIN_TESTED = 20


class TextTable(NamedTuple):
    """A titled table, ready to be shown in a terminal or on a page."""

    title: str
    rows: Sequence[Sequence[str | int]]  # the first holds the headings
    align: str  # a `<` or a `>` for each column
    note: str = ""


def percent(share: float | None) -> str:
    """Formats a share with enough digits that only none reads 0%, and only all reads 100%."""
    if share is None:
        return _UNDEFINED
    digits = 1
    while 0 < min(share, 1 - share) < 10 ** -(digits + 2) and digits < 5:
        digits += 1
    return f"{share:.{digits if 0 < share < 1 else 0}%}"


def interval(rate: Rate) -> str:
    """Formats a rate's 95% confidence interval, such as 1.2-3.4%."""
    return f"{percent(rate.interval[0])[:-1]}-{percent(rate.interval[1])}" if rate.interval else _UNDEFINED


def format_auc(auc: float | None) -> str:
    return _UNDEFINED if auc is None else f"{auc:.5f}"


def headline(figures: Figures) -> list[str]:
    """Says in plain sentences how much spam was caught and how much good mail was junked."""
    if not figures.trial.data.filters_spam:
        right = figures.confusion.accuracy
        if untested := [name for name, of in figures.classes.items() if not of.support]:
            return [
                f"It was not tested on {' or '.join(untested)}.",
                f"Of the rest, it got {right.hits:,} of {right.total:,} right.",
            ]
        return [f"It sorted {_out_of(right, 'message')} into the right class: {_uncertainty(right)}."]
    junked, missed = figures.errors
    sentences = []
    if missed.total:
        sentences.append(f"It caught {_out_of(missed.rest, 'spam message')}: {_uncertainty(missed.rest)}.")
    if junked.total:
        sentences.append(f"It junked {_out_of(junked, 'good message')}: {_uncertainty(junked)}.")
    if unread := figures.unread_junked:
        sentences.append(
            f"But that includes {plural(unread, 'message')} lying unread in the inbox, which may well be "
            "spam; `spamnb audit` lists such mail."
        )
    if (new := figures.new_senders) and new.total:
        sentences.append(
            f"Of the good mail, {new.total:,} came from new senders, and it junked {new.hits:,} of those."
        )
    if figures.trial.data.sender_entries and any(changed := figures.changed_by_entries):
        sentences.append(
            f"Your allow and block entries put {plural(changed[0], 'verdict')} right and made "
            f"{changed[1]:,} wrong. If you made them for these very messages, that flatters the figures."
        )
    if guessed := figures.trial.data.guessed:
        in_junk = guessed + int(figures.trial.data.labels.sum())
        sentences.append(
            f"Left out {guessed:,} of {in_junk:,} in Junk, which are only spamnb's own guess. "
            "No test can see a mistake among them; `spamnb review` lists them."
        )
    return sentences


def advice(figures: Figures) -> list[str]:
    """Says what the user could change, if anything: the cost, or the kind of split."""
    sentences = []
    if better := better_cost(figures):
        sentences += _cost_advice(figures, better)
    tested = min(rate.total for rate in figures.errors)
    if figures.trial.data.filters_spam and figures.trial.split.kind == "time" and 0 < tested < _MIN_TESTED:
        sentences.append("So few messages make these figures rough. --split replay tests more of them.")
    return sentences


def _cost_advice(now: Figures, then: Figures) -> list[str]:
    """Says what another --cost would have done, and how to use it."""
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
    """Says which mail was learned and which was tested."""
    data, split = trial.data, trial.split
    dated = data.has_dates and data.undated <= len(data) / 2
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
    elif split.folds is not None:
        sentences = [
            f"Tested {tested}, in {split.folds.max() + 1} folds: each by a model of the other folds."
        ]
    else:
        latest = "the latest" if data.has_dates else "the last"
        how = {"random": "drawn at random", "separate": "given with --test"}.get(split.kind, latest)
        sentences = [f"Trained on {learned}.", f"Tested on {tested} ({how})."]
    overlap = overlap_of_classes(data.labels)
    if split.kind in ("time", "replay") and len(data.classes) == 2 and 0 < len(overlap) < len(data) and dated:
        first, last = date_range(data.arrivals[overlap.start : overlap.stop])
        sentences.append(f"There is both {' and '.join(data.classes)} only from {first} to {last}.")
    if data.duplicates:
        sentences.append(f"Left out {plural(data.duplicates, 'duplicate')}: a message counts once.")
    return sentences


def settings_used(figures: Figures) -> str:
    """Gives the options with which the figures were measured."""
    data = figures.trial.data
    return f"Settings: {data.settings}" + f" --cost {figures.cost:g}" * data.filters_spam


def tables(figures: Figures, *, verbose: bool = True) -> list[TextTable]:
    """Gives the tables by class, of confusion and of folds, and if verbose those of costs and limits."""
    found = [_class_table(figures, verbose), _confusion_table(figures)]
    if figures.folds:
        found.append(_fold_table(figures))
    if figures.trial.data.filters_spam and verbose:
        found.append(_cost_table(figures))
        if figures.roc:
            found.append(_limit_table(figures))
    return found


def comparison(compared: Sequence[Figures]) -> TextTable:
    """Gives the table of --compare, with a row for each method and feature set."""

    def table_order(figures: Figures) -> tuple[int, int]:
        settings = figures.trial.data.settings
        return METHODS.index(settings.method), FEATURE_SETS.index(settings.features)

    rows = [_comparison_row(figures) for figures in sorted(compared, key=table_order)]
    align = "<<" + ">" * (len(rows[0]) - 2)
    return TextTable("Methods and features", [list(rows[0]), *(list(row.values()) for row in rows)], align)


def comparisons(compared: Sequence[Figures]) -> list[TextTable]:
    """Gives the table of --compare and, where only the method differs, each one's measures by class."""
    if len({each.trial.data.settings.features for each in compared}) > 1:
        return [comparison(compared)]
    found = [(each.trial.data.settings.method, _class_table(each, False).rows) for each in compared]
    rows = [(method, *row) for method, (_, *own) in found for row in own]
    return [comparison(compared), TextTable("By class", [("method", *found[0][1][0]), *rows], "<<>>>>")]


def _comparison_row(figures: Figures) -> dict[str, str | int]:
    data = figures.trial.data
    row: dict[str, str | int] = {"method": data.settings.method, "features": data.settings.features}
    row["accuracy"] = percent(figures.accuracy.value)
    if data.filters_spam:
        row |= _mistakes(figures)
    else:
        scores = [of.f1 for of in figures.classes.values() if of.f1 is not None]
        row["mean F1"] = percent(sum(scores) / len(scores))
    return row | {"AUC": format_auc(figures.auc)} if len(data.classes) == 2 else row


def _mistakes(figures: Figures) -> dict[str, str | int]:
    """Gives the counts of ham junked, spam missed and unsure, by their column headings."""
    junked, missed = (rate.hits if rate.total else _UNDEFINED for rate in figures.errors)
    return {"ham junked": junked, "spam missed": missed, UNSURE: figures.confusion.unsure}


def _out_of(rate: Rate, noun: str) -> str:
    return f"{rate.hits:,} of {plural(rate.total, noun)}"


def _uncertainty(rate: Rate) -> str:
    """Says in words where the true rate is likely to lie."""
    assert rate.interval
    low, high = map(percent, rate.interval)
    if not rate.hits:
        return f"the true rate could still be up to {high}"
    if rate.hits == rate.total:
        return f"the true rate could still be as low as {low}"
    return f"{percent(rate.value)}, likely between {low} and {high}"


def _class_table(figures: Figures, verbose: bool) -> TextTable:
    """Gives the measures of each class, and if verbose their intervals and the AUC."""
    range_heading = ("95% interval",) * verbose
    rows: list[Sequence[str | int]] = [
        ("class", "precision", *range_heading, "recall", *range_heading, "F1", "support")
    ]
    for name in figures.classes:
        precision, recall, f1 = figures.measures(name)
        texts = ((percent(rate.value), interval(rate))[: 1 + verbose] for rate in (precision, recall))
        rows.append((name, *chain(*texts), percent(f1), recall.total))
    accuracy = figures.accuracy
    note = f"Accuracy {percent(accuracy.value)} ({interval(accuracy)})." if accuracy.total else ""
    if figures.roc and verbose:
        note += f" AUC {format_auc(figures.auc)}."
    return TextTable("By class", rows, "<" + ">" * (len(rows[0]) - 1), note)


def _fold_table(figures: Figures) -> TextTable:
    def shown(spread: Spread) -> str:
        return _UNDEFINED if spread.mean is None else f"{percent(spread.mean)} ± {spread.deviation:.1%}"

    folds = figures.folds
    rows = [(name, *map(shown, class_spreads(folds, name).values())) for name in figures.classes]
    return TextTable(
        f"Mean and standard deviation over the {len(folds)} folds",
        [("class", "precision", "recall", "F1"), *rows],
        "<>>>",
        f"Accuracy {shown(Spread.of(fold.accuracy.value for fold in folds))}.",
    )


def _confusion_table(figures: Figures) -> TextTable:
    data = figures.trial.data
    rows = [(name, *row) for name, row in zip(data.classes, figures.confusion.cells.tolist(), strict=True)]
    return TextTable(
        "Confusion matrix",
        [("was", *(f"as {name}" for name in data.classes), UNSURE), *rows],
        "<" + ">" * (len(data.classes) + 1),
        "Unsure mail is delivered, so it counts as ham." if data.filters_spam else "",
    )


def _cost_table(figures: Figures) -> TextTable:
    rows = [
        (f"{cost:g}{' (used)' if cost == figures.cost else ''}", *_mistakes(at).values())
        for cost, at in figures.at_other_costs().items()
    ]
    return TextTable("What each --cost would have done", [("cost", *_mistakes(figures)), *rows], "<>>>")


def _limit_table(figures: Figures) -> TextTable:
    rows = [
        (f"{limit * 100:g}%", f"{junked.hits:,} of {junked.total:,}", percent(caught.value), interval(caught))
        for limit, (junked, caught) in figures.at_limits().items()
    ]
    return TextTable(
        "Spam caught within a limit on ham junked",
        [("limit", "ham junked", "spam caught", "95% interval"), *rows],
        "<>>>",
        "These two thresholds are chosen in hindsight.",
    )
