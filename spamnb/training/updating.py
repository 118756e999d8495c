"""Takes messages out of a stored model and puts others in, within one transaction."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from spamnb.bayes.arrays import Floats, Ints
from spamnb.bayes.bags import HASH_BITS, Bags
from spamnb.bayes.calibration import HANDFUL, WINDOW, Calibration, calibrate
from spamnb.bayes.groups import GROUPS, POOLS
from spamnb.bayes.model import Model
from spamnb.bayes.ordering import learning_order, mix_has_shifted
from spamnb.errors import UsageError
from spamnb.store.database import Database
from spamnb.store.ledger import Entry, Ledger
from spamnb.store.lexicon import Lexicon, shelved
from spamnb.store.models import add_classes, load_for_change, save_totals, stored_columns
from spamnb.store.summary import Summary
from spamnb.store.tokens import TokenTable

_MOST_WEIGHED_AGAIN = 4000
_TOKENS_SAVED_AT_ONCE = 500_000
_EMPTY_BAG = bytes(8 * GROUPS)


class Lesson(NamedTuple):
    entry: Entry  # its weight and held-out scores are yet to be found
    bag: bytes
    text: bytes


def refuse_drift(summary: Summary) -> None:
    if (option := summary.settings.needs_all_mail) and any(summary.messages):
        raise UsageError(
            f"a model made with {option} cannot be changed a message at a time, since each "
            "message's counts depend on all the others; train it afresh with `spamnb train --rebuild`"
        )


def update(database: Database, summary: Summary, removed: list[Entry], lessons: list[Lesson]) -> None:
    """The lessons come in arrival order. One that relabels a message comes with its old entry removed."""
    settings, ledger = summary.settings, Ledger(database)
    refuse_drift(summary)
    if new_classes := sorted({lesson.entry.label for lesson in lessons} - set(summary.classes)):
        summary = add_classes(database, summary, new_classes)
    if settings.method == "weighted":
        summary, removed, lessons = _balanced(ledger, summary, removed, lessons)

    old_bags = ledger.bags([entry.identity for entry in removed])
    packed = [old_bags.get(entry.identity, _EMPTY_BAG) for entry in removed] + [
        lesson.bag for lesson in lessons
    ]
    keys, bags = Bags.unpack(packed, counted=settings.counts_repeats).indexed()
    model = load_for_change(database, summary, keys)
    before = stored_columns(model).copy()

    if removed:
        weights = np.array([entry.weight for entry in removed])
        model.unlearn(bags.between(0, len(removed)), _labels(summary, removed), weights)
        ledger.remove([entry.identity for entry in removed])
    texts = _learn(ledger, summary, model, bags.between(len(removed), len(bags)), lessons) if lessons else []
    if settings.method == "weighted":
        model.calibration = _calibration(ledger, summary, model)
    _save_tokens(database, keys, before, stored_columns(model), texts)
    save_totals(database, summary, model)


def _labels(summary: Summary, entries: Sequence[Entry]) -> Ints:
    number_of = {name: number for number, name in enumerate(summary.classes)}
    return np.array([number_of[entry.label] for entry in entries], np.int64)


def _balanced(
    ledger: Ledger, summary: Summary, removed: list[Entry], lessons: list[Lesson]
) -> tuple[Summary, list[Entry], list[Lesson]]:
    """Weights depend on what came before. After `train --ham` and then `train --spam`, learn both in turn."""
    added, taken = ([lesson.entry for lesson in lessons], removed)
    messages = summary.messages + np.bincount(_labels(summary, added), minlength=len(summary.classes))
    messages -= np.bincount(_labels(summary, taken), minlength=len(summary.classes))
    if lessons and (not any(summary.messages) or mix_has_shifted(np.array(summary.balanced_at), messages)):
        leaving = {entry.identity for entry in removed}
        again = [
            entry for entry in ledger.latest_with_bags(_MOST_WEIGHED_AGAIN) if entry.identity not in leaving
        ]
        if again:
            bags = ledger.bags([entry.identity for entry in again])
            lessons = [Lesson(entry, bags[entry.identity], b"") for entry in again] + lessons
            lessons.sort(key=lambda lesson: (lesson.entry.arrival, lesson.entry.identity))
        summary, removed = summary._replace(balanced_at=messages.tolist()), removed + again
    order = learning_order(_labels(summary, [lesson.entry for lesson in lessons]))
    return summary, removed, [lessons[row] for row in order.tolist()]


def _learn(ledger: Ledger, summary: Summary, model: Model, bags: Bags, lessons: list[Lesson]) -> list[bytes]:
    """Gives the texts of the messages that changed the counts."""
    entries = [lesson.entry for lesson in lessons]
    weights, held_out = model.learn(bags, _labels(summary, entries), [entry.trusted for entry in entries])
    scores = [b""] * len(entries) if held_out is None else [row.tobytes() for row in held_out.astype("<f4")]
    forgettable = not summary.settings.needs_all_mail
    ledger.add(
        [
            Entry(*entry[:4], weight, score, entry.places)
            for entry, weight, score in zip(entries, weights.tolist(), scores, strict=True)
        ],
        [
            lesson.bag if weight and forgettable else None
            for lesson, weight in zip(lessons, weights, strict=True)
        ],
    )
    return [lessons[row].text for row in np.flatnonzero(weights).tolist()]


def _calibration(ledger: Ledger, summary: Summary, model: Model) -> Calibration:
    shape = (len(summary.classes), POOLS)
    unscored = np.full(shape, np.nan, "<f4").tobytes()  # also stands for scores from before a class was added
    latest = sorted(
        (serial, label, scores if len(scores) == len(unscored) else unscored)
        for label, name in enumerate(summary.classes)
        for serial, scores in _fair_sample(ledger, name)
    )
    held_out: Floats = np.frombuffer(b"".join([row[2] for row in latest]), "<f4").reshape(-1, *shape)
    return calibrate(held_out, np.array([row[1] for row in latest], np.int64), model.counts.totals.messages)


def _fair_sample(ledger: Ledger, label: str) -> list[tuple[int, bytes]]:
    """Users correct only mistakes, which would skew a calibration; so corrections just make up a shortage."""
    usual = ledger.latest_held_out(label, WINDOW, trusted=False)
    return usual if len(usual) >= HANDFUL else usual + ledger.latest_held_out(label, WINDOW, trusted=True)


def _save_tokens(database: Database, keys: Ints, before: Ints, after: Ints, texts: list[bytes]) -> None:
    words = slice(np.searchsorted(keys, 1 << HASH_BITS))
    were_known, are_known = before[:, words].any(axis=0), after[:, words].any(axis=0)
    changed = np.flatnonzero((before != after).any(axis=0))
    lexicon = Lexicon(database)
    with ThreadPoolExecutor(1) as beside:
        new_words = beside.submit(shelved, texts, keys[words][are_known > were_known])
        table = TokenTable(database, len(after))
        for some in np.split(changed, range(_TOKENS_SAVED_AT_ONCE, len(changed), _TOKENS_SAVED_AT_ONCE)):
            table.save(keys[some], after.take(some, axis=1))
        lexicon.remove(keys[words][were_known > are_known])
        lexicon.add(new_words.result())
