"""Moves a model, or the part of it that some messages need, between the file and memory."""

import zlib
from typing import Any

import numpy as np

from spamnb.bayes.arrays import Ints
from spamnb.bayes.calibration import Calibration
from spamnb.bayes.counts import Counts, Totals
from spamnb.bayes.model import Model
from spamnb.settings import Settings
from spamnb.store.database import Database
from spamnb.store.summary import Summary, write_summary
from spamnb.store.tokens import Records, TokenTable, record_type

NO_KEYS = np.empty(0, np.int64)


def create_model(database: Database, settings: Settings, classes: tuple[str, ...]) -> None:
    """Make an empty database an empty model."""
    with database.writing():
        TokenTable.create(database)
        summary = Summary(settings, classes, [], [0] * len(classes), [], {})
        save_totals(database, summary, Model.empty(settings, len(classes), NO_KEYS))


def model_of(summary: Summary, keys: Ints, columns: Ints) -> Model:
    """A model to score with, from the stored columns of some keys."""
    sums: dict[str, Any] = summary.sums
    totals = Totals(
        np.array(summary.messages),
        np.array(sums["amounts"]),
        np.array(summary.vocabulary),
        np.array(sums["absence"]),
        mean_length=sums["mean_length"],
    )
    return Model(
        summary.settings,
        Counts(keys, columns[: len(summary.classes)], totals),
        Calibration(np.array(sums["slopes"]), np.array(sums["biases"])),
        columns[-1] if summary.settings.weighs_by_rarity else None,
    )


def load_for_change(database: Database, summary: Summary, keys: Ints) -> Model:
    model = model_of(summary, keys, TokenTable(database, summary.width).load(keys))
    if summary.settings.keeps_histogram:
        histogram = np.frombuffer(zlib.decompress(database.get("histogram")), "<i8")
        model.counts.totals.histogram = histogram.reshape(len(summary.classes), -1).copy()
    return model


def stored_columns(model: Model) -> Ints:
    table = model.counts.table
    return table if model.documents is None else np.vstack([table, model.documents])


def save_totals(database: Database, summary: Summary, model: Model) -> Summary:
    totals = model.counts.totals
    if totals.histogram is not None:
        database.put("histogram", zlib.compress(totals.histogram.astype("<i8").tobytes(), 1))
    sums = {
        "amounts": totals.amounts.tolist(),
        "absence": totals.absence.tolist(),
        "mean_length": totals.mean_length,
        "slopes": model.calibration.slopes.tolist(),
        "biases": model.calibration.biases.tolist(),
    }
    summary = summary._replace(
        messages=totals.messages.tolist(), vocabulary=totals.vocabulary.tolist(), sums=sums
    )
    write_summary(database, summary)
    return summary


def add_classes(database: Database, summary: Summary, names: list[str]) -> Summary:
    model = load_for_change(database, summary, NO_KEYS)
    model.counts.totals.add_classes(len(names))
    wider = summary._replace(
        classes=(*summary.classes, *names), balanced_at=summary.balanced_at + [0] * len(names)
    )
    model.calibration = Calibration.unfitted(len(wider.classes))

    def widen(records: Records) -> Records:
        widened = np.zeros(len(records), record_type(wider.width))
        widened["key"] = records["key"]
        widened["counts"][:, : summary.width] = records["counts"]
        return widened

    TokenTable(database, summary.width).rewrite(widen)
    return save_totals(database, wider, model)
