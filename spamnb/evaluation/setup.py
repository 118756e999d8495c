"""What to evaluate: the mail and options that the user gave, or else those of the model."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from spamnb.batch.intake import Intake
from spamnb.errors import DataError, MissingError
from spamnb.mailboxes import Source
from spamnb.settings import Settings
from spamnb.store.database import Database
from spamnb.store.entries import Correction
from spamnb.store.files import model_path
from spamnb.store.ledger import Ledger
from spamnb.store.summary import Losses, read_summary
from spamnb.training.plan import remembered_sources, with_remembered_labels


class Setup(NamedTuple):
    sources: Sequence[Source]
    settings: Settings
    losses: Losses | None = None
    corrections: Mapping[bytes, Correction] | None = None  # None unless the sources are the model's


def set_up(
    sources: Sequence[Source],
    model: str | None,
    changes: Mapping[str, Any],
    losses: Losses | None,
    intake: Intake,
) -> Setup:
    """The model is only read. Of named mail, it gives just the labels that it remembers."""
    path = model_path(model)
    if sources:
        if os.path.exists(path):
            try:
                with closing(Database(path)) as database:
                    sources = with_remembered_labels(sources, database)
            except DataError as error:
                intake.survey.report("the labels that the model remembers", str(error))
        return Setup(sources, Settings().changed(changes), losses)
    if not os.path.exists(path):
        raise MissingError(f"no model at {path}; name some mail, or run `spamnb train` first")
    with closing(Database(path)) as database:
        summary = database.read(lambda: read_summary(database))
        return Setup(
            remembered_sources(database, intake),
            summary.settings.changed(changes),
            losses or summary.losses,
            database.read(Ledger(database).corrections),
        )
